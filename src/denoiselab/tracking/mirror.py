"""MLflow mirrors the trial folders, one run per trial. One process at a time records what is new."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass
from typing import NamedTuple

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from denoiselab.errors import UserError
from denoiselab.settings.fingerprint import digest
from denoiselab.tracking import runs
from denoiselab.tracking.recorder import Recorder
from denoiselab.tracking.runs import Wanted
from denoiselab.tracking.stores import Local, Store, TrackingError, open_store
from denoiselab.workspace import atomic
from denoiselab.workspace.folders import Deletion, Workspace
from denoiselab.workspace.unended import Unended

__all__ = ["TrackingError", "consult", "deletions", "prepare", "record"]

_BACKLOG_SECONDS = 5  # a call that must not wait spends this long on trials that are not running
_LONG_BACKLOG = 500


class _Entry(NamedTuple):
    """The ledger's note on a trial. It only saves work: without it, the store is asked again."""

    seen: str = ""  # changes with the trial, and is known without opening a file
    written: str = ""  # a digest of what the run was given
    open: bool = True  # the run may be RUNNING or SCHEDULED
    experiment: str = ""
    run: str = ""


_LEDGER = TypeAdapter(dict[str, _Entry])


@dataclass
class _Change:
    trial: str
    seen: str
    unended: Unended | None = None
    gone: bool = False


def record(workspace: Workspace, unended: Sequence[Unended] = (), wait: bool = True) -> None:
    """Records what is new. `unended` must list all of the workspace's unended trials.

    With wait=False this returns at once while another process records, and leaves part of a long backlog
    for the next call. When nothing is new it writes nothing, imports no MLflow and asks no server.
    """
    _record(workspace, unended, wait, ask=False)


def consult(workspace: Workspace, unended: Sequence[Unended] = ()) -> dict[str, str]:
    """Records what is new, and learns which runs the user deleted. Returns each trial's address in the UI."""
    mirror = _record(workspace, unended, wait=True, ask=True)
    urls = {trial: mirror.store.url(e.experiment, e.run) for trial, e in mirror.ledger.items() if e.run}
    return {trial: url for trial, url in urls.items() if url}


def prepare(workspace: Workspace) -> Store:
    """Makes the store ready for the UI, even if nothing has been recorded yet."""
    store = open_store(workspace)
    with store.failing_clearly(), _lock(workspace):
        store.api  # noqa: B018
    return store


def deletions(workspace: Workspace, store: Store) -> dict[str, Deletion]:
    """By run. What was deleted stays so when the run itself is gone, and until the user restores it."""
    found = {
        run.id: Deletion(run.trial, run.ended)
        for run in store.deleted()
        if run.ended and run.status != "replaced"
    }
    for id, deletion in workspace.deletions().items():
        if id not in found and not ((run := store.get(id)) and run.active):
            found[id] = deletion
    return found


def _record(workspace: Workspace, unended: Sequence[Unended], wait: bool, ask: bool) -> "_Mirror":
    store = open_store(workspace)
    with store.failing_clearly():
        mirror = _Mirror(workspace, store, unended, ask)
        if mirror.is_behind():  # looked at without the lock, so that a read-only workspace needs none
            with suppress(Timeout), _lock(workspace).acquire(blocking=wait):
                mirror = _Mirror(workspace, open_store(workspace), unended, ask=True)
                mirror.catch_up(patient=wait)
    return mirror


def _lock(workspace: Workspace) -> FileLock:
    with workspace.writing():
        (workspace.root / "mlflow").mkdir(exist_ok=True)
    return FileLock(workspace.root / "mlflow" / "lock")


class _Mirror:
    def __init__(self, workspace: Workspace, store: Store, unended: Sequence[Unended], ask: bool) -> None:
        self.workspace, self.store, self.unended = workspace, store, unended
        self.path = workspace.root / "mlflow" / f"ledger-{store.name}.json"
        self.labels = runs.labels(workspace)
        self.ledger: dict[str, _Entry] = {}
        with suppress(FileNotFoundError, ValueError):
            self.ledger = _LEDGER.validate_json(self.path.read_bytes())
        self.deletions = workspace.deletions()
        self.excluded = set(self.deletions.values())
        if workspace.exists() and (ask or isinstance(store, Local)):
            self.deletions = deletions(workspace, store)
            self._forget_lost_runs()

    def is_behind(self) -> bool:
        moved = isinstance(self.store, Local) and self.store.database.has_moved()
        return moved or self.deletions != self.workspace.deletions() or any(self._changes())

    def catch_up(self, patient: bool) -> None:
        if isinstance(self.store, Local):
            self.store.database.follow_move()
        if self.deletions != self.workspace.deletions():
            self.workspace.save_deletions(self.deletions)
        self.excluded = set(self.deletions.values())
        changes = list(self._changes())
        # Noted beforehand, so that after a kill the next call looks at every run that this one may open.
        for change in changes:
            self.ledger[change.trial] = self.ledger.get(change.trial, _Entry())._replace(seen="", open=True)
        self._save()
        try:
            self._apply(changes, patient)
        finally:
            self._save()

    def _apply(self, changes: list[_Change], patient: bool) -> None:
        recorder, deadline = None, None
        refused: Exception | None = None
        for done, change in enumerate(changes):
            running = change.unended is not None and change.unended.status == "running"
            if deadline and time.monotonic() > deadline and not (patient or running):
                continue
            try:
                wanted = self._wanted(change)
                if self._settle(change, wanted):
                    continue
                curves = change.unended.curves if change.unended else self.workspace.curves(change.trial)
            except (UserError, FileNotFoundError) as error:  # one damaged folder holds up no other trial
                refused = refused or error
                continue
            if recorder is None:
                recorder, deadline = Recorder(self.workspace, self.store), time.monotonic() + _BACKLOG_SECONDS
                if patient and len(changes) - done > _LONG_BACKLOG:
                    print(f"Recording {len(changes) - done:,} trials in MLflow.", file=sys.stderr)
            if wanted is None:
                recorder.abandon(change.trial)
                del self.ledger[change.trial]
                continue
            try:
                ids = recorder.write(wanted, curves) or ("", "")
            except Exception as error:
                if getattr(error, "error_code", None) != "INVALID_PARAMETER_VALUE":
                    raise
                refused = refused or error  # such as a run that was deleted this very moment
                continue
            self.ledger[change.trial] = _Entry(
                change.seen, _digest(change, wanted), wanted.status in runs.OPEN, *ids
            )
        if refused:
            raise refused

    def _wanted(self, change: _Change) -> Wanted | None:
        label = self.labels.get(change.trial)
        if change.unended:
            return runs.of_unended(change.unended, label)
        return None if change.gone else runs.of_ended(self.workspace, change.trial, label)

    def _settle(self, change: _Change, wanted: Wanted | None) -> bool:
        """True if the store needs nothing: the folder was only touched or copied, or its run was deleted."""
        if wanted is None or change.unended:
            return False
        entry = self.ledger[change.trial]
        if (change.trial, wanted.tags["ended"]) in self.excluded:
            self.ledger[change.trial] = _Entry(change.seen + _DELETED, open=False)
        elif entry.written == _digest(change, wanted):
            self.ledger[change.trial] = entry._replace(seen=change.seen, open=False)
        else:
            return False
        return True

    def _changes(self) -> Iterator[_Change]:
        ended, trials = self.workspace.ended(), self.workspace.root / "trials"
        deleted = {deletion.trial for deletion in self.excluded}
        changes = []
        for id in sorted(ended):
            with suppress(FileNotFoundError):  # it is being replaced
                folder = os.stat(f"{trials}/{id}")
                changes.append(_Change(id, f"{folder.st_ino} {folder.st_mtime_ns} {self.labels.get(id)}"))
        waiting = {trial.planned.id: trial for trial in self.unended if trial.planned.id not in ended}
        for id, trial in sorted(waiting.items(), key=lambda item: item[1].status == "queued"):
            state = [trial.status, trial.message, len(trial.curves), trial.curves[-1:], self.labels.get(id)]
            changes.append(_Change(id, str(state), trial))
        for change in changes:
            change.seen = digest(change.seen)[:12]
            known = self.ledger.get(change.trial, _Entry()).seen
            if known != change.seen and not (change.trial in deleted and known == change.seen + _DELETED):
                yield change
        for id, entry in self.ledger.items():
            if entry.open and id not in ended and id not in waiting:
                yield _Change(id, "", gone=True)

    def _forget_lost_runs(self) -> None:
        recorded = {trial: entry.run for trial, entry in self.ledger.items() if entry.run}
        # Asking a server costs a request a run, so one run stands for all: a new server has none of them.
        if not isinstance(self.store, Local) and any(map(self.store.get, list(recorded.values())[-1:])):
            return
        for trial, run in recorded.items():
            if not isinstance(self.store, Local) or not self.store.get(run):
                self.ledger[trial] = _Entry(open=self.ledger[trial].open)

    def _save(self) -> None:
        with self.workspace.writing() as drafts:
            atomic.write_file(self.path, _LEDGER.dump_json(self.ledger), drafts)


_DELETED = "-deleted"


def _digest(change: _Change, wanted: Wanted) -> str:
    return "" if change.unended else digest(astuple(wanted))[:12]
