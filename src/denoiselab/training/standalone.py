"""Models for the Lightning modules, made without a sweep."""

from collections.abc import Sequence
from itertools import product
from typing import Any

from denoiselab.errors import UserError
from denoiselab.settings.compose import model_settings
from denoiselab.settings.model import DataSize
from denoiselab.settings.trial import Precision
from denoiselab.training.build import classifier, members_of

_PAPERS_SHAPES = {(784, 10), (784, 2), (128, 26)}  # features and classes
_USUAL_ROWS = 10_000


def build_model(
    name: str,
    features: int,
    classes: int,
    *,
    rows: int | None = None,
    seed: int | Sequence[int] = 0,
    precision: Precision = "fp32",
    **settings: Any,
) -> Any:
    """An untrained `DGSN`, `Stack` or `Probe`: `model=NAME` of the command line, with `settings` replaced.

    The other settings suit the width and the number of training `rows`. Without that number, data of a
    paper's shape is taken for that paper's, and any other to have 10,000 rows.
    Lists of floats or seeds make a cohort, with a member for each combination, the seed varying fastest.
    """
    seeds = list(seed) if isinstance(seed, Sequence) else [seed]
    try:
        if hasattr(model_settings(name), "validate_every"):  # a Trainer's callbacks expect every epoch's
            settings = {"validate_every": 1} | settings
        axes = [value if isinstance(value, list) else [value] for value in settings.values()]
        points = [dict(zip(settings, values)) for values in product(*axes)]
        of_a_paper = rows is None and (features, classes) in _PAPERS_SHAPES
        size = DataSize(rows or _USUAL_ROWS, features, classes, named=of_a_paper, of_a_paper=of_a_paper)
        each = [model_settings(name, size, **point) for point in points]
        if not each or not seeds or any(other.shape() != each[0].shape() for other in each):
            raise UserError("A cohort needs members, and they can differ only in floats and in their seeds.")
        if not each[0].is_network:
            raise UserError("An SVM is no network, and has no Lightning module.")
        members = members_of([one for one in each for _ in seeds], seeds * len(each), precision=precision)
        return classifier(each[0], members, features, classes)
    except UserError as error:
        raise ValueError(str(error)) from None
