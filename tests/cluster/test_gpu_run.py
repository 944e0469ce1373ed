"""tools/gpu_run.py, rehearsed on the CPU of a machine that lacks MLflow."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from cluster.driver import TINY

from denoiselab.workspace import Workspace

SCRIPT = Path(__file__).parents[2] / "tools" / "gpu_run.py"


@pytest.mark.slow
def test_a_part_that_fails_stops_no_other_and_the_bundle_merges(cli, tmp_path):
    for missing in ("mlflow", "sqlalchemy", "pytest"):  # so the part `tests` fails
        (tmp_path / f"{missing}.py").write_text("raise ImportError('not installed')")
    (tmp_path / "two.yaml").write_text("grids: [{model: svm-rbf, model.C: [1, 10]}]")
    command = [sys.executable, SCRIPT, "tests", "core", "--device=cpu", "--sweep", tmp_path / "two.yaml"]
    command += ["--out", tmp_path / "out", "--work", tmp_path / "work", "--set", *TINY[1:]]
    done = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": str(tmp_path)}, capture_output=True, text=True
    )
    assert done.returncode == 1
    assert "tests: FAILED" in done.stdout
    assert "core: done" in done.stdout
    assert set(os.listdir(tmp_path / "out")) >= {"cohorts.log", "core.log", "core.zip", "tests.log"}
    assert cli("merge", tmp_path / "out" / "core.zip").code == 0
    assert len(Workspace.open().ended()) == 2
