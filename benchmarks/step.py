"""Time the training step of one contestant, in a process of its own. Prints one line of JSON.

    lightning  a LightningModule fed by a DataLoader, with the libraries' defaults
    tuned      a bare loop over device-resident data with torch.compile and fused SGD; on a GPU the whole step
               is replayed as one CUDA graph
    ours       `denoiselab train -m`, timed from the stamps on its curves

Each runs six rounds of steps, and the figure is the median of the last five.
"""

import argparse
import json
import os
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from itertools import pairwise
from pathlib import Path

import numpy as np
import psutil
import torch
from networks import NETWORKS
from torch import Tensor

ROUNDS, ROWS = 6, 10_000
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

# Members differ in a setting of the timed phase, so that they share no stage.
OURS = {
    "dgsn": "model=dgsn model.lambda_schedule=static model.lambda_end=0.5 model.lr={rates}",
    "da": "model=probe model.module=da model.pretrain_lr={rates}",
    "daic": "model=probe model.module=daic model.pretrain_lr={rates}",
    "rbm": "model=probe model.module=rbm model.pretrain_lr={rates}",
    "sdaic-finetune": "model=sdaic model.pretrain_epochs=0 model.lr={rates}",
}


def now() -> float:
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    return time.time()


def random_rows(rows: int) -> tuple[Tensor, Tensor]:
    return torch.rand(rows, 784), torch.arange(rows) % 10


def lightning(args: argparse.Namespace) -> list[list[float]]:
    import pytorch_lightning as pl
    from torch.utils.data import DataLoader, TensorDataset

    network, clock = NETWORKS[args.work](args.width), []

    class Module(pl.LightningModule):
        def __init__(self) -> None:
            super().__init__()
            self.network = network

        def training_step(self, rows: list[Tensor]) -> Tensor:
            return self.network(*rows)

        def on_train_batch_end(self, *_: object) -> None:
            if self.global_step % args.steps == 0:
                clock.append(now())

        def configure_optimizers(self) -> torch.optim.Optimizer:
            return torch.optim.SGD(self.parameters(), 0.005, network.momentum)

    quiet = dict.fromkeys(
        ["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False
    )
    trainer = pl.Trainer(max_steps=args.steps * ROUNDS, devices=1, **quiet)
    trainer.fit(
        Module(), DataLoader(TensorDataset(*random_rows(ROWS)), args.batch, shuffle=True, drop_last=True)
    )
    return [clock]


def captured(step: Callable[[], None]) -> Callable[[], None]:
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            step()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


def tuned(args: argparse.Namespace) -> list[list[float]]:
    network = NETWORKS[args.work](args.width).to(DEVICE)
    x, y = (tensor.to(DEVICE) for tensor in random_rows(ROWS))
    optimizer = torch.optim.SGD(network.parameters(), 0.005, network.momentum, fused=True)
    loss = torch.compile(network)

    def step() -> None:
        rows = torch.randint(ROWS, (args.batch,), device=DEVICE)
        optimizer.zero_grad()
        with torch.autocast(DEVICE, torch.bfloat16, enabled=args.precision == "bf16", cache_enabled=False):
            value = loss(x[rows], y[rows])
        value.backward()
        optimizer.step()

    run, clock = captured(step) if DEVICE == "cuda" else step, []
    for _ in range(ROUNDS):
        for _ in range(args.steps):
            run()
        clock.append(now())
    return [clock]


def ours(args: argparse.Namespace) -> list[list[float]]:
    """An epoch is a round. Returns the clock of each cohort."""
    from denoiselab.cli import parse
    from denoiselab.commands.train import make_plan
    from denoiselab.launch.launch import launch
    from denoiselab.sweep import estimate
    from denoiselab.workspace import Workspace

    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"DENOISELAB_HOME": f"{scratch}/runs", "DENOISELAB_CACHE": f"{scratch}/cache"}
        files = {"path": args.steps * args.batch, "valid_path": 20, "test_path": 20}
        for key, rows in files.items():
            np.savez(Path(scratch, key), **dict(zip("Xy", random_rows(rows))))
        rates = ",".join(f"{(member + 50) / 1e6:f}" for member in range(args.trials))
        probe = OURS[args.work].startswith("model=probe")
        overrides = [
            *OURS[args.work].format(rates=rates).split(),
            *(
                [f"model.pretrain_epochs={ROUNDS}"]
                if probe
                else [f"model.epochs={ROUNDS}", "model.validate_every=9"]
            ),
            *(f"data.{key}={scratch}/{key}.npz" for key in files),
            f"model.width={args.width}",
            f"model.batch_size={args.batch}",
            f"precision={args.precision}",
        ]
        plan = make_plan(parse(["train", "-m", "data=file", "tracking=none", *overrides]))
        launch(plan, dry_run=False)
        workspace, phase = Workspace.open(), "pretrain1/loss" if probe else "train/loss"
        cohorts: dict[tuple[float, ...], list] = {}
        for trial in plan.trials:
            clock = tuple(point.time for point in workspace.curves(trial.id) if point.curve == phase)
            assert len(clock) == ROUNDS, "a trial diverged"
            cohorts.setdefault(clock, []).append(trial)
        args.planned = max(map(estimate.memory, cohorts.values()))
        return [list(clock) for clock in cohorts]


def peak_bytes() -> int:
    if DEVICE == "cuda":
        return torch.cuda.max_memory_allocated()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("contestant", choices=["lightning", "tuned", "ours"])
    parser.add_argument("work", choices=NETWORKS)
    for name, default in {"width": 1000, "batch": 100, "steps": 100, "trials": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--precision", default="fp32")
    args = parser.parse_args(namespace=argparse.Namespace(planned=None))
    torch.manual_seed(0)
    with redirect_stdout(sys.stderr):
        clocks = {"lightning": lightning, "tuned": tuned, "ours": ours}[args.contestant](args)
    rounds = [statistics.median(b - a for a, b in pairwise(clock)) for clock in clocks]
    first = min(clock[0] - seconds for clock, seconds in zip(clocks, rounds)) - psutil.Process().create_time()
    ms = 1e3 * sum(rounds) / args.steps / args.trials
    print(
        json.dumps(
            {"ms": ms, "first": first, "peak": peak_bytes(), "planned": args.planned, "cohorts": len(clocks)}
        )
    )
