"""A trained trial as an MLflow model. It is JSON, arrays and source code, with no pickle.

This module is the model's loader, and the model carries a copy of denoiselab, which no index offers.
"""

import re
import shutil
import sys
import warnings
from dataclasses import dataclass
from importlib.metadata import requires, version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import safetensors.numpy

from denoiselab.data import Encoding, read_features
from denoiselab.errors import UserError
from denoiselab.estimators.predictor import Predictor
from denoiselab.estimators.saved_trial import SavedTrial, TrialWarning, predictions, predictor_of
from denoiselab.settings.fingerprint import PACKAGE, source_hashes
from denoiselab.settings.revisions import is_built_in
from denoiselab.tracking.store import prepare_client
from denoiselab.workspace import contents
from denoiselab.workspace.record import ModelInfo, parse

if TYPE_CHECKING:
    from mlflow.types import Schema


@dataclass
class Model:
    info: ModelInfo
    predictor: Predictor

    def predict(self, rows: pd.DataFrame | np.ndarray, params: object = None) -> pd.DataFrame:
        """The rows go through a file, so that they are read by the very rules of `denoiselab predict`."""
        from mlflow import MlflowException

        with TemporaryDirectory() as folder:
            if isinstance(rows, pd.DataFrame):
                mixed = dict.fromkeys(rows.columns[rows.dtypes == "object"], "string")
                rows.astype(mixed).to_parquet(path := Path(folder, "input.parquet"), index=False)
            else:
                np.savez(path := Path(folder, "input.npz"), X=rows)
            try:
                x = read_features(path, self.info.data_schema, warn=_warn)
            except UserError as error:  # a server answers this kind with status 400
                message = str(error).replace(str(path), "The input")
                raise MlflowException.invalid_parameter_value(message) from None
        return predictions(self.predictor, self.info.classes, x)


def _warn(doubt: str) -> None:
    warnings.warn(doubt, TrialWarning, stacklevel=2)


def _load_pyfunc(data: str) -> Model:
    """MLflow calls this by name."""
    info = parse(ModelInfo, Path(data, contents.MODEL_INFO).read_bytes(), Path(data, contents.MODEL_INFO))
    return Model(info, predictor_of(info, safetensors.numpy.load_file(Path(data, contents.WEIGHTS))))


def save_model(trial: SavedTrial, path: Path) -> None:
    prepare_client()
    import mlflow.pyfunc
    from mlflow.models import ModelSignature, infer_signature

    # The data's settings are left behind: they hold paths.
    needed = {key: trial.info.trial[key] for key in ("model", "precision")}
    info = trial.info.model_copy(update={"trial": needed})
    example, inputs = _inputs(info.data_schema)
    outputs = infer_signature(model_output=Model(info, trial.predictor).predict(example)).outputs
    with TemporaryDirectory() as folder:
        data, code = Path(folder, "trial"), Path(folder, "code")
        data.mkdir()
        (data / contents.MODEL_INFO).write_text(info.model_dump_json(), "utf-8")
        (data / contents.WEIGHTS).write_bytes(contents.arrays_bytes(trial.predictor.weights))
        _copy_code(trial.predictor.settings.classes(), code)
        mlflow.pyfunc.save_model(
            str(path),
            loader_module=__name__,
            data_path=str(data),
            code_paths=sorted(map(str, code.iterdir())),
            signature=ModelSignature(inputs, outputs),
            input_example=example,
            pip_requirements=_requirements(),
            metadata={"trial": trial.record.trial, "model": trial.record.model, "data": trial.record.data},
        )


def _inputs(schema: dict[str, Any]) -> tuple[pd.DataFrame | np.ndarray, "Schema"]:
    """An example and its types. The example is the middle of each column's range, and nobody's row."""
    from mlflow.types import ColSpec, Schema, TensorSpec
    from mlflow.types.schema import AnyType

    encoding, names = Encoding.of(schema), schema.get("feature_names")
    example = encoding.invert(np.full((1, encoding.features), 0.5), names)
    has_header = names and schema.get("layout", {}).get("header") is not False
    if not (has_header or encoding.categories):
        return example.to_numpy(np.float64), Schema(
            [TensorSpec(np.dtype(np.float64), (-1, encoding.columns))]
        )
    # MLflow refuses what `predict` takes: whole numbers that pandas read as the other kind because of a gap,
    # and as strings a column of categories or of gaps. So only columns of fractions get a type.
    types: dict[int, Any] = {at: "double" for at in encoding.numeric if at not in encoding.whole}
    example.columns = example.columns.astype(str)
    return example, Schema([ColSpec(types.get(at, AnyType()), name) for at, name in enumerate(example)])


def _copy_code(classes: list[str], folder: Path) -> None:
    """Ours, and the user's files that the trial's own classes come from."""
    shutil.copytree(PACKAGE, folder / "denoiselab", ignore=shutil.ignore_patterns("__pycache__", "shipped"))
    modules = source_hashes(name.rpartition(".")[0] for name in classes if not is_built_in(name))
    for name, module in list(sys.modules.items()):
        is_needed = any(f"{wanted}.".startswith(f"{name}.") for wanted in modules)  # or a package above one
        if is_needed and name.partition(".")[0] != "denoiselab" and module.__file__:
            file = Path(module.__file__)
            packages = name.split(".") if file.stem == "__init__" else name.split(".")[:-1]
            folder.joinpath(*packages).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, folder.joinpath(*packages))


def _requirements() -> list[str]:
    """Our libraries, at the releases that are installed. No index has a build such as torch's +cpu."""
    names = [re.split(r"[^\w.-]", line)[0] for line in requires("denoiselab") or [] if "extra ==" not in line]
    return [f"{name}=={version(name).partition('+')[0]}" for name in names]
