"""Time and peak memory of the commands that read a large workspace: `python benchmarks/store.py FOLDER`.

The trials are made up, with the files of a short real one. Each step runs in a new process, imports included.
A FOLDER that an earlier run filled is used again.
"""

import argparse
import os
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from denoiselab import data
from denoiselab.settings.compose import model_settings
from denoiselab.settings.data import parse_data
from denoiselab.settings.manifest import Manifest, Planned
from denoiselab.settings.model import parse_model
from denoiselab.settings.trial import Trial
from denoiselab.training.outcome import Outcome, Point
from denoiselab.workspace import Workspace, provenance

SEEDS, EPOCHS = 5, 10
OPEN = (
    "from denoiselab.workspace import Workspace; from denoiselab.tracking import mirror;"
    " workspace = Workspace.open(); "
)


def fill(workspace: Workspace, count: int) -> None:
    digits = parse_data({"name": "digits"})
    dataset, origin, random = data.load(digits), provenance(), np.random.default_rng(0)
    base = dict(model_settings("dgsn"))
    names = ("train/loss", "train/lambda", "train/valid_error")
    planned = []
    for number in range(count):
        setting, seed = divmod(number, SEEDS)
        model = parse_model(base | {"sigma": setting % 50 / 100, "lr": (setting // 50 + 1) / 100})
        trial = Trial(model, digits, seed, "fp32", dataset.checksum)
        measures = dict(zip(("train_error", "valid_error", "test_error", "valid_loss"), 5 * random.random(4)))
        outcome = Outcome("finished", measures, 1.0, "cpu", "fp32", best_epoch=EPOCHS)
        outcome.curves = [
            Point(name, n + 1, random.random(), time.time()) for name in names for n in range(EPOCHS)
        ]
        outcome.predictions = np.where(random.random(len(dataset.test.y)) < 0.97, dataset.test.y, 0)
        outcome.pictures = {"filters": random.integers(0, 256, (32, 32), np.uint8)}
        workspace.save_trial(trial, outcome, dataset, origin)
        planned.append(Planned.of(trial))
    texts = dict.fromkeys(("name", "launch", "title", "command"), "made-up")
    empty = {"filters": [], "changes": [], "tables": {}, "figures": {}}
    workspace.save_manifest(
        Manifest(**texts, **empty, created=datetime.now(UTC), scale="custom", trials=planned)
    )


def measure(name: str, code: str) -> None:
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{name} failed")
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    print(f"| {name} | {cpu:.1f} | {wall:.1f} | {usage.ru_maxrss / 1024:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--trials", type=int, default=10_000)
    args = parser.parse_args()
    os.environ["DENOISELAB_HOME"] = str(args.folder / "runs")
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    workspace = Workspace.open()
    if not workspace.exists():
        fill(workspace, args.trials)
    count, bundle = len(workspace.ended()), str(args.folder / "bundle.zip")
    print(f"| {count:,} trials | CPU s | Wall s | Peak MB |\n|---|---|---|---|")
    if not (workspace.root / "mlflow").exists():
        measure("Recording them all in a new store", OPEN + "mirror.record(workspace)")
    measure("Recording when nothing is new", OPEN + "mirror.record(workspace)")
    measure("Gathering a DataFrame", OPEN + f"assert len(mirror.results(workspace).trials) == {count}")
    for name, arguments in {
        "`export --out trials.csv`": ["export", "--out", str(args.folder / "trials.csv")],
        "`export --out bundle.zip`": ["export", "--out", bundle],
        "`status`": ["status"],
        "`report`": ["report"],
    }.items():
        measure(name, f"import sys; from denoiselab.cli import main; sys.exit(main({arguments}))")
    read = "from pathlib import Path; from denoiselab.workspace.bundles import read_bundle; "
    measure("Reading that bundle", read + f"assert len(read_bundle(Path({bundle!r})).trials) == {count}")


if __name__ == "__main__":
    main()
