"""What a trial's MLflow run should say. Imports no MLflow."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

from denoiselab.settings.manifest import Planned
from denoiselab.training.outcome import Point
from denoiselab.workspace import contents
from denoiselab.workspace.folders import Workspace
from denoiselab.workspace.privacy import shareable
from denoiselab.workspace.unended import Unended

# MLflow has five statuses; the tag `status` keeps ours.
STATUSES = {
    "queued": "SCHEDULED",
    "running": "RUNNING",
    "finished": "FINISHED",
    "diverged": "FAILED",
    "collapsed": "FAILED",
    "failed": "FAILED",
    "interrupted": "KILLED",
}
OPEN = ("queued", "running")
_PROVENANCE = ("ended", "version", "commit", "code", "data_checksum", "data_source", "device", "arithmetic")


class Run(NamedTuple):
    """A run that is in a store, as far as its tags identify it."""

    id: str
    experiment: str
    active: bool
    trial: str
    ended: str  # Record.ended; empty until the trial has ended
    status: str
    workspace: str


class Label(NamedTuple):
    name: str
    sweeps: str


@dataclass
class Wanted:
    trial: str
    experiment: str
    name: str
    tags: dict[str, str]
    settings: dict[str, Any]
    start: float | None  # seconds since 1970
    end: float | None = None
    measures: dict[str, float] = field(default_factory=dict)
    pictures: list[str] = field(default_factory=list)

    @property
    def status(self) -> str:
        return self.tags["status"]


def of_ended(workspace: Workspace, trial: str, label: Label | None) -> Wanted:
    record = workspace.read_trial(trial)
    label = label or Label(_name(record.model, record.settings, set()), "")
    tags = {name: getattr(record, name) for name in ("model", "data", "status", "message", *_PROVENANCE)}
    end = datetime.fromisoformat(record.ended).timestamp()
    measures = record.measures | {"seconds": record.seconds}
    if record.best_epoch is not None:
        measures["best_epoch"] = record.best_epoch
    return Wanted(
        trial,
        _experiment(record.data),
        label.name,
        tags | {"sweeps": label.sweeps},
        record.settings,
        start=end - record.seconds,
        end=end,
        measures=measures,
        pictures=sorted(filter(contents.is_picture, workspace.files(trial))),
    )


def of_unended(trial: Unended, label: Label | None) -> Wanted:
    planned = trial.planned
    label = label or Label(_name(planned.model, planned.settings, set()), "")
    tags = {"model": planned.model, "data": planned.data, "status": trial.status, "sweeps": label.sweeps}
    tags["message"] = shareable(trial.message)
    settings = shareable(planned.settings)
    return Wanted(planned.id, _experiment(planned.data), label.name, tags, settings, trial.started)


def points(wanted: Wanted, curves: list[Point], logged: dict[str, int]) -> list[Point]:
    """What a run lacks, given the last step of each of its metrics. A repeated epoch counts once."""
    finals = [Point(name, 0, value, wanted.end or 0) for name, value in wanted.measures.items()]
    latest = {(key(point.curve), point.epoch): point for point in [*curves, *finals]}
    # In order of epochs, so that a kill between two batches leaves no gap below a metric's last step.
    return [
        point._replace(curve=name)
        for (name, epoch), point in sorted(latest.items())
        if epoch > logged.get(name, -1)
    ]


def key(name: str) -> str:
    """A name that MLflow accepts for a metric or a parameter."""
    parts = [re.sub(r"[^\w.\- ]|^\.+", "_", part) or "_" for part in name[:250].split("/")]
    return "/".join(parts)


def labels(workspace: Workspace) -> dict[str, Label]:
    """Each planned trial's run name and sweeps. Manifests are read again only when one has changed."""
    stamps = [(path.name, path.stat().st_mtime_ns) for path in workspace.manifest_files() if path.exists()]
    return _labels(workspace, tuple(stamps))


@lru_cache(maxsize=1)
def _labels(workspace: Workspace, _stamps: tuple[tuple[str, int], ...]) -> dict[str, Label]:
    planned: dict[str, Planned] = {}
    varied, sweeps = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    for manifest in workspace.manifests():
        peers = defaultdict(list)
        for trial in manifest.trials:
            peers[trial.model, _experiment(trial.data)].append(trial)
        for group in peers.values():
            first = group[0].settings
            keys = {
                name
                for trial in group
                for name in trial.settings.keys() | first.keys()
                if trial.settings.get(name) != first.get(name)
            }
            for trial in group:
                planned[trial.id] = trial
                varied[trial.id] |= keys
                sweeps[trial.id] |= {manifest.name, manifest.launch}
    return {
        id: Label(_name(trial.model, trial.settings, varied[id]), shareable(",".join(sorted(sweeps[id]))))
        for id, trial in planned.items()
    }


def _name(model: str, settings: dict[str, Any], varied: set[str]) -> str:
    names = [name for name in [*sorted(varied - {"seed"}), "seed"] if name in settings]
    words = [f"{name.rpartition('.')[2]}={shareable(settings[name])}" for name in names]
    return " ".join([model, *words])[:250]


def _experiment(data: str) -> str:
    """The folds of a data set, such as ocr-letters/3, share its experiment."""
    return data.partition("/")[0][:200] or "data"
