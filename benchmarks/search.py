"""Times a search beside its whole grid, and beside Optuna over stock Lightning.

    python benchmarks/search.py [GRID ...]

Every figure is the CPU time of a whole command, on one thread and in a new workspace. A search stops after
the first round that comes within one standard error of the grid's best validation error.
"""

import math
import os
import resource
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from statistics import median

from denoiselab import data
from denoiselab.cli import parse
from denoiselab.commands.train import make_plan
from denoiselab.sweep.estimate import shape_of
from denoiselab.workspace import Workspace

# The search's method was chosen on neither.
GRIDS = {
    "sdaic": "model=sdaic data=mnist-basic data.train_rows=3000 data.test_rows=2000 model.width=128"
    " model.pretrain_epochs=10 model.epochs=20 model.alpha=0.05,0.1,0.25,0.5"
    " model.pretrain_lr=0.0003,0.001,0.003,0.01 model.lr=0.001,0.003,0.01,0.03",
    "dgsn": "model=dgsn data=digits model.width=128 model.batch_size=100 model.epochs=100"
    " model.init_scale=0.03 model.sigma=0,0.1,0.2,0.4 model.lr=0.01,0.03,0.1,0.3"
    " model.lambda_end=0.001,0.01,0.1,1",
}
SEEDS, TRIALS = range(5), 16
TRAIN = ["train", "-m", "model.preset=paper"]


@cache
def timed(*arguments: object) -> tuple[float, dict[str, float]]:
    """The seconds of a Python program, and the validation errors of the trials that it finished."""
    with tempfile.TemporaryDirectory() as scratch:
        environment = os.environ | {"DENOISELAB_HOME": f"{scratch}/runs", "OMP_NUM_THREADS": "1"}
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, cwd=scratch, env=environment, capture_output=True, text=True)
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        if done.returncode:
            sys.exit(done.stderr[-2000:])
        workspace = Workspace.open(f"{scratch}/runs")
        records = map(workspace.read_trial, workspace.ended())
        return seconds, {r.trial: r.measures["valid_error"] for r in records if r.status == "finished"}


def seconds_to_reach(goal: float, search: list[str], errors: dict[str, float]) -> float:
    """A replay on the grid's errors tells when to stop. The search is then run, and must get there itself."""
    plan = make_plan(parse([*search, "search.trials=1000"]))
    while min(errors.get(trial.id, 100) for trial in plan.trials) > goal:
        if not plan.draw(lambda trial: errors.get(trial, 100)):
            return math.inf
    seconds, found = timed("-m", "denoiselab", *search, f"search.trials={len(plan.trials)}")
    lowest = min(found.values(), default=100)
    print(f"  {search[-1]}: {len(plan.trials)} trials, {lowest:.2f} %, {seconds:.0f} s", flush=True)
    return seconds if lowest <= goal else math.inf


def measure(name: str) -> None:
    grid = [*TRAIN, *GRIDS[name].split()]
    trials = make_plan(parse(grid)).trials
    data.prepare(trials[0].data)  # or the grid alone would pay for filling the cache
    whole, errors = timed("-m", "denoiselab", *grid)
    best = min(errors.values())
    goal = best + math.sqrt(best * (100 - best) / shape_of(trials[0]).valid_rows)
    near = sum(error <= goal for error in errors.values())
    print(f"{name}: {len(trials)} settings in {whole:.0f} s; best {best:.2f} %, {near} within {goal:.2f} %")
    needed = median(seconds_to_reach(goal, [*grid, f"search.seed={seed}"], errors) for seed in SEEDS)
    print(f"  median {needed:.0f} s, {needed / whole:.2f} of the grid's time", flush=True)

    ours, _ = timed("-m", "denoiselab", *grid, "search.seed=0", f"search.trials={TRIALS}")
    stock, _ = timed(Path(__file__).with_name("stock_search.py").resolve(), TRIALS, *GRIDS[name].split())
    rates = f"{3600 * TRIALS / ours:,.0f} an hour, against {3600 * TRIALS / stock:,.0f}"
    print(f"  {TRIALS} trials: {rates} with stock Lightning: {stock / ours:.1f} times", flush=True)


if __name__ == "__main__":
    for chosen in sys.argv[1:] or GRIDS:
        measure(chosen)
