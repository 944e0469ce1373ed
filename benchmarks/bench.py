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
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import torch

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "speed.md"
GPU = torch.cuda.is_available()
HAS_BF16 = GPU or torch.cpu._is_avx512_bf16_supported()
NAMES = {"dgsn": "dGSN", "da": "DA", "daic": "DA-IC", "rbm": "RBM", "sdaic-finetune": "SDAIC-3 fine-tuning"}


class Case(NamedTuple):
    work: str
    width: int
    batch: int
    steps: int  # in a round, on a CPU
    trials: tuple[int, ...]


CASES = {
    "small": [Case("dgsn", 256, 100, 20, (12,)), Case("daic", 256, 50, 150, (16,))],
    "paper": [
        Case("dgsn", 2000, 100, 3, (12, 1)),
        Case("daic", 1000, 1, 300, (16, 1)),
        Case("daic", 1000, 50, 40, (16, 1)),
        Case("sdaic-finetune", 1000, 50, 20, (16, 1)),
    ],
    "awkward": [
        Case("dgsn", 300, 200, 10, (3,)),
        Case("rbm", 1500, 7, 100, (5,)),
        Case("da", 300, 200, 40, (64,)),
        Case("sdaic-finetune", 100, 20, 200, (64,)),
    ],
}

GRIDS = {
    "24 SDAIC-3s of width 256 on mnist-basic": "model=sdaic data=mnist-basic model.width=256"
    " model.alpha=0.1,0.25 model.pretrain_lr=0.002 model.pretrain_epochs=15,30"
    " model.lr=0.005,0.01,0.025 model.epochs=24 seed=0,1",
    "24 dGSNs of width 128 on digits": "model=dgsn data=digits model.width=128 model.batch_size=100"
    " model.epochs=150 model.init_scale=0.03 model.sigma=0.05,0.1,0.15 model.lr=0.1,0.15"
    " model.lambda_end=0.01,0.1 seed=0,1",
}


@cache
def step(contestant: str, case: Case, precision: str, trials: int = 1) -> dict:
    steps = max(100, case.steps) if GPU else case.steps
    sizes = (
        f"--width {case.width} --batch {case.batch} --steps {steps} --trials {trials} --precision {precision}"
    )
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


def sweep_rows() -> Iterator[list[str]]:
    yield ["Grid", "Stock multirun, s", "Ours, s", "× stock", "--dry-run's estimate", "Ours again, s"]
    for name, grid in GRIDS.items():
        ours = [sys.executable, "-m", "denoiselab", "train", "-m", *grid.split()]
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
    if GPU:
        return f"{torch.cuda.get_device_name()}, torch {torch.__version__}"
    cpuinfo = Path("/proc/cpuinfo")
    named = re.findall(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else []
    name = named[0] if named else platform.processor()
    bf16 = "with" if HAS_BF16 else "without"
    return f"{name} {bf16} bf16, {torch.get_num_threads()} threads, torch {torch.__version__}"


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
    sections = [*CASES, "sweeps"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"some of {', '.join(sections)}; by default all")
    chosen = parser.parse_args().sections or sections
    if not set(chosen) <= set(sections):
        parser.error(f"choose from {', '.join(sections)}")
    print(f"{machine()}. Steps are in milliseconds for each trial.\n")
    for section in chosen:
        publish(section, sweep_rows() if section == "sweeps" else step_rows(CASES[section]))
