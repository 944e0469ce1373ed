"""What a trial's MLflow run should say. Imports no MLflow."""

import os
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from itertools import groupby
from typing import Any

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


@dataclass
class Label:
    """What the manifests say of a trial's run. Its repr changes whenever the run has to."""

    varied: list[str] = field(default_factory=list)  # the settings in the run's name
    sweeps: list[str] = field(default_factory=list)
    experiment: str | None = None
    tags: dict[str, str] = field(default_factory=dict)
    manifests: list[Manifest] = field(default_factory=list, repr=False)  # among the run's artifacts
    versions: list[str] = field(default_factory=list)  # of those manifests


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


def of_ended(workspace: Workspace, trial: str, label: Label) -> RunContent:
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


def of_unended(trial: Unended, label: Label) -> RunContent:
    content = _content(trial.planned.id, trial.planned, label)
    content.tags |= {"status": trial.status, "message": shareable(trial.message)}
    content.start = trial.started
    return content


def _content(id: str, trial: Record | Planned, label: Label) -> RunContent:
    settings = shareable(trial.settings)
    # The second half of an id covers the code and the data's content.
    setting = digest([settings | {"seed": 0}, id.partition("-")[2]])[:8]
    tags = {name: value for name, value in label.tags.items() if is_free(name)}
    tags |= {"model": trial.model, "data": trial.data, "setting": f"{trial.model}-{setting}"}
    tags["sweeps"] = shareable(",".join(label.sweeps))
    manifests = {MANIFEST_TAG + request_of(manifest): manifest for manifest in label.manifests}
    for tag, manifest in manifests.items():
        tags[tag] = manifest.created.astimezone(UTC).isoformat(timespec="microseconds")
    parameters = {key(name): str(value)[:LONGEST_VALUE] for name, value in settings.items()}
    experiment = label.experiment or os.environ.get("MLFLOW_EXPERIMENT_NAME") or _experiment(trial.data)
    return RunContent(
        id, experiment, _name(trial.model, settings, label.varied), tags, parameters, manifests=manifests
    )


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


def labels(workspace: Workspace, with_runs: Container[str]) -> defaultdict[str, Label]:
    """By trial. Each manifest goes to the first of its trials that is among `with_runs`."""
    files = tuple((path, path.stat().st_mtime_ns) for path in workspace.manifest_files() if path.exists())
    found = defaultdict[str, Label](Label)
    for version, manifest in _versions(workspace, files):
        peers = defaultdict(list)
        for trial in manifest.trials:
            peers[trial.model, _experiment(trial.data)].append(trial)
        for group in peers.values():
            varied = {name for trial in group for name in _differences(trial.settings, group[0].settings)}
            for label in (found[trial.id] for trial in group):
                label.varied = sorted({*label.varied, *varied} - {"seed"})
                label.sweeps = sorted({*label.sweeps, manifest.name, manifest.launch})
                label.experiment = manifest.experiment or label.experiment
                label.tags |= manifest.tags
        if id := next((trial.id for trial in manifest.trials if trial.id in with_runs), None):
            found[id].manifests.append(manifest)
            found[id].versions.append(version)
    return found


@lru_cache(maxsize=1)  # until one of the files changes
def _versions(workspace: Workspace, files: object) -> list[tuple[str, Manifest]]:
    """Oldest first. A version has the launch before in place of a time: repeating the last changes none."""
    found, before = [], ""
    for _, launch in groupby(workspace.manifests(), lambda manifest: manifest.created):
        for manifest in launch:
            request, rest = request_of(manifest), manifest.model_dump_json(exclude={"created", "trials"})
            found.append((digest([request, rest, before]), manifest))
        before = request
    return found


def _differences(one: dict[str, Any], other: dict[str, Any]) -> list[str]:
    return [name for name in one.keys() | other.keys() if one.get(name) != other.get(name)]


def _name(model: str, settings: dict[str, Any], varied: list[str]) -> str:
    words = [f"{name.rpartition('.')[2]}={settings[name]}" for name in [*varied, "seed"] if name in settings]
    return " ".join([model, *words])[:250]


def _experiment(data: str) -> str:
    """The folds of a data set, such as ocr-letters/3, share its experiment."""
    return data.partition("/")[0][:200] or "data"
