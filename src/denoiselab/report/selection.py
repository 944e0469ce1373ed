"""The choice among settings. It is handed validation figures and nothing else."""

from collections.abc import Iterable, Sequence
from math import inf
from statistics import fmean
from typing import NamedTuple


class Validated(NamedTuple):
    """All that selection knows of a trial."""

    id: str
    status: str
    score: float | None  # the validation measure to minimise
    loss: float | None  # the validation loss, which breaks ties


def ranked(settings: Sequence[Sequence[Validated]], statuses: Iterable[str] = ("finished",)) -> list[int]:
    """The positions of the settings that compete, best first. Each setting is a list of its seeds.

    One seed that is missing, diverged or collapsed keeps its whole setting out: a mean over the
    others would flatter it.
    """
    allowed = set(statuses)
    competing = [
        position
        for position, seeds in enumerate(settings)
        if all(trial.status in allowed and trial.score is not None for trial in seeds)
    ]
    return sorted(competing, key=lambda position: standing(settings[position]))


def standing(seeds: Sequence[Validated]) -> tuple[float, float, str]:
    scores, losses = [trial.score for trial in seeds], [trial.loss for trial in seeds]
    return _mean(scores), _mean(losses), min(trial.id for trial in seeds)


def _mean(values: Sequence[float | None]) -> float:
    """Six digits, so that equal counts of mistakes tie however their percentages were rounded."""
    return float(f"{fmean(inf if value is None else value for value in values):.6g}")
