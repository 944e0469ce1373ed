"""CPU time and peak memory of reading a user's file, at 20,000 and 200,000 rows.

The files have 784 columns of numbers, but for mixed.csv, which has text and gaps.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

LOAD = """
import sys, time
from denoiselab import data
from denoiselab.settings.data import parse_data
data.load(parse_data({"name": "file", "path": sys.argv[1]}))
peak = next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(f"{time.process_time():5.1f} CPU s, {int(peak) * 1024 / 1e9:.2f} GB")
"""


def mixed(rows, rng):
    """At 200,000 rows, `street` has 100,000 different values."""
    table = pd.DataFrame(rng.lognormal(size=(rows, 10)).round(3)).add_prefix("amount")
    table = table.mask(rng.random(table.shape) < 0.05)
    for name, kinds in {"street": rows // 2, "town": 300, "plan": 5}.items():
        table[name] = [f"{name} {number}" for number in rng.permutation(rows) % kinds]
    return table.assign(label=rng.integers(2, size=rows))


def write(path, rows):
    rng = np.random.default_rng(0)
    if path.name.endswith("mixed.csv"):
        mixed(rows, rng).to_csv(path, index=False)
        return
    if path.suffix == ".npz":
        np.savez(path, X=rng.random((rows, 784), np.float32), y=rng.integers(10, size=rows))
        return
    block = pd.DataFrame(rng.integers(256, size=(2000, 784))).add_prefix("pixel")
    block["label"] = rng.integers(10, size=len(block))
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
                env = os.environ | {"DENOISELAB_CACHE": folder}
                for state in ("first", "cached"):
                    used = subprocess.check_output([sys.executable, "-c", LOAD, path], env=env, text=True)
                    print(f"{suffix:10}{rows:8,} rows, {state:7}{used}", end="", flush=True)


if __name__ == "__main__":
    main()
