"""format1/ was written by version 0.1.0. Never write it again: every later release must open it as it is."""

import shutil
from pathlib import Path

import pytest
from workspace import made

from denoiselab.workspace import Workspace
from denoiselab.workspace.bundles import read_bundle
from denoiselab.workspace.results import gather

STORED = Path(__file__).with_name("format1")


@pytest.fixture
def old(tmp_path):
    return Workspace.open(shutil.copytree(STORED / "home", tmp_path / "old"))


@pytest.mark.parametrize("source", ["workspace", "bundle"])
def test_format_1_gives_its_results(old, source):
    results = gather(old) if source == "workspace" else read_bundle(STORED / "bundle.zip")
    (row,) = results.trials.to_dict("records")
    finished, deleted, _ = (trial.id for trial in results.manifests[0].trials)
    expected = {"trial": finished, "model": "dgsn", "data": "digits", "seed": 0, "status": "finished"}
    expected |= {"train_error": 0.1 + 0.2, "valid_error": 100 / 3, "test_error": 20, "best_epoch": 2}
    expected |= {"seconds": 1.5, "commit": "1234e56", "model.sigma": 0.1, "precision": "fp32"}
    assert {name: row[name] for name in expected} == expected
    assert results.correct(finished).tolist() == made.RIGHT
    assert (list(results.pictures(finished)), results.deleted) == (["filters"], {deleted})


def test_format_1_gives_its_weights_and_can_be_merged(old, home):
    assert made.merge(home, old.root).added == 1
    (id,) = home.ended()
    assert home.weights(id)["W"].tolist() == [[0, 3], [1, 4], [2, 5]]
    assert home.predictions(id).tolist() == [0, 1, 2, 1, 1, 2, 0, 1, 0, 0]
    assert (home.model_info(id).classes, home.curves(id)) == (["007", "NA", "=1+1"], made.curve(3))
    assert old.load_stage("0123456789abcdef012345").weights["W"].tolist() == [[1, 0], [0, 1]]
