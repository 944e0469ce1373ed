"""The example of docs/extending.md. Its code is imported in other processes, or it would outlive a test."""

import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine

from denoiselab.settings.revisions import revision
from denoiselab.workspace import Workspace

PAGE = (Path(__file__).parents[2] / "docs" / "extending.md").read_text()
SWEEP = ["sweep", "mine/ideas.yaml", "--config-dir", "mine", "tracking=none"]


@pytest.fixture(autouse=True)
def users_folder(tmp_path, monkeypatch):
    for name, text in re.findall(r"`(mine/\S+)`:\n\n```\w+\n(.*?)```", PAGE, re.DOTALL):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")


@pytest.fixture
def without_import(cli, monkeypatch):
    """Runs a command here, which knows as little of the user's folder as a new process does."""

    def without_import(*words):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "path", list(sys.path))
            result = cli(*words)
        revision.cache_clear()
        assert "ideas" not in sys.modules
        return result.out + result.err

    return without_import


def run(*words):
    return subprocess.run([sys.executable, "-P", "-m", "denoiselab", *words], capture_output=True, text=True)


def test_a_users_classes_and_data_train_in_workers_fill_a_table_and_retrain_when_edited(
    without_import, tmp_path
):
    assert "5 trials, 0 done, 3 cohorts" in without_import(*SWEEP, "--dry-run")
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
    assert "Cannot find the module ideas" in without_import("predict", trial, "rows.npz")
    predicted = pd.read_csv(io.StringIO(run("predict", trial, "rows.npz", "-cd", "mine").stdout))
    assert (predicted["label"] == load_wine().target).mean() > 0.8

    ideas = tmp_path / "mine" / "ideas.py"
    ideas.write_text(f"# A comment.\n{ideas.read_text()}")
    assert "5 trials, 5 done" in without_import(*SWEEP, "--dry-run")
    ideas.write_text(ideas.read_text().replace("self.sparsity * h", "self.sparsity * h.square()"))
    assert "5 trials, 1 done" in without_import(*SWEEP, "--dry-run")
    assert "has changed since" in without_import("predict", trial, "rows.npz", "-cd", "mine")


def test_a_users_model_joins_a_papers_table(without_import, tmp_path):
    (tmp_path / "mine" / "ideas.yaml").write_text(re.search(r"```yaml\n(extends.*?)```", PAGE, re.DOTALL)[1])
    assert "4 trials, 0 done" in without_import(*SWEEP, "model=sparse", "--dry-run")


def test_a_variant_of_dgsn_plus_trains_as_one(cli, tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "plain_plus.py").write_text(
        "from denoiselab.models.dgsn_plus import DGSNPlus\nclass Same(DGSNPlus): V = 'not our laterals'\n"
    )
    (tmp_path / "model/same.yaml").write_text(
        "defaults: [dgsn-plus, _self_]\nname: same\nvariant: plain_plus.Same\n"
    )
    grid = ["model=same,dgsn-plus", "model.width=32", "model.epochs=20", "tracking=none"]
    assert cli("train", "-m", *grid, "--config-dir", tmp_path).code == 0
    workspace = Workspace.open()
    first, second = (workspace.read_trial(id).measures for id in workspace.ended())
    assert first == second
