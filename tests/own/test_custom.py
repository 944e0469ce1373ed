"""The `custom` sweep, and the settings that suit a file's size."""

import io

import numpy as np
import pandas as pd
import pytest
from builders import trial
from sklearn.datasets import load_wine

from denoiselab.settings.compose import model_settings
from denoiselab.settings.model import DataSize
from denoiselab.workspace import Workspace


@pytest.fixture
def wine(tmp_path):
    load_wine(as_frame=True).frame.to_csv(tmp_path / "wine.csv")
    return tmp_path / "wine.csv"


def test_two_commands_give_a_tuned_classifiers_predictions(cli, wine, monkeypatch):
    """With fewer epochs, and with the SVMs held to 60 rows as on a large file they are to 10,000."""
    monkeypatch.setattr("denoiselab.sweep.grids.MOST_SVM_ROWS", 60)
    brief = ["model.epochs=auto*0.1", "model.pretrain_epochs=2", "seed=0", "tracking=none"]
    swept = cli("sweep", "custom", f"data.path={wine}", *brief)
    assert swept.code == 0
    for network in (
        "Logistic",
        "Boosting",
        "SVM-rbf",
        "SVM-poly",
        "NNet",
        "DBN-2",
        "SAA-2",
        "SDA-2",
        "SDAIC-2",
        "dGSN-3",
    ):
        assert network in swept.out
    (manifest,) = Workspace.open().manifests()
    rows = {(planned.model[:3], planned.settings.get("data.train_rows")) for planned in manifest.trials}
    assert {model for model, limit in rows if limit == 60} == {"svm"}
    assert "auto" not in str([v for p in manifest.trials for k, v in p.settings.items() if k != "precision"])
    predicted = pd.read_csv(io.StringIO(cli("predict", "best", wine).out))
    assert (predicted["label"] == load_wine().target).mean() > 0.93


def test_the_sweep_asks_for_its_file(cli):
    assert "data.path=FILE" in cli("sweep", "custom").err


def test_the_sweep_takes_a_named_data_set_too(cli):
    assert "73 trials" in cli("sweep", "custom", "data=digits", "--dry-run").out


def test_auto_names_the_same_trial_as_the_number_that_it_stands_for(wine):
    data = ["model=svm-rbf", "data=file", f"data.path={wine}"]
    automatic = trial(*data, "model.gamma=auto*2", "data.train_rows=auto")
    assert automatic.id == trial(*data, "model.gamma=1.5").id  # 2 · 10 / 13 features


@pytest.mark.parametrize(("rows", "features"), [(150, 4), (1500, 64), (200_000, 784), (100, 3000)])
def test_a_dgsns_first_matrix_starts_with_a_norm_just_below_one(rows, features):
    settings = model_settings("dgsn", DataSize(rows, features, 10))
    drawn = np.random.default_rng(0).normal(0, settings.init_scale, (features, settings.width))
    assert 0.4 < np.linalg.norm(drawn, 2) < 1


def test_work_grows_more_slowly_than_the_rows():
    small, large = (model_settings("sda", DataSize(rows, 784, 10)) for rows in (20_000, 200_000))
    assert small.epochs > large.epochs >= 10


def test_an_mlp_stays_without_pretraining():
    assert model_settings("mlp", DataSize(1000, 10, 2)).pretrain_epochs == 0
