"""A search's rounds are trained like any grid, and replayed from the workspace."""

import json
import shutil
from functools import partial
from signal import SIGKILL, SIGTERM

import pytest
from cluster.driver import STACK, TINY, Command, counts, logs, results, signal_at, with_moody_model

from denoiselab.workspace import Workspace

SPACE = ["model.width=9", "model.lr=tag(log,interval(0.02,0.1))", "model.alpha=interval(0,0.5)"]
SPACE += ["search.per_round=4", "tracking=none"]
SEARCH = ["train", "-m", *TINY, *STACK, *SPACE, "cluster.checkpoint_seconds=0", "search.trials=12"]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    assert "12 trials: 12 finished" in Command(folder, *SEARCH).succeeds().output
    return folder


def test_a_round_is_one_cohort_that_shares_stages_and_the_rounds_make_one_manifest(unbroken):
    assert logs(unbroken).count("train: 4 members") == 3
    assert len(list((unbroken / "runs/stages").iterdir())) <= 12  # two layers for each pair
    (manifest,) = Workspace.open(unbroken / "runs").manifests()
    assert {trial.id for trial in manifest.trials} == set(results(unbroken))


@pytest.mark.parametrize(
    "trap",
    [
        ("denoiselab.training.phases:FineTuning.training_step", 12, SIGKILL),
        ("denoiselab.workspace.folders:Workspace.save_trial", 7, SIGKILL),
        ("denoiselab.workspace.folders:Workspace.save_manifest", 3, SIGKILL),
        ("denoiselab.workspace.folders:Workspace.save_trial", 4, SIGTERM),
    ],
    ids=["within a round", "half saved", "between rounds", "as a round ends"],
)
def test_a_killed_search_run_again_ends_with_the_trials_of_an_unbroken_one(tmp_path, unbroken, trap):
    broken = Command(tmp_path, *SEARCH, prepare=partial(signal_at, *trap)).wait()
    assert "trapped" in broken.output
    assert broken.code != 0
    status = Command(tmp_path, "status").succeeds().output
    assert sum(counts(status).values()) == 12
    assert "To finish the rest" in status
    Command(tmp_path, *SEARCH).succeeds()
    assert results(tmp_path) == results(unbroken)


def test_running_it_again_trains_nothing_whatever_the_test_errors_and_more_trials_go_on(tmp_path, unbroken):
    shutil.copytree(unbroken / "runs", tmp_path / "runs")
    for path in tmp_path.glob("runs/trials/*/trial.json"):
        record = json.loads(path.read_text())
        record["measures"] |= {key: 100 - record["measures"][key] for key in ("test_error", "train_error")}
        path.write_text(json.dumps(record))
    assert "Training" not in Command(tmp_path, *SEARCH).succeeds().output
    more = Command(tmp_path, *SEARCH, "search.trials=14").succeeds()
    assert "14 trials: 14 finished (12 had ended before)" in more.output
    assert counts(Command(tmp_path, "status").succeeds().output) == {"finished": 14}


def test_a_search_stops_for_its_budget_and_goes_on_in_other_processes(tmp_path, unbroken):
    stopped = Command(tmp_path, *SEARCH, "budget=0.01s").wait()
    assert stopped.code == 75
    assert "yet to draw 8 trials" in stopped.output
    Command(tmp_path, *SEARCH, "search.trials=8", "cluster=parallel", "cluster.workers=1").succeeds()
    assert len(results(tmp_path)) == 8
    assert results(tmp_path).items() < results(unbroken).items()


def test_a_failure_holds_up_only_its_own_search(tmp_path):
    search = ["train", "-m", *with_moody_model(tmp_path, "raise-8"), *SPACE, "search.per_round=1"]
    search += ["model.width=8,9", "search.each=model.width", "search.trials=2"]
    failed = Command(tmp_path, *search).wait()
    assert failed.code == 1
    assert "3 trials: 2 finished, 1 failed" in failed.output
    (tmp_path / "raise-8").unlink()
    assert "4 trials: 4 finished" in Command(tmp_path, *search).succeeds().output
