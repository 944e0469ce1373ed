"""A command line, expanded and checked: all that launching needs."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import chain, product
from typing import Any, Literal

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import BaseModel, StrictBool

from denoiselab.errors import UserError
from denoiselab.settings.catalogue import why_fixed
from denoiselab.settings.checks import explained, unknown, unresolved
from denoiselab.settings.compose import Composer
from denoiselab.settings.hydra_internals import MOST_TRIALS
from denoiselab.settings.manifest import Manifest, Planned
from denoiselab.settings.model.greedy import MODULES
from denoiselab.settings.trial import Trial
from denoiselab.sweep.grids import Axes, Expander, Grid
from denoiselab.sweep.ignored import refuse_ignored
from denoiselab.sweep.overrides import Overrides, read_overrides
from denoiselab.sweep.search import ErrorOf, Search, SearchSettings, searches_in
from denoiselab.sweep.sweep_file import Change, SweepFile
from denoiselab.tracking.naming import experiment_and_tags

FILTERS = ("model", "data")
SELECTING = (*FILTERS, "data.fold")  # overrides that pick among a sweep's cells, and change none


@dataclass
class Plan:
    trials: list[Trial]  # each once, in the sweep's order
    manifests: list[Manifest]
    config: DictConfig  # conf/config.yaml with Hydra's own node: cluster, device, tracking, retrain
    multirun: bool = False  # a grid, whose tables are printed
    searches: list[tuple[Manifest, list[Search]]] = field(default_factory=list)

    def draw(self, error_of: ErrorOf) -> list[Trial]:
        """Adds the next round of each search whose last one has ended, and returns those rounds."""
        drawn: dict[str, Trial] = {}
        for manifest, searches in self.searches:
            new = {trial.id: trial for search in searches for trial in search.draw(error_of)}
            listed = {planned.id for planned in manifest.trials}
            manifest.trials += [Planned.of(trial) for trial in new.values() if trial.id not in listed]
            manifest.undrawn = sum(search.undrawn() for search in searches)
            drawn |= new
        self.trials = list(({trial.id: trial for trial in self.trials} | drawn).values())
        return list(drawn.values())

    def undrawn(self) -> int:
        return sum(manifest.undrawn for manifest in self.manifests)


class _Launch(BaseModel):
    device: str
    tracking: Literal["mlflow", "none"]
    retrain: StrictBool  # to Hydra, `no` is text, and so true


def plan_grid(composer: Composer, lines: Sequence[str], multirun: bool, command: str) -> Plan:
    """For `train`, whose overrides are its one grid."""
    overrides, config = read_overrides(composer, lines, multirun)
    expander = Expander(composer, overrides.launch)
    grids = list(expander.grids(overrides.axes))
    _replace(grids, {key: values for key, values in overrides.axes.items() if not composer.is_group(key)})
    parts = [(SweepFile(name="train", title="Trials from the command line"), grids)]
    return _expand(expander, config, overrides, parts, command, selecting=())


def plan_sweep(composer: Composer, sweeps: Sequence[SweepFile], lines: Sequence[str], command: str) -> Plan:
    """`model=` and `data=` keep the matching grids; any other override replaces that setting."""
    overrides, config = read_overrides(composer, lines, multirun=True, of_a_sweep=True)
    expander = Expander(composer, overrides.launch)
    parts = [(sweep, _grids_of(expander, sweep, overrides.axes.get("data"))) for sweep in sweeps]
    for change in sweeps[0].changes:
        matched = [grid for sweep, grids in parts for grid in grids if _matches(change, sweep, grid)]
        if not matched:
            raise UserError(f"{sweeps[0].name}: no grid matches the change for {change.where}.")
        _check_applies(expander.axes(change.values), matched)
    for sweep, grids in parts:
        for change, grid in product(sweep.changes, grids):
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
    return _expand(expander, config, overrides, parts, command, SELECTING)


def _grids_of(expander: Expander, sweep: SweepFile, data: list[str] | None) -> list[Grid]:
    """`data` is the command line's, which takes the place of `data: file`."""

    def settings(declared: dict[str, Any]) -> Axes:
        others = [key for key in declared if expander.composer.is_group(key) or key.startswith("search.")]
        return expander.axes({key: value for key, value in declared.items() if key not in others})

    every = []
    try:
        for file in sweep.with_extended():
            fixed = file.fixed | {"data": data} if data and file.fixed.get("data") == "file" else file.fixed
            grids = []
            for declared in file.grids:
                if "cluster" in fixed | declared:
                    raise UserError("A sweep file says what to train. Give cluster= on the command line.")
                split = list(expander.grids(expander.axes(fixed | declared)))
                _check_applies(settings(declared), split)
                for grid in split:
                    grid.replace(settings(fixed | declared))
                    grid.search = sweep.search | {
                        key.removeprefix("search."): value
                        for key, value in (fixed | declared).items()
                        if key.startswith("search.")
                    }
                grids += split
            every += grids
            of_data = {key: value for key, value in fixed.items() if key.startswith("data.")}
            _check_applies(settings(of_data), every)  # an extension of `custom` shares these with it
            _check_applies(settings({key: fixed[key] for key in fixed.keys() - of_data}), grids)
    except UserError as error:
        raise UserError(f"{sweep.name}: {error}") from None
    return every


def _choice(grid: Grid, group: str) -> str:
    return grid.choices.get(group) or grid.config[group].get("name")


def _matches(change: Change, sweep: SweepFile, grid: Grid) -> bool:
    has = grid.axes | {"sweep": [sweep.name]} | {group: [_choice(grid, group)] for group in FILTERS}
    return all(
        any(value in has.get(key, []) for value in (wanted if isinstance(wanted, list) else [wanted]))
        for key, wanted in change.where.items()
    )


def _replace(grids: Sequence[Grid], axes: Axes) -> None:
    _check_applies(axes, grids)
    for grid in grids:
        grid.replace(axes)


def _check_applies(axes: Axes, grids: Sequence[Grid]) -> None:
    """Each setting must be free in at least one of the grids."""
    for key in axes:
        if not grids:
            raise UserError(f"{key} applies to no grid of this file. Use `changes` for those of another.")
        having = [grid for grid in grids if grid.has(key)]
        if not having:
            known = [name for grid in grids for name in grid.settings()]
            siblings = [name for name in known if name.partition(".")[0] == key.partition(".")[0]]
            raise UserError(unknown(key, siblings or known))
        if all(grid.defined_by(key, axes) for grid in having):
            raise UserError(why_fixed(str(having[0].defined_by(key, axes)), key.partition(".")[2]))


def _check_launch(config: DictConfig) -> None:
    try:
        with explained():
            _Launch.model_validate({key: OmegaConf.select(config, key) for key in _Launch.model_fields})
        OmegaConf.to_container(config.cluster, resolve=True)
    except OmegaConfBaseException as error:
        raise unresolved(error) from None
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", config.device):
        raise UserError(f"device={config.device} is unknown: use auto, cpu, cuda or cuda:N.")


def _check_global_fine_tuning(trials: Iterable[Trial]) -> None:
    """It comes after pre-training, and only a module's class tells whether it is an autoencoder."""
    autoencoders = [name for name, module in MODULES.items() if module.autoencoder]
    for trial in trials:
        if trial.settings.get("model.global_epochs") and trial.settings["model.module"] not in autoencoders:
            from denoiselab.training.build import model_class  # imports torch

            model_class(trial.model)


def _search_settings(config: DictConfig, overrides: Overrides, grid: Grid) -> SearchSettings:
    """The command line's count most, then the sweep file's, then the config's."""
    try:
        configured = OmegaConf.select(config, "search")
        raw: Any = OmegaConf.to_object(configured) if OmegaConf.is_dict(configured) else configured or {}
    except OmegaConfBaseException as error:
        raise unresolved(error) from None
    if not isinstance(raw, dict):
        raise UserError(f"search={raw}: write search.trials=N.")
    from_file = {key: value for key, value in grid.search.items() if key not in overrides.of_search()}
    with explained("search"):
        return SearchSettings.model_validate(raw | from_file)


def _check_search(overrides: Overrides, grids: Sequence[tuple[Grid, SearchSettings]], found: bool) -> None:
    """Settings of a search that would have no effect."""
    if not any(settings.trials for _, settings in grids):
        if "trials" not in overrides.of_search() and (
            overrides.of_search() or any(g.search for g, _ in grids)
        ):
            raise UserError("A search needs its size. Add search.trials=N.")
    elif not overrides.multirun:
        if "trials" in overrides.of_search():
            raise UserError("A search has several trials. Use `denoiselab train -m`.")
    elif not found:
        raise UserError("There is nothing to search. Give a setting under `model.` a list or an interval().")
    for key in {key for _, settings in grids for key in settings.each}:
        _check_applies({key: []}, [grid for grid, _ in grids])


def _joined(parts: Sequence[tuple[SweepFile, list[Grid]]]) -> list[tuple[SweepFile, list[Grid]]]:
    """A sweep that is included several times at one scale gets one manifest, with all its grids."""
    joined: dict[str, tuple[SweepFile, list[Grid]]] = {}
    for sweep, grids in parts:
        if grids:
            kind = str([sweep.name, sweep.scale, sweep.tables, sweep.figures])  # two files may share a name
            joined.setdefault(kind, (sweep, []))[1].extend(grids)
    return list(joined.values())


def _expand(
    expander: Expander,
    config: DictConfig,
    overrides: Overrides,
    parts: Sequence[tuple[SweepFile, list[Grid]]],
    command: str,
    selecting: Sequence[str],
) -> Plan:
    """Of a search, the plan has the first round."""
    every = [grid for _, grids in parts for grid in grids]
    refuse_ignored(config, expander.configs, str([grid.axes for grid in every]))
    _check_launch(config)
    settings = [(grid, _search_settings(config, overrides, grid)) for grid in every]
    searches = {id(grid): searches_in(grid, of_grid, expander) for grid, of_grid in settings}
    _check_search(overrides, settings, found=any(searches.values()))
    if sum(len(grid) for grid in every if not searches[id(grid)]) > MOST_TRIALS:
        raise UserError(f"This grid has more than {MOST_TRIALS:,} trials, which is the limit. Split it up.")
    changes = [line for key, line in overrides.typed.items() if key not in selecting]
    changes += [line for key, line in overrides.of_search().items() if key != "trials"]  # more only go on

    whole = {id(grid): list(expander.trials(grid)) for grid in every if not searches[id(grid)]}
    plan, created = Plan(list(chain(*whole.values())), [], config, overrides.multirun), datetime.now(UTC)
    for sweep, grids in _joined(parts):
        own = {trial.id: trial for grid in grids for trial in whole.get(id(grid), [])}
        own_searches = [search for grid in grids for search in searches[id(grid)]]
        manifest = Manifest(
            name=sweep.name,
            launch=parts[0][0].name,
            title=sweep.title or sweep.name,
            command=command,
            created=created,
            scale=sweep.scale,
            filters=[line for key, line in overrides.typed.items() if key in selecting],
            changes=changes,
            tables=sweep.tables,
            figures=sweep.figures,
            searched=sorted({key for search in own_searches for key in search.dimensions}),
            trials=[Planned.of(trial) for trial in own.values()],
        )
        plan.manifests.append(manifest)
        if own_searches:
            plan.searches.append((manifest, own_searches))
    plan.draw(lambda trial: None)
    _check_global_fine_tuning(plan.trials)
    experiment, tags = experiment_and_tags(config, plan.trials)
    for manifest in plan.manifests:
        manifest.experiment, manifest.tags = experiment, tags
    return plan
