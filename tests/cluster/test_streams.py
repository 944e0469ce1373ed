"""Small cohorts side by side on one GPU. Without one, the same threads take turns on the CPU."""

import re
from functools import partial
from signal import SIGTERM

import pytest
import torch
from cluster.driver import TINY, Command, logs, results
from cluster.traps import as_one_group, failing_in_threads

from denoiselab.launch.streams import run_side_by_side

GRID = ["train", "-m", *TINY, "model=dgsn", "model.width=16,24,32", "model.epochs=6", "model.batch_size=10"]
GRID += ["model.lr=0.003", "model.init_scale=0.1", "tracking=none"]
STEP = "denoiselab.training.phases:DGSNTraining.training_step"


def test_tasks_take_turns_and_one_that_raises_stops_no_other():
    order = []

    def task(name, turns, pass_turn):
        for _ in range(turns):
            order.append(name)
            pass_turn()
        if name == "b":
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        run_side_by_side([partial(task, "a", 4), partial(task, "b", 1), partial(task, "c", 2)], "cpu")
    assert "".join(order) == "abcacaa"


def test_cohorts_side_by_side_all_save_at_a_signal_and_give_what_they_give_alone(tmp_path):
    together, alone = tmp_path / "together", tmp_path / "alone"
    assert Command(together, *GRID, prepare=partial(as_one_group, STEP, 5, SIGTERM)).wait().code == 143
    for log in together.glob("runs/jobs/logs/*.log"):
        assert log.read_text().count("saved after epoch") == 1
    assert logs(together).count("saved after epoch") == 3
    Command(together, *GRID, prepare=as_one_group).wait()
    Command(alone, *GRID).wait()
    assert results(together) == results(alone)
    assert len(results(alone)) == 3


def test_a_cohort_that_fails_beside_others_is_tried_again_alone(tmp_path):
    Command(tmp_path, *GRID, prepare=failing_in_threads).wait()
    assert logs(tmp_path).count("Trying again with the GPU to itself") == 3
    assert len(results(tmp_path)) == 3


def test_nine_tenths_of_the_papers_dgsn_steps_run_in_company_on_a_gpu(cli):
    def share(*overrides):
        plan = ["sweep", "papers", "model=dgsn", "data.source=rebuilt", "cluster=slurm", "cluster.workers=1"]
        said = cli(*plan, "cluster.gpu_memory_gb=80", *overrides, "--dry-run").out
        return int(re.search(r"dGSN steps: [\d,]+, (\d+) %", said)[1])

    assert share("cluster.streams=1") < 50
    assert share() >= 90


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU, and pytest --cuda")
def test_cuda_streams_give_what_one_stream_gives(cli, tmp_path, monkeypatch):
    grid = [word for word in GRID if not word.startswith(("model.width", "model.lr", "model.init_scale"))]
    grid += ["model.width=256,384,512", "model.lr=0.1", "model.init_scale=0.02"]
    curves = {}
    for streams in (1, 4):
        monkeypatch.setenv("DENOISELAB_HOME", str(tmp_path / str(streams) / "runs"))
        assert "on cuda" in cli(*grid, "precision=fp32", f"cluster.streams={streams}").err
        assert "Traceback" not in logs(tmp_path / str(streams))
        found = sorted(results(tmp_path / str(streams)).items())
        curves[streams] = [
            value for _, (_, _, points) in found for name, _, value in points if "loss" in name
        ]
    assert curves[1]
    assert curves[4] == pytest.approx(curves[1], rel=1e-3)
