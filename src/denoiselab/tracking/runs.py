"""What a trial's MLflow run should say. Imports no MLflow."""

import os
from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from denoiselab.settings.fingerprint import digest
from denoiselab.settings.manifest import Manifest, Planned
from denoiselab.tracking.naming import LONGEST_VALUE, MANIFEST_TAG, PROVENANCE, REPORTED_FILES, is_free, key
from denoiselab.tracking.records import is_exact
from denoiselab.training.outcome import Point
from denoiselab.workspace import contents
from denoiselab.workspace.folders import Workspace, request_of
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
_Stamps = tuple[tuple[str, int], ...]


@dataclass(frozen=True)
class Carried:
    """A manifest among a run's artifacts. Its version stands for it in the trial's stamp."""

    version: str
    manifest: Manifest = field(repr=False)


class Label(NamedTuple):
    """What the manifests say of a trial's run."""

    name: str
    sweeps: str = ""
    experiment: str | None = None
    tags: Mapping[str, str] = {}
    manifests: tuple[Carried, ...] = ()


@dataclass
class RunContent:
    trial: str
    experiment: str
    name: str
    tags: dict[str, str]
    parameters: dict[str, str]
    start: float | None = None  # seconds since 1970
    end: float | None = None
    measures: dict[str, float] = field(default_factory=dict)
    pictures: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)  # others of the trial's folder, which a report needs
    manifests: dict[str, Manifest] = field(default_factory=dict)  # by their tags

    @property
    def status(self) -> str:
        return self.tags["status"]


def of_ended(workspace: Workspace, trial: str, label: Label | None) -> RunContent:
    record = workspace.read_trial(trial)
    content = _content(trial, record, label)
    content.tags |= {name: getattr(record, name) for name in ("status", "message", *PROVENANCE)}
    content.tags["folder"] = f"trials/{trial}"
    if record.test_rows:
        content.tags["test_rows"] = str(record.test_rows)
    if record.status != "diverged":
        content.tags["predict"] = f"denoiselab predict {trial} FILE"
    content.end = datetime.fromisoformat(record.ended).timestamp()
    content.start = content.end - record.seconds
    content.measures = record.measures | {"seconds": record.seconds}
    if record.best_epoch is not None:
        content.measures["best_epoch"] = record.best_epoch
    files = workspace.files(trial)
    content.pictures = sorted(filter(contents.is_picture, files))
    content.files = sorted(files.keys() & REPORTED_FILES)
    if not is_exact(record, content.tags, content.parameters, content.measures):
        content.files.append(contents.RECORD)
    return content


def of_unended(trial: Unended, label: Label | None) -> RunContent:
    content = _content(trial.planned.id, trial.planned, label)
    content.tags |= {"status": trial.status, "message": shareable(trial.message)}
    content.start = trial.started
    return content


def _content(id: str, trial: Record | Planned, label: Label | None) -> RunContent:
    label = label or Label(_name(trial.model, trial.settings, set()))
    settings = shareable(trial.settings)
    # The second half of an id covers the code and the data's content.
    setting = digest([settings | {"seed": 0}, id.partition("-")[2]])[:8]
    tags = {name: value for name, value in label.tags.items() if is_free(name)}
    tags |= {"model": trial.model, "data": trial.data, "setting": f"{trial.model}-{setting}"}
    tags["sweeps"] = label.sweeps
    manifests = {MANIFEST_TAG + request_of(carried.manifest): carried.manifest for carried in label.manifests}
    for tag, manifest in manifests.items():
        tags[tag] = manifest.created.astimezone(UTC).isoformat(timespec="microseconds")
    parameters = {key(name): str(value)[:LONGEST_VALUE] for name, value in settings.items()}
    experiment = label.experiment or os.environ.get("MLFLOW_EXPERIMENT_NAME") or _experiment(trial.data)
    return RunContent(id, experiment, label.name, tags, parameters, manifests=manifests)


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


def labels(workspace: Workspace, with_runs: Container[str]) -> dict[str, Label]:
    """By planned trial. Each manifest goes to the first of its trials that is among `with_runs`."""
    stamps = _stamps(workspace)
    found = dict(_labels(workspace, stamps))
    for carried in _manifests(workspace, stamps):
        if id := next((trial.id for trial in carried.manifest.trials if trial.id in with_runs), None):
            found[id] = found[id]._replace(manifests=(*found[id].manifests, carried))
    return found


def _stamps(workspace: Workspace) -> _Stamps:
    """Manifests are read again only when one has changed."""
    return tuple((path.name, path.stat().st_mtime_ns) for path in workspace.manifest_files() if path.exists())


@lru_cache(maxsize=1)
def _manifests(workspace: Workspace, _stamps: _Stamps) -> list[Carried]:
    """Oldest first. A version has the launch before in place of a time: repeating the last changes none."""
    found, before = [], ""
    for _, launch in groupby(workspace.manifests(), lambda manifest: manifest.created):
        for manifest in launch:
            request, rest = request_of(manifest), manifest.model_dump_json(exclude={"created", "trials"})
            found.append(Carried(digest([request, rest, before]), manifest))
        before = request
    return found


@lru_cache(maxsize=1)
def _labels(workspace: Workspace, stamps: _Stamps) -> dict[str, Label]:
    planned: dict[str, Planned] = {}
    varied, sweeps = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    experiments, tags = {}, defaultdict[str, dict[str, str]](dict)
    for manifest in (carried.manifest for carried in _manifests(workspace, stamps)):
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
                tags[trial.id] |= manifest.tags
                if manifest.experiment:
                    experiments[trial.id] = manifest.experiment
    return {
        id: Label(
            _name(trial.model, trial.settings, varied[id]),
            shareable(",".join(sorted(sweeps[id]))),
            experiments.get(id),
            tags[id],
        )
        for id, trial in planned.items()
    }


def _name(model: str, settings: dict[str, Any], varied: set[str]) -> str:
    names = [name for name in [*sorted(varied - {"seed"}), "seed"] if name in settings]
    words = [f"{name.rpartition('.')[2]}={shareable(settings[name])}" for name in names]
    return " ".join([model, *words])[:250]


def _experiment(data: str) -> str:
    """The folds of a data set, such as ocr-letters/3, share its experiment."""
    return data.partition("/")[0][:200] or "data"
