"""The values that a search may give to one setting, and Optuna's distribution over them."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from hydra.core.override_parser.types import Override

from denoiselab.errors import UserError

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution


@dataclass(frozen=True)
class Interval:
    """Hydra's `interval`, with both ends. On a grid's axis it stands as the only value."""

    low: float
    high: float
    log: bool
    whole: bool

    @classmethod
    def of(cls, override: Override) -> Self:
        sweep: Any = override.value()
        if sweep.tags - {"log"}:
            raise UserError(f"{override.input_line}: the only tag of an interval is log.")
        if not -math.inf < sweep.start < sweep.end < math.inf:
            raise UserError(f"{override.input_line}: an interval needs two finite numbers, the lower first.")
        if sweep.tags and sweep.start <= 0:
            raise UserError(f"{override.input_line}: a logarithmic interval must begin above 0.")
        return cls(sweep.start, sweep.end, log=bool(sweep.tags), whole=isinstance(sweep.start, int))

    def extremes(self) -> list[Any]:
        return [int(end) if self.whole else end for end in (self.low, self.high)]

    def distribution(self) -> "BaseDistribution":
        from optuna.distributions import FloatDistribution, IntDistribution

        kind: Any = IntDistribution if self.whole else FloatDistribution
        return kind(*self.extremes(), log=self.log)

    def value(self, drawn: Any) -> Any:
        """Of about two digits, which a table can show and a user can type: 20 to 200 steps to the width."""
        if self.whole:
            return drawn
        width = min(self.high - self.low, 2 * drawn if self.log else math.inf)
        return min(max(round(drawn, math.ceil(math.log10(20 / width))), self.low), self.high)


class LogValues(list):
    """A list or a range under `tag(log, ...)`. To a grid it is a list like any other."""


class Choice:
    """A list, `choice` or `range`. Numbers are put in order, so that a result speaks for its neighbours.

    Other values are sorted too, so that `shuffle`, or a list written in another order, gives the same search.
    """

    def __init__(self, values: list[Any]) -> None:
        self.ordered = all(type(value) in (int, float) for value in values)
        self.values = sorted(set(values)) if self.ordered else sorted(values, key=str)
        self.log = isinstance(values, LogValues) and self.ordered and self.values[0] > 0

    def extremes(self) -> list[Any]:
        return [self.values[0], self.values[-1]] if self.ordered else self.values

    def distribution(self) -> "BaseDistribution":
        from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

        if self.log and len(self.values) > 1:  # half a step beyond the ends, so that they get their share
            (first, second), (before_last, last) = self.values[:2], self.values[-2:]
            low, high = first * math.sqrt(first / second), last * math.sqrt(last / before_last)
            return FloatDistribution(low, high, log=True)
        if self.ordered:
            return IntDistribution(0, len(self.values) - 1)
        return CategoricalDistribution(range(len(self.values)))

    def value(self, drawn: Any) -> Any:
        if self.log and len(self.values) > 1:
            return min(self.values, key=lambda value: abs(math.log(value / drawn)))
        return self.values[drawn]
