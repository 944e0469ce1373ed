"""Which jobs are alive. A launch on this machine holds a file lock; about the others, Slurm is asked."""

import errno
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from denoiselab.errors import UserError
from denoiselab.launch import slurm
from denoiselab.launch.jobs import JOB_FILE, Job, State
from denoiselab.workspace import Workspace

LOCK = "lock"
_ON_SLURM, _ON_A_HOST = "slurm-", "host-"


@dataclass(frozen=True)
class JobStatus:
    job: Job
    state: State
    status: Literal["queued", "running", "failed", "interrupted"]
    on_slurm: str | None  # Slurm's word for the job that works through its queue, while Slurm has it

    @property
    def alive(self) -> bool:
        return self.status in ("queued", "running")

    @property
    def can_be_awaited(self) -> bool:
        """Without squeue, a Slurm job counts as alive, but its end would never be seen."""
        return self.alive and self.on_slurm != slurm.NO_SQUEUE


def new_launch(workspace: Workspace, on_slurm: bool) -> Path:
    return workspace.jobs / f"{_ON_SLURM if on_slurm else _ON_A_HOST}{uuid.uuid4().hex[:10]}"


def launches(workspace: Workspace) -> list[Path]:
    return sorted([*workspace.jobs.glob(f"{_ON_A_HOST}*"), *workspace.jobs.glob(f"{_ON_SLURM}*")])


def is_locked(launch: Path) -> bool:
    if not (launch / LOCK).exists():
        return False
    try:
        with FileLock(launch / LOCK, blocking=False):
            return False
    except Timeout:
        return True
    except OSError as error:
        if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):  # a read-only workspace can be read
            return False
        raise UserError(
            f"Cannot tell whether {launch} is running: its lock gives '{error.strerror}'."
        ) from None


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
        on_slurm = slurm.states(submitted)
        folders = sorted(path.parent for launch in found for path in launch.glob(f"*/*/{JOB_FILE}"))
        self._jobs = {folder: self._jobs.get(folder) or Job.read(folder) for folder in folders}
        return [
            _status_of(job, folder.parents[1] in locked, on_slurm(folder.parents[1].name, folder.parent.name))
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
    running = state.status == "running" and on_slurm in (None, "RUNNING", slurm.NO_SQUEUE)
    return JobStatus(job, state, "running" if running else "queued", on_slurm)
