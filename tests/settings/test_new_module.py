"""A new built-in greedy module takes one class and one YAML file."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CLASS = """
from denoiselab.models.autoencoders import DenoisingAutoencoder


class Sparse(DenoisingAutoencoder):
    def __init__(self, members, inputs):
        super().__init__(members, inputs)
        self.sparsity = members.each("sparsity")

    def cost(self, x, noise):
        return super().cost(x, noise) + (self.sparsity * self.encode(x)).sum(2)
"""
YAML = """
defaults: [base/stack, _self_]
name: sparse
module: denoiselab.models.sparse.Sparse
sparsity: 0.1
"""


@pytest.mark.slow
def test_it_trains_in_a_grid_gets_its_column_and_enters_the_revisions(tmp_path):
    for folder in ("src", "conf", "sweeps", "tools"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / "src/denoiselab/models/sparse.py").write_text(CLASS)
    (tmp_path / "conf/model/sparse.yaml").write_text(YAML)

    def python(*words):
        environment = os.environ | {"PYTHONPATH": "src", "DENOISELAB_HOME": "runs", "COLUMNS": "200"}
        done = subprocess.run(
            [sys.executable, *words], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    grid = "model=sda,sparse model.sparsity=0.01,0.1 model.depth=1 model.width=32 model.epochs=5"
    printed = python("-m", "denoiselab", "train", "-m", *grid.split(), "tracking=none", "cluster=local")
    assert "3 finished" in printed
    assert "sparse-1" in printed

    listed = tmp_path / "src/denoiselab/settings/revisions.json"
    before = json.loads(listed.read_text())
    python("tools/same_results.py")
    after = json.loads(listed.read_text())
    assert after.keys() - before.keys() == {"sparse", "sparse+stack", "sparse+probe"}
    assert before.items() <= after.items()
