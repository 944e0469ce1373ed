"""A command line, expanded and checked: all that launching needs."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import BaseModel, StrictBool

from denoiselab.errors import UserError
from denoiselab.settings.checks import explained, unknown, unresolved
from denoiselab.settings.compose import Composer
from denoiselab.settings.manifest import Manifest, Planned
from denoiselab.settings.trial import Trial
from denoiselab.sweep.files import Change, SweepFile
from denoiselab.sweep.grids import MOST_TRIALS, OF_A_TRIAL, Axes, Expander, Grid, values_of

FILTERS = ("model", "data")
SELECTING = (*FILTERS, "data.fold")  # overrides that pick among a sweep's cells, and change none


@dataclass
class Plan:
    trials: list[Trial]  # each once, in the sweep's order
    manifests: list[Manifest]
    config: DictConfig  # conf/config.yaml with Hydra's own node: cluster, device, tracking, retrain


class _Launch(BaseModel):
    device: str
    tracking: Literal["mlflow", "none"]
    retrain: StrictBool  # to Hydra, `no` is text, and so true


@dataclass
class Overrides:
    """The command line's, sorted into those of the trials and those of the launch."""

    axes: Axes = field(default_factory=dict)
    typed: dict[str, str] = field(default_factory=dict)  # for each axis
    launch: list[str] = field(default_factory=list)

    @classmethod
    def parse(cls, composer: Composer, lines: Sequence[str], multirun: bool) -> "Overrides":
        overrides, cluster_keys = cls(), []
        for line in lines:
            override = composer.parse(line)
            key = override.key_or_group
            own_group = key != "cluster" and key.isidentifier() and key != "hydra" and composer.options(key)
            if key.partition(".")[0] not in OF_A_TRIAL and not own_group:
                if override.is_sweep_override():
                    raise UserError(f"{line}: a grid can vary only model, data, seed and precision.")
                if not (override.is_add() or override.is_force_add() or key.startswith(("cluster", "hydra"))):
                    _check_keys([key], [str(name) for name in composer.compose([]) if name != "hydra"])
                if key == "cluster":
                    composer.check_option(key, override.value())
                if key.startswith("cluster.") and line.startswith(key):
                    cluster_keys.append(key)
                overrides.launch.append(line)
                continue
            if override.is_delete():
                raise UserError(f"{line}: a trial needs all of its settings. Give {key} a value instead.")
            if override.is_sweep_override() and not multirun:
                raise UserError(f"{line} has several values. Use `denoiselab train -m` for a grid.")
            adds = override.is_add() or (override.is_force_add() and key not in OF_A_TRIAL)
            key = f"+{key}" if adds else key
            overrides.axes[key], overrides.typed[key] = values_of(override), line
            if not overrides.axes[key]:
                raise UserError(f"{line} has no values.")
        for key in cluster_keys:
            _check_cluster_key(composer, key, lines)
        return overrides


def plan_grid(composer: Composer, overrides: Overrides, command: str) -> Plan:
    """For `train`, whose overrides are its one grid."""
    expander = Expander(composer, overrides.launch)
    grids = list(expander.grids(overrides.axes))
    _replace(grids, {key: values for key, values in overrides.axes.items() if not expander.is_group(key)})
    sweep = SweepFile(name="train", title="Trials from the command line")
    return _plan(expander, [(sweep, grids)], "train", command, [], list(overrides.typed.values()))


def plan_sweep(composer: Composer, sweeps: Sequence[SweepFile], overrides: Overrides, command: str) -> Plan:
    """`model=` and `data=` keep the matching grids; any other override replaces that setting."""
    expander = Expander(composer, overrides.launch)
    for sweep in sweeps:
        if sweep.fixed.get("data") == "file" and "data" in overrides.axes:  # it is a sweep for any data set
            sweep.fixed["data"] = overrides.axes["data"]
    parts = [(sweep, _grids_of(expander, sweep)) for sweep in sweeps]
    for change in sweeps[0].changes:
        matched = [grid for sweep, grids in parts for grid in grids if _matches(change, sweep, grid)]
        if not matched:
            raise UserError(f"{sweeps[0].name}: no grid matches the change for {change.where}.")
        _check_keys(change.values, [key for grid in matched for key in grid.settings()])
    for sweep, grids in parts:
        for change in sweep.changes:
            for grid in grids:
                if _matches(change, sweep, grid):
                    grid.replace(expander.axes(change.values))
    for group in FILTERS:
        if wanted := overrides.axes.get(group):
            present = {f"{group}={_choice(grid, group)}" for _, grids in parts for grid in grids}
            for name in (f"{group}={option}" for option in wanted):
                if name not in present:
                    raise UserError(f"This sweep has no such trials. {unknown(name, present)}")
            parts = [(sweep, [g for g in grids if _choice(g, group) in wanted]) for sweep, grids in parts]
    replaced = {key: values for key, values in overrides.axes.items() if key not in FILTERS}
    _replace([grid for _, grids in parts for grid in grids], replaced)
    filters = [line for key, line in overrides.typed.items() if key in SELECTING]
    changes = [line for key, line in overrides.typed.items() if key not in SELECTING]
    return _plan(expander, parts, sweeps[0].name, command, filters, changes)


def _grids_of(expander: Expander, sweep: SweepFile) -> list[Grid]:
    grids = []
    try:
        for declared in sweep.grids:
            axes = expander.axes(sweep.fixed | declared)
            if "cluster" in axes:
                raise UserError("A sweep file says what to train. Give cluster= on the command line.")
            settings = {key: values for key, values in axes.items() if not expander.is_group(key)}
            split = list(expander.grids(axes))
            for grid in split:
                grid.replace(settings)
            _check_keys(declared.keys() & settings.keys(), [key for grid in split for key in grid.settings()])
            grids += split
        fixed = [key for key in sweep.fixed if not expander.is_group(key)]
        _check_keys(fixed, [key for grid in grids for key in grid.settings()])
    except UserError as error:
        raise UserError(f"{sweep.name}: {error}") from None
    return grids


def _choice(grid: Grid, group: str) -> str:
    return grid.choices.get(group) or grid.config[group].get("name")


def _matches(change: Change, sweep: SweepFile, grid: Grid) -> bool:
    has = grid.axes | {"sweep": [sweep.name]} | {group: [_choice(grid, group)] for group in FILTERS}
    return all(
        any(value in has.get(key, []) for value in (wanted if isinstance(wanted, list) else [wanted]))
        for key, wanted in change.where.items()
    )


def _replace(grids: Sequence[Grid], axes: Axes) -> None:
    _check_keys(axes, [key for grid in grids for key in grid.settings()])
    for grid in grids:
        grid.replace(axes)


def _check_keys(keys: Iterable[str], known: Sequence[str]) -> None:
    for key in keys:
        if key.startswith("+") and key[1:].partition(".")[0] in FILTERS and "." in key:
            continue
        if ".".join(key.split(".")[:2]) not in known:
            siblings = [name for name in known if name.partition(".")[0] == key.partition(".")[0]]
            raise UserError(unknown(key, siblings or known))


def _check_launch(config: DictConfig) -> None:
    try:
        with explained():
            _Launch.model_validate({key: OmegaConf.select(config, key) for key in _Launch.model_fields})
        OmegaConf.to_container(config.cluster, resolve=True)
    except OmegaConfBaseException as error:
        raise unresolved(error) from None
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", config.device):
        raise UserError(f"device={config.device} is unknown: use auto, cpu, cuda or cuda:N.")


def _check_cluster_key(composer: Composer, key: str, lines: Sequence[str]) -> None:
    """Hydra would advise `+cluster.workers=2`, which changes nothing under cluster=local."""

    def keys_of(*choices: str) -> list[str]:
        return [f"cluster.{name}" for name in composer.compose(choices).cluster]

    known = keys_of(*(line for line in lines if line.startswith("cluster=")))
    if key not in known:
        for choice in (f"cluster={option}" for option in composer.options("cluster")):
            if key in keys_of(choice):
                raise UserError(f"{key} is a setting of {choice}. Add that to the command.")
        raise UserError(unknown(key, known))


def _plan(
    expander: Expander,
    parts: Sequence[tuple[SweepFile, list[Grid]]],
    launch: str,
    command: str,
    filters: list[str],
    changes: list[str],
) -> Plan:
    if sum(len(grid) for _, grids in parts for grid in grids) > MOST_TRIALS:
        raise UserError(f"This grid has more than {MOST_TRIALS:,} trials, which is the limit. Split it up.")
    config = expander.composer.compose(expander.overrides)
    _check_launch(config)
    trials: dict[str, Trial] = {}
    manifests, created = [], datetime.now(UTC)
    for sweep, grids in parts:
        own = {trial.id: trial for grid in grids for trial in expander.trials(grid)}
        trials |= own
        if own:
            manifests.append(
                Manifest(
                    name=sweep.name,
                    launch=launch,
                    title=sweep.title or sweep.name,
                    command=command,
                    created=created,
                    scale=sweep.scale,
                    filters=filters,
                    changes=changes,
                    tables=sweep.tables,
                    figures=sweep.figures,
                    trials=[Planned.of(trial) for trial in own.values()],
                )
            )
    return Plan(list(trials.values()), manifests, config)
