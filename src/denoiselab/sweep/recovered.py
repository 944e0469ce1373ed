"""Manifests for trials that have lost theirs, from the names of their sweeps and today's sweep files."""

from collections import defaultdict
from datetime import UTC, datetime
from functools import cache

from denoiselab.settings.manifest import Manifest, Planned
from denoiselab.settings.shipped import SWEEPS
from denoiselab.sweep.sweep_file import SweepFile, read_sweeps
from denoiselab.workspace.record import FILE_NAME
from denoiselab.workspace.results import Results

_LONG_AGO = datetime(1970, 1, 2, tzinfo=UTC)  # so that any real manifest has the last word


def recover_manifests(results: Results, trials: list[tuple[Planned, set[str]]]) -> list[Manifest]:
    """Each trial comes with its sweeps, and those that included them. A user's own gets no tables."""
    members = defaultdict[tuple[str, str], list[Planned]](list)
    for trial, names in trials:
        names = set(filter(FILE_NAME.fullmatch, names))
        included = {part for name in names for part in _parts(name) if part != name}
        for launch in names - included:
            for name, sweep in _parts(launch).items():
                is_filled = name in names and not (sweep.include and not sweep.grids)
                # Only the command of one of our sweeps is known, which would finish the other trials.
                if is_filled and (trial.id not in results.unended or _is_ours(launch)):
                    members[launch, name].append(trial)
    return [
        _manifest(launch, _parts(launch)[name], planned)
        for (launch, name), planned in sorted(members.items())
        if any(trial.id not in results.deleted for trial in planned)
    ]


def _is_ours(name: str) -> bool:
    return not name.endswith((".yaml", ".yml")) and (SWEEPS / f"{name}.yaml").is_file()


@cache
def _parts(name: str) -> dict[str, SweepFile]:
    """The sweep, and those that it includes."""
    if _is_ours(name):
        return {sweep.name: sweep for sweep in read_sweeps(name)}
    return {name: SweepFile(name=name, title="Trials from the command line" if name == "train" else "")}


def _manifest(launch: str, sweep: SweepFile, trials: list[Planned]) -> Manifest:
    return Manifest(
        name=sweep.name,
        launch=launch,
        title=sweep.title or sweep.name,
        command=f"denoiselab sweep {launch}" if _is_ours(launch) else "",
        created=_LONG_AGO,
        scale=sweep.scale,
        filters=[],
        changes=[],
        tables=sweep.tables,
        figures=sweep.figures,
        trials=trials,
    )
