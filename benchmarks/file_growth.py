"""CPU time and peak memory of reading a user's file, training on it and predicting it, at 10 times the rows.

The files have 784 columns of numbers, but for mixed.csv, which has text and gaps.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

READ = """
from denoiselab import data
from denoiselab.settings.data import parse_data
data.load(parse_data({{"name": "file", "path": "{file}"}}))
"""
COMMAND = """
from denoiselab.cli import main
assert main("{}".split()) == 0
"""
MODEL = "model=mlp model.width=32 model.epochs=2 model.lr=0.002"
STEPS = {
    "read": READ,  # it caches the rows for `train`
    "train": COMMAND.format(f"train {MODEL} data=file data.path={{file}} cluster=local tracking=none"),
    "predict": COMMAND.format("predict best {file} --out predictions.csv"),
}
REPORT = """
import time
peak = next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(f"{time.process_time():5.1f} CPU s, {int(peak) * 1024 / 1e9:.2f} GB")
"""


def mixed(rows, rng):
    """At 200,000 rows, `street` has 100,000 values, and `shop`, which stays a feature, 80,000."""
    table = pd.DataFrame(rng.lognormal(size=(rows, 10)).round(3)).add_prefix("amount")
    table = table.mask(rng.random(table.shape) < 0.05)
    for name, kinds in {"street": rows // 2, "town": 300, "plan": 5}.items():
        table[name] = [f"{name} {number}" for number in rng.permutation(rows) % kinds]
    table["shop"] = [f"shop {row}" if row % 5 < 2 else "online" for row in range(rows)]
    return table.assign(label=table["amount0"] > 1)


def pixels(rows, rng):
    """Class 1 is the brighter one."""
    y = rng.integers(2, size=rows)
    return rng.integers(128, size=(rows, 784)) + 128 * y[:, None], y


def write(path, rows):
    rng = np.random.default_rng(0)
    if path.name.endswith("mixed.csv"):
        mixed(rows, rng).to_csv(path, index=False)
        return
    if path.suffix == ".npz":
        x, y = pixels(rows, rng)
        np.savez(path, X=x.astype(np.float32), y=y)
        return
    x, y = pixels(2000, rng)
    block = pd.DataFrame(x).add_prefix("pixel").assign(label=y)
    if path.suffix == ".parquet":
        pd.concat([block] * (rows // len(block)), ignore_index=True).to_parquet(path)
    else:
        header, body = block.to_csv(index=False).split("\n", 1)
        path.write_text(f"{header}\n{body * (rows // len(block))}")


def main():
    for suffix in sys.argv[1:] or ["csv", "parquet", "npz", "mixed.csv"]:
        for rows in (20_000, 200_000):
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder) / f"rows.{suffix}"
                write(path, rows)
                env = os.environ | {"DENOISELAB_CACHE": folder, "DENOISELAB_HOME": f"{folder}/runs"}
                for step, code in STEPS.items():
                    command = [sys.executable, "-c", code.format(file=path.name) + REPORT]
                    said = subprocess.check_output(command, cwd=folder, env=env, stderr=subprocess.STDOUT)
                    print(f"{suffix:10}{rows:8,} rows, {step:8}{said.decode().splitlines()[-1]}", flush=True)


if __name__ == "__main__":
    main()
