"""How much one busy process slows a launch, and how closely a budget is kept.

Run `python benchmarks/contention.py [SPIN_COUNT...]` on an idle machine. Give values of GOMP_SPINCOUNT to
compare them; OpenMP's own default is 300000.
"""

import os
import subprocess
import sys
import tempfile
import time

DGSN = "model=dgsn data=digits model.width=700 model.batch_size=100 model.epochs=40 tracking=none"
CASES = {"A grid of four dGSNs": f"-m {DGSN} seed=0,1,2,3", "One dGSN": DGSN}
BUDGETED = "-m model=dgsn data=digits model.width=200 model.epochs=60 seed=range(200) budget=20s"


def seconds(overrides: str, spin_count: str | None = None) -> float:
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    if spin_count:
        environment["GOMP_SPINCOUNT"] = spin_count
    with tempfile.TemporaryDirectory() as scratch:
        started = time.perf_counter()
        command = [sys.executable, "-m", "denoiselab", "train", *overrides.split()]
        done = subprocess.run(command, env=environment | {"DENOISELAB_HOME": scratch}, capture_output=True)
        if done.returncode not in (0, os.EX_TEMPFAIL):
            sys.exit(done.stderr.decode())
        return time.perf_counter() - started


if __name__ == "__main__":
    print(f"200 dGSNs with budget=20s ended after {seconds(BUDGETED):.0f} s.\n", flush=True)
    print("| Work | Spin count | Idle, s | Beside a busy process, s | Ratio |\n|---|---|---|---|---|")
    for name, overrides in CASES.items():
        for spin_count in sys.argv[1:] or [None]:
            idle = seconds(overrides, spin_count)
            with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
                try:
                    beside = seconds(overrides, spin_count)
                finally:
                    busy.kill()
            print(
                f"| {name} | {spin_count or 'ours'} | {idle:.0f} | {beside:.0f} | {beside / idle:.2f} |",
                flush=True,
            )
