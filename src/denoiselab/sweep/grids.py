"""From a grid to its trials.

Composing costs Hydra 70 ms, so it composes once for each choice of config files, and the values along the
axes are then set on that configuration.
"""

import copy
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from typing import Annotated, Any

from hydra.core.override_parser.types import Override
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import BaseModel, Field

from denoiselab.data import checksum, describe
from denoiselab.errors import UserError
from denoiselab.settings.catalogue import contradicts, why_fixed
from denoiselab.settings.checks import explained, unresolved
from denoiselab.settings.compose import Composer
from denoiselab.settings.data import DataSettings, NamedData, OwnData, parse_data
from denoiselab.settings.hydra_internals import MOST_TRIALS, sweep_values
from denoiselab.settings.model import DataSize, parse_model, with_defaults
from denoiselab.settings.model.svm import MOST_SVM_ROWS
from denoiselab.settings.trial import Precision, Trial
from denoiselab.sweep.dimensions import Interval, LogValues

OF_A_TRIAL = ("model", "data", "seed", "precision")  # the rest of the configuration is about the launch
FOLDS = {500: 5, 3000: 3}  # for `seed=folds`, by the most training rows

Axes = dict[str, list[Any]]  # a fixed setting is an axis with one value; +key adds a setting, as in Hydra


class _Run(BaseModel):
    seed: Annotated[int, Field(ge=0, lt=2**63, strict=True)]
    precision: Precision


@dataclass
class Grid:
    """One choice of config files, and axes over its settings."""

    choices: dict[str, str]  # such as {"model": "dgsn", "data": "mnist"}
    config: dict[str, Any]  # as composed, with its interpolations
    axes: Axes
    search: dict[str, Any] = field(default_factory=dict)  # what a sweep file says under `search`

    def settings(self) -> list[str]:
        nested = [f"{group}.{key}" for group in ("model", "data") for key in self.config[group]]
        return [*nested, "seed", "precision", *self.axes]

    def has(self, key: str) -> bool:
        adds = key.startswith(("+model.", "+data."))
        return adds or ".".join(key.split(".")[:2]) in self.settings()

    def defined_by(self, key: str, axes: Axes) -> str | None:
        """This grid's model, if these values of one of its settings would make it another."""
        group, _, setting = key.lstrip("+").partition(".")
        names = (self.axes | axes).get("model.name", [self.config["model"].get("name")])
        for name, value in product(map(str, names), axes[key] if group == "model" else []):
            if contradicts(name, setting, value):
                return name
        return None

    def replace(self, axes: Axes) -> None:
        """Replace the settings that this grid has, and that are free in its model."""
        free = [key for key in axes if self.has(key) and not self.defined_by(key, axes)]
        self.axes |= {key.lstrip("+"): axes[key] for key in free}

    def __len__(self) -> int:
        return min(MOST_TRIALS + 1, math.prod(map(len, self.axes.values())))


def values_of(override: Override) -> list[Any]:
    """Of a fixed value, a list, `range`, `glob` or `interval`."""
    if override.is_interval_sweep():
        return [Interval.of(override)]
    if not override.is_sweep_override():
        return [override.value()]
    try:
        values = sweep_values(override)
    except (HydraException, ValueError):
        raise UserError(f"{override.input_line}: the step of a range cannot be 0.") from None
    return LogValues(values) if "log" in getattr(override.value(), "tags", ()) else values


class Expander:
    def __init__(self, composer: Composer, overrides: Sequence[str] = ()) -> None:
        """`overrides` are the launch's, which interpolations may refer to."""
        self.composer, self.overrides = composer, overrides
        self.configs: list[DictConfig] = []  # all that it has composed
        self._composed = cache(self._compose)
        self._data = cache(self._parse_data)

    def axes(self, declared: Mapping[str, Any]) -> Axes:
        """As a sweep file has them: a value, a list, or text in Hydra's syntax for sweeps."""
        axes: Axes = {}
        for key, value in declared.items():
            if isinstance(value, dict):
                raise UserError(f"In a grid, write the settings under `{key}` with dots: {key}.NAME: VALUE.")
            if isinstance(value, str) and re.fullmatch(r"\w+\(.*\)|[\w.+-]+(, ?[\w.+-]+)+", value):
                value = values_of(self.composer.parse(f"{key}={value}"))
            axes[key] = value if isinstance(value, list) else [value]
            if not axes[key]:
                raise UserError(f"{key} has no values.")
        return axes

    def grids(self, axes: Axes) -> Iterator[Grid]:
        """One for each combination of the config groups among `axes`, as yet without axes of its own."""
        groups = {key: options for key, options in axes.items() if self.composer.is_group(key)}
        for group, options in groups.items():
            for option in options:
                self.composer.check_option(group, option)
        for chosen in product(*groups.values()):
            choices = dict(zip(groups, chosen))
            if self.composer.config_dir:  # a user's files may reach into each other's groups
                config = self._composed(*choices.items())
            else:
                config = self._composed() | {key: self._composed((key, o))[key] for key, o in choices.items()}
            yield Grid(choices, config, {})

    def trials(self, grid: Grid) -> Iterator[Trial]:
        plain = copy.deepcopy(grid.config)
        # OmegaConf is slow, so it only follows along where there is an interpolation to resolve.
        config = OmegaConf.create(plain) if "${" in str([*map(plain.get, OF_A_TRIAL), grid.axes]) else None
        axes = {key: _like_default(plain, key, values) for key, values in grid.axes.items()}
        previous: dict[str, Any] = {}
        try:
            for values in product(*axes.values()):
                for key, value in zip(axes, values):
                    if key not in previous or previous[key] is not value:
                        _assign(plain, key, value)
                        previous[key] = value
                        if config is not None:
                            OmegaConf.update(config, key, value, merge=False)
                yield from self._trials(plain, config)
        except OmegaConfBaseException as error:
            raise unresolved(error) from None

    def _compose(self, *choices: tuple[str, str]) -> dict[str, Any]:
        config = self.composer.compose([*self.overrides, *(f"{group}={option}" for group, option in choices)])
        self.configs.append(config)
        plain: Any = OmegaConf.to_container(config)
        return {key: value for key, value in plain.items() if key != "hydra"}

    def _parse_data(self, raw: str) -> tuple[DataSettings, str, DataSize]:
        settings = json.loads(raw)
        if settings.get("train_rows") == "auto":  # as many as an SVM can take
            whole = self._data(json.dumps(settings | {"train_rows": None}))
            if whole[2].rows <= MOST_SVM_ROWS:
                return whole
            settings["train_rows"] = MOST_SVM_ROWS
        with explained("data"):
            data = parse_data(settings)
        rows, _, _, features, classes, unlabelled = describe(data)
        size = DataSize(rows, features, classes, isinstance(data, NamedData), data.of_a_paper, unlabelled)
        return data, checksum(data), size

    def _with_folds(self, raw: dict[str, Any]) -> dict[str, Any]:
        """A small table's validation rows are too few to choose among many settings, so it gets folds."""
        data, _, size = self._data(json.dumps(raw))
        if isinstance(data, OwnData) and not data.folds and data.can_have_folds:
            return raw | {"folds": next((folds for rows, folds in FOLDS.items() if size.rows <= rows), None)}
        return raw

    def _trials(self, written: dict[str, Any], config: DictConfig | None) -> Iterator[Trial]:
        """One, unless `seed=folds` asks for one on each fold."""
        resolved = {key: _resolved(written[key], config, key) for key in OF_A_TRIAL}
        each_fold = resolved["seed"] == "folds"
        if each_fold:
            resolved |= {"seed": 0, "data": self._with_folds(resolved["data"])}
        data, data_checksum, size = self._data(json.dumps(resolved["data"]))
        settings = _model_settings(written, resolved["model"], size)
        with explained("model"):
            model = parse_model(settings)
        for key, value in model:
            if contradicts(model.name, key, value):
                raise UserError(why_fixed(model.name, key))
        with explained():
            run = _Run.model_validate(resolved)
        folds = data.folds or 1
        for seed in range(folds) if each_fold else [run.seed]:
            matters = model.is_network or data.labelled_rows
            yield Trial(model, data, seed if matters else seed % folds, run.precision, data_checksum)


def _model_settings(written: dict[str, Any], resolved: dict[str, Any], size: DataSize) -> dict[str, Any]:
    """An interpolation that refers to an `auto` setting gets the value that this came to."""
    settings = with_defaults(resolved, size)
    waiting = {
        key: value
        for key, value in written["model"].items()
        if "${" in str(value) and "auto" not in str(value) and "auto" in str(resolved[key])
    }
    for _ in waiting:  # one may wait for a default that follows another
        config = OmegaConf.create(written | {"model": settings | waiting})
        settings = with_defaults(resolved | _resolved(waiting, config, "model"), size)
    return settings


def _like_default(config: dict[str, Any], key: str, values: list[Any]) -> list[Any]:
    """Where the default is a float, 0 means 0.0: also in a user's own settings, which have no schema."""
    group, _, name = key.partition(".")
    if name and isinstance(config[group].get(name), float):
        return [float(value) if type(value) is int else value for value in values]
    return values


def _assign(config: dict[str, Any], key: str, value: Any) -> None:
    *parents, name = key.split(".")
    for parent in parents:
        config = config.setdefault(parent, {})
        if not isinstance(config, dict):
            raise UserError(f"There is no setting {key}.")
    config[name] = value


def _resolved(value: Any, config: DictConfig | None, key: str) -> Any:
    if config is None or "${" not in str(value):
        return value
    if isinstance(value, dict):
        return {name: _resolved(item, config, f"{key}.{name}") for name, item in value.items()}
    selected = OmegaConf.select(config, key)
    return OmegaConf.to_object(selected) if OmegaConf.is_config(selected) else selected
