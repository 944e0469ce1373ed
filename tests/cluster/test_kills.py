"""Whatever ends a launch, and whenever, the same command then gives what an unbroken one gives."""

import os
import random
import shutil
import time
from functools import partial
from itertools import cycle, product
from signal import SIGINT, SIGKILL, SIGSTOP, SIGTERM

import psutil
import pytest
from cluster.driver import (
    STACK,
    TINY,
    Command,
    counts,
    logs,
    points,
    results,
    runs,
    signal_at,
    signal_worker_at,
    wait_for,
    with_moody_model,
)

# Two cohorts of two, the second of which starts from the first one's lower stages.
GRID = ["train", "-m", *TINY, *STACK, "model.width=9", "model.global_epochs=2", "model.alpha=0.1,0.3"]
GRID = [*(word for word in GRID if "depth" not in word), "model.depth=1,2", "cluster.checkpoint_seconds=0"]

PHASES = {
    "start-up": ("denoiselab.launch.jobs:Job.update", 1),
    "store creation": ("alembic.runtime.migration:HeadMaintainer.update_to_step", 3),
    "pre-training": ("denoiselab.training.phases:Pretraining.training_step", 3),
    "between stages": ("denoiselab.workspace.folders:Workspace.save_stage", 2),
    "fine-tuning": ("denoiselab.training.phases:FineTuning.training_step", 12),
    "checkpointing": ("torch.serialization:_save", 7),
    "between trials": ("denoiselab.workspace.folders:Workspace.save_trial", 2),
    "recording": ("mlflow.store.tracking.sqlalchemy_store:SqlAlchemyStore.log_batch", 2),
}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    Command(folder, *GRID).succeeds()
    assert len(results(folder)) == 4
    return folder


def assert_as_if_unbroken(folder, unbroken):
    assert results(folder) == results(unbroken)
    assert runs(folder) == runs(unbroken)
    assert [trial for trial, _ in runs(folder)] == sorted(results(folder))
    assert "RUNNING" not in dict(runs(folder)).values()
    assert points(folder) == points(unbroken)
    assert len({point[:3] for point in points(folder)}) == len(points(folder))


def signals_in(phases):
    """TERM and INT have one handler, so they take turns."""
    cases = [*product(phases, [SIGKILL]), *zip(phases, cycle([SIGTERM, SIGINT]))]
    return [pytest.param(phase, number, id=f"{phase}-{number.name}") for phase, number in cases]


@pytest.mark.parametrize(("phase", "number"), signals_in(PHASES))
def test_a_signalled_launch_run_again_equals_an_unbroken_one(tmp_path, unbroken, empty_store, phase, number):
    if phase not in ("start-up", "store creation"):
        shutil.copytree(empty_store, tmp_path / "runs")
    broken = Command(tmp_path, *GRID, prepare=partial(signal_at, *PHASES[phase], number)).wait()
    assert "trapped" in broken.output
    assert broken.code == (-SIGKILL if number == SIGKILL else 128 + number), broken.output
    assert "Traceback" not in broken.output
    if number != SIGKILL:
        assert "RUNNING" not in dict(runs(tmp_path)).values()
    Command(tmp_path, *GRID).succeeds()
    assert_as_if_unbroken(tmp_path, unbroken)


# Workers never touch MLflow: their share of recording is to save the trials.
OF_A_WORKER = ["start-up", "pre-training", "fine-tuning", "checkpointing", "between trials"]


@pytest.mark.parametrize(("phase", "number"), signals_in(OF_A_WORKER))
def test_a_killed_worker_is_replaced_and_a_stopped_one_resumes(
    tmp_path, unbroken, empty_store, phase, number
):
    shutil.copytree(empty_store, tmp_path / "runs")
    grid = [*GRID, "cluster=parallel", "cluster.workers=1"]
    broken = Command(tmp_path, *grid, prepare=partial(signal_worker_at, *PHASES[phase], number)).wait()
    assert "trapped" in broken.output + logs(tmp_path)
    assert "Traceback" not in broken.output + logs(tmp_path)
    assert broken.code == (0 if number == SIGKILL else 1), broken.output
    if number != SIGKILL:
        assert "RUNNING" not in dict(runs(tmp_path)).values()
        Command(tmp_path, *GRID).succeeds()
    assert_as_if_unbroken(tmp_path, unbroken)


def test_prune_refuses_while_a_job_lives_and_frees_its_checkpoints_once_it_is_dead(
    tmp_path, unbroken, empty_store
):
    def kept():
        return len(list(tmp_path.glob("runs/stages/*"))), len(list(tmp_path.glob("runs/jobs/*/*/*/*.ckpt")))

    shutil.copytree(empty_store, tmp_path / "runs")
    grid = [*GRID, "tracking=none"]
    launch = Command(tmp_path, *grid, prepare=partial(signal_at, *PHASES["fine-tuning"], SIGSTOP))
    wait_for(lambda: psutil.Process(launch.pid).status() == psutil.STATUS_STOPPED)
    before, refused = kept(), Command(tmp_path, "prune").wait()
    assert refused.code == 2
    assert "2 trials are running or queued" in refused.output
    assert kept() == before
    assert all(before)
    launch.send(SIGKILL).wait()
    assert "checkpoints" in Command(tmp_path, "prune").succeeds().output
    assert kept() == (0, 0)
    assert counts(Command(tmp_path, "status").succeeds().output) == {"finished": 2, "interrupted": 2}
    Command(tmp_path, *GRID).succeeds()
    assert points(tmp_path) == points(unbroken)


@pytest.mark.parametrize("model", ["dgsn", "dgsn-plus"])
def test_a_signal_saves_the_epoch_although_no_checkpoint_is_due(model, tmp_path):
    grid = ["train", *TINY, f"model={model}", "model.width=9", "model.epochs=9", "model.init_scale=0.1"]
    grid += ["model.batch_size=10", "model.lr=0.003", "tracking=none"]
    trap = partial(signal_at, "denoiselab.training.phases:DGSNTraining.training_step", 4, SIGTERM)
    Command(tmp_path / "a", *grid, prepare=trap).wait()
    assert "train: saved after epoch 4" in logs(tmp_path / "a")
    # Five epochs are left, so a sixth step would mean that work was repeated.
    trap = partial(signal_at, "denoiselab.training.phases:DGSNTraining.training_step", 6, SIGKILL)
    assert "trapped" not in Command(tmp_path / "a", *grid, prepare=trap).wait().output
    Command(tmp_path / "b", *grid).wait()
    assert results(tmp_path / "a") == results(tmp_path / "b") != {}


def test_a_cohort_killed_after_stopping_early_trains_no_further(tmp_path):
    grid = ["train", *TINY, "model=mlp", "model.width=9", "model.lr=0.3", "model.patience=1"]
    grid += ["cluster.checkpoint_seconds=0", "tracking=none"]
    Command(tmp_path / "a", *grid, prepare=partial(signal_at, PHASES["between trials"][0], 1, SIGKILL)).wait()
    trap = partial(signal_at, PHASES["fine-tuning"][0], 1, SIGKILL)
    assert "trapped" not in Command(tmp_path / "a", *grid, prepare=trap).wait().output
    Command(tmp_path / "b", *grid).wait()
    ((_, _, curves),) = results(tmp_path / "b").values()
    assert max(epoch for _, epoch, _ in curves) < 100
    assert results(tmp_path / "a") == results(tmp_path / "b")


def test_a_second_interrupt_does_not_wait_for_the_epoch(tmp_path):
    grid = ["train", *with_moody_model(tmp_path, "endless"), "model.width=9", "tracking=none"]
    command = Command(tmp_path, *grid)
    wait_for(lambda: not (tmp_path / "endless").exists())
    command.send(SIGINT)
    wait_for(lambda: "Ctrl-C again stops at once" in command.output)
    assert command.send(SIGINT).wait().code == 128 + SIGINT
    assert "Traceback" not in command.output


def test_svms_have_nothing_to_save_and_stop_at_once(tmp_path):
    grid = ["train", "-m", *TINY, "model=svm-rbf", "model.C=1,10", "tracking=none"]
    trap = partial(signal_at, "sklearn.svm:SVC.fit", 1, SIGTERM)
    assert Command(tmp_path, *grid, prepare=trap).wait().code == 128 + SIGTERM
    assert results(tmp_path) == {}
    assert "2 trials: 2 finished" in Command(tmp_path, *grid).succeeds().output


def test_a_truncated_checkpoint_is_named_and_its_phase_starts_again(tmp_path, unbroken):
    Command(tmp_path, *GRID, prepare=partial(signal_at, *PHASES["fine-tuning"], SIGKILL)).wait()
    (checkpoint,) = tmp_path.glob("runs/jobs/*/*/*/train.ckpt")
    os.truncate(checkpoint, checkpoint.stat().st_size // 2)
    assert "train.ckpt was truncated or damaged" in Command(tmp_path, *GRID).succeeds().output
    assert_as_if_unbroken(tmp_path, unbroken)


def test_an_interrupted_cohort_resumes_with_all_its_members_in_a_moved_workspace(tmp_path, unbroken):
    Command(tmp_path / "a", *GRID, prepare=partial(signal_at, *PHASES["fine-tuning"], SIGKILL)).wait()
    moved = (tmp_path / "a").rename(tmp_path / "b")
    assert counts(Command(moved, "status").succeeds().output) == {"finished": 2, "interrupted": 2}
    assert "RUNNING" not in dict(runs(moved)).values()
    Command(moved, *(word.replace("0.1,0.3", "0.1") for word in GRID)).succeeds()
    assert "train: 2 members, from its checkpoint" in logs(moved)
    assert results(moved) == results(unbroken)


@pytest.mark.skipif("DENOISELAB_RANDOM_KILLS" not in os.environ, reason="set DENOISELAB_RANDOM_KILLS=30")
def test_kills_at_random_moments_change_nothing(tmp_path, unbroken):
    start = time.monotonic()
    Command(tmp_path / "timed", *GRID).succeeds()
    lasts, chance, landed = time.monotonic() - start, random.Random(0), 0
    for attempt in range(10**6):
        folder = tmp_path / str(attempt)
        command = Command(folder, *GRID)
        time.sleep(chance.uniform(0, lasts))
        landed += command.send(chance.choice([SIGKILL, SIGKILL, SIGTERM, SIGINT])).wait().code != 0
        Command(folder, *GRID).succeeds()
        assert_as_if_unbroken(folder, unbroken)
        if landed == int(os.environ["DENOISELAB_RANDOM_KILLS"]):
            break
