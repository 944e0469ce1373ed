"""What a trial's MLflow run should say. Imports no MLflow."""

import re
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

from denoiselab.settings.fingerprint import digest
from denoiselab.settings.manifest import Planned
from denoiselab.training.outcome import Point
from denoiselab.workspace import contents
from denoiselab.workspace.folders import Workspace
from denoiselab.workspace.privacy import shareable
from denoiselab.workspace.record import Record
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


class Label(NamedTuple):
    name: str
    sweeps: str


@dataclass
class RunContent:
    trial: str
    experiment: str
    name: str
    tags: dict[str, str]
    settings: dict[str, Any]
    start: float | None = None  # seconds since 1970
    end: float | None = None
    measures: dict[str, float] = field(default_factory=dict)
    pictures: list[str] = field(default_factory=list)

    @property
    def status(self) -> str:
        return self.tags["status"]


def of_ended(workspace: Workspace, trial: str, label: Label | None) -> RunContent:
    record = workspace.read_trial(trial)
    content = _content(trial, record, label)
    content.tags |= {name: getattr(record, name) for name in ("status", "message", *_PROVENANCE)}
    content.tags["folder"] = f"trials/{trial}"
    if record.status != "diverged":
        content.tags["predict"] = f"denoiselab predict {trial} FILE"
    content.end = datetime.fromisoformat(record.ended).timestamp()
    content.start = content.end - record.seconds
    content.measures = record.measures | {"seconds": record.seconds}
    if record.best_epoch is not None:
        content.measures["best_epoch"] = record.best_epoch
    content.pictures = sorted(filter(contents.is_picture, workspace.files(trial)))
    return content


def of_unended(trial: Unended, label: Label | None) -> RunContent:
    content = _content(trial.planned.id, trial.planned, label)
    content.tags |= {"status": trial.status, "message": shareable(trial.message)}
    content.start = trial.started
    return content


def _content(id: str, trial: Record | Planned, label: Label | None) -> RunContent:
    name, sweeps = label or Label(_name(trial.model, trial.settings, set()), "")
    settings = shareable(trial.settings)
    # The second half of an id covers the code and the data's content.
    setting = digest([settings | {"seed": 0}, id.partition("-")[2]])[:8]
    tags = {"model": trial.model, "data": trial.data, "sweeps": sweeps, "setting": f"{trial.model}-{setting}"}
    return RunContent(id, _experiment(trial.data), name, tags, settings)


def new_points(content: RunContent, curves: list[Point], last_steps: dict[str, int]) -> list[Point]:
    """What a run lacks, given the last step of each of its metrics. A repeated epoch counts once."""
    finals = [Point(name, 0, value, content.end or 0) for name, value in content.measures.items()]
    latest = {(_metric(point.curve, last_steps), point.epoch): point for point in [*curves, *finals]}
    # In order of epochs, so that a kill between two batches leaves no gap below a metric's last step.
    return [
        point._replace(curve=name)
        for (name, epoch), point in sorted(latest.items())
        if epoch > last_steps.get(name, -1)
    ]


def _metric(name: str, logged: Container[str]) -> str:
    """The UI's table shows a curve's last value, which must not pass for the kept epoch's error or loss.

    A run keeps the name under which version 0.1.0 began its curve.
    """
    if name.endswith(("/error", "/valid_error", "/valid_loss")) and name not in logged:
        name += "_by_epoch"
    return key(name)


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
