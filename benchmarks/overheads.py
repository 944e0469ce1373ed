"""What a launch spends outside its training steps: `python benchmarks/overheads.py OVERRIDES...`.

Runs `denoiselab train -m OVERRIDES` in a new workspace, and prints the shares of validation, checkpoints and
recording, and the growth of the process beside the planner's estimate.
"""

import os
import resource
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable

import psutil
import pytorch_lightning as pl
from pytorch_lightning.loops import _EvaluationLoop

from denoiselab import data
from denoiselab.cli import parse
from denoiselab.commands.train import make_plan
from denoiselab.launch import worker
from denoiselab.launch.launch import launch
from denoiselab.sweep import estimate
from denoiselab.sweep.cohorts import form_cohorts
from denoiselab.sweep.hardware import find_hardware
from denoiselab.tracking import mirror
from denoiselab.workspace import Workspace

spent: Counter[str] = Counter()


def clocked(owner: object, name: str, label: str, clock: Callable[[], float] = time.perf_counter) -> None:
    inner = getattr(owner, name)

    def outer(*args: object, **options: object) -> object:
        started = clock()
        try:
            return inner(*args, **options)
        finally:
            spent[label] += clock() - started

    setattr(owner, name, outer)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["DENOISELAB_HOME"] = scratch
        plan = make_plan(parse(["train", "-m", "model=svm-rbf"]))
        launch(plan, dry_run=False)  # loads the libraries and creates the store, which no cohort pays for
        plan = make_plan(parse(["train", "-m", *sys.argv[1:]]))
        data.prepare(plan.trials[0].data)
        clocked(worker, "train_cohort", "cohorts")
        clocked(_EvaluationLoop, "run", "validation")
        clocked(pl.Trainer, "save_checkpoint", "checkpoints")
        clocked(Workspace, "save_trial", "recording")
        clocked(mirror, "record", "recording", time.thread_time)  # it runs beside the training
        loaded = psutil.Process().memory_info().rss
        launch(plan, dry_run=False)
    grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - loaded
    planned = max(map(estimate.memory, form_cohorts(plan.trials, find_hardware(plan.config))))
    total = spent.pop("cohorts")
    print(
        f"{total:.0f} s;",
        ", ".join(f"{label} {100 * seconds / total:.1f} %" for label, seconds in spent.items()),
    )
    print(f"The process grew by {grown / 1e9:.2f} GB; the planner estimated {planned / 1e9:.2f} GB")
