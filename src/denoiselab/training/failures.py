"""When training has failed, and what to tell the user."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from denoiselab.settings.model import ModelSettings
from denoiselab.training.outcome import Point

FEWEST_ROWS = 10  # of a class, for its silence to be more than chance
DEAD_BELOW = 1e-3  # the mean squared distance of a unit's activity from 0, or from 1


def silent_classes(predicted: np.ndarray, y: np.ndarray, classes: int) -> list[int]:
    """Those predicted for no row. One with under half of an equal share of the rows may rightly never be."""
    common = np.bincount(y, minlength=classes) >= max(FEWEST_ROWS, len(y) / classes / 2)
    return np.flatnonzero(common & (np.bincount(predicted, minlength=classes) == 0)).tolist()


def dead_share(codes: Tensor) -> Tensor:  # (members, rows, units) -> (members,)
    """Of the code units, those that are off for nearly every row, or on."""
    distance = codes.square().mean(1).minimum((1 - codes).square().mean(1))
    return (distance < DEAD_BELOW).double().mean(1)


def collapse_message(model: ModelSettings, single_class: bool, silent: Sequence[str]) -> str:
    if single_class:
        return f"It ended predicting a single class. {model.advice()}"
    named = ", ".join(silent[:5]) + (f" and {len(silent) - 5} more" if len(silent) > 5 else "")
    return f"It never predicts the {'class' if len(silent) == 1 else 'classes'} {named}. {model.advice()}"


def divergence_message(phase: str, curves: Sequence[Point]) -> str:
    rate = {"train": "lr", "global": "global_lr"}.get(phase, "pretrain_lr")
    epoch = max((point.epoch for point in curves if point.curve.startswith(f"{phase}/")), default=0)
    return f"The loss stopped being finite after epoch {epoch} of phase {phase}. Lower model.{rate}."
