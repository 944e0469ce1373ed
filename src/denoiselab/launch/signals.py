"""A signal only sets a flag. Training looks at it when an epoch ends, where it can save and resume."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


class Stopped(Exception):
    """Training stopped for a signal or for the budget."""


class _Stop:
    def __init__(self) -> None:
        self.signal = 0  # the first one received
        self.notice: Path | None = None  # a file that passes the signal on to other processes
        self.message = ""  # what to tell the user at the first signal
        self._listening = self._at_once = False

    @contextmanager
    def listening(self) -> Iterator[None]:
        if not self._listening:
            self.signal, self.notice, self.message = 0, None, ""
        before, listening = {number: signal.getsignal(number) for number in _signals()}, self._listening
        self._listening = True
        self.install()
        try:
            yield
        finally:
            self._listening = listening
            for number, handler in before.items():
                signal.signal(number, handler)

    @contextmanager
    def at_once(self) -> Iterator[None]:
        """For work that has no epochs, and so nothing to save."""
        self._at_once = True
        try:
            yield
        finally:
            self._at_once = False

    def install(self) -> None:
        if threading.current_thread() is threading.main_thread():
            for number in _signals():
                signal.signal(number, self._receive)

    def _receive(self, number: int, frame: object) -> None:
        if self.signal == number == signal.SIGINT:
            raise KeyboardInterrupt
        message, self.message = self.message, ""
        self.signal = self.signal or number
        with suppress(OSError):
            if self.notice:
                self.notice.touch()
            os.write(2, message.encode())  # sys.stderr may be a job's log, or in the middle of a write
        if self._at_once:
            self._at_once = False
            raise Stopped


def _signals() -> list[signal.Signals]:
    """submitit asks Slurm for USR2 shortly before the time limit; pre-emption sends TERM alone."""
    numbers = [signal.SIGINT, signal.SIGTERM, signal.SIGUSR2]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # under nohup, a closed terminal stops nothing
        numbers.append(signal.SIGHUP)
    return numbers


stop = _Stop()
