"""A job is a cohort's folder, jobs/LAUNCH/QUEUE/JOB/. It is there until the cohort's trials are saved.

The path says who owns a job, so taking over a dead one is a rename.
"""

import json
import math
import shutil
import time
import warnings
import zipfile
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel

from denoiselab.settings.fingerprint import digest
from denoiselab.settings.manifest import Planned
from denoiselab.training.outcome import Point
from denoiselab.workspace import Workspace, atomic
from denoiselab.workspace.record import parse

JOB_FILE = "job.json"
WARNING = "warning-"  # begins the name of a file in the launch's folder, which the monitor prints


class Member(BaseModel):
    planned: Planned
    trial: dict[str, Any]  # Trial.to_json(): resolved, so that editing YAML never changes a queued job


class Options(BaseModel):
    """What all jobs of a launch have in common. Times are in seconds since 1970."""

    tracking: bool
    retrain: bool
    retrain_since: float = 0  # older stages are trained again
    deadline: float | None = None
    small_disk: bool = False

    def time_left(self) -> float:
        return math.inf if self.deadline is None else self.deadline - time.time()


class JobSpec(Options):
    """job.json: all that a worker needs."""

    format: Literal[1] = 1
    members: list[Member]
    stages: list[str] = []  # of all members
    has_checkpoints: bool = True  # SVMs have none
    seconds: float = 0  # estimated, for each member
    group: int | None = None  # jobs of one group run side by side on a GPU
    workers: int = 0  # of its launch
    sized_for: str  # a digest of the hardware
    checkpoint_seconds: float
    provenance: dict[str, str]
    import_path: list[str]  # the launcher's, which leads to a user's own classes


class State(BaseModel):
    """state.json, as the worker last wrote it. liveness.py tells whether that worker is still alive."""

    status: Literal["queued", "running", "failed"] = "queued"
    message: str = ""
    started: float | None = None
    process: int = 0  # the worker's id
    failures: int = 0  # in this launch; after one, the job runs alone
    progress: float = 0


@dataclass(frozen=True)
class Job:
    folder: Path
    spec: JobSpec

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """None when the job has ended or moved."""
        try:
            return cls(folder, parse(JobSpec, (folder / JOB_FILE).read_bytes(), folder / JOB_FILE))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        atomic.write_file(self.folder / JOB_FILE, self.spec.model_dump_json().encode())

    def remove(self) -> None:
        (self.folder / JOB_FILE).unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)

    @property
    def ids(self) -> list[str]:
        return [member.planned.id for member in self.spec.members]

    @property
    def launch(self) -> Path:
        return self.folder.parents[1]

    @property
    def workspace(self) -> Workspace:
        return Workspace(self.folder.parents[3])

    def holds_any(self, trials: Container[str]) -> bool:
        return any(trial in trials for trial in self.ids)

    def seconds_left(self) -> float:
        return self.spec.seconds * len(self.ids) * (1 - self.state().progress)

    def missing(self, stages: list[str]) -> list[str]:
        """Those that are not saved, or that `retrain=true` has yet to train again."""
        return [
            stage
            for stage in stages
            if _saved_at(self.workspace.stage_folder(stage)) < self.spec.retrain_since
        ]

    @property
    def log(self) -> Path:
        """Named after the members, so that every attempt at a cohort adds to one log."""
        return self.folder.parents[2] / "logs" / f"{digest(self.ids)[:12]}.log"

    def state(self) -> State:
        try:
            return State.model_validate_json((self.folder / "state.json").read_bytes())
        except (FileNotFoundError, ValueError):
            return State()

    def update(self, **changes: Any) -> None:
        state = self.state().model_copy(update=changes)
        atomic.write_file(self.folder / "state.json", state.model_dump_json().encode())

    def curves(self) -> dict[str, list[Point]]:
        try:
            stored = json.loads((self.folder / "curves.json").read_bytes())
        except (FileNotFoundError, ValueError):
            return {}
        return {trial: [Point(*point) for point in points] for trial, points in stored.items()}

    def save_curves(self, curves: dict[str, list[Point]]) -> None:
        atomic.write_file(self.folder / "curves.json", json.dumps(curves).encode())

    def checkpoint(self, phase: str) -> Path:
        return self.folder / f"{phase}.ckpt"

    def checkpoints(self) -> list[Path]:
        return sorted(self.folder.glob("*.ckpt"))

    def drop_damaged_checkpoints(self) -> None:
        """A checkpoint is a zip file, whose checksums torch does not read."""
        for path in self.checkpoints():
            with suppress(zipfile.BadZipFile, EOFError, ValueError), zipfile.ZipFile(path) as archive:
                if archive.testzip() is None:
                    continue
            path.unlink()
            warnings.warn(f"{path} was truncated or damaged, so that phase starts again.", stacklevel=1)

    def split(self) -> None:
        """Two halves take this job's place in its queue."""
        members, middle = self.spec.members, len(self.spec.members) // 2
        for name, half in (("a", members[:middle]), ("b", members[middle:])):
            spec = self.spec.model_copy(update={"members": half})
            Job(self.folder.with_name(self.folder.name + name), spec).write()
        self.remove()


def _saved_at(folder: Path) -> float:
    try:
        return folder.stat().st_mtime
    except FileNotFoundError:
        return -math.inf
