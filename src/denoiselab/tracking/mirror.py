"""Keeps one MLflow run for each trial. One process at a time records what is new."""

import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import astuple, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from denoiselab.errors import UserError
from denoiselab.settings.fingerprint import digest
from denoiselab.tracking import runs
from denoiselab.tracking.recorder import Recorder
from denoiselab.tracking.store import DELETED_ONLY, Store, TrackingError
from denoiselab.workspace import atomic
from denoiselab.workspace.folders import Deletion, Workspace
from denoiselab.workspace.results import Results, gather
from denoiselab.workspace.unended import Unended

_BACKLOG_SECONDS = 5  # a call that must not wait spends this long on trials that are not running
_LONG_BACKLOG = 500


class _Entry(NamedTuple):
    """What was last recorded of a trial, in ledger-*.json. Without it, the store is only asked again."""

    stamp: str = ""  # changes with the trial, and is known without opening a file
    written: str = ""  # a hash of the ended trial's RunContent
    open: bool = True  # the run may be RUNNING or SCHEDULED
    experiment: str = ""
    run: str = ""


_ENTRIES = TypeAdapter(dict[str, _Entry])


def record(workspace: Workspace, unended: Sequence[Unended] = (), wait: bool = True) -> None:
    """Records what is new. `unended` must list all of the workspace's unended trials.

    With wait=False this returns at once while another process records, and leaves part of a long backlog
    for the next call. When nothing is new it writes nothing, imports no MLflow and asks no server.
    """
    _Mirror(workspace, unended).update(wait)


def consult(workspace: Workspace, unended: Sequence[Unended] = ()) -> dict[str, str]:
    """Records what is new, and learns which runs the user deleted. Returns each trial's address in the UI."""
    mirror = _Mirror(workspace, unended)
    mirror.update(wait=True, ask_server=True)
    linked = {trial: entry for trial, entry in mirror.entries.items() if entry.run and mirror.store.address}
    return {trial: mirror.store.run_url(entry.experiment, entry.run) for trial, entry in linked.items()}


def results(workspace: Workspace, unended: Sequence[Unended] = ()) -> Results:
    """The folders give the figures. MLflow, if it can be reached, adds the deletions and the runs' links."""
    urls = {}
    try:
        urls = consult(workspace, unended)
    except TrackingError as error:
        print(f"Warning: {error}", file=sys.stderr)
    return replace(gather(workspace, unended), urls=urls)


def experiment_pages(workspace: Workspace) -> dict[str, str]:
    """Those of the experiments that hold this workspace's runs. A team's others are left alone."""
    mirror = _Mirror(workspace, ())
    with mirror.store.failing_clearly(), locked(workspace):
        return mirror.store.experiment_pages({entry.experiment for entry in mirror.entries.values()})


def run_of(workspace: Workspace, trial: str, unended: Sequence[Unended] = ()) -> str:
    """The id of an ended trial's run, which is recorded first if need be."""
    mirror = _Mirror(workspace, unended)
    mirror.update(wait=True, ask_server=True)
    if trial in workspace.deleted():
        raise UserError(f"The run of trial {trial} was deleted in MLflow. Restore it, or use retrain=true.")
    return mirror.entries[trial].run


def trial_of(workspace: Workspace, run_id: str) -> str:
    store = Store(workspace)
    with store.failing_clearly(), locked(workspace):
        run = store.get(run_id)
    trial, ended = (run.data.tags.get(name, "") if run else "" for name in ("trial", "ended"))
    if trial not in workspace.ended():
        raise UserError(f"{run_id} is not the run of a trial that has ended in {workspace.root}.")
    if workspace.read_trial(trial).ended != ended:
        raise UserError(f"Run {run_id} is of another training of trial {trial}. Give that id for this one.")
    return trial


def deleted_trials(other: Workspace) -> set[str]:
    """Those of another workspace. Its store is read from a copy, since opening a store may upgrade it."""
    if not (other.root / "mlflow" / "mlflow.db").exists():
        return other.deleted()
    with TemporaryDirectory() as folder:
        (Path(folder) / "mlflow").mkdir()
        shutil.copy(other.root / "mlflow" / "mlflow.db", Path(folder) / "mlflow")
        store = Store(Workspace(Path(folder)), uri="")
        with store.failing_clearly():
            return other.deleted(_deletions(other, store))


@contextmanager
def locked(workspace: Workspace, wait: bool = True) -> Iterator[None]:
    """Without `wait`, raises filelock's Timeout while another process has the store."""
    with workspace.writing():
        (workspace.root / "mlflow").mkdir(exist_ok=True)
    with FileLock(workspace.root / "mlflow" / "lock", blocking=wait):
        yield


def _deletions(workspace: Workspace, store: Store) -> dict[str, Deletion]:
    """By run. What was deleted stays so when the run itself is gone, and until the user restores it."""
    condition = "tags.trial LIKE '%' AND tags.ended LIKE '%' AND tags.status != 'replaced'"
    found = {
        run.info.run_id: Deletion(run.data.tags["trial"], run.data.tags["ended"])
        for run in store.search(condition, DELETED_ONLY)
    }
    for id, deletion in workspace.deletions().items():
        if id not in found and not ((run := store.get(id)) and run.info.lifecycle_stage == "active"):
            found[id] = deletion
    return found


class _Mirror:
    def __init__(self, workspace: Workspace, unended: Sequence[Unended]) -> None:
        self.workspace, self.store = workspace, Store(workspace)
        self.unended = {trial.planned.id: trial for trial in unended}
        self.entries_file = workspace.root / "mlflow" / f"ledger-{self.store.name}.json"
        self.state_file = workspace.root / "mlflow" / "state"  # the store's, when deletions were last read
        self.entries = self._load()  # without the lock, so that a read-only workspace needs none
        self.elsewhere: set[str] = set()  # experiments that were asked for too late
        self.labels: dict[str, runs.Label] = {}

    def update(self, wait: bool, ask_server: bool = False) -> None:
        with self.store.failing_clearly():
            ask_server = ask_server and not self.store.database and self.workspace.exists()
            if not (ask_server or (wait and self._store_has_changed()) or self._changes()):
                return
            with suppress(Timeout), locked(self.workspace, wait):
                self.entries = self._load()
                self._forget_a_lost_store()
                if wait:
                    self._read_deletions()
                try:
                    self._record(self._changes(), wait)
                finally:
                    self._save()
                if wait and self._store_has_changed():  # by our own writes, and maybe by the user too
                    self._read_deletions()

    def _load(self) -> dict[str, _Entry]:
        with suppress(OSError, ValueError):
            return _ENTRIES.validate_json(self.entries_file.read_bytes())
        return {}

    def _save(self) -> None:
        with self.workspace.writing() as drafts:
            atomic.write_file(self.entries_file, _ENTRIES.dump_json(self.entries), drafts)

    def _store_has_changed(self) -> bool:
        known = self.state_file.read_text() if self.state_file.exists() else ""
        return bool(self.store.database) and self.store.state() != known

    def _read_deletions(self) -> None:
        self.store.client  # noqa: B018  # opening the store may change it
        state, deletions = self.store.state(), _deletions(self.workspace, self.store)
        if deletions != self.workspace.deletions():
            self.workspace.save_deletions(deletions)
        if state:
            atomic.write_file(self.state_file, state.encode())

    def _forget_a_lost_store(self) -> None:
        """Asking costs a request a run, so the last one stands for all: a new store has none of them."""
        recorded = [entry.run for entry in self.entries.values() if entry.run]
        if recorded and not self.store.get(recorded[-1]):
            self.entries = {trial: _Entry(open=entry.open) for trial, entry in self.entries.items()}

    def _changes(self) -> dict[str, str]:
        """The new stamps of the trials whose runs are behind. That of a trial that has vanished is empty."""
        ended, states = self.workspace.ended(), {}
        self.unended = {id: trial for id, trial in self.unended.items() if id not in ended}
        kept = ended - self.workspace.deleted()
        started = {id for id, trial in self.unended.items() if trial.status != "interrupted"}
        self.labels = runs.labels(self.workspace, with_runs=kept | started)
        for id in sorted(kept):
            with suppress(FileNotFoundError):  # it is being replaced
                folder = self.workspace.folder(id).stat()
                states[id] = f"{folder.st_ino} {folder.st_mtime_ns} {self.labels[id]}"
        for id, trial in sorted(self.unended.items(), key=lambda item: item[1].status == "queued"):
            curves = len(trial.curves), trial.curves[-1:]
            states[id] = f"{trial.status} {trial.message} {curves} {self.labels[id]}"
        stamps = {id: digest(state)[:12] for id, state in states.items()}
        changes = {id: stamp for id, stamp in stamps.items() if stamp != self.entries.get(id, _Entry()).stamp}
        vanished = self.entries.keys() - ended - self.unended.keys()
        return changes | {id: "" for id in vanished if self.entries[id].open}

    def _record(self, changes: dict[str, str], wait: bool) -> None:
        # Saved beforehand, so that after a kill the next call looks at every run that this one may open.
        for trial in changes:
            self.entries[trial] = self.entries.get(trial, _Entry())._replace(stamp="", open=True)
        self._save()
        long = wait and len(changes) > _LONG_BACKLOG
        if long:
            print(f"Updating the runs of {len(changes):,} trials in MLflow.", file=sys.stderr)
        recorder = Recorder(self.workspace, self.store, in_bulk=long and bool(self.store.database))
        deadline = time.monotonic() + _BACKLOG_SECONDS
        errors: list[Exception] = []
        for trial, stamp in changes.items():
            running = trial in self.unended and self.unended[trial].status == "running"
            try:
                if wait or running or time.monotonic() < deadline:
                    self._record_trial(recorder, trial, stamp)
            except Exception as error:
                # A damaged folder, or a run that was deleted this very moment, holds up no other trial.
                refused = getattr(error, "error_code", None) == "INVALID_PARAMETER_VALUE"
                if not (refused or isinstance(error, UserError | FileNotFoundError)):
                    raise
                errors.append(error)
        for name in sorted(self.elsewhere):
            print(
                f"MLflow cannot move runs, so those that some trials had already stay outside {name!r}."
                " retrain=true makes new ones there.",
                file=sys.stderr,
            )
        if errors:
            raise errors[0]

    def _record_trial(self, recorder: Recorder, trial: str, stamp: str) -> None:
        if not stamp:
            recorder.abandon(trial)
            del self.entries[trial]
            return
        label = self.labels[trial]
        if unended := self.unended.get(trial):
            content, curves, written = runs.of_unended(unended, label), unended.curves, ""
        else:
            content = runs.of_ended(self.workspace, trial, label)
            written = digest(astuple(replace(content, manifests={})))[:12]
            if written == self.entries[trial].written:  # its folder was only pruned or copied
                self.entries[trial] = self.entries[trial]._replace(stamp=stamp, open=False)
                return
            curves = self.workspace.curves(trial)
        run = recorder.write(content, curves)
        if run and label.experiment and not self.store.is_in(run, label.experiment):
            self.elsewhere.add(label.experiment)
        ids = (run.info.experiment_id, run.info.run_id) if run else ("", "")
        self.entries[trial] = _Entry(stamp, written, content.status in runs.OPEN, *ids)
