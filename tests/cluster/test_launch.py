"""What a launch trains, says and returns, in the command's own process."""

import json
import os
import pty
import re
import shutil
import socket
import subprocess
import sys
from functools import partial
from signal import SIGKILL, SIGTERM

import pytest
from cluster.driver import (
    STACK,
    TINY,
    Command,
    counts,
    edit_model_after_queueing,
    logs,
    points,
    results,
    runs,
    signal_at,
    use_terminal,
    wait_for,
    with_moody_model,
)
from cluster.traps import break_the_compiler

from denoiselab.workspace import Workspace

ONE = ["train", *TINY, *STACK, "model.width=9", "tracking=none"]


def trained(folder):
    """Every trial that a worker began, as often as it began it."""
    return sorted(" ".join(re.findall(r"threads: trials (.*)", logs(folder))).split())


def test_a_single_trial_prints_its_device_id_and_errors_and_nothing_else(tmp_path):
    output = Command(tmp_path, *ONE).succeeds().output
    ((trial, (record, _, _)),) = results(tmp_path).items()
    train, valid, test = (record["measures"][f"{split}_error"] for split in ("train", "valid", "test"))
    assert [line for line in output.splitlines() if "trial done" not in line] == [
        "Training 1 trial on cpu, with 1 worker of 1 thread.",
        f"Trial {trial} finished. Errors: training {train:.2f} %,"
        f" validation {valid:.2f} %, test {test:.2f} %.",
    ]


def test_a_wider_grid_trains_only_its_new_points_and_retrain_trains_all(tmp_path):
    Command(tmp_path, *ONE).succeeds()
    (first,) = results(tmp_path)
    assert "2 finished (1 had ended before)" in Command(tmp_path, *ONE, "seed=0,1", "-m").succeeds().output
    assert trained(tmp_path) == sorted(results(tmp_path))
    before = Workspace.open(tmp_path / "runs").read_trial(first).ended
    Command(tmp_path, *ONE, "retrain=true").succeeds()
    assert trained(tmp_path).count(first) == 2
    assert Workspace.open(tmp_path / "runs").read_trial(first).ended > before


def test_an_edited_model_is_trained_again_with_the_reason(tmp_path):
    grid = ["train", *with_moody_model(tmp_path), "model.width=9", "tracking=none"]
    assert "trained again" not in Command(tmp_path, *grid).succeeds().output
    source = tmp_path / "moody.py"
    source.write_text(source.read_text().replace("return super()", "return 0.5 * super()"))
    assert "1 trial will be trained again: the model's code" in Command(tmp_path, *grid).succeeds().output
    first, second = results(tmp_path).values()
    assert first != second


def test_a_model_edited_while_its_job_is_queued_is_not_trained_under_the_old_id(tmp_path):
    grid = ["train", *with_moody_model(tmp_path), "model.width=9", "tracking=none"]
    command = Command(tmp_path, *grid, prepare=edit_model_after_queueing).wait()
    assert command.code == 1
    assert "code changed after this trial was queued" in command.output
    assert results(tmp_path) == {}
    Command(tmp_path, *grid).succeeds()
    assert not list(tmp_path.glob("runs/jobs/*/*/*/job.json"))  # the failure is out of date now


def test_a_dry_run_writes_nothing_and_needs_neither_data_nor_mlflow(tmp_path):
    script = "import sys; from denoiselab.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    grid = ["train", "-m", "data=mnist", "model.width=8,9", "seed=0,1,2", "device=cpu", "--dry-run"]
    env = os.environ | {"DENOISELAB_HOME": "runs", "DENOISELAB_DATA": "none", "DENOISELAB_CACHE": "cache"}
    said = subprocess.check_output([sys.executable, "-c", script, *grid], cwd=tmp_path, env=env, text=True)
    *lines, modules = said.splitlines()
    assert lines[0] == "6 trials, 0 done, 2 cohorts"
    assert [line.partition(":")[0] for line in lines[1:]] == ["Work", "Time", "Disk"]
    assert not {"mlflow", "pytorch_lightning"} & set(modules.split())
    assert not list(tmp_path.iterdir())


def test_a_finished_launch_run_again_imports_no_heavy_library(tmp_path):
    Command(tmp_path, *ONE[:-1]).succeeds()
    again = Command(tmp_path, *ONE[:-1], prefix=[sys.executable, "-X", "importtime"]).succeeds()
    imported = {line.rpartition("|")[2].strip() for line in again.output.splitlines()}
    assert "denoiselab.launch.launch" in imported
    assert not {"torch", "pytorch_lightning", "mlflow"} & imported


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (["model.width=3000000"], "GB of memory"),
        (["cluster=parallel", "cluster.workers=0"], "cluster.workers=0"),
        (["cluster.checkpoint_seconds=soon"], "cluster.checkpoint_seconds=soon"),
        (["device=cuda:99"], "device=cuda:99"),
        (["cluster=slurm"], "sbatch"),
    ],
)
def test_what_cannot_run_is_refused_before_anything_is_written(tmp_path, mistake, cause):
    command = Command(tmp_path, "train", *TINY, *mistake, env={"PATH": str(tmp_path)}).wait()
    assert command.code != 0
    assert cause in command.output
    assert len(command.output.splitlines()) <= 2
    assert not (tmp_path / "runs").exists()


def test_a_launch_in_which_no_trial_finishes_fails_and_says_why(tmp_path):
    command = Command(tmp_path, "train", "-m", *TINY, "model=dgsn", "model.width=9", "model.epochs=3",
                      "model.lr=1e30", "seed=0,1", "tracking=none").wait()  # fmt: skip
    assert command.code == 1
    assert "2 trials: 2 diverged" in command.output


def test_one_cohorts_crash_stops_no_other_and_status_tells_cause_log_and_command(tmp_path):
    grid = ["train", "-m", *with_moody_model(tmp_path, "raise-9"), "model.width=9,10", "seed=0,1"]
    command = Command(tmp_path, *grid).wait()
    assert command.code == 1
    assert "2 trials of sda on digits failed: ZeroDivisionError: a bug in the model" in command.output
    assert "Traceback" not in command.output
    assert sorted(status for _, status in runs(tmp_path)) == ["FAILED"] * 2 + ["FINISHED"] * 2
    status = Command(tmp_path, "status").succeeds().output
    assert counts(status) == {"finished": 2, "failed": 2}
    assert "ZeroDivisionError: a bug in the model" in status
    with open(re.search(r"Log: (.*)", status)[1]) as log:
        assert 'moody.py", line' in log.read()
    (tmp_path / "raise-9").unlink()
    Command(tmp_path, *status.splitlines()[-1].split()[1:]).succeeds()
    assert [status for _, status in runs(tmp_path)] == ["FINISHED"] * 4


def test_a_cohort_that_killed_the_command_comes_last_the_next_time(tmp_path):
    grid = ["train", "-m", *with_moody_model(tmp_path, "kill-9"), "model.width=9,10", "seed=0,1"]
    for finished in (0, 2):
        assert Command(tmp_path, *grid, "tracking=none").wait().code == -SIGKILL
        assert len(results(tmp_path)) == finished


def test_a_cohort_that_runs_out_of_memory_is_split_until_it_fits(tmp_path):
    model = with_moody_model(tmp_path, "exhaust-4", "exhaust-2")
    Command(tmp_path, "train", "-m", *model, "model.width=9", "seed=0,1,2,3", "tracking=none").succeeds()
    assert logs(tmp_path).count("Out of memory: trying again") == 3
    assert len(results(tmp_path)) == 4
    (tmp_path / "exhaust-1").touch()
    alone = Command(tmp_path, "train", *model, "model.width=10", "tracking=none").wait()
    assert alone.code == 1
    assert "Out of memory, even as a cohort of one" in alone.output


def test_training_goes_on_while_the_tracking_server_is_down(tmp_path):
    with socket.socket() as deaf:  # bound, so that the port is ours, but not listening
        deaf.bind(("127.0.0.1", 0))
        address = f"http://me:secret@127.0.0.1:{deaf.getsockname()[1]}"
        command = Command(tmp_path, *ONE[:-1], env={"MLFLOW_TRACKING_URI": address}).succeeds()
    assert command.output.count("does not answer") == 1
    assert len(results(tmp_path)) == 1
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"secret" in path.read_bytes()]


def test_four_overlapping_sweeps_started_at_once_train_each_trial_once(tmp_path):
    grid = ["train", "-m", *TINY, *STACK, "model.width=9"]
    seeds = ["0,1,2", "1,2,3", "2,3,4", "4,0,2"]
    for command in [Command(tmp_path, *grid, f"seed={some}") for some in seeds]:
        assert "3 trials: 3 finished" in command.succeeds().output
    assert len(results(tmp_path)) == 5
    assert trained(tmp_path) == sorted(results(tmp_path))
    assert runs(tmp_path) == [(trial, "FINISHED") for trial in trained(tmp_path)]


def test_a_launch_waits_for_a_live_one_and_takes_over_when_that_dies(tmp_path):
    model = [
        word.replace("pretrain_epochs=4", "pretrain_epochs=400")
        for word in with_moody_model(tmp_path, "slow")
    ]
    grid = ["train", "-m", *(word.replace("depth=2", "depth=1") for word in model), "model.width=9,10"]
    first = Command(tmp_path, *grid)
    wait_for(lambda: list(tmp_path.glob("runs/mlflow/*.db")) and points(tmp_path))  # curves, while it trains
    assert counts(Command(tmp_path, "status").succeeds().output) == {"running": 1, "queued": 1}
    assert "RUNNING" in dict(runs(tmp_path)).values()
    second = Command(tmp_path, *(word.replace("9,10", "9") for word in grid))
    wait_for(lambda: "waiting for them" in second.output)
    assert len(trained(tmp_path)) == 1
    first.send(SIGTERM).wait()
    (tmp_path / "slow").unlink()
    second.succeeds()
    assert "from its checkpoint" in logs(tmp_path)
    assert counts(Command(tmp_path, "status").succeeds().output) == {"finished": 1, "missing": 1}


def test_a_terminal_shows_trials_done_and_time_left_within_one_cohort(tmp_path):
    model = [
        word.replace("pretrain_epochs=4", "pretrain_epochs=400")
        for word in with_moody_model(tmp_path, "slow")
    ]
    screen, terminal = pty.openpty()
    prepare = partial(use_terminal, os.ttyname(terminal))
    Command(
        tmp_path, "train", *model, "model.width=9", "tracking=none", prepare=prepare, env={"TERM": "xterm"}
    )
    os.set_blocking(screen, False)
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb"):
        wait_for(lambda: re.search(rb"0 of 1 trial done, about .* left", shown.read() or b""), 60)


def test_a_job_file_holds_resolved_settings_and_no_path_of_the_workspace(tmp_path):
    trap = partial(signal_at, "denoiselab.launch.jobs:Job.update", 1, SIGKILL)
    Command(tmp_path, "train", *TINY, "model=dgsn", "model.width=9", "model.depth=4", prepare=trap).wait()
    (job,) = tmp_path.glob("runs/jobs/*/*/*/job.json")
    assert json.loads(job.read_text())["members"][0]["trial"]["model"]["walkbacks"] == 8
    assert str(tmp_path / "runs") not in job.read_text()


@pytest.fixture
def small_disk(tmp_path):
    """A file system of 2 MB at tmp_path/runs, which only commands with the yielded prefix see."""
    (tmp_path / "runs").mkdir()
    if not shutil.which("unshare"):
        pytest.skip("mounting a small disk needs Linux's unshare")
    script = 'mount -t tmpfs -o size=2m tmpfs "$0" && echo mounted && exec cat'
    command = ["unshare", "--mount", "sh", "-c", script, tmp_path / "runs"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("mounting a small disk needs root")
        yield ["nsenter", f"--target={holder.pid}", "--mount", f"--wdns={tmp_path}"]


def test_a_full_or_read_only_disk_gives_a_clear_message_and_loses_no_trial(tmp_path, small_disk):
    def remount(options):
        subprocess.run([*small_disk, "mount", "-o", f"remount,{options}", tmp_path / "runs"], check=True)

    grid = [*ONE[:-2], "-m", "model.width=9,700", "tracking=none", "cluster.checkpoint_seconds=0"]
    full = Command(tmp_path, *grid, prefix=small_disk).wait()
    remount("ro")
    read_only = Command(tmp_path, *grid, prefix=small_disk).wait()
    for command, cause in [(full, "No space left on device"), (read_only, "Read-only file system")]:
        assert command.code != 0
        assert f"Cannot write to {tmp_path / 'runs'}: {cause}" in command.output
        assert "Traceback" not in command.output
    status = Command(tmp_path, "status", prefix=small_disk).succeeds().output
    assert counts(status) == {"finished": 1, "interrupted": 1}
    remount("rw,size=100m")
    assert "(1 had ended before)" in Command(tmp_path, *grid, prefix=small_disk).succeeds().output


def test_a_step_that_cannot_be_compiled_is_named_once_on_the_terminal(tmp_path):
    grid = [*ONE, "-m", "model.width=16,32", "precision=bf16"]
    grid.remove("model.width=9")
    command = Command(tmp_path, *grid, prepare=break_the_compiler, env={"DENOISELAB_COMPILE": "always"})
    assert command.wait().output.count("Warning: Training is slower") == 1
    assert len(results(tmp_path)) == 2


def test_waiting_threads_spin_only_briefly_unless_the_user_has_chosen(cli, monkeypatch):
    monkeypatch.setenv("GOMP_SPINCOUNT", "7")
    cli("status")
    assert os.environ.pop("GOMP_SPINCOUNT") == "7"
    cli("status")
    assert int(os.environ["GOMP_SPINCOUNT"]) <= 3000


def test_status_counts_only_the_latest_version_of_an_edited_sweep(cli, tmp_path):
    sweep = tmp_path / "mine.yaml"
    for rates in ("[1, 2, 3]", "[4, 5]"):
        sweep.write_text(f"grids: [{{model: svm-rbf, model.C: {rates}}}]")
        cli("sweep", sweep, *TINY[1:], "tracking=none")
    assert [line.split()[0] for line in cli("status").out.splitlines()] == ["finished", "2"]
