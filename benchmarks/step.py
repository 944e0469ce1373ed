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
import threading
import time
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from itertools import pairwise
from pathlib import Path

import numpy as np
import psutil
import torch
from networks import NETWORKS
from torch import Tensor

ROUNDS, ROWS, VALID_ROWS = 6, 10_000, 500
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

# Members differ in a setting of the timed phase, so that they share no stage.
_STATIC = "model.lambda_schedule=static model.lambda_end=0.5"
OURS = {
    "dgsn": f"model=dgsn {_STATIC} model.lr={{rates}}",
    "dgsn-plus": f"model=dgsn-plus {_STATIC} model.lr={{rates}}",
    "sdaic-finetune": "model=sdaic model.pretrain_epochs=0 model.lr={rates}",
} | {
    module: f"model=probe model.module={module} model.pretrain_lr={{rates}}"
    for module in ("da", "daic", "rbm", "da-settling", "srbm")
}


def now() -> float:
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    return time.time()


def random_rows(rows: int) -> tuple[Tensor, Tensor]:
    return torch.rand(rows, 784), torch.arange(rows) % 10


def figures_of(clock: list[float], args: argparse.Namespace) -> dict:
    seconds = statistics.median(b - a for a, b in pairwise(clock))
    return {"ms": 1e3 * seconds / args.steps, "first": clock[0] - seconds - psutil.Process().create_time()}


def lightning(args: argparse.Namespace) -> dict:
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
    return figures_of(clock, args)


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


def tuned(args: argparse.Namespace) -> dict:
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
    return figures_of(clock, args)


def ours(args: argparse.Namespace) -> dict:
    """An epoch is a round. A CPU gets the workers of a long grid: one for each core, if it has the trials."""
    from denoiselab.cli import main
    from denoiselab.workspace import Workspace

    probe = OURS[args.work].startswith("model=probe")
    workers = min(args.trials, torch.get_num_threads()) if DEVICE == "cpu" else 1
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"DENOISELAB_HOME": f"{scratch}/runs", "DENOISELAB_CACHE": f"{scratch}/cache"}
        os.environ["DENOISELAB_COMPILE"] = args.compile
        files = {"path": args.steps * args.batch, "valid_path": VALID_ROWS, "test_path": 20}
        for key, rows in files.items():
            np.savez(Path(scratch, key), **dict(zip("Xy", random_rows(rows))))
        rates = ",".join(f"{(member + 50) / 1e6:f}" for member in range(args.trials))
        length = (
            f"model.pretrain_epochs={ROUNDS}" if probe else f"model.epochs={ROUNDS} model.validate_every=1"
        )
        overrides = [
            *f"data=file tracking=none model.preset=paper {length}".split(),
            *OURS[args.work].format(rates=rates).split(),
            *f"model.width={args.width} model.batch_size={args.batch} precision={args.precision}".split(),
            *(f"data.{key}={scratch}/{key}.npz" for key in files),
            *([f"cluster.workers={workers}"] if workers > 1 else ["cluster=local"]),
        ]
        main(["train", "-m", *overrides])
        workspace = Workspace.open()
        curves = [workspace.curves(trial) for trial in workspace.ended()]

    def stamps(points: list, name: str) -> tuple[float, ...]:
        return tuple(point.time for point in points if point.curve == name)

    ends = ("pretrain1/loss",) * 2 if probe else ("train/loss", "train/valid_error")
    cohorts = {tuple(stamps(points, name) for name in ends) for points in curves}
    assert len(curves) == args.trials, "a trial failed"
    assert all(len(validated) == ROUNDS for _, validated in cohorts), "a trial diverged"
    training = [
        statistics.median(b - a for a, b in zip(validated, trained[1:])) for trained, validated in cohorts
    ]
    validating = [statistics.median(b - a for a, b in zip(*cohort)) for cohort in cohorts]
    # Cohorts that ran at one time, in workers or on a GPU's streams, took that time only once.
    spans = [(trained[0], validated[-1]) for trained, validated in cohorts]
    at_once = max(workers, *(sum(start <= at < end for start, end in spans) for at, _ in spans))
    first = min(trained[0] - seconds for (trained, _), seconds in zip(cohorts, training))
    return {
        "ms": 1e3 * sum(training) / at_once / args.steps / args.trials,
        "validation_ms": 1e3 * sum(validating) / at_once / args.trials,
        "first": first - psutil.Process().create_time(),
        "cohorts": len(cohorts),
    }


class Memory:
    """The peak of a GPU, or of this process with its workers and compilers, which share their libraries."""

    def __init__(self) -> None:
        self.together = 0
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        while DEVICE == "cpu" and sys.platform == "linux":
            time.sleep(1)
            if children := psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    now = sum(process.memory_full_info().pss for process in [psutil.Process(), *children])
                    self.together = max(self.together, now)

    def peak(self) -> int:
        if DEVICE == "cuda":
            return torch.cuda.max_memory_allocated()
        own = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return max(own, self.together)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("contestant", choices=["lightning", "tuned", "ours"])
    parser.add_argument("work", choices=NETWORKS)
    for name, default in {"width": 1000, "batch": 100, "steps": 100, "trials": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--precision", default="fp32")
    parser.add_argument("--compile", default="always", help="always, as in a long phase, or never")
    args, memory = parser.parse_args(), Memory()
    torch.manual_seed(0)
    with redirect_stdout(sys.stderr):
        figures = {"lightning": lightning, "tuned": tuned, "ours": ours}[args.contestant](args)
    print(json.dumps(figures | {"peak": memory.peak()}))
