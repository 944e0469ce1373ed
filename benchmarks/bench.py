"""`make bench`: time denoiselab beside the baselines, print the tables, and write them into docs/speed.md.

Run it on an idle machine. Every figure comes from a new process.
"""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
import timeit
import warnings
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from networks import flops
from step import VALID_ROWS

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "speed.md"
GPU = torch.cuda.is_available()
HAS_BF16 = GPU or torch.cpu._is_avx512_bf16_supported()
PRODUCTS = torch.bfloat16 if HAS_BF16 else torch.float32
NAMES = {
    "dgsn": "dGSN",
    "dgsn-plus": "dGSN-plus",
    "da": "DA",
    "daic": "DA-IC",
    "rbm": "RBM",
    "da-settling": "DA-settling",
    "srbm": "SRBM",
    "sdaic-finetune": "SDAIC-3 fine-tuning",
}


class Case(NamedTuple):
    work: str
    width: int
    batch: int
    steps: int  # in a round, on a CPU
    trials: tuple[int, ...]


MANY = 16 if GPU else 4  # a CPU's cohorts of such networks have two members at most
CASES = {
    "small": [Case("dgsn", 256, 100, 20, (12,)), Case("daic", 256, 50, 150, (16,))],
    "paper": [
        Case("dgsn", 2000, 100, 3, (12 if GPU else MANY, 1)),
        Case("daic", 1000, 1, 300, (MANY, 1)),
        Case("daic", 1000, 50, 40, (MANY, 1)),
        Case("sdaic-finetune", 1000, 50, 20, (MANY, 1)),
    ],
    "awkward": [
        Case("dgsn", 300, 200, 10, (3,)),
        Case("rbm", 1500, 7, 100, (5,)),
        Case("da", 300, 200, 40, (64,)),
        Case("sdaic-finetune", 100, 20, 200, (64,)),
    ],
}

# Against the machine, with no baseline. Nothing was tuned at width 1400.
SHARES = [
    *(Case("dgsn", width, 100, steps, (2,)) for width, steps in {1000: 30, 1400: 18, 2000: 10}.items()),
    *(Case("daic", width, 50, steps, (2,)) for width, steps in {1000: 400, 1400: 200, 2000: 120}.items()),
    *(
        Case("sdaic-finetune", width, 50, steps, (2,))
        for width, steps in {1000: 150, 1400: 70, 2000: 36}.items()
    ),
    Case("sdaic-finetune", 1000, 10, 300, (2,)),
    Case("dgsn-plus", 1000, 100, 30, (2,)),
    Case("rbm", 1000, 50, 400, (2,)),
    Case("da-settling", 1000, 50, 80, (2,)),
    Case("srbm", 1000, 50, 100, (2,)),
]

GRIDS = {
    "24 SDAIC-3s of width 256 on mnist-basic": "model=sdaic data=mnist-basic model.width=256"
    " model.alpha=0.1,0.25 model.pretrain_lr=0.002 model.pretrain_epochs=15,30"
    " model.lr=0.005,0.01,0.025 model.epochs=24 seed=0,1",
    "24 dGSNs of width 128 on digits": "model=dgsn data=digits model.width=128 model.batch_size=100"
    " model.epochs=150 model.init_scale=0.03 model.sigma=0.05,0.1,0.15 model.lr=0.1,0.15"
    " model.lambda_end=0.01,0.1 seed=0,1",
}


@cache
def step(contestant: str, case: Case, precision: str, trials: int = 1, compile_: str = "always") -> dict:
    steps = max(100, case.steps) if GPU else case.steps
    sizes = f"--width {case.width} --batch {case.batch} --steps {steps} --trials {trials}"
    sizes += f" --precision {precision} --compile {compile_}"
    return json.loads(run([sys.executable, HERE / "step.py", contestant, case.work, *sizes.split()]))


def run(command: list, **options: object) -> str:
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
    return done.stdout


def step_rows(cases: list[Case]) -> Iterator[list[str]]:
    yield [
        *(
            "Work",
            "Width",
            "Batch",
            "Trials (cohorts)",
            "Lightning",
            "Tuned fp32",
            "Tuned bf16",
            "Ours fp32",
            "Ours",
        ),
        *("× Lightning", "× tuned", "× in fp32", "First step, s", "Peak GB"),
    ]
    for case in cases:
        stock, full = step("lightning", case, "fp32"), step("tuned", case, "fp32")
        low = step("tuned", case, "bf16") if HAS_BF16 else None
        best = min(filter(None, [full, low]), key=lambda result: result["ms"])
        for trials in case.trials:
            ours_full, ours = (step("ours", case, precision, trials) for precision in ("fp32", "auto"))
            ratios = [stock["ms"] / ours["ms"], best["ms"] / ours["ms"]]
            ratios.append(min(stock["ms"], full["ms"]) / ours_full["ms"])
            yield [
                *(NAMES[case.work], str(case.width), str(case.batch), f"{trials} ({ours['cohorts']})"),
                *(f"{result['ms']:.3g}" if result else "" for result in (stock, full, low, ours_full, ours)),
                *(f"{ratio:.1f}" for ratio in ratios),
                " / ".join(f"{result['first']:.0f}" for result in (stock, best, ours)),
                " / ".join(f"{result['peak'] / 1e9:.2f}" for result in (stock, best, ours)),
            ]


@cache
def product_rate() -> float:
    """FLOP/s of large square matrices on the whole device: the best of ten."""
    side = 8192 if GPU else 2048
    square = torch.randn(side, side, dtype=PRODUCTS, device="cuda" if GPU else "cpu")
    return 2 * side**3 / min(timeit.repeat(lambda: (square @ square)[0, 0].item(), number=1, repeat=10))


def share(work: float, ms: float) -> str:
    return f"{100 * work / (ms / 1e3) / product_rate():.0f} %" if ms else ""


def share_rows() -> Iterator[list[str]]:
    yield ["Work", "Width", "Batch", "Step", "Share", "Not compiled", "Share of validation", "First step, s"]
    for case in SHARES:
        ours, plain = (step("ours", case, "auto", *case.trials, choice) for choice in ("always", "never"))
        validated = ours["validation_ms"] and flops(case.work, case.width, VALID_ROWS, scoring=True)
        yield [
            *(NAMES[case.work], str(case.width), str(case.batch), f"{ours['ms']:.3g}"),
            share(flops(case.work, case.width, case.batch), ours["ms"]),
            f"{plain['ms']:.3g}",
            share(validated, ours["validation_ms"]),
            f"{ours['first']:.0f}",
        ]


def estimator_rows() -> Iterator[list[str]]:
    """In this process. Every network has one hidden layer of 256 units, or the dGSN's two."""
    from sklearn.neural_network import MLPClassifier

    from denoiselab import DGSNClassifier, StackClassifier

    warnings.simplefilter("ignore")  # random rows teach nothing
    shared = {"width": 256, "batch_size": 100, "epochs": 5, "device": "cuda" if GPU else "cpu"}
    estimators = {
        "MLPClassifier": MLPClassifier((256,), solver="sgd", batch_size=100, max_iter=5),
        "StackClassifier": StackClassifier("da", depth=1, pretrain_epochs=0, **shared),
        "DGSNClassifier": DGSNClassifier(**shared),
    }
    yield ["Estimator", "Rows × features", "`fit`, 5 epochs, s", "`predict`, ms", "`predict` of one row, ms"]
    for rows, features in ((500, 30), (20_000, 784)):
        X, y = np.random.default_rng(0).random((rows, features), np.float32), np.arange(rows) % 10
        for name, estimator in estimators.items():
            calls = [partial(estimator.fit, X, y), *(partial(estimator.predict, x) for x in (X, X[:1]))]
            fit, *predict = (min(timeit.repeat(call, number=1, repeat=2)) for call in calls)
            yield [
                name,
                f"{rows:,} × {features}",
                f"{fit:.2g}",
                *(f"{1e3 * seconds:,.1f}" for seconds in predict),
            ]


def sweep_rows() -> Iterator[list[str]]:
    yield ["Grid", "Stock multirun, s", "Ours, s", "× stock", "--dry-run's estimate", "Ours again, s"]
    for name, grid in GRIDS.items():
        ours = [sys.executable, "-m", "denoiselab", "train", "-m", "model.preset=paper", *grid.split()]
        stock = [sys.executable, HERE / "stock_sweep.py", "-m", *grid.replace("model.", "").split()]
        with tempfile.TemporaryDirectory() as scratch:
            options = {"cwd": scratch, "env": os.environ | {"DENOISELAB_HOME": f"{scratch}/runs"}}
            estimate = re.findall(r"Time: about (.*) on", run([*ours, "--dry-run"], **options))[0]
            seconds = []
            for command in (ours, ours, stock):
                started = time.perf_counter()
                run(command, **options)
                seconds.append(time.perf_counter() - started)
        first, again, usual = seconds
        yield [name, f"{usual:.0f}", f"{first:.0f}", f"{usual / first:.1f}", estimate, f"{again:.1f}"]


def machine() -> str:
    rest = f"torch {torch.__version__}; large products run at {product_rate() / 1e9:,.0f} GFLOP/s"
    if GPU:
        return f"{torch.cuda.get_device_name()}, {rest}"
    cpuinfo = Path("/proc/cpuinfo")
    named = re.findall(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else []
    name = named[0] if named else platform.processor()
    bf16 = "with" if HAS_BF16 else "without"
    return f"{name} {bf16} bf16, {torch.get_num_threads()} threads, {rest}"


def publish(section: str, rows: Iterator[list[str]]) -> None:
    """Print the table as it grows, then put it between its marks on the page."""
    lines = []
    for row in rows:
        lines.append(f"| {' | '.join(row)} |")
        if len(lines) == 1:
            lines.append("|---" * len(row) + "|")
        print(*lines[-2 if len(lines) == 2 else -1 :], sep="\n", flush=True)
    mark = f"{'gpu' if GPU else 'cpu'} {section}"
    before, _, rest = PAGE.read_text().partition(f"<!-- {mark} -->")
    table = "\n".join([f"<!-- {mark} -->", *lines, "", f"{machine()}.", "<!-- end -->"])
    PAGE.write_text(before + table + rest.partition("<!-- end -->")[2])
    print()


if __name__ == "__main__":
    sections = {name: partial(step_rows, cases) for name, cases in CASES.items()}
    sections |= {"shares": share_rows, "estimators": estimator_rows, "sweeps": sweep_rows}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"some of {', '.join(sections)}; by default all")
    chosen = parser.parse_args().sections or list(sections)
    if not set(chosen) <= set(sections):
        parser.error(f"choose from {', '.join(sections)}")
    print(f"{machine()}. Steps are in milliseconds for each trial.\n")
    for section in chosen:
        publish(section, sections[section]())
