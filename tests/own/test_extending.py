"""The example of docs/extending.md, in processes of its own, since imported code would outlive a test."""

import io
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine

from denoiselab.workspace import Workspace

PAGE = (Path(__file__).parents[2] / "docs" / "extending.md").read_text()
SWEEP = ["sweep", "mine/ideas.yaml", "--config-dir", "mine", "tracking=none"]


@pytest.fixture
def run(workspace, tmp_path):
    for name, text in re.findall(r"`(mine/\S+)`:\n\n```\w+\n(.*?)```", PAGE, re.DOTALL):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    def run(*words):
        command = [sys.executable, "-P", "-m", "denoiselab", *words]
        environment = os.environ | {"COLUMNS": "200"}
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    return run


def test_a_users_classes_and_data_train_in_workers_fill_a_table_and_retrain_when_edited(run, tmp_path):
    planned = run(*SWEEP, "--dry-run")
    assert "5 trials, 0 done, 3 cohorts" in planned.stdout
    swept = run(*SWEEP, "cluster=parallel", "cluster.workers=2")
    assert swept.returncode == 0, swept.stderr
    assert re.search(r"SDA-2.*masked-2.*sparse-2", swept.stdout)
    workspace = Workspace.open()
    records = [workspace.read_trial(trial) for trial in workspace.ended()]
    for model in ("sparse", "masked"):
        losses = {record.measures["valid_loss"] for record in records if record.model == model}
        assert len(losses) == 2

    trial = next(record.trial for record in records if record.model == "masked")
    np.savez(tmp_path / "rows.npz", X=load_wine().data)
    assert "Cannot find the module ideas" in run("predict", trial, "rows.npz").stderr
    predicted = pd.read_csv(io.StringIO(run("predict", trial, "rows.npz", "-cd", "mine").stdout))
    assert (predicted["label"] == load_wine().target).mean() > 0.8

    ideas = tmp_path / "mine" / "ideas.py"
    ideas.write_text(f"# A comment.\n{ideas.read_text()}")
    assert "5 trials, 5 done" in run(*SWEEP, "--dry-run").stdout
    ideas.write_text(ideas.read_text().replace("self.sparsity * h", "self.sparsity * h.square()"))
    assert "5 trials, 1 done" in run(*SWEEP, "--dry-run").stdout
    assert "has changed since" in run("predict", trial, "rows.npz", "-cd", "mine").stderr


def test_a_users_model_joins_a_papers_table(run, tmp_path):
    (tmp_path / "mine" / "ideas.yaml").write_text(re.search(r"```yaml\n(extends.*?)```", PAGE, re.DOTALL)[1])
    assert "4 trials, 0 done" in run(*SWEEP, "model=sparse", "--dry-run").stdout


def test_a_variant_of_dgsn_plus_trains_as_one(cli, tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "plain_plus.py").write_text(
        "from denoiselab.models.dgsn_plus import DGSNPlus\nclass Same(DGSNPlus): pass\n"
    )
    (tmp_path / "model/same.yaml").write_text(
        "defaults: [dgsn-plus, _self_]\nname: same\nvariant: plain_plus.Same\n"
    )
    grid = ["model=same,dgsn-plus", "model.width=32", "model.epochs=20", "tracking=none"]
    assert cli("train", "-m", *grid, "--config-dir", tmp_path).code == 0
    workspace = Workspace.open()
    first, second = (workspace.read_trial(id).measures for id in workspace.ended())
    assert first == second
