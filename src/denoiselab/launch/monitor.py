"""What a launch does while it waits: it shows how far its trials are, and records them in MLflow."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from denoiselab.errors import UserError
from denoiselab.launch.liveness import JobStatus, Scanner
from denoiselab.launch.signals import stop
from denoiselab.launch.status import unended_in
from denoiselab.launch.wording import counted, duration
from denoiselab.tracking import mirror
from denoiselab.workspace import Workspace

_BUSY_SHARE = 0.05  # watching shares an interpreter with training


class Monitor:
    def __init__(self, workspace: Workspace, trials: set[str], tracking: bool) -> None:
        self.workspace, self.trials, self.tracking = workspace, trials, tracking
        self._console = Console(file=sys.stderr)  # held now: a job sends sys.stderr to its log
        self._bar = Progress(
            BarColumn(bar_width=15),  # in a full line, the echo of Ctrl-C would wrap and strand the bar
            TextColumn("{task.description}"),
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("", total=1)
        self._scanner = Scanner(workspace)
        self._jobs: list[JobStatus] | None = None
        self._weights: dict[str, float] = {}
        self._began = self._last_line = time.monotonic()
        self._first_seen: tuple[float, float] | None = None  # the time and the share when training began
        self._said: set[str] = set()
        self._done = threading.Event()

    def say(self, message: str) -> None:
        """Says each thing once."""
        if message not in self._said:
            self._said.add(message)
            self._console.print(message, markup=False, highlight=False, soft_wrap=True)

    def pause(self, jobs: list[JobStatus]) -> float:
        """Seconds until the next look. Slurm's controller serves many users, so it is asked ever less."""
        if any(seen.on_slurm for seen in jobs):
            return min(30, max(1, (time.monotonic() - self._began) / 30))
        return 0.5

    def record(self, jobs: list[JobStatus], wait: bool) -> bool:
        """False when MLflow cannot be reached, which stops no training."""
        try:
            if self.tracking:
                mirror.record(self.workspace, unended_in(self.workspace, jobs), wait)
        except mirror.TrackingError as error:
            self.say(str(error))
            return False
        return True

    @contextmanager
    def watching(self) -> Iterator[None]:
        steps = [self._show, self._record]
        threads = [threading.Thread(target=self._repeat, args=[step], daemon=True) for step in steps]
        if self._console.is_terminal:
            self._bar.start()
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self._done.set()
            if self._console.is_terminal:
                self._bar.stop()
        for thread in threads:
            thread.join()

    def _repeat(self, step: Callable[[], float]) -> None:
        pause = 0.5
        while not self._done.wait(pause):
            start = time.thread_time()
            with suppress(OSError, UserError):  # the launch meets the same trouble, and reports it
                pause = step()
            pause = max(pause, min(30, (time.thread_time() - start) / _BUSY_SHARE))

    def _record(self) -> float:
        return 3 if self._jobs is None or self.record(self._jobs, wait=False) else 30

    def _show(self) -> float:
        self._jobs = jobs = self._scanner.scan()
        if stop.signal and any(seen.status == "running" and not seen.on_slurm for seen in jobs):
            self.say("Stopping when the epoch ends and is saved. Ctrl-C again stops at once.")
        share, text = self._describe(jobs)
        self._bar.update(self._task, completed=share, description=text, refresh=True)
        now = time.monotonic()
        quiet_for = min(600, max(15, (now - self._began) / 5))
        if not self._console.is_terminal and now - self._last_line > quiet_for:
            self._last_line = now
            self._console.print(text, highlight=False)
        return self.pause(jobs)

    def _describe(self, jobs: list[JobStatus]) -> tuple[float, str]:
        held = {trial: seen for seen in jobs for trial in seen.job.ids if trial in self.trials}
        self._weights |= {trial: seen.job.spec.work for trial, seen in held.items()}
        done = len(self.trials & self.workspace.ended() - held.keys())
        failed = sum(seen.status == "failed" for seen in held.values())
        left = sum(seen.job.spec.work * (1 - seen.state.progress) for seen in held.values() if seen.alive)
        share = 1 - left / sum(self._weights.values()) if self._weights else 0
        text = f"{done:,} of {counted(len(self.trials), 'trial')} done" + f", {failed:,} failed" * bool(
            failed
        )
        if self._first_seen is None:
            if any(seen.status == "running" for seen in held.values()):
                self._first_seen = (time.monotonic(), share)
            return share, text
        since, then = self._first_seen
        if share > then:
            text += f", about {duration((time.monotonic() - since) * (1 - share) / (share - then))} left"
        return share, text
