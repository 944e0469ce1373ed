"""Small cohorts share a GPU. Each has a thread and a CUDA stream, and the GPU overlaps their steps.

The threads take turns, and only one runs Python at a time: it queues a few steps on its stream, then passes
the turn. So importing, compiling and capturing a graph never happen in two threads at once.
"""

import sys
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, redirect_stderr, redirect_stdout
from functools import cache
from multiprocessing.pool import ThreadPool

import torch

Task = Callable[[Callable[[], None]], None]  # it is given the function that passes the turn


def run_side_by_side(tasks: Sequence[Task], device: str) -> None:
    """Returns when all have ended, and then raises the first exception."""
    turns = deque(threading.Semaphore(0) for _ in tasks)  # the first one's thread is running

    def pass_turn() -> None:
        own = turns[0]
        with redirect_stdout(sys.stdout), redirect_stderr(sys.stderr):  # each task has its own log
            turns.rotate(-1)
            turns[0].release()
            own.acquire()

    def run(index: int, own: threading.Semaphore) -> None:
        own.acquire()
        try:
            with _on_stream(device, index):
                tasks[index](pass_turn)
        finally:
            turns.popleft()
            if turns:
                turns[0].release()

    turns[0].release()
    # Unlike an executor's threads, a pool's do not keep a second Ctrl-C waiting.
    with redirect_stdout(sys.stdout), redirect_stderr(sys.stderr), ThreadPool(len(tasks)) as pool:
        pool.starmap(run, list(enumerate(turns)), chunksize=1)


def _on_stream(device: str, index: int) -> AbstractContextManager[object]:
    return nullcontext() if device == "cpu" else torch.cuda.stream(_stream(device, index))


@cache
def _stream(device: str, index: int) -> torch.cuda.Stream:
    """Kept, since torch hands out 32 streams in rotation, and two cohorts must never get the same."""
    return torch.cuda.Stream(device)
