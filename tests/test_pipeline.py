"""From the command line to the exported rows."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import denoiselab
from denoiselab.settings.shipped import CONF

TINY = ["model.width=16", "model.epochs=4", "model.pretrain_epochs=2", "model.depth=2", "model.lr=0.03"]
FIGURES = ["trial", "status", "train_error", "valid_error", "test_error", "valid_loss", "best_epoch"]


def exported(cli, folder):
    assert cli("export", "--out", folder / "trials.csv").code == 0
    return pd.read_csv(folder / "trials.csv").sort_values("trial", ignore_index=True)


def test_the_same_command_gives_the_same_numbers_in_two_workspaces_and_then_trains_nothing(
    cli, tmp_path, monkeypatch
):
    command, tables = ["train", "-m", "model=sdaic,dbn,dgsn", "seed=0,1", *TINY], []
    for name in ("first", "second"):
        monkeypatch.setenv("DENOISELAB_HOME", str(tmp_path / name))
        result = cli(*command)
        assert result.code == 0
        assert "SDAIC-2" in result.out
        tables.append(exported(cli, tmp_path))
    assert len(tables[0]) == 6
    pd.testing.assert_frame_equal(tables[0][FIGURES], tables[1][FIGURES], check_exact=True)
    assert "6 had ended before" in cli(*command).out
    pd.testing.assert_frame_equal(exported(cli, tmp_path), tables[1])


def test_diverged_and_collapsed_trials_are_counted_aloud_and_alone_are_no_success(cli, tmp_path):
    grid = ["train", "-m", "model=sda", *TINY, "tracking=none"]
    assert cli(*grid, "model.lr=20,1e38").code == 1
    result = cli(*grid, "model.lr=0.03,20,1e38")
    assert result.code == 0
    assert all(f"1 {status}" in result.out for status in ("finished", "collapsed", "diverged"))
    assert list(exported(cli, tmp_path).sort_values("model.lr").status) == [
        "finished",
        "collapsed",
        "diverged",
    ]


@pytest.mark.slow
def test_editing_a_models_maths_retrains_its_trials_and_stages_and_editing_a_comment_does_not(
    tmp_path, workspace
):
    shutil.copytree(Path(denoiselab.__file__).parent, tmp_path / "src" / "denoiselab")
    shutil.copytree(CONF, tmp_path / "conf")
    source = tmp_path / "src" / "denoiselab" / "models" / "autoencoders.py"

    def run(*more):
        command = [sys.executable, "-m", "denoiselab", "train", *TINY, "tracking=none", *more]
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "src")}
        printed = subprocess.run(command, env=environment, capture_output=True, text=True).stdout
        return printed, len(os.listdir(workspace / "trials")), len(os.listdir(workspace / "stages"))

    assert run()[1:] == (1, 2)
    assert run("model=dbn")[1:] == (2, 4)
    source.write_text(source.read_text().replace("DA-IC: lateral", "Lateral") + "# A remark.\n")
    assert run()[1:] == (2, 4)
    source.write_text(source.read_text().replace("super().encode(x)", "2 * super().encode(x)"))
    printed, *counts = run()
    assert counts == [3, 6]
    assert "the model's code" in printed
    assert "1 trials, 1 done" in run("model=dbn", "--dry-run")[0]
