"""The questions that we put to Slurm. None needs its accounting database."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from denoiselab.errors import UserError

NO_SQUEUE = "NO_SQUEUE"  # the state of every job on a host that cannot ask


def _ask(*command: str) -> str | None:
    """None when the controller does not answer."""
    settings = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    answer = subprocess.run(command, capture_output=True, text=True, env=settings, start_new_session=True)
    return None if answer.returncode else answer.stdout


def array_limit() -> int:
    if not shutil.which("sbatch"):
        raise UserError("cluster=slurm needs Slurm's sbatch, which is not on PATH. Run it on a login node.")
    config = _ask("scontrol", "show", "config")
    if config is None:
        raise UserError("Slurm's controller does not answer. Check `sinfo`, and run the command again.")
    limits = re.findall(r"(?:MaxArraySize\s*=\s*|max_array_tasks=)(\d+)", config)
    return max(1, min(map(int, limits), default=1))


def job_name(launch: str) -> str:
    """A name is known before sbatch runs, so no kill can leave a job in the queue that we cannot find."""
    return f"denoiselab-{launch}"


def states(launches: list[str]) -> Callable[[str, str], str | None]:
    """A look-up from launch and array index to Slurm's state, or to None for a job that has ended."""
    if not launches or not shutil.which("squeue"):
        return lambda launch, index: NO_SQUEUE if launch in launches else None
    names = ",".join(map(job_name, launches))
    listed = _ask("squeue", "--noheader", "--all", "--array", f"--name={names}", "--format=%j %K %T")
    if listed is None:  # jobs outlive a controller's restart, so they must not be submitted again
        return lambda launch, index: "UNKNOWN" if launch in launches else None
    rows = [line.split() for line in listed.splitlines()]
    found = {(name, index if index.isdigit() else "0"): state for name, index, state in rows}
    return lambda launch, index: found.get((job_name(launch), index))


def still_runs(job_id: str) -> bool:
    """False once Slurm itself is ending the job: it was cancelled, or is being requeued already."""
    return (_ask("squeue", "--noheader", f"--jobs={job_id}", "--format=%T") or "").strip() == "RUNNING"


def cancel(arrays: list[str]) -> None:
    if arrays:
        _ask("scancel", *arrays)


def logs(launch: Path) -> Path:
    """Where submitit keeps its scripts and Slurm's own output."""
    return launch.parent / "logs" / launch.name
