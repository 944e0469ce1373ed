"""Find a trained trial in a workspace, and read what it takes to apply it."""

import re
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from denoiselab.errors import UserError
from denoiselab.estimators.best import best_trial
from denoiselab.estimators.uses import PREDICT, Use
from denoiselab.report.names import printable
from denoiselab.settings.checks import explained
from denoiselab.settings.model import ModelSettings
from denoiselab.settings.revisions import is_built_in, revision
from denoiselab.training.rare_classes import shares
from denoiselab.workspace import Workspace
from denoiselab.workspace.record import ModelInfo, Record

if TYPE_CHECKING:
    from denoiselab.estimators.predictor import Predictor

POOR_FILL_ERROR = 65  # percent


class TrialWarning(UserWarning):
    """The trial can be applied, but its predictions may not be what its figures promise."""


class SavedTrial(NamedTuple):
    record: Record
    info: ModelInfo
    predictor: "Predictor"


def open_trial(workspace: Workspace, name: str, use: Use = PREDICT) -> SavedTrial:
    """`name` is `best`, a trial's id, its start, or its run's id."""
    if name == "best":
        record, notes = best_trial(workspace, use)
        for note in notes:
            warnings.warn(note, TrialWarning, stacklevel=3)
    else:
        record = workspace.read_trial(_full_id(workspace, name))
    if not use.is_possible(record.settings):
        raise UserError(f"{use.who_can} Trial {record.trial} is of {record.model}.")
    weights, info = workspace.weights(record.trial), workspace.model_info(record.trial)
    with explained("model", f"Trial {record.trial}: "):
        settings = info.model()
    _check_code(record, info, settings)
    if use.needs_decoder:
        _check_it_can_decode(record, weights)
    if record.status != "finished":
        warnings.warn(f"Trial {record.trial} {record.status}. {record.message}", TrialWarning, stacklevel=3)
    return SavedTrial(record, info, predictor_of(info, weights))


def predictor_of(info: ModelInfo, weights: Mapping[str, np.ndarray]) -> "Predictor":
    from denoiselab.estimators.predictor import Predictor  # late, so that no mistake waits for PyTorch

    sizes = info.data_schema["features"], len(info.classes)
    return Predictor(info.model(), weights, info.trial["precision"], *sizes)


def predictions(predictor: "Predictor", classes: list[str], x: np.ndarray) -> pd.DataFrame:
    """Each row's label, and its score for each class."""
    scores = predictor.scores(x)
    table = pd.DataFrame(shares(predictor.settings, scores), columns=[f"score_{name}" for name in classes])
    table.insert(0, "label", np.array(classes, object)[scores.argmax(1)])
    return table


def _full_id(workspace: Workspace, start: str) -> str:
    if re.fullmatch("[0-9a-f]{32}", start) and workspace.exists():
        from denoiselab.tracking.mirror import trial_of

        return trial_of(workspace, start)
    found = sorted(trial for trial in workspace.ended() if start and trial.startswith(start))
    if len(found) > 1:
        raise UserError(f"{len(found)} trials' ids start with {start}, such as {found[0]}. Give more of one.")
    if not found:
        raise UserError(
            f"{workspace.root} has no trial {start}.\n"
            "Give `best`, or an id from `denoiselab export --out trials.csv`."
        )
    return found[0]


def _check_it_can_decode(record: Record, weights: Mapping[str, np.ndarray]) -> None:
    from denoiselab.models.stack import PRETRAINED

    error = record.measures.get("valid_fill_error")
    if record.settings["model.family"] == "stack" and not any(
        name.startswith(PRETRAINED) for name in weights
    ):
        raise UserError(
            f"Trial {record.trial} kept only its fine-tuned layers, which cannot decode."
            " Train it again with retrain=true."
        )
    if error is not None and error > POOR_FILL_ERROR:
        warnings.warn(
            f"Trial {record.trial} has learnt little of how its inputs go together: on validation rows, it"
            f" fills gaps with {error:.0f}% of the squared error of column means. Try model=dgsn-plus with"
            " more model.epochs, or a stack with a higher model.pretrain_lr and model.pretrain_epochs.",
            TrialWarning,
            stacklevel=4,
        )


def _check_code(record: Record, info: ModelInfo, settings: ModelSettings) -> None:
    """Nothing is imported before this has passed."""
    foreign = [name for name in settings.classes() if not is_built_in(name)]
    if foreign and info.merged:
        raise UserError(
            f"Trial {record.trial} came from another workspace and names the class {printable(foreign[0])},"
            " which is not imported on its word.\nIf you trust that code, train it here with retrain=true."
        )
    today = revision(*settings.classes())
    if today.startswith(record.code):
        return
    their_files, has_two_parts, _ = record.code.partition("+")
    if foreign and has_two_parts and not today.startswith(their_files):
        raise UserError(
            f"The code of {foreign[0]} has changed since trial {record.trial} was trained, so its weights may"
            " mean something else now.\nTrain it again, or restore that code."
        )
    message = f"Trial {record.trial} was trained by other model code, of denoiselab {record.version}."
    warnings.warn(f"{message} Its weights are applied with this release's.", TrialWarning, stacklevel=4)
