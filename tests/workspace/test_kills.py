import subprocess
import sys
from pathlib import Path

from workspace import made

from denoiselab.tracking import mirror
from denoiselab.tracking.mirror import record
from denoiselab.workspace import Workspace


def killing(mode, workspace):
    command = [sys.executable, Path(__file__).with_name("killing.py"), mode, workspace.root]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()


def test_four_processes_that_open_a_new_store_at_once_all_succeed(home):
    ids = [made.save(home, made.trial(seed)) for seed in range(3)]
    assert killing("at-once", home) == ["0"] * 4
    assert sorted(run.data.tags["trial"] for run in made.runs(home, deleted_too=True)) == sorted(ids)


def test_kills_while_the_store_is_created_leave_nothing_behind(home):
    made.save(home, made.trial())
    assert killing("creating", home) == ["-9"] * 3
    record(home)
    assert [run.info.status for run in made.runs(home, deleted_too=True)] == ["FINISHED"]
    assert list(home.root.rglob(".draft*")) == []


def test_a_kill_at_each_write_of_a_recording_is_mended_by_the_next(tracked):
    from mlflow.tracking._tracking_service.utils import _artifact_repos_cache

    was_running, retrained, dead = (made.trial(seed) for seed in range(3))
    made.save(tracked, retrained, made.outcome(99.0))
    record(tracked, [made.unended(was_running, curves=made.curve(2, at=5)), made.unended(dead)])
    made.save(tracked, was_running)
    made.save(tracked, retrained, replace=True)
    killing("recording", tracked)
    copies = [Workspace.open(root) for root in tracked.root.parent.glob("killed-*")]
    assert len(copies) > 15
    for copy in copies:
        _artifact_repos_cache.clear()  # MLflow knows a run's folder by its id, which these copies share
        assert len(mirror.results(copy).records) == 2
        runs = sorted(made.runs(copy), key=lambda run: run.data.params["seed"])
        assert [run.info.status for run in runs] == ["FINISHED", "FINISHED", "KILLED"]
        for run in runs[:2]:
            assert made.history(copy, run) == [(1, 1), (2, 1 / 2), (3, 1 / 3)]
            assert made.history(copy, run, "test_error") == [(0, 20)]
            assert len(list(copy.root.glob(f"mlflow/artifacts/*/{run.info.run_id}/artifacts/*.png"))) == 1
