"""From a table's columns to the features in [0, 1] that the models take, and back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from denoiselab.data.rows import Rows, refuse_if_too_large
from denoiselab.data.scaling import Scaling
from denoiselab.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

MOST_CATEGORIES = 50  # of a column; the rarer ones are encoded like one that training never saw
MOST_SKEW = 2.0  # that of an exponential distribution
SAMPLE = 10_000  # training rows that show a column's skew


@dataclass(frozen=True, eq=False)
class Encoding:
    """The features are the numeric columns, then a 0 or 1 for each category, then one for each of `marked`.

    Columns go by their position in `Rows.x`.
    """

    scaling: Scaling  # of the numeric columns, after their logarithms
    fills: np.ndarray | None = None  # their means, which stand in for gaps. None: gaps are refused
    categories: dict[int, list[str]] = field(default_factory=dict)
    log_scales: dict[int, float] = field(default_factory=dict)  # x becomes asinh(x / scale)
    marked: list[int] = field(default_factory=list)  # the columns that had gaps in training
    whole: list[int] = field(default_factory=list)  # those that had only whole numbers
    booleans: list[int] = field(default_factory=list)
    pixels: bool = False  # of a named set: they must lie in [0, 1] already

    @classmethod
    def fit(cls, rows: Rows, training: np.ndarray | slice = slice(None), image: bool = False) -> "Encoding":
        """The pixels of an image share one range, and get neither logarithms nor marks for gaps."""
        x = rows.x[training]
        categories = {at: _commonest(x[:, at], names) for at, names in sorted(rows.categories.items())}
        numeric = [at for at in range(x.shape[1]) if at not in categories]
        sample = x[:: -(-len(x) // SAMPLE)].astype(np.float64)
        log_scales = {at: scale for at in numeric if not image and (scale := _log_scale(sample[:, at]))}
        numbers = _numbers(x, numeric, log_scales)
        scaling = Scaling.fit(numbers, shared=image)
        with np.errstate(all="ignore"):
            means = numbers.mean(0, np.float64)
            for at in np.flatnonzero(np.isnan(means)):
                means[at] = np.nansum(numbers[:, at]) / np.isfinite(numbers[:, at]).sum()
        fills = np.nan_to_num(means).clip(scaling.low, scaling.high)
        marked = [] if image else np.flatnonzero(np.isnan(x.min(0))).tolist()
        whole = [at for at in numeric if not (sample[:, at] % 1 > 0).any()]
        return cls(scaling, fills, categories, log_scales, marked, whole, sorted(rows.booleans))

    @classmethod
    def of(cls, schema: Mapping[str, Any]) -> "Encoding":
        """A trial's, from its `Dataset.schema`. The pixels of a named set stay as they are."""
        if "scaling" not in schema:
            return cls(Scaling(np.zeros(schema["features"]), np.ones(schema["features"])), pixels=True)
        scaling = Scaling(*(np.array(schema["scaling"][end], np.float64) for end in ("low", "high")))
        if "encoding" not in schema:  # saved by version 0.1
            return cls(scaling)
        saved = schema["encoding"]
        converted = {key: dict(saved[key]) for key in ("categories", "log_scales")}
        return cls(scaling, **saved | converted | {"fills": np.array(saved["fills"], np.float64)})

    def to_json(self) -> dict[str, Any]:
        """Its part of `Dataset.schema`."""
        assert self.fills is not None
        saved = {key: getattr(self, key) for key in ("marked", "whole", "booleans")}
        saved |= {key: list(map(list, getattr(self, key).items())) for key in ("categories", "log_scales")}
        saved["fills"] = self.fills.tolist()
        scaling = {"low": self.scaling.low.tolist(), "high": self.scaling.high.tolist()}
        return {"features": self.features, "scaling": scaling, "encoding": saved}

    @property
    def columns(self) -> int:
        return len(self.scaling.low) + len(self.categories)

    @property
    def numeric(self) -> list[int]:
        return [at for at in range(self.columns) if at not in self.categories]

    @property
    def sources(self) -> list[int]:
        """The column of each feature, but for the marks of gaps."""
        return self.numeric + [at for at, names in self.categories.items() for _ in names]

    @property
    def features(self) -> int:
        return len(self.sources) + len(self.marked)

    @property
    def only_scales(self) -> bool:
        return not (self.categories or self.log_scales or self.marked)

    def numbers(self, rows: Rows) -> np.ndarray:
        """What `scaling` is applied to."""
        if self.pixels and ((rows.x < 0).any() or (rows.x > 1).any()):
            raise UserError(
                f"{rows.origin} has values from {np.nanmin(rows.x):g} to {np.nanmax(rows.x):g}, but the model"
                " knows pixels in [0, 1].\nDivide them by the value of white."
            )
        return _numbers(rows.x, self.numeric, self.log_scales)

    def apply(self, rows: Rows) -> np.ndarray:
        """float32 (rows, features). A gap or an unknown category has 0 for every category."""
        refuse_if_too_large(rows.origin, len(rows.x) * self.features)
        scaled = self.scaling.apply(self.numbers(rows))
        if self.fills is not None:
            np.copyto(scaled, self.scaling.apply(self.fills[None]), where=np.isnan(scaled))
        elif np.isnan(scaled).any():
            row, column = np.argwhere(np.isnan(scaled))[0]
            raise UserError(
                f"{rows.place(row)}, column {rows.name(column)} is empty or NaN, and this model has stored"
                " nothing to fill gaps with.\nGive it a value, or remove the row."
            )
        if not self.categories and not self.marked:
            return scaled
        chosen = [
            rows.codes(at, names)[:, None] == range(len(names)) for at, names in self.categories.items()
        ]
        return np.hstack([scaled, *chosen, np.isnan(rows.x[:, self.marked])], dtype=np.float32)

    def gaps(self, rows: Rows) -> np.ndarray:
        """bool (rows, features): the values of `apply` that stand in for a gap. The marks never do."""
        return np.pad(np.isnan(rows.x)[:, self.sources], ((0, 0), (0, len(self.marked))))

    def invert(self, x: np.ndarray, names: Sequence[str] | None = None) -> "pd.DataFrame":
        """Features back in the table's units, with the likeliest category of each column, and no gaps."""
        import pandas as pd

        sources = np.array(self.sources)
        numbers = self.scaling.invert(x[:, : len(self.scaling.low)])
        columns = dict(zip(self.numeric, numbers.T))
        for at, scale in self.log_scales.items():
            columns[at] = np.sinh(columns[at]) * scale
        for at in self.whole:
            if np.abs(columns[at]).max() < 2**63:
                columns[at] = columns[at].round().astype(np.int64)
        for at in self.booleans:
            columns[at] = columns[at].astype(bool)
        for at, categories in self.categories.items():
            columns[at] = np.array(categories, object)[x[:, np.flatnonzero(sources == at)].argmax(1)]
        table = pd.DataFrame(dict(sorted(columns.items())))
        return table if names is None else table.set_axis(list(names), axis=1)


def _numbers(x: np.ndarray, numeric: list[int], log_scales: Mapping[int, float]) -> np.ndarray:
    if len(numeric) == x.shape[1] and not log_scales:
        return x
    numbers = x[:, numeric].astype(np.float64, copy=False)
    for position, at in enumerate(numeric):
        if at in log_scales:
            numbers[:, position] = np.arcsinh(numbers[:, position] / log_scales[at])
    return numbers


def _commonest(codes: np.ndarray, names: list[str]) -> list[str]:
    counts = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=len(names))
    kept = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
    return sorted(names[code] for code in kept if counts[code]) or [""]


def _log_scale(values: np.ndarray) -> float | None:
    """For a column whose long tail would squeeze most rows into a corner of [0, 1], if a logarithm helps.

    asinh is a logarithm far from 0 and straight near it. Zeros are no sign of a tail: sparse data has many.
    """
    values = values[np.abs(values) > 0]
    with np.errstate(all="ignore"):
        if len(values) < 20 or not _skew(values) > MOST_SKEW or len(np.unique(values)) < 20:
            return None
        scale = float(np.quantile(np.abs(values), 0.01 if values.min() > 0 else 0.5))
        return scale if _skew(np.arcsinh(values / scale)) < _skew(values) / 2 else None


def _skew(values: np.ndarray) -> float:
    standard = (values - values.mean()) / values.std()
    return abs(float(np.mean(standard * standard * standard)))
