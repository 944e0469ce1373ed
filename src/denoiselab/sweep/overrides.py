"""The command line's overrides, sorted into the axes of a grid and the settings of the launch."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from hydra.core.override_parser.types import Override
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from denoiselab.errors import UserError
from denoiselab.settings.checks import unknown
from denoiselab.settings.compose import Composer
from denoiselab.sweep.grids import OF_A_TRIAL, Axes, values_of
from denoiselab.sweep.ignored import OWN_SEARCH
from denoiselab.sweep.search import SearchSettings

_PARAMS = "hydra.sweeper.params"
_SWEEPER = re.compile(r"hydra[./]sweeper|BasicSweeperConf")


@dataclass
class Overrides:
    axes: Axes = field(default_factory=dict)
    typed: dict[str, str] = field(default_factory=dict)  # for each axis
    launch: list[str] = field(default_factory=list)
    params: dict[str, Any] = field(default_factory=dict)  # as typed under hydra.sweeper.params
    multirun: bool = False

    @classmethod
    def parse(cls, composer: Composer, lines: Sequence[str]) -> "Overrides":
        overrides = cls()
        for line in lines:
            override = composer.parse(line)
            key = override.key_or_group
            if _SWEEPER.match(key) and not key.startswith(_PARAMS) and line != "hydra/sweeper=basic":
                raise UserError(f"{line}: {OWN_SEARCH}")
            if key.startswith(_PARAMS) and not override.is_delete():  # Hydra fails to add to its null
                overrides.params |= _params_of(override)
                continue
            is_group = composer.is_group(f"+{key}" if override.is_add() else key)
            if key == "experiment" and not is_group and not override.is_sweep_override():
                _check_is_no_file(composer, override, lines)
            is_axis = key.partition(".")[0] in OF_A_TRIAL or (key != "cluster" and is_group)
            if not is_axis:
                if override.is_sweep_override():
                    raise UserError(f"{line}: a grid can vary only model, data, seed and precision.")
                if key == "cluster":
                    composer.check_option(key, override.value())
                overrides.launch.append(line)
                continue
            if override.is_delete() or override.package:
                raise UserError(f"{line}: a trial needs all of its settings. Give {key} a value instead.")
            adds = override.is_add() or (override.is_force_add() and key not in OF_A_TRIAL)
            overrides.axes.pop(f"+{key}", None)  # the last one counts, however it is written
            key = f"+{key}" if adds else key
            overrides.axes[key], overrides.typed[key] = values_of(override), line
            if not overrides.axes[key]:
                raise UserError(f"{line} has no values.")
        return overrides

    def of_search(self) -> dict[str, str]:
        """The lines under `search.`, by their last name."""
        lines = [line for line in self.launch if line.lstrip("+").startswith("search.")]
        return {line.partition(".")[2].partition("=")[0]: line for line in lines}


def read_overrides(
    composer: Composer, lines: Sequence[str], multirun: bool, of_a_sweep: bool = False
) -> tuple[Overrides, DictConfig]:
    """With those that hydra.sweeper.params adds, and the launch's configuration."""
    overrides = Overrides.parse(composer, lines)
    try:
        config = _launch_config(composer, overrides, of_a_sweep)
    except UserError as error:
        if _SWEEPER.search(str(error)):  # a config file chose a plug-in that is not installed
            raise UserError(f"hydra/sweeper: {OWN_SEARCH}") from None
        raise
    multirun = multirun or config.hydra.mode == RunMode.MULTIRUN
    sweeper: Any = OmegaConf.to_container(config.hydra.sweeper)
    params = (sweeper.get("params") or {}) | overrides.params
    if params and multirun:
        overrides = Overrides.parse(composer, [*(f"{key}={value}" for key, value in params.items()), *lines])
        config = _launch_config(composer, overrides, of_a_sweep)
    elif overrides.params:
        raise UserError("hydra.sweeper.params is a grid. Use `denoiselab train -m`.")
    elif params:
        print("denoiselab: without -m, hydra.sweeper.params is not used.", file=sys.stderr)
    for line in overrides.typed.values():
        if not multirun and composer.parse(line).is_sweep_override():
            raise UserError(f"{line} has several values. Use `denoiselab train -m` for a grid.")
    overrides.multirun = multirun
    return overrides, config


def _check_is_no_file(composer: Composer, override: Override, lines: Sequence[str]) -> None:
    """One + tells a config file from the name of MLflow's experiment, and a slip would train other trials."""
    name = override.get_value_element_as_str()
    if override.is_add():
        raise UserError(
            f"There is no experiment/{name}.yaml: give its config folder with -cd.\n"
            f"To name the experiment in MLflow, write experiment={name}."
        )
    if name in composer.options("experiment") and not any(line.startswith("+experiment=") for line in lines):
        raise UserError(
            f"experiment={name} names the experiment in MLflow, and applies no experiment/{name}.yaml.\n"
            f"Add +experiment={name} for that file, or choose another name."
        )


def _params_of(override: Override) -> dict[str, Any]:
    value = override.value()
    if override.key_or_group == _PARAMS and isinstance(value, dict):
        return value
    if not override.key_or_group.startswith(f"{_PARAMS}.") or override.is_sweep_override():
        raise UserError(f"{override.input_line}: write it as '+{_PARAMS}={{seed:\"0,1,2\"}}'.")
    return {override.key_or_group.removeprefix(f"{_PARAMS}."): value}


def _launch_config(composer: Composer, overrides: Overrides, of_a_sweep: bool) -> DictConfig:
    """A user's file, such as +experiment=NAME, may also set the launch. In a sweep, groups only filter."""
    choices = [line for line in overrides.launch if line.startswith("cluster=")]
    groups = []
    if composer.config_dir and not of_a_sweep:
        for key, options in overrides.axes.items():
            if composer.is_group(key):
                composer.check_option(key, options[0])
                groups += [f"{key}={options[0]}"] if len(options) == 1 else []
    _check_launch_keys(composer, overrides.launch, choices + groups)
    return composer.compose(overrides.launch + groups)


def _check_launch_keys(composer: Composer, lines: Sequence[str], choices: Sequence[str]) -> None:
    """Hydra would advise `+sed=1` or `+cluster.partition=gpu`, which change nothing."""
    for line in lines:
        key = composer.parse(line).key_or_group
        if key.startswith("cluster.") and (line.startswith(key) or not composer.config_dir):
            _check_cluster_key(composer, key, choices)
        elif line.startswith(key) and "/" not in key and not key.startswith(("cluster", "hydra")):
            known = [str(name) for name in composer.compose(choices) if name != "hydra"]
            if key.partition(".")[0] not in known:
                raise UserError(unknown(key, known))
            if key.startswith("search.") and key.removeprefix("search.") not in SearchSettings.model_fields:
                raise UserError(unknown(key, [f"search.{name}" for name in SearchSettings.model_fields]))


def _check_cluster_key(composer: Composer, key: str, choices: Sequence[str]) -> None:
    def keys_of(*choices: str) -> list[str]:
        return [f"cluster.{name}" for name in composer.compose(choices).cluster]

    known = keys_of(*choices)
    if key not in known:
        for choice in (f"cluster={option}" for option in composer.options("cluster")):
            if key in keys_of(choice):
                raise UserError(f"{key} is a setting of {choice}. Add that to the command.")
        raise UserError(unknown(key, known))
