"""`denoiselab predict`: a trained trial's labels and class scores, or its codes, for the rows of a file."""

import re
import sys
import warnings
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from denoiselab.data import read_features
from denoiselab.data.rows import NUMBER
from denoiselab.errors import UserError
from denoiselab.estimators.best import summary
from denoiselab.estimators.trials import SavedTrial, TrialWarning, open_trial, predictions
from denoiselab.launch.wording import counted
from denoiselab.settings.compose import Composer
from denoiselab.settings.data import Layout
from denoiselab.workspace import Workspace
from denoiselab.workspace.outputs import output_file

if TYPE_CHECKING:
    import pandas as pd


def run(args: Namespace) -> int:
    out: Path | None = args.out
    if out and (out.suffix.lower() not in (".csv", ".parquet") or out.is_dir()):
        raise UserError(f"Cannot write {out}: give --out a file that ends in .csv or .parquet.")
    _refuse_to_overwrite(out, args.file, "the file to predict")
    Composer(args.config_dir).expose_users_code()
    with warnings.catch_warnings(record=True, action="always", category=TrialWarning) as caught:
        trial = open_trial(Workspace.open(), args.trial, args.codes)
    for warning in caught:
        _say(str(warning.message))
    for key in ("path", "valid_path", "test_path"):
        _refuse_to_overwrite(out, trial.recipe.trial["data"].get(key), "part of the trial's data")

    x = _read(args, trial)
    parquet = out is not None and out.suffix.lower() == ".parquet"
    table = _codes(trial, x) if args.codes else _predictions(trial, x, verbatim=parquet)
    print(f"Trial {summary(trial.record)}.", file=sys.stderr)
    if out is None:
        table.to_csv(sys.stdout, index=False)
        return 0
    with output_file(out, "predictions", args.force) as draft:
        (table.to_parquet if parquet else table.to_csv)(draft, index=False)
    print(f"Wrote {counted(len(table), 'row')} to {out}.", file=sys.stderr)
    return 0


def _say(warning: str) -> None:
    print(f"denoiselab: {warning}", file=sys.stderr)


def _refuse_to_overwrite(out: Path | None, source: Path | str | None, role: str) -> None:
    if out and source and out.exists() and Path(source).exists() and out.samefile(source):
        raise UserError(f"{out} is {role}, and would be overwritten. Give --out another name.")


def _read(args: Namespace, trial: SavedTrial) -> np.ndarray:
    layout = {key: getattr(args, key) for key in Layout.model_fields}
    try:
        return read_features(args.file, trial.recipe.data_schema, warn=_say, **layout)
    except UserError as error:  # the readers name their cures as `train` takes them
        setting = rf"\bdata\.({'|'.join(layout)})="
        raise UserError(re.sub(setting, lambda key: f"--{key[1].replace('_', '-')}=", str(error))) from None


def _predictions(trial: SavedTrial, x: np.ndarray, verbatim: bool) -> "pd.DataFrame":
    classes = trial.recipe.classes
    labels = classes if verbatim else list(map(_as_text, classes))
    if labels != classes:
        note = "Labels that a spreadsheet would run start with an apostrophe. A .parquet file has them as is."
        print(note, file=sys.stderr)
    return predictions(trial.predictor, classes, x).replace({"label": dict(zip(classes, labels))})


def _codes(trial: SavedTrial, x: np.ndarray) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(trial.predictor.codes(x), copy=False).add_prefix("code_")


def _as_text(label: str) -> str:
    """The classes -1 and +1, or - and +, are no formulas."""
    runs = label.startswith(("=", "+", "-", "@")) and label.strip("+-") and not NUMBER.fullmatch(label)
    return f"'{label}" if runs else label
