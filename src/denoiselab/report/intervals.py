"""Estimates with their uncertainty. Errors are in percent."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, sqrt
from statistics import NormalDist, fmean, variance
from typing import Protocol

import numpy as np

LEVEL = 0.95


class Estimate(Protocol):
    @property
    def value(self) -> float: ...

    def interval(self, level: float = LEVEL) -> tuple[float, float]: ...


def _quantile(level: float, freedom: float = inf) -> float:
    if freedom == inf:
        return NormalDist().inv_cdf((1 + level) / 2)
    from scipy.special import stdtrit

    return float(stdtrit(freedom, (1 + level) / 2))


@dataclass(frozen=True)
class Mean:
    """Student's interval, which is the normal one when the variance is known."""

    value: float
    standard_error: float
    freedom: float = inf

    def interval(self, level: float = LEVEL) -> tuple[float, float]:
        half = _quantile(level, self.freedom) * self.standard_error
        return self.value - half, self.value + half


@dataclass(frozen=True)
class Share:
    """Wilson's interval, which keeps a width at shares of 0 and 1."""

    value: float
    count: float

    def interval(self, level: float = LEVEL) -> tuple[float, float]:
        pull = _quantile(level) ** 2 / self.count
        centre = self.value + pull / 2
        half = sqrt(pull * self.value * (1 - self.value) + pull**2 / 4)
        return (centre - half) / (1 + pull), (centre + half) / (1 + pull)


def error_half_width(error: float, rows: int) -> float:
    """The 95 % interval of one test error, as the benchmark's tables print it.

    That formula shrinks to nothing as mistakes get rare, so below ten of them Wilson's farther end is used.
    """
    if min(error, 100 - error) * rows >= 10 * 100:
        return 1.96 * sqrt(error * (100 - error) / rows)
    return max(abs(100 * end - error) for end in Share(error / 100, rows).interval())


def mean_of(values: Sequence[float]) -> Mean:
    return Mean(fmean(values), sqrt(variance(values) / len(values)), len(values) - 1)


def paired_difference(first: np.ndarray, second: np.ndarray) -> Mean:
    """The first model's test error less the second's, from which rows each got right: (seeds, rows).

    The variance has one term for the draw of test rows, paired since both saw the same ones, and one for
    each side's seeds. Satterthwaite's degrees of freedom allow for how few the seeds are.
    """
    gaps = 100 * (second.mean(axis=0) - first.mean(axis=0))
    terms = [(gaps.var(ddof=1) / gaps.size, gaps.size - 1)]
    for right in (first, second):
        if (seeds := len(right)) > 1:
            terms.append(((100 * right.mean(axis=1)).var(ddof=1) / seeds, seeds - 1))
    total = float(sum(term for term, _ in terms))
    freedom = total**2 / float(sum(term**2 / count for term, count in terms)) if total else inf
    return Mean(float(gaps.mean()), sqrt(total), freedom)
