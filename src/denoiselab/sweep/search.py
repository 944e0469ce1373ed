"""A search draws some of a grid's settings with Optuna's ask and tell, a round at a time.

It stores nothing. The sampler is seeded, and hears of a round only when all of it has ended. So the same
command draws the same rounds from the workspace's results, whatever the workers and the interruptions were.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import product
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from denoiselab.errors import UserError
from denoiselab.settings.hydra_internals import MOST_TRIALS
from denoiselab.settings.model import Count
from denoiselab.settings.trial import Trial
from denoiselab.sweep.dimensions import Choice, Interval
from denoiselab.sweep.grids import Expander, Grid

if TYPE_CHECKING:
    import optuna

ErrorOf = Callable[[str], float | None]  # a trial's validation error by its id; None until it has ended

_SHARING = 2  # so many settings in a row start from the same pre-trained stages
_PATIENCE = 8  # draws of settings that the search has had, before it draws more freely


class SearchSettings(BaseModel):
    """conf/config.yaml explains each."""

    model_config = ConfigDict(extra="forbid")

    trials: Count | None = None
    sampler: Literal["tpe", "random"] = "tpe"
    seed: Annotated[int, Field(ge=0, lt=2**32, strict=True)] = 0
    per_round: Count = 8
    each: Annotated[list[str], BeforeValidator(lambda keys: [keys] if isinstance(keys, str) else keys)] = []


def error_to_minimise(status: str, measures: Mapping[str, float]) -> float:
    """In percent, on validation rows. Only data with a rare class has a rank error, which then decides."""
    return measures.get("valid_rank_error", measures.get("valid_error", 100)) if status == "finished" else 100


def searches_in(grid: Grid, settings: SearchSettings, expander: Expander) -> list["Search"]:
    """One for each version of the data, since their errors cannot compete, and each value of `each`."""
    varied = [key for key, values in grid.axes.items() if len(values) > 1 or isinstance(values[0], Interval)]
    searched = [key for key in varied if key.startswith("model.") and key not in settings.each]
    searched = searched if settings.trials else []
    for key in varied:
        if any(isinstance(value, Interval) for value in grid.axes[key]) and key not in searched:
            if settings.trials or not key.startswith("model."):
                raise UserError(f"{key} is not searched, so it needs separate values. Use a list or range().")
            raise UserError(
                f"{key} is an interval. Add search.trials=N to search it, or give separate values."
            )
    if not searched:
        return []
    apart = {key: grid.axes[key] for key in varied if key not in (*searched, "seed")}
    count = settings.trials or 0
    for key in [*apart, "seed"]:
        count *= len(grid.axes.get(key, [0]))
    if max(count, *(len(grid.axes[key]) for key in searched)) > MOST_TRIALS:
        raise UserError(f"A search can have {MOST_TRIALS:,} trials, and as many values in a range.")
    return [
        Search(_with_values(grid, dict(zip(apart, values))), sorted(searched), settings, expander)
        for values in product(*apart.values())
    ]


def _with_values(grid: Grid, values: Mapping[str, Any]) -> Grid:
    return replace(grid, axes=grid.axes | {key: [value] for key, value in values.items()})


class Search:
    """Of one model on one data set. A setting runs with each of the grid's seeds, and their mean counts."""

    def __init__(self, grid: Grid, keys: list[str], settings: SearchSettings, expander: Expander) -> None:
        self.grid, self.settings, self.expander = grid, settings, expander
        self.dimensions: dict[str, Interval | Choice] = {
            key: grid.axes[key][0] if isinstance(grid.axes[key][0], Interval) else Choice(grid.axes[key])
            for key in keys
        }
        self.of_stages = self._try_extremes()
        self._wanted = settings.trials or 0
        self._drawn: dict[str, list[Trial]] = {}  # each setting's trials, by the id of the first
        self._round: list[tuple[optuna.Trial, list[Trial]]] = []
        self._start_study()

    def undrawn(self) -> int:
        """The trials that later rounds will add, unless the settings run out first."""
        return (self._wanted - len(self._drawn)) * max(map(len, self._drawn.values()), default=1)

    def draw(self, error_of: ErrorOf) -> list[Trial]:
        """The next round. It is empty while a trial of the last one has not ended, and when all are drawn."""
        errors: list[list[Any]] = [[error_of(trial.id) for trial in trials] for _, trials in self._round]
        if any(None in of_setting for of_setting in errors):
            return []
        for (asked, _), of_setting in zip(self._round, errors):
            self._study.tell(asked, fmean(of_setting))
        self._round = []
        # Random draws wait for no result, so they all go into one round.
        size = self.settings.per_round if self.settings.sampler == "tpe" else self._wanted
        while len(self._round) < size and len(self._drawn) < self._wanted:
            self._draw_setting()
        return [trial for _, trials in self._round for trial in trials]

    def _try_extremes(self) -> list[str]:
        """Refuses values out of bounds before any training. Returns the keys that decide the stages."""
        highest = {key: dimension.extremes()[-1] for key, dimension in self.dimensions.items()}
        usual, of_stages = self._trials(highest)[0], []
        for key, dimension in self.dimensions.items():
            others = [self._trials(highest | {key: value})[0] for value in dimension.extremes()[:-1]]
            if any(other.stages[:1] != usual.stages[:1] for other in others):
                of_stages.append(key)
            if isinstance(dimension, Interval) and type(dict(usual.model).get(key.partition(".")[2])) is int:
                self.dimensions[key] = replace(dimension, whole=True)
        return of_stages

    def _start_study(self) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        seed, first_round = self.settings.seed, self.settings.per_round
        self._sampler: optuna.samplers.BaseSampler
        self._sampler = self._random = optuna.samplers.RandomSampler(seed)
        if self.settings.sampler == "tpe":  # the liar keeps a round's settings apart from each other
            self._sampler = optuna.samplers.TPESampler(
                seed=seed, n_startup_trials=first_round, multivariate=True, constant_liar=True
            )
        self._study = optuna.create_study(direction="minimize")

    def _draw_setting(self) -> None:
        from optuna.trial import TrialState

        distributions = {key: dimension.distribution() for key, dimension in self.dimensions.items()}
        for sampler, fixed in self._attempts():
            self._study.sampler = sampler
            if fixed:
                self._study.enqueue_trial(fixed)
            asked = self._study.ask(distributions)
            trials = self._trials({key: self.dimensions[key].value(x) for key, x in asked.params.items()})
            if trials[0].id not in self._drawn:
                self._drawn[trials[0].id] = trials
                self._round.append((asked, trials))
                return
            self._study.tell(asked, state=TrialState.FAIL)
        self._wanted = len(self._drawn)

    def _attempts(self) -> Iterator[tuple["optuna.samplers.BaseSampler", dict[str, Any]]]:
        """Samplers, each with the parameters that it may not choose, until one gives a new setting."""
        if len(self._round) % _SHARING and 0 < len(self.of_stages) < len(self.dimensions):
            shared = {key: self._round[-1][0].params[key] for key in self.of_stages}
            yield from _PATIENCE * [(self._sampler, shared)]
        yield from _PATIENCE * [(self._sampler, {})]
        # The chance that so many random draws miss the last new setting of an even grid is below 1 in 10,000.
        yield from 10 * (len(self._drawn) + 1) * [(self._random, {})]

    def _trials(self, values: Mapping[str, Any]) -> list[Trial]:
        trials = self.expander.trials(_with_values(self.grid, values))
        return list({trial.id: trial for trial in trials}.values())
