"""A queue is a folder of jobs in the sweep's order. A machine's workers share one; each Slurm job has one."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from denoiselab.launch.jobs import Job
from denoiselab.launch.signals import stop

_POLL_SECONDS = 0.2


def jobs_in(queue: Path, *statuses: str) -> Iterator[Job]:
    for folder in sorted(queue.glob("*")):
        if (job := Job.read(folder)) and job.state().status in statuses:
            yield job


def has_work(queue: Path) -> bool:
    """Whether a job is queued, and there is time left for it."""
    job = next(jobs_in(queue, "queued"), None)
    return job is not None and job.spec.time_left() > 0


def take_jobs(queue: Path) -> list[Job]:
    """Marks the next job, and those that run beside it, as this process's. Empty when none is left.

    It waits while every queued job needs a stage that another worker is training.
    """
    while not stop.signal and has_work(queue):
        with FileLock(queue / "lock"):
            if chosen := _choose(queue):
                jobs = _with_its_group(chosen)
                for job in jobs:
                    job.update(status="running", started=time.time(), process=os.getpid())
                return jobs
        time.sleep(_POLL_SECONDS)
    return []


def release(queue: Path) -> None:
    """Queues the jobs again whose workers were killed together with their supervisors."""
    for job in jobs_in(queue, "running"):
        job.update(status="queued")


def _choose(queue: Path) -> Job | None:
    """The first job that can end within the budget, or else the first job."""
    first = None
    for job in _ready(queue):
        if job.seconds_left() <= job.spec.time_left():
            return job
        first = first or job
    if first and not first.spec.has_checkpoints and len(first.ids) > 1:
        first.split()  # all of it would be lost at the deadline, whereas a part may end in time
        return _choose(queue)
    return first


def _with_its_group(chosen: Job) -> list[Job]:
    if chosen.spec.group is None or chosen.state().failures:
        return [chosen]
    queued = jobs_in(chosen.folder.parent, "queued")
    return [job for job in queued if job.spec.group == chosen.spec.group and not job.state().failures]


def _ready(queue: Path) -> Iterator[Job]:
    """A stage is trained once, by the first job that needs it. Later jobs are ready when it is saved."""
    promised: set[str] = set()
    for job in jobs_in(queue, "queued", "running"):
        missing = job.missing(job.spec.stages)
        if job.state().status == "queued" and promised.isdisjoint(missing):
            yield job
        promised.update(missing)
