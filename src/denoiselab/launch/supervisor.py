"""A job of the joblib or submitit launcher trains its chain in a child process, and outlives that child.

So a crash or the kernel's out-of-memory killer costs one cohort an attempt, and harms no other.
"""

import faulthandler
import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from denoiselab.launch.jobs import Job, waiting_in
from denoiselab.launch.signals import stop
from denoiselab.workspace import atomic

STOP_NOTICE = "stop"
_CANNOT_WRITE, _STOPPED = 74, 75  # exit statuses, as in sysexits.h
_THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def supervise(chain: Path, device: str, threads: int, patience: float = float("inf")) -> bool:
    """False when a signal left jobs untrained. After one, the child has `patience` seconds to save."""
    deaths: Counter[Path] = Counter()
    with atomic.writing_to(chain.parents[2]):
        while job := next(waiting_in(chain), None):
            if _asked_to_stop(chain):
                return False
            status = _run_child(job, device, threads, patience)
            if status == _CANNOT_WRITE:
                raise OSError("the disk is full or read-only")
            if status in (_STOPPED, -signal.SIGTERM, -signal.SIGINT) or _asked_to_stop(chain):
                return not any(waiting_in(chain))
            if job := next(waiting_in(chain), None):
                deaths[job.folder] += 1
                _after_death(job, status, deaths[job.folder])
    return True


def _asked_to_stop(chain: Path) -> bool:
    return bool(stop.signal) or (chain.parent / STOP_NOTICE).exists()


def _run_child(job: Job, device: str, threads: int, patience: float) -> int:
    chain = job.folder.parent
    command = [sys.executable, "-P", "-m", __name__, str(chain), device]
    limits = dict.fromkeys(_THREAD_LIMITS, str(threads))
    with (
        job.log.open("ab") as log,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=os.environ | limits
        ) as child,
    ):
        asked = None
        while child.poll() is None:
            if asked is None and _asked_to_stop(chain):
                asked = time.monotonic()
                child.terminate()
            if asked is not None and time.monotonic() - asked > patience:
                child.kill()
            with suppress(subprocess.TimeoutExpired):
                child.wait(0.25)
        return child.returncode


def _after_death(job: Job, status: int, deaths: int) -> None:
    """The first death may be chance, so the cohort resumes as it is. A second SIGKILL is taken for memory."""
    cause = f"was killed by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
    with job.log.open("a") as log:
        print(f"The worker {cause}", file=log)
    if deaths == 1:
        return
    if cause.endswith("SIGKILL") and len(job.ids) > 1:
        job.split()
    else:
        hint = ", probably for lack of memory" if cause.endswith("SIGKILL") else ""
        job.update(status="failed", message=f"Its worker {cause} twice{hint}.")


def _exit_with_supervisor() -> None:
    os.read(0, 1)  # returns when the pipe's other end closes
    os._exit(_STOPPED)


def _log_native_output(job: Job) -> None:
    with job.log.open("ab") as log:
        for descriptor in (1, 2):
            os.dup2(log.fileno(), descriptor)


def _child(chain: str, device: str) -> int:
    threading.Thread(target=_exit_with_supervisor, daemon=True).start()
    faulthandler.enable()
    from denoiselab.launch.worker import train_chain

    with stop.listening():
        try:
            train_chain(Path(chain), device, _log_native_output)
        except atomic.WriteError:
            return _CANNOT_WRITE
    return _STOPPED if stop.signal else 0


if __name__ == "__main__":
    sys.exit(_child(*sys.argv[1:]))
