"""Which jobs are alive. A launch on this machine holds a file lock; about the others, Slurm is asked."""

import errno
import uuid
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from denoiselab.errors import UserError
from denoiselab.launch import slurm
from denoiselab.launch.jobs import JOB_FILE, Job, State
from denoiselab.workspace import Workspace

LOCK = "lock"
Status = Literal["queued", "running", "failed", "interrupted"]
_ON_SLURM, _ON_A_HOST = "slurm-", "host-"
_read_job = cache(Job.read)  # a job file never changes in place, so scanning again is cheap


@dataclass(frozen=True)
class ScannedJob(Job):
    last_state: State  # as of the scan
    status: Status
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


def _launches(workspace: Workspace) -> list[Path]:
    return sorted([*workspace.jobs.glob(f"{_ON_A_HOST}*"), *workspace.jobs.glob(f"{_ON_SLURM}*")])


def _is_locked(launch: Path) -> bool:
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


def scan(workspace: Workspace) -> list[ScannedJob]:
    # In this order: a launch lets go of its lock only once Slurm has its jobs, and a job's folder goes
    # before its worker does.
    launches = list(filter(_has_jobs, _launches(workspace)))
    locked = set(filter(_is_locked, launches))
    on_slurm = slurm.states([launch.name for launch in launches if launch.name.startswith(_ON_SLURM)])
    folders = sorted(path.parent for launch in launches for path in launch.glob(f"*/*/{JOB_FILE}"))
    return [
        _scanned(job, job.launch in locked, on_slurm(job.launch.name, job.folder.parent.name))
        for job in filter(None, map(_read_job, folders))
    ]


def _has_jobs(launch: Path) -> bool:
    return any(launch.glob(f"*/*/{JOB_FILE}"))


def idle_launches(workspace: Workspace) -> list[Path]:
    return [launch for launch in _launches(workspace) if not _has_jobs(launch) and not _is_locked(launch)]


def _scanned(job: Job, locked: bool, on_slurm: str | None) -> ScannedJob:
    state = job.state()
    status: Status = state.status
    if status != "failed" and not locked and not on_slurm:
        status = "interrupted"
    elif status == "running" and on_slurm not in (None, "RUNNING", slurm.NO_SQUEUE):
        status = "queued"  # again, after Slurm killed it
    return ScannedJob(job.folder, job.spec, state, status, on_slurm)
