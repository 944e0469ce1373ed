"""The results in any MLflow store, whoever recorded them. It is only read, and only as data."""

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from denoiselab.errors import UserError
from denoiselab.settings.manifest import Manifest, Planned
from denoiselab.tracking.database import Database
from denoiselab.tracking.naming import MANIFEST_TAG, REPORTED_FILES, listed, manifest_file
from denoiselab.tracking.records import record_of, settings_of
from denoiselab.tracking.store import Store, prepare_client
from denoiselab.training.outcome import Point
from denoiselab.workspace import Workspace, contents
from denoiselab.workspace.folders import replaces
from denoiselab.workspace.record import TRIAL_ID, Record, parse, parse_manifest
from denoiselab.workspace.results import Results
from denoiselab.workspace.unended import Unended

if TYPE_CHECKING:
    from mlflow.entities import Run

_UNENDED = ("interrupted", "failed", "queued", "running")  # of a trial's runs, the one furthest right counts
Orphans = list[tuple[Planned, set[str]]]  # trials whose manifests the store lacks, with their sweeps' names


@dataclass(frozen=True)
class _File:
    name: str
    read_bytes: Callable[[], bytes]

    def __str__(self) -> str:
        return self.name


@contextmanager
def read_store(uri: str) -> Iterator[tuple[Results, Orphans]]:
    """Trials' files are fetched when they are asked for, which they may be inside this block."""
    with TemporaryDirectory() as folder:
        # An address from the browser names a page of the UI after its #.
        yield _Reader(re.sub("/#/.*", "", uri), Path(folder)).read()


class _Reader:
    def __init__(self, uri: str, folder: Path) -> None:
        self.store, self.folder = Store(Workspace(folder), uri), folder
        self.runs: dict[str, Run] = {}  # the one that counts, by trial
        self.download = lru_cache(maxsize=256)(self._download)

    def read(self) -> tuple[Results, Orphans]:
        with self.store.failing_clearly("read the runs"):
            if self.store.uri.startswith("sqlite:"):
                self._turn_to_a_copy()
            found = self.store.search("tags.trial LIKE '%' AND tags.workspace LIKE '%'")
        found = sorted((run for run in found if TRIAL_ID.fullmatch(run.data.tags["trial"])), key=_precedence)
        results, damaged = Results({}, [], self._files), []
        for run in found:
            trial, tags = run.data.tags["trial"], run.data.tags
            status: Any = tags.get("status")
            if trial in self.runs or status == "replaced":
                continue
            if run.info.lifecycle_stage != "active":
                results.deleted |= {trial} if "ended" in tags else set()
            elif status in _UNENDED:
                results.unended[trial] = Unended(_planned(run), status, tags.get("message", ""))
                self.runs[trial] = run
            elif record := self._record(run):
                results.records[trial] = record
                self.runs[trial] = run
            else:
                damaged.append(run.info.run_id)
        if damaged:
            print(
                f"Warning: damaged runs are left out ({len(damaged):,}), e.g. {damaged[0]}.", file=sys.stderr
            )
        results.records = dict(sorted(results.records.items()))
        results.manifests = self._manifests(found)
        if self.store.address:
            for trial, run in self.runs.items():
                results.urls[trial] = self.store.run_url(run.info.experiment_id, run.info.run_id)
        return results, _orphans(found, results)

    def _turn_to_a_copy(self) -> None:
        original = Path(self.store.uri.removeprefix("sqlite:///").partition("?")[0]).resolve()
        if not original.is_file():
            raise UserError(f"There is no file {original}. Write sqlite:///RELATIVE or sqlite:////ABSOLUTE.")
        prepare_client()
        database = Database(self.folder / "mlflow")
        database.copy_from(original)
        self.store.uri = database.uri()

    def _record(self, run: "Run") -> Record | None:
        """None for a run that has our tags, but not what goes with them."""
        trial, data = run.data.tags["trial"], run.data
        stored = contents.RECORD in listed(data.tags, "files") and self.download(run, contents.RECORD)
        with suppress(UserError):
            if stored:
                return parse(Record, stored, trial).model_copy(update={"trial": trial})
            return record_of(trial, data.tags, data.params, data.metrics)
        return None

    def _manifests(self, found: list["Run"]) -> list[Manifest]:
        """The latest launch of each request, unless none of its runs is left. A deleted run may carry it."""
        carried = [
            (created, tag, run)
            for run in found
            for tag, created in run.data.tags.items()
            if re.fullmatch(rf"{re.escape(MANIFEST_TAG)}[0-9a-f]+", tag)
        ]
        latest = {tag: run for _, tag, run in sorted(carried, key=lambda item: item[0])}
        files = [self._artifact(run, manifest_file(tag)) for tag, run in latest.items()]
        manifests = [parse_manifest(file.read_bytes(), file) for file in files]
        kept: list[Manifest] = []
        for manifest in sorted(manifests, key=lambda manifest: -len(manifest.trials)):
            is_earlier_round = manifest.searched and any(replaces(longer, manifest) for longer in kept)
            if not is_earlier_round and any(trial.id in self.runs for trial in manifest.trials):
                kept.append(manifest)
        return sorted(kept, key=lambda manifest: (manifest.created.timestamp(), manifest.name))

    def _files(self, trial: str) -> dict[str, _File]:
        run = self.runs[trial]
        names = [f"{name}.png" for name in listed(run.data.tags, "pictures")]
        names = [*filter(contents.is_picture, names), *listed(run.data.tags, "files") & REPORTED_FILES]
        files = {name: self._artifact(run, name) for name in names}
        if any("/" in name for name in run.data.metrics):
            files[contents.PROGRESS] = _File(f"curves of run {run.info.run_id}", partial(self._curves, run))
        return files

    def _artifact(self, run: "Run", name: str) -> _File:
        return _File(f"{name} of run {run.info.run_id}", partial(self.download, run, name))

    def _download(self, run: "Run", name: str) -> bytes:
        if run.info.artifact_uri.startswith("mlflow-artifacts:") and not self.store.address:
            raise UserError(f"A server keeps the artifacts of {self.store.shown}. Give its http:// address.")
        id = run.info.run_id
        with self.store.failing_clearly(f"fetch {name} of run {id}"), TemporaryDirectory() as folder:
            return Path(self.store.client.download_artifacts(id, name, folder)).read_bytes()

    def _curves(self, run: "Run") -> bytes:
        """Those of the last phase that a report draws."""
        last_points = [metric for metric in run.data.to_proto().metrics if "/" in metric.key]
        last = max(last_points, key=lambda metric: (metric.timestamp, metric.key))
        phase, points = last.key.partition("/")[0], []
        for name in (f"{phase}/loss", f"{phase}/valid_error", f"{phase}/valid_error_by_epoch"):
            if name in run.data.metrics:
                with self.store.failing_clearly(f"fetch {name} of run {run.info.run_id}"):
                    history = self.store.client.get_metric_history(run.info.run_id, name)
                curve = name.removesuffix("_by_epoch")
                points += sorted(Point(curve, m.step, m.value, m.timestamp / 1000) for m in history)
        return contents.curves_bytes(points)


def _precedence(run: "Run") -> tuple[bool, int, str]:
    """Of several people's runs of one trial, the first to end counts, so a later one changes no table."""
    status = run.data.tags.get("status", "")
    progress = len(_UNENDED) - _UNENDED.index(status) if status in _UNENDED else 0
    return run.info.lifecycle_stage != "active", progress, run.data.tags.get("ended", "")


def _orphans(found: list["Run"], results: Results) -> Orphans:
    first: dict[str, Run] = {}
    sweeps = defaultdict[str, set[str]](set)
    for run in found:
        trial = run.data.tags["trial"]
        if trial in results.records or trial in results.unended or trial in results.deleted:
            first.setdefault(trial, run)
            sweeps[trial] |= listed(run.data.tags, "sweeps")
    for manifest in results.manifests:
        for member in manifest.trials:
            sweeps[member.id] -= {manifest.name, manifest.launch}
    return [(_planned(first[trial]), names) for trial, names in sorted(sweeps.items()) if names]


def _planned(run: "Run") -> Planned:
    tags, settings = run.data.tags, settings_of(run.data.params)
    seed = settings.get("seed")
    return Planned(
        id=tags["trial"],
        model=tags.get("model", ""),
        data=tags.get("data", ""),
        seed=seed if isinstance(seed, int) else 0,
        settings=settings,
        data_checksum=tags.get("data_checksum"),
        code=tags.get("code"),
    )
