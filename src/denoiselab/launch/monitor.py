"""Shows how far a launch's trials are, and records them in MLflow as they train.

It has no thread of its own, because two threads that import at once can break each other's imports, and
MLflow, Lightning and torch all import lazily. It runs between epochs, or in a process of its own.
"""

import atexit
import gc
import json
import math
import select
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from denoiselab.errors import UserError
from denoiselab.launch.console import output_may_close
from denoiselab.launch.jobs import WARNING
from denoiselab.launch.liveness import ScannedJob, scan
from denoiselab.launch.status import unended_in
from denoiselab.launch.wording import counted, duration
from denoiselab.tracking import mirror
from denoiselab.workspace import Workspace

_BUSY_SHARE = 0.05  # of the time, at most, for showing and for recording: training needs the cores


class Monitor:
    def __init__(self, workspace: Workspace, trials: set[str], tracking: bool) -> None:
        self.workspace, self.trials, self.tracking = workspace, trials, tracking
        self._console = Console(file=sys.stderr)  # held now: a job sends sys.stderr to its log
        self._bar = Progress(
            BarColumn(bar_width=15),  # in a full line, the echo of Ctrl-C would wrap and strand the bar
            TextColumn("{task.description}"),
            console=self._console,
            auto_refresh=False,
            speed_estimate_period=math.inf,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._bar.add_task("", total=1)
        self._jobs: list[ScannedJob] = []
        self._seconds: dict[str, float] = {}  # each trial's estimate, which weighs it in the bar
        self._began = self._last_line = time.monotonic()
        self._due = {self._show: self._began, self._record: self._began + 3}
        self._said: set[str] = set()

    def follow(self, trials: set[str]) -> None:
        """Starts the bar anew, as for a search's next round."""
        self.trials, self._seconds = trials, {}
        self._bar.reset(self._task)

    def say(self, message: str) -> None:
        """Says each thing once."""
        if message not in self._said:
            self._said.add(message)
            self._console.print(message, markup=False, highlight=False, soft_wrap=True)

    def tick(self) -> None:
        """Shows and records, if it is time to."""
        for step, due in self._due.items():
            if (start := time.monotonic()) >= due:
                pause, modules = 1.0, len(sys.modules)
                with suppress(OSError, UserError):  # the launch meets the same trouble, and reports it
                    pause = step()
                if len(sys.modules) == modules:  # a step that imported MLflow is quicker next time
                    pause = max(pause, (time.monotonic() - start) / _BUSY_SHARE)
                self._due[step] = time.monotonic() + pause

    def say_warnings(self) -> None:
        """Those that workers have left in their launches' folders."""
        for path in self.workspace.jobs.glob(f"*/{WARNING}*"):
            with suppress(FileNotFoundError):  # another monitor was first
                self.say(f"Warning: {path.read_text()}")
                path.unlink()

    def hide_bar(self) -> None:
        if self._console.is_terminal:
            self._bar.stop()

    def pause(self, jobs: list[ScannedJob]) -> float:
        """Seconds until the next scan. Slurm's controller serves many users, so it is asked ever less."""
        if any(job.on_slurm for job in jobs):
            return min(30, max(1, (time.monotonic() - self._began) / 30))
        return 0.5

    def record(self, jobs: list[ScannedJob], wait: bool) -> bool:
        """False when MLflow cannot be reached, which stops no training."""
        # Under a budget most queued jobs may never start, and closing their runs would take time after it.
        jobs = [job for job in jobs if job.last_state.started or not job.spec.deadline]
        try:
            if self.tracking:
                mirror.record(self.workspace, unended_in(self.workspace, jobs), wait)
        except mirror.TrackingError as error:
            self.say(str(error))
            return False
        return True

    @contextmanager
    def in_own_process(self) -> Iterator[None]:
        """For while this process waits inside joblib."""
        self.hide_bar()
        command = [sys.executable, "-P", "-m", __name__]
        with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True, text=True) as process:
            arguments = [str(self.workspace.root), sorted(self.trials), self.tracking]
            print(json.dumps(arguments), file=process.stdin, flush=True)
            yield

    def _record(self) -> float:
        return 3 if self.record(self._jobs, wait=False) else 60

    def _show(self) -> float:
        self.say_warnings()
        self._jobs = scan(self.workspace)
        text, now = self._describe(), time.monotonic()
        if self._console.is_terminal:
            self._bar.start()
            self._bar.update(self._task, description=text, refresh=True)
        elif now - self._last_line > min(600, max(15, (now - self._began) / 5)):
            self._last_line = now
            self._console.print(text, highlight=False)
        return self.pause(self._jobs)

    def _describe(self) -> str:
        """Also moves the bar, which measures its own speed."""
        held = {trial: job for job in self._jobs for trial in job.ids if trial in self.trials}
        self._seconds |= {trial: job.spec.seconds for trial, job in held.items()}
        left = sum(job.spec.seconds * (1 - job.last_state.progress) for job in held.values() if job.alive)
        total = sum(self._seconds.values())
        share = 1 - left / total if total else 0
        self._bar.update(self._task, completed=share)
        done = len(self.trials & self.workspace.ended() - held.keys())
        text = f"{done:,} of {counted(len(self.trials), 'trial')} done"
        if failed := sum(job.status == "failed" for job in held.values()):
            text += f", {failed:,} failed"
        if speed := self._bar.tasks[0].speed:
            text += f", about {duration((1 - share) / speed)} left"
        return text


def _until_stdin_closes() -> None:
    root, trials, tracking = json.loads(sys.stdin.readline())
    monitor = Monitor(Workspace.open(root), set(trials), tracking)
    while not select.select([sys.stdin], [], [], 0.1)[0]:
        monitor.tick()
    monitor.hide_bar()
    if "mlflow" in sys.modules:  # this saves the launch from importing it too
        with suppress(OSError, UserError):
            monitor.record(scan(monitor.workspace), wait=True)


if __name__ == "__main__":
    atexit.register(gc.freeze)  # as in cli.py
    with output_may_close():
        _until_stdin_closes()
