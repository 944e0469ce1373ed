"""A job is a cohort's folder, jobs/LAUNCH/CHAIN/JOB/. It is there until the cohort's trials are saved.

The path says who owns a job, so taking over a dead one is a rename. docs/clusters.md lists its files.
"""

import json
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel

from denoiselab.settings.fingerprint import digest
from denoiselab.settings.manifest import Planned
from denoiselab.training.outcome import Point
from denoiselab.workspace import atomic
from denoiselab.workspace.record import parse

JOB_FILE = "job.json"


class Member(BaseModel):
    planned: Planned
    trial: dict[str, Any]  # Trial.to_json(): resolved, so that editing YAML never changes a queued job


class JobSpec(BaseModel):
    """job.json: all that a worker needs."""

    format: Literal[1] = 1
    members: list[Member]
    work: float  # FLOPs for each member, which weigh it in the progress bar
    sized_for: str  # a digest of the hardware
    checkpoint_seconds: float
    retrain: bool
    tracking: bool
    provenance: dict[str, str]
    import_path: list[str]  # the launcher's, which leads to a user's own classes


class State(BaseModel):
    """state.json: the worker's last word. Whether that worker still lives, only a survey can tell."""

    status: Literal["queued", "running", "failed"] = "queued"
    message: str = ""
    started: float | None = None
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

    def drop_damaged_checkpoints(self) -> list[str]:
        """Returns a message for each. A checkpoint is a zip file, whose checksums torch does not read."""
        messages = []
        for path in self.checkpoints():
            with suppress(zipfile.BadZipFile, EOFError, ValueError), zipfile.ZipFile(path) as archive:
                if archive.testzip() is None:
                    continue
            path.unlink()
            messages.append(f"The checkpoint {path} was truncated or damaged, so that phase starts again.")
        return messages

    def split(self) -> None:
        """Two halves take this job's place in its chain."""
        members, middle = self.spec.members, len(self.spec.members) // 2
        for name, half in (("a", members[:middle]), ("b", members[middle:])):
            spec = self.spec.model_copy(update={"members": half})
            Job(self.folder.with_name(self.folder.name + name), spec).write()
        self.remove()


def waiting_in(chain: Path) -> Iterator[Job]:
    """The chain's jobs that have not failed, in order."""
    for folder in sorted(chain.glob("*")):
        if (job := Job.read(folder)) and job.state().status != "failed":
            yield job
