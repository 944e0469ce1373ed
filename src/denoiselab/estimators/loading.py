"""A trained trial as a fitted scikit-learn estimator."""

from inspect import signature
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, overload

import numpy as np
import pandas as pd

from denoiselab.data import Encoding
from denoiselab.estimators.saved_trial import SavedTrial, open_trial
from denoiselab.estimators.scikit import (
    ClassifierBase,
    CodeTransformer,
    DGSNClassifier,
    EstimatorBase,
    StackClassifier,
    TrainableBase,
)
from denoiselab.estimators.uses import CODES, PREDICT
from denoiselab.workspace import Workspace

T = TypeVar("T", bound=TrainableBase)


class FrozenClassifier(ClassifierBase):
    """A trained SVM, baseline or probe. It predicts, and no estimator here trains another."""

    def fit(self, X: Any, y: Any) -> Self:
        raise TypeError("A loaded SVM, baseline or probe cannot be fitted again: use `denoiselab train`.")


@overload
def load_trial(
    trial: str = ..., workspace: Path | str | None = ..., *, codes: Literal[False] = ...
) -> ClassifierBase: ...
@overload
def load_trial(
    trial: str = ..., workspace: Path | str | None = ..., *, codes: Literal[True]
) -> CodeTransformer: ...
def load_trial(
    trial: str = "best", workspace: Path | str | None = None, *, codes: bool = False
) -> EstimatorBase:
    """A classifier or, with `codes`, a `CodeTransformer`. It takes rows as the trial's own data had them.

    `trial` is as for `denoiselab predict`. The workspace defaults to $DENOISELAB_HOME, or else ./runs.
    """
    saved = open_trial(Workspace.open(workspace), trial, CODES if codes else PREDICT)
    estimator: EstimatorBase
    if codes:
        estimator = _with_settings(CodeTransformer, saved)
    else:
        kind = {"dgsn": DGSNClassifier, "stack": StackClassifier}.get(saved.predictor.settings.family)
        estimator = _with_settings(kind, saved) if kind else FrozenClassifier()
        estimator.classes_ = _typed(saved.info.classes)
    schema = saved.info.data_schema
    estimator.predictor_, estimator.encoding_ = saved.predictor, Encoding.of(schema)
    estimator.n_features_in_ = estimator.encoding_.columns
    others = set(schema.get("header") or ()) - set(schema.get("feature_names") or ())
    estimator.left_out_ = dict.fromkeys(sorted(others), "the label, or dropped") | schema.get("left_out", {})
    if schema.get("feature_names") and schema.get("layout", {}).get("header") is not False:
        estimator.feature_names_in_ = np.array(schema["feature_names"], object)
    return estimator


def _with_settings(kind: type[T], saved: SavedTrial) -> T:
    """Its parameters are the trial's, so that a clone trains alike."""
    settings = saved.predictor.settings
    others = {key: value for key, value in settings if key not in ("name", "family")}
    named: dict[str, Any] = {key: others.pop(key) for key in signature(kind).parameters if key in others}
    named |= {"settings": others, "image": saved.info.image_shape is not None}
    estimator = kind(**named, precision=saved.predictor.precision, random_state=saved.record.seed)
    estimator.settings_, estimator.best_epoch_ = settings.effective(), saved.record.best_epoch
    return estimator


def _typed(classes: list[str]) -> np.ndarray:
    """A trial keeps its labels as text. They come back as what pandas would have read."""
    if set(classes) == {"False", "True"}:
        return np.array(classes) == "True"
    numbers = pd.to_numeric(classes, errors="coerce")
    is_typed = np.isfinite(numbers).all() and len(set(numbers)) == len(classes)
    return numbers if is_typed else np.array(classes)
