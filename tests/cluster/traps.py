"""What a forked command is prepared with. Its process cannot import a test module."""

import os
import pty
import signal
import sys
import threading
import time
from pathlib import Path

from cluster.driver import signal_at, signal_worker_at

from denoiselab.launch import monitor, scheduler, supervisor
from denoiselab.launch.jobs import Options


def run_out_after(epochs):
    """The clock stands still in the forked worker, until the budget ends with its `epochs`th epoch."""
    from denoiselab.launch.checkpoints import JobContext

    end_epoch, ended = JobContext.end_epoch, []
    JobContext.end_epoch = lambda *arguments: (ended.append(1), end_epoch(*arguments))
    Options.time_left = lambda self: 0 if len(ended) >= epochs else 3600
    signal_worker_at("denoiselab.launch.jobs:Job.split", 0, 0)


def run_out_in_an_endless_epoch():
    monotonic = time.monotonic
    Options.time_left = lambda self: 3600 if Path("endless").exists() else -1
    signal_worker_at("denoiselab.launch.jobs:Job.split", 0, 0)
    supervisor.time = type("Clock", (), {"monotonic": lambda: monotonic() - 2 * Options.time_left(None)})


def hang_up(ignored=False):
    screen, terminal = pty.openpty()
    for descriptor in (1, 2):
        os.dup2(terminal, descriptor)
    from denoiselab.training.phases import FineTuning

    step = FineTuning.training_step

    def closing(module, *arguments):
        if module.epoch == 2:
            os.close(screen)
            os.kill(os.getpid(), signal.SIGHUP)
        return step(module, *arguments)

    FineTuning.training_step = closing
    signal.signal(signal.SIGHUP, signal.SIG_IGN if ignored else signal.SIG_DFL)  # pytest may be under nohup


def refuse_threads():
    def start(thread):
        print(f"a thread was started: {thread}", file=sys.__stderr__)

    init = monitor.Monitor.__init__

    def due_at_once(self, *arguments):
        init(self, *arguments)
        self._due = dict.fromkeys(self._due, 0)

    monitor.Monitor.__init__, threading.Thread.start = due_at_once, start


def as_one_group(*trap):
    scheduler.side_by_side = lambda cohorts, queue, hardware: [queue]
    if trap:
        signal_at(*trap)


def failing_in_threads():
    from denoiselab.launch import worker

    as_one_group()
    worker.run_side_by_side = lambda tasks, device: [task(lambda: 1 / 0) for task in tasks]


def break_the_compiler():
    import torch

    def refuse(*arguments, **options):
        raise RuntimeError("No working C++ compiler found")

    torch.compile = refuse
