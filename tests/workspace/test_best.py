"""Which trial `predict best` uses, as results accumulate."""

import json
from pathlib import Path

import pandas as pd
import pytest
from workspace import made

from denoiselab.workspace import Workspace

GOOD, POOR = 1, 100  # values of gamma; so narrow a kernel knows little but its training rows


@pytest.fixture(autouse=True)
def _desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made.without_mlflow(monkeypatch)
    made.table(Path("trees.csv"), seed=0)


@pytest.fixture
def train(cli, monkeypatch):
    """Returns the id of the trial that was launched."""

    def train(gamma, path="trees.csv", home="runs"):
        with monkeypatch.context() as patch:
            patch.setenv("DENOISELAB_HOME", home)
            cli("train", "model=svm-rbf", f"model.gamma={gamma}", "data=file", f"data.path={path}")
            cli("export", "--out", f"{home}.zip")
            return Workspace.open().manifests()[-1].trials[0].id

    return train


def best(cli):
    result = cli("predict", "best", "trees.csv")
    assert result.code == 0, result.err
    return result.err.splitlines()[-1].split()[1].rstrip(":"), result.err


def test_a_better_trial_from_a_bundle_is_named_and_takes_no_weights_away(cli, train):
    mine, theirs = train(POOR), train(GOOD, home="theirs")
    cli("merge", "theirs.zip")
    cli("prune")
    used, said = best(cli)
    assert used == mine
    assert f"{theirs} ranks first but has no usable weights" in said
    cli("merge", "theirs")
    assert best(cli)[0] == theirs


@pytest.mark.parametrize("source", ["theirs", "theirs.zip"])
def test_merged_trials_on_another_file_of_the_same_name_do_not_compete(cli, train, source):
    made.table(Path("colleague/trees.csv"), seed=1)
    mine = train(POOR)
    train(GOOD, "colleague/trees.csv", "theirs")
    cli("merge", source)
    used, said = best(cli)
    assert (used, "2 data sets" in said) == (mine, True)


def test_of_a_files_versions_the_last_launched_counts_and_prune_keeps_each_ones_best(cli, train):
    first = train(GOOD)
    made.table(Path("trees.csv"), seed=1)
    second = train(POOR)
    cli("prune")
    assert best(cli)[0] == second
    made.table(Path("trees.csv"), seed=0)
    train(POOR)
    assert best(cli)[0] == first


def test_two_files_of_one_name_are_listed_by_their_paths(cli, train):
    made.table(Path("spring/trees.csv"), seed=1)
    ids = [train(GOOD), train(GOOD, "spring/trees.csv")]
    result = cli("predict", "best", "trees.csv")
    assert result.code == 2
    assert all(word in result.err for word in [*ids, "spring/trees.csv"])


def test_a_trial_of_other_code_is_used_only_when_todays_code_has_none(cli, train, workspace):
    earlier = train(GOOD)
    record = workspace / "trials" / earlier / "trial.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"code": "0" * 16}))
    used, said = best(cli)
    assert (used, "other model code" in said) == (earlier, True)
    today = train(POOR)
    cli("prune")
    used, said = best(cli)
    assert (used, f"{earlier} ranks first but was trained by other code" in said) == (today, True)
    assert cli("predict", earlier, "trees.csv").code == 0


def test_predictions_replace_only_earlier_predictions(cli, train):
    train(GOOD)
    Path("labels.csv").write_text("mine")
    assert "--force" in cli("predict", "best", "trees.csv", "--out", "labels.csv").err
    assert Path("labels.csv").read_text() == "mine"
    assert cli("predict", "best", "trees.csv", "--out", "labels.csv", "--force").code == 0
    made.table(Path("more.csv"), seed=2)
    assert cli("predict", "best", "more.csv", "--out", "labels.csv").code == 0
    assert (pd.read_csv("labels.csv").label == pd.read_csv("more.csv").label).mean() > 0.8


def test_predict_counts_the_values_that_it_clipped(cli, train):
    train(GOOD)
    rows = pd.read_csv("trees.csv")[:5].assign(x0=0.5, x1=0.5, x2=0.5, x3=0.5, x4=-900, x5=[1, 1, 1, 1, 70])
    rows.to_csv("far.csv", index=False)
    assert "6 of 30 values" in cli("predict", "best", "far.csv").err
