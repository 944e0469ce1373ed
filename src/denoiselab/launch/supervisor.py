"""Runs a worker in a child process, and outlives that child.

So a crash or the kernel's out-of-memory killer costs one cohort an attempt and harms no other, and a worker
that overruns the budget can be killed.
"""

import atexit
import faulthandler
import gc
import math
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from denoiselab.garbage import not_collecting
from denoiselab.launch.budget import GRACE_SECONDS
from denoiselab.launch.jobs import Job
from denoiselab.launch.queues import has_work, jobs_in, take_jobs
from denoiselab.launch.signals import stop
from denoiselab.workspace import atomic

STOP_NOTICE = "stop"  # a file in the launch's folder
OVERRAN = "The budget ran out within an epoch or an SVM's fit."
_CANNOT_WRITE, _STOPPED = 74, 75  # exit statuses, as in sysexits.h
_THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def supervise(queue: Path, device: str, threads: int, patience: float = math.inf) -> bool:
    """False when a signal left jobs untrained. After one, the child has `patience` seconds to save."""
    with atomic.writing_to(queue.parents[2]):
        while has_work(queue) and (first := next(jobs_in(queue, "queued"), None)):
            if _asked_to_stop(queue):
                return False
            process, status = _run_child(first, device, threads, patience)
            held = [job for job in jobs_in(queue, "running") if job.state().process == process]
            if status == _CANNOT_WRITE:
                (queue.parent / STOP_NOTICE).touch()  # other workers may be waiting for its stages
                raise OSError("the disk is full or read-only")
            if status in (_STOPPED, -signal.SIGTERM, -signal.SIGINT) or _asked_to_stop(queue):
                for job in held:
                    job.update(status="queued")
                return not has_work(queue)
            if first.spec.time_left() < 0 or (status == 0 and not held):
                for job in held:
                    job.update(status="queued", message=OVERRAN)
                break
            # A child that died while starting is blamed on the next job, or it would be restarted for ever.
            for job in held or take_jobs(queue):
                _after_death(job, status)
    return True


def _asked_to_stop(queue: Path) -> bool:
    return bool(stop.signal) or (queue.parent / STOP_NOTICE).exists()


def _run_child(first: Job, device: str, threads: int, patience: float) -> tuple[int, int]:
    """Returns its process id and its exit status."""
    queue = first.folder.parent
    command = [sys.executable, "-P", "-m", __name__, str(queue), device, str(threads)]
    environment = os.environ | dict.fromkeys(_THREAD_LIMITS, str(threads))
    with (
        first.log.open("ab") as log,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=environment) as child,
    ):
        kill_at, asked = time.monotonic() + first.spec.time_left() + GRACE_SECONDS, False
        while child.poll() is None:
            if not asked and _asked_to_stop(queue):
                kill_at, asked = min(kill_at, time.monotonic() + patience), True
                child.terminate()
            if time.monotonic() > kill_at:
                child.kill()
            with suppress(subprocess.TimeoutExpired):
                child.wait(0.25)
        return child.pid, child.returncode


def _after_death(job: Job, status: int) -> None:
    """The first death may be chance, so the cohort resumes as it is. A second SIGKILL is taken for memory."""
    cause = f"was killed by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
    with job.log.open("a") as log:
        print(f"The worker {cause}", file=log)
    if not job.state().failures:
        job.update(status="queued", failures=1)
    elif status == -signal.SIGKILL and len(job.ids) > 1:
        job.split()
    else:
        hint = ", probably for lack of memory" if status == -signal.SIGKILL else ""
        job.update(status="failed", message=f"Its worker {cause} twice{hint}.")


def _exit_with_supervisor() -> None:
    os.read(0, 1)  # returns when the pipe's other end closes
    os._exit(_STOPPED)


def _log_native_output(job: Job) -> None:
    with job.log.open("ab") as log:
        for descriptor in (1, 2):
            os.dup2(log.fileno(), descriptor)


def _child(queue: str, device: str, threads: str) -> int:
    threading.Thread(target=_exit_with_supervisor, daemon=True).start()
    faulthandler.enable()
    with not_collecting():
        from denoiselab.launch.worker import Worker

    with stop.listening():
        try:
            Worker(Path(queue), device, int(threads), on_job=_log_native_output).run()
        except atomic.WriteError:
            return _CANNOT_WRITE
    return _STOPPED if stop.signal else 0


if __name__ == "__main__":
    atexit.register(gc.freeze)  # as in cli.py
    sys.exit(_child(*sys.argv[1:]))
