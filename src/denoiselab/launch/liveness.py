"""Which jobs are alive. A launch on this machine holds a file lock; about the others, Slurm is asked."""

import platform
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from denoiselab.launch import slurm
from denoiselab.launch.jobs import JOB_FILE, Job, State
from denoiselab.settings.fingerprint import digest
from denoiselab.workspace import Workspace

LOCK = "lock"
_ON_SLURM = "slurm-"
_ON_THIS_HOST = f"host-{digest(platform.node())[:6]}-"


@dataclass(frozen=True)
class JobStatus:
    job: Job
    state: State
    status: Literal["queued", "running", "failed", "interrupted"]
    on_slurm: str | None  # Slurm's word for the job's chain, while it is in the queue

    @property
    def alive(self) -> bool:
        return self.status in ("queued", "running")


def new_launch(workspace: Workspace, on_slurm: bool) -> Path:
    return workspace.jobs / f"{_ON_SLURM if on_slurm else _ON_THIS_HOST}{uuid.uuid4().hex[:10]}"


def launches(workspace: Workspace) -> list[Path]:
    return sorted([*workspace.jobs.glob("host-*"), *workspace.jobs.glob(f"{_ON_SLURM}*")])


def launches_sharing_this_host(workspace: Workspace) -> int:
    return sum(map(is_locked, workspace.jobs.glob(f"{_ON_THIS_HOST}*")))


def is_locked(launch: Path) -> bool:
    if not (launch / LOCK).exists():
        return False
    try:
        with FileLock(launch / LOCK, blocking=False):
            return False
    except Timeout:
        return True
    except OSError:  # a read-only workspace
        return False


class Scanner:
    """Remembers the job files, which never change in place, so that looking again is cheap."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._jobs: dict[Path, Job | None] = {}

    def scan(self) -> list[JobStatus]:
        # In this order: a launch lets go of its lock only once Slurm has its jobs, and a job's folder goes
        # before its worker does.
        found = launches(self.workspace)
        locked = {launch for launch in found if is_locked(launch)}
        submitted = [path.name for path in found if path.name.startswith(_ON_SLURM) and _has_jobs(path)]
        queue = slurm.queue(submitted)
        folders = sorted(path.parent for launch in found for path in launch.glob(f"*/*/{JOB_FILE}"))
        self._jobs = {folder: self._jobs.get(folder) or Job.read(folder) for folder in folders}
        return [
            _status_of(job, folder.parents[1] in locked, queue(folder.parents[1].name, folder.parent.name))
            for folder, job in self._jobs.items()
            if job
        ]


def _has_jobs(launch: Path) -> bool:
    return any(launch.glob(f"*/*/{JOB_FILE}"))


def idle_launches(workspace: Workspace) -> list[Path]:
    return [launch for launch in launches(workspace) if not _has_jobs(launch) and not is_locked(launch)]


def _status_of(job: Job, locked: bool, on_slurm: str | None) -> JobStatus:
    state = job.state()
    if state.status == "failed":
        return JobStatus(job, state, "failed", on_slurm)
    if not locked and not on_slurm:
        return JobStatus(job, state, "interrupted", on_slurm)
    running = state.status == "running" and on_slurm in (None, "RUNNING")
    return JobStatus(job, state, "running" if running else "queued", on_slurm)
