"""Closed terminals, other data, retraining, small disks and hosts that cannot ask: nothing is lost."""

import errno
import os
import signal
from functools import partial

import numpy as np
import pytest
from cluster.driver import STACK, TINY, Command, counts, logs, results, signal_at
from cluster.traps import hang_up, refuse_threads

from denoiselab.launch import small_disk
from denoiselab.launch.submit import _outside_allocation
from denoiselab.workspace import Workspace

ONE = ["train", *TINY, *STACK, "model.width=9", "tracking=none"]
FINE_TUNING = "denoiselab.training.phases:FineTuning.training_step"


def test_a_closed_terminal_saves_the_epoch_and_under_nohup_stops_nothing(tmp_path):
    assert Command(tmp_path / "a", *ONE, prepare=hang_up).wait().code == 128 + signal.SIGHUP
    assert "train: saved after epoch 3" in logs(tmp_path / "a")
    Command(tmp_path / "a", *ONE).succeeds()
    Command(tmp_path / "b", *ONE, prepare=partial(hang_up, ignored=True)).succeeds()
    assert results(tmp_path / "a") == results(tmp_path / "b")


def test_the_same_settings_on_other_data_leave_an_interrupted_runs_checkpoint(tmp_path):
    for seed, name in enumerate(["spring", "autumn"]):
        x = np.random.default_rng(seed).random((120, 6))
        np.savez(tmp_path / f"{name}.npz", X=x, y=x[:, 0] > 0.5)
    command = ["train", "model=mlp", "model.width=8", "model.epochs=6", "data=file", "tracking=none"]
    trap = partial(signal_at, FINE_TUNING, 3, signal.SIGTERM)
    Command(tmp_path, *command, "data.path=spring.npz", prepare=trap).wait()
    Command(tmp_path, *command, "data.path=autumn.npz").wait()
    Command(tmp_path, *command, "data.path=spring.npz").wait()
    assert logs(tmp_path).count("from its checkpoint") == 1
    assert len(results(tmp_path)) == 2


def test_an_interrupted_retraining_trains_each_stage_and_trial_once_more(tmp_path):
    grid = [word.replace("depth=2", "depth=1,2,3") for word in [*ONE, "-m"]]
    Command(tmp_path, *grid).wait()
    first = results(tmp_path)
    trap = partial(signal_at, "denoiselab.training.phases:Pretraining.training_step", 6, signal.SIGKILL)
    assert "trapped" in Command(tmp_path, *grid, "retrain=true", prepare=trap).wait().output
    assert "Training 2 trials" in Command(tmp_path, *grid, "retrain=true").wait().output
    trained = [
        logs(tmp_path).count(f"{phase}: 1") for phase in ("pretrain1", "pretrain2", "pretrain3", "\ntrain")
    ]
    assert trained == [2, 3, 2, 6]  # the kill fell into the second layer
    assert results(tmp_path) == first
    assert "Training 3 trials" in Command(tmp_path, *grid, "retrain=true").wait().output


def test_a_disk_that_is_too_small_is_named_first_and_keeps_every_result_and_the_best_weights(
    cli, monkeypatch
):
    monkeypatch.setattr(small_disk, "usable_bytes", lambda workspace: 1000)
    grid = [word.replace("model.lr=0.05", "model.lr=1e-4,0.05,1e-3") for word in [*ONE, "-m"]]
    assert "has room for 1.0 kB" in cli(*grid, "--dry-run").out
    assert "has room for 1.0 kB" in cli(*grid).err.splitlines()[1]
    workspace = Workspace.open()
    records = sorted(
        map(workspace.read_trial, workspace.ended()), key=lambda one: one.measures["valid_error"]
    )
    assert ["weights.safetensors" in workspace.files(one.trial) for one in records] == [True, False, False]
    assert not list(workspace.root.glob("stages/*"))


def test_training_again_on_a_small_disk_takes_no_weights_that_were_there(cli, monkeypatch):
    grid = [word.replace("model.lr=0.05", "model.lr=1e-4,0.05") for word in [*ONE, "-m"]]
    cli(*grid)
    workspace = Workspace.open()
    earlier = workspace.ended()
    monkeypatch.setattr(small_disk, "usable_bytes", lambda workspace: 1000)
    assert "has room for" in cli(*(word.replace("1e-4", "1e-4,1e-3") for word in grid), "retrain=true").err
    assert {trial for trial in workspace.ended() if workspace.has_weights(trial)} == earlier


@pytest.fixture
def interrupted(tmp_path):
    Command(tmp_path, *ONE, prepare=partial(signal_at, FINE_TUNING, 2, signal.SIGTERM)).wait()
    (launch,) = tmp_path.glob("runs/jobs/host-*")
    return launch


def test_slurm_jobs_are_not_taken_for_dead_on_a_host_without_squeue(cli, interrupted, tmp_path, monkeypatch):
    launch = interrupted.rename(interrupted.with_name("slurm-0123456789"))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert cli("prune").code == 2
    assert counts(cli("status").out) == {"queued": 1}
    assert "This host has no squeue" in cli(*ONE).err
    assert list(launch.glob("*/*/train.ckpt"))


def test_a_file_system_without_locks_is_named(cli, interrupted, monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    (interrupted / "lock").touch()
    monkeypatch.setattr("fcntl.flock", refuse)
    for command in (ONE, ["status"]):
        said = cli(*command).err
        assert "No locks available" in said
        assert "writable" not in said


def test_a_submission_from_an_allocation_passes_on_only_slurms_configuration(monkeypatch):
    names = ["SLURM_JOB_ID", "SLURM_MEM_PER_CPU", "SLURMD_NODENAME", "SLURM_CONF", "SBATCH_ACCOUNT"]
    for name in names:
        monkeypatch.setenv(name, "1")
    with _outside_allocation():
        assert [name for name in names if name in os.environ] == ["SLURM_CONF", "SBATCH_ACCOUNT"]
    assert all(name in os.environ for name in names)


def test_a_launch_that_trains_and_records_starts_no_thread_that_could_import(tmp_path):
    assert "thread was started" not in Command(tmp_path, *ONE[:-1], prepare=refuse_threads).succeeds().output
