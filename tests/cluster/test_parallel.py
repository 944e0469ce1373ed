"""cluster=parallel, with real joblib processes. A forked launcher would wait minutes for them at its exit."""

import os
import re
from contextlib import suppress
from signal import SIGINT, SIGKILL, SIGTERM

import psutil
import pytest
from cluster.driver import Command, counts, logs, points, results, runs, wait_for, with_moody_model

PARALLEL = ["cluster=parallel", "cluster.workers=2", "cluster.checkpoint_seconds=0"]


def long_grid(folder, *moods):
    model = with_moody_model(folder, *moods)
    longer = [
        word.replace("pretrain_epochs=4", "pretrain_epochs=300").replace("depth=2", "depth=1")
        for word in model
    ]
    return ["train", "-m", *longer, "model.width=9,10", "seed=0,1"]


def workers(folder):
    """Those that are within an epoch. Until its first, a signal finds nothing to save."""
    pids = [int(path.name.partition("-")[2]) for path in sorted(folder.glob("training-*"))]
    with suppress(psutil.NoSuchProcess):  # one has just ended
        return [psutil.Process(pid) for pid in pids if is_alive(pid)]
    return []


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def both_workers(folder):
    return wait_for(lambda: len(found := workers(folder)) == 2 and found)


@pytest.mark.slow
def test_signals_to_workers_and_launcher_leave_the_results_of_an_unbroken_local_run(tmp_path):
    folder, unbroken = tmp_path / "broken", tmp_path / "unbroken"
    grid = [*long_grid(folder, "slow"), *PARALLEL]

    # A killed worker is replaced while the other trains on. Ctrl-C then reaches the whole group.
    command = Command(folder, *grid, prefix=[])
    killed, spared = both_workers(folder)
    wait_for(lambda: len(list(folder.glob("runs/jobs/*/*/*/pretrain1.ckpt"))) == 2)
    killed.kill()
    wait_for(lambda: not is_alive(killed.pid))
    assert spared in both_workers(folder)
    assert "from its checkpoint" in logs(folder)
    os.killpg(command.pid, SIGINT)
    assert command.wait().code == 128 + SIGINT
    assert "Traceback" not in command.output
    assert logs(folder).count("saved after epoch") == 2
    assert [status for _, status in runs(folder)] == ["KILLED"] * 4

    # A terminated worker saves and stops. A killed launcher leaves no process behind.
    command = Command(folder, *grid, prefix=[])
    both_workers(folder)[0].terminate()
    wait_for(lambda: logs(folder).count("saved after epoch") == 3)
    family = psutil.Process(command.pid).children(recursive=True)
    assert command.send(SIGKILL).wait().code == -SIGKILL
    wait_for(lambda: not any(is_alive(process.pid) for process in family), 30)
    assert counts(Command(folder, "status").succeeds().output) == {"interrupted": 4}

    (folder / "slow").unlink()
    Command(folder, *grid, "cluster.checkpoint_seconds=120", prefix=[]).succeeds()
    Command(unbroken, *long_grid(unbroken)).succeeds()
    assert results(folder) == results(unbroken)
    assert runs(folder) == runs(unbroken)
    assert points(folder) == points(unbroken)


def test_a_launcher_passes_a_signal_on_and_outlives_a_killed_joblib_process(tmp_path):
    command = Command(tmp_path, *long_grid(tmp_path, "slow"), *PARALLEL, "tracking=none", prefix=[])
    first = both_workers(tmp_path)
    first[0].parent().kill()
    wait_for(lambda: not any(is_alive(process.pid) for process in first))
    both_workers(tmp_path)
    assert command.send(SIGTERM).wait().code == 128 + SIGTERM
    assert logs(tmp_path).count("saved after epoch") == 2
    assert "4 trials: 4 interrupted" in command.output


@pytest.mark.skipif(psutil.cpu_count(logical=False) < 2, reason="dividing the cores needs two")
@pytest.mark.slow
def test_a_crashing_cohort_fails_alone_and_one_killed_twice_is_split(tmp_path):
    model = with_moody_model(tmp_path, "segfault-9", "kill-10")
    grid = ["train", "-m", *model, "model.width=9,10", "seed=0,1", *PARALLEL, "tracking=none"]
    command = Command(tmp_path, *grid, prefix=[], env={"OMP_NUM_THREADS": "2"}).wait()
    assert command.code == 1
    assert "2 trials of sda on digits failed: Its worker was killed by SIGSEGV twice" in command.output
    assert 'moody.py", line' in logs(tmp_path)
    assert len(results(tmp_path)) == 2
    assert set(re.findall(r"(\d+) threads", logs(tmp_path))) == {"1"}
