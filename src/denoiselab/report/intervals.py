"""Estimates with their uncertainty. Errors are in percent."""

from collections.abc import Iterable, Sequence
from functools import cache
from math import inf, sqrt
from statistics import fmean, variance
from typing import NamedTuple

import numpy as np
import pandas as pd

from denoiselab.report.trials import Row
from denoiselab.workspace.results import Results

LEVEL = 0.95
# A cell's variation between runs comes from the first of these groups that has enough degrees of freedom.
_LIKE_CELLS = [
    (["setting_id"], 4, "its own seeds"),
    (["network", "data", "reduced"], 4, "seeds of {network} on {data}"),
    (["network", "reduced"], 4, "seeds of {network} on all sets"),
    (["model.family", "reduced"], 4, "seeds of the family of {network}"),
    (["reduced"], 2, "seeds of all networks of this size"),
    ([], 1, "seeds of all networks of any size"),
]


class Variance(NamedTuple):
    """One independent part of an estimate's variance."""

    value: float
    freedom: float  # degrees of freedom
    source: str  # in words, for the report


class Estimate(NamedTuple):
    value: float
    parts: Sequence[Variance] | None  # None: nothing says how much another run would differ

    def interval(self, level: float = LEVEL) -> tuple[float, float]:
        """Student's, with Satterthwaite's degrees of freedom."""
        from scipy.special import stdtrit

        if self.parts is None:
            return -inf, inf
        total = sum(part.value for part in self.parts)
        denominator = sum(part.value**2 / part.freedom for part in self.parts)
        half = stdtrit(total**2 / denominator if denominator else inf, (1 + level) / 2) * sqrt(total)
        return self.value - float(half), self.value + float(half)


def error_half_width(error: float, rows: float) -> float:
    """The 95 % interval of one test error, as the benchmark's tables print it.

    That formula shrinks to nothing as mistakes get rare, so below ten of them Wilson's farther end is used.
    """
    half = 1.96 * sqrt(error * (100 - error) / rows)
    if min(error, 100 - error) * rows >= 10 * 100:
        return half
    pull = 1.96**2 / rows
    return (pull * abs(50 - error) + sqrt(half**2 + (50 * pull) ** 2)) / (1 + pull)


def share_variance(share: float, count: float) -> float:
    """Agresti and Coull's, which is not 0 at shares of 0 and 1."""
    centre = (share * count + 2) / (count + 4)
    return centre * (1 - centre) / (count + 4)


def mean_of(values: Sequence[float], source: str) -> Estimate:
    """Each value comes from runs of its own, so their scatter includes the variation between runs."""
    return Estimate(fmean(values), [Variance(variance(values) / len(values), len(values) - 1, source)])


class Uncertainty:
    """Estimates that allow for the draw of test rows, and for what other seeds would give."""

    def __init__(self, results: Results, trials: pd.DataFrame, winners: Iterable[int]) -> None:
        """The seeds of the settings in `winners` tell how much runs vary."""
        self.correct = cache(results.correct)
        self.seeds = trials[trials["setting_id"].isin(set(winners)) & (trials["status"] == "finished")]
        self._spreads = cache(self._spreads_of)

    def difference(self, first: Row, second: Row, measure: str) -> Estimate:
        if "folds" in first:
            gaps = [ours[measure] - theirs[measure] for ours, theirs in zip(first["folds"], second["folds"])]
            return mean_of(gaps, f"variation between {len(gaps)} folds")
        sampling = [self._test_rows(first, second)] if measure == "test_error" else []
        return self.with_runs(first[measure] - second[measure], sampling, [first, second], measure)

    def _test_rows(self, first: Row, second: Row) -> Variance:
        """Paired on the rows, since both saw the same ones, unless their per-row results are absent."""
        rows = int(min(first["test_rows"], second["test_rows"]))  # data.test_rows keeps the first ones
        sides = [[self.correct(trial) for trial in cell["trials"]] for cell in (first, second)]
        if rows < 2 or any(right is None for seeds in sides for right in seeds):
            unpaired = sum(1e4 * share_variance(cell["test_error"] / 100, rows) for cell in (first, second))
            return Variance(unpaired, inf, f"{rows:,} test rows")
        ours, theirs = (100 * np.array(seeds)[:, :rows].mean(axis=0) for seeds in sides)
        return Variance(float((ours - theirs).var(ddof=1)) / rows, rows - 1, f"{rows:,} paired test rows")

    def with_runs(self, value: float, sampling: list[Variance], cells: list[Row], measure: str) -> Estimate:
        """Adds each cell's variation between runs. An SVM has no `precision` and no seed, so it has none."""
        runs: dict[tuple, float] = {}  # two cells that draw on one pool share its degrees of freedom
        for cell in (cell for cell in cells if "precision" in cell):
            if (one_run := self._between_runs(cell, measure)) is None:
                return Estimate(value, None)
            pool = one_run.freedom, one_run.source
            runs[pool] = runs.get(pool, 0) + one_run.value / cell["seeds"]
        return Estimate(value, sampling + [Variance(total, *pool) for pool, total in runs.items()])

    def _between_runs(self, cell: Row, measure: str) -> Variance | None:
        """The variance of one run: pooled over like cells, and never below that of its own seeds."""
        spreads = self._spreads(measure)
        own = [spread["variance"] for spread in spreads if spread["setting_id"] == cell["setting_id"]]
        for keys, enough, source in _LIKE_CELLS:
            alike = [spread for spread in spreads if all(spread.get(key) == cell.get(key) for key in keys)]
            if (freedom := sum(spread["freedom"] for spread in alike)) >= enough:
                squares = sum(s["freedom"] * s["variance"] / _scale(s["mean"], measure) for s in alike)
                one_run = max([squares / freedom * _scale(cell[measure], measure), *own])
                return Variance(one_run, freedom, source.format(network=cell["network"], data=cell["data"]))
        return None

    def _spreads_of(self, measure: str) -> list[Row]:
        """The mean and variance of this measure, for each setting with several seeds."""
        seeds = self.seeds.drop_duplicates("trial").groupby("setting_id")
        spreads = seeds[measure].agg(mean="mean", variance="var", freedom=lambda values: values.count() - 1)
        facts = seeds.first().reindex(columns=["network", "data", "reduced", "model.family"])
        return facts.join(spreads).query("freedom > 0").reset_index().to_dict("records")


def _scale(mean: float, measure: str) -> float:
    """Runs vary more at high errors, so variances are pooled in units of p(1 - p)."""
    return max(mean * (100 - mean), 10) if measure.endswith("_error") else 1
