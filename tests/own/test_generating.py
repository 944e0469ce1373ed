"""`predict --reconstruct` and `sample`, on trials with default settings."""

import io
import os
import shutil
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

from denoiselab import CodeTransformer, StackClassifier, build_model, load_trial
from denoiselab.cli import main
from denoiselab.data import load
from denoiselab.models.generation import FreshNoise, gibbs_chain
from denoiselab.settings.data import parse_data
from denoiselab.workspace import Workspace

MODELS = {
    "dgsn-plus": [],
    "sda": ["model.depth=1", "model.epochs=10"],
    "dbn": ["model.depth=2", "model.epochs=10", "model.pretrain_epochs=2"],
    "svm-rbf": [],
}


@pytest.fixture(scope="module")
def digits():
    return load(parse_data({"name": "digits"}))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    home = tmp_path_factory.mktemp("trained") / "runs"
    with patch.dict(os.environ, DENOISELAB_HOME=str(home)):
        for model, settings in MODELS.items():
            assert main(["train", "data=digits", f"model={model}", "tracking=none", *settings]) == 0
    return home


@pytest.fixture
def ids(trained, workspace):
    shutil.copytree(trained, workspace)
    home = Workspace.open()
    return {home.read_trial(trial).model: trial for trial in home.ended()}


def rows_of(result):
    assert result.code == 0, result.err
    return pd.read_csv(io.StringIO(result.out))


@pytest.mark.parametrize("model", ["best", "sda"])
def test_gaps_are_filled_twice_as_well_as_by_means_and_foreign_rows_stand_out(
    model, cli, ids, digits, tmp_path
):
    rng, x = np.random.default_rng(1), digits.test.x
    gaps, foreign = rng.random(x.shape) < 0.25, rng.permuted(x[:100], axis=0)  # each pixel from another image
    np.savez(tmp_path / "new.npz", X=np.r_[np.where(gaps, np.nan, x), x[100:], foreign])
    assert cli("prune").code == 0
    table = rows_of(cli("predict", ids.get(model, model), tmp_path / "new.npz", "--reconstruct"))
    errors, filled = table.pop("reconstruction_error"), table.to_numpy()[:500]
    assert np.square(filled - x)[gaps].mean() <= 0.5 * np.square(digits.train.x.mean(0) - x)[gaps].mean()
    assert roc_auc_score([0] * 400 + [1] * 100, errors[500:]) > 0.9


def test_a_classifier_finds_each_digit_among_a_dgsns_samples(cli, ids, digits):
    table = rows_of(cli("sample", "best"))
    labels, found = table.pop("label"), SVC().fit(*digits.train).predict(table.to_numpy())
    assert set(found) == set(range(10))
    assert np.mean(found == labels) > 0.9
    assert len(table.drop_duplicates()) == 100


@pytest.mark.parametrize("model", ["dgsn-plus", "dbn"])
def test_samples_follow_their_seed_and_replace_no_file_of_the_users(model, cli, ids, tmp_path):
    out, command = tmp_path / "samples.png", ["sample", ids[model], "--count", 20, "--steps", 5]
    assert cli(*command).out == cli(*command).out != cli(*command, "--seed", 1).out
    out.write_text("mine")
    assert (cli(*command, "--out", out).code, out.read_text()) == (2, "mine")
    assert cli(*command, "--out", out, "--force").code == 0
    assert Image.open(out).size == (10 * 58 - 2, 2 * 58 - 2)


def test_a_gibbs_chain_draws_from_its_rbms_distribution():
    (rbm,) = build_model("probe", 3, 2, module="rbm", width=2, init_gain=6.0, precision="fp64").layers
    v = torch.cartesian_prod(*[torch.tensor([0.0, 1.0], dtype=torch.float64)] * 3)
    with torch.no_grad():
        rbm.c.copy_(torch.tensor([1.0, -2.0, 0.0]))
        weight = (v @ rbm.c[0, 0]).exp() * (1 + (v @ rbm.W.weight[0] + rbm.b[0]).exp()).prod(1)
        drawn = gibbs_chain([rbm], 50, FreshNoise(5000, 0, torch.float64))[0]
    assert drawn.mean(0).tolist() == pytest.approx((weight @ v / weight.sum()).tolist(), abs=0.02)


def test_a_model_that_cannot_says_which_can_and_a_poor_one_says_so(cli, ids, tmp_path):
    refused = cli("predict", ids["svm-rbf"], tmp_path / "new.csv", "--reconstruct")
    assert (refused.code, "sda, sdaic, saa, dbn" in refused.err) == (2, True)
    assert "dbn and a probe of an RBM can sample" in cli("sample", ids["sda"]).err
    assert "has learnt little" in cli("sample", ids["dbn"], "--steps", 1).err
    assert "at least 1" in cli("sample", "best", "--count", 0).err
    with pytest.raises(ValueError, match="fine-tuned"):
        load_trial(ids["sda"], codes=True).inverse_transform(np.zeros((1, 128)))


def people(rows, seed):
    rng = np.random.default_rng(seed)
    adult = rng.random(rows) < 0.5
    height, weight = np.where(adult, [[175], [75]], [[120], [25]]) + rng.normal(0, 3, (2, rows))
    ticket = np.where(adult, "full", "=half")
    return pd.DataFrame({"height": height, "weight": weight, "ticket": ticket, "label": adult})


def test_a_table_comes_back_in_its_own_units_and_categories(cli, tmp_path):
    people(300, 0).to_csv(tmp_path / "few.csv", index=False)
    (tmp_path / "new.csv").write_text("ticket,weight,height\n,74,176\n,26,NA\nfull,?,174\nfull,75,9000\n")
    train = ["data=file", f"data.path={tmp_path / 'few.csv'}", "model=dgsn-plus", "model.epochs=40"]
    assert cli("train", *train, "tracking=none").code == 0
    table = rows_of(cli("predict", "best", tmp_path / "new.csv", "--reconstruct"))
    assert list(table) == ["height", "weight", "ticket", "reconstruction_error"]
    assert list(table["ticket"][:3]) == ["full", "'=half", "full"]
    assert [table["height"][1], table["weight"][2]] == pytest.approx([120, 75], abs=8)
    assert table["reconstruction_error"][3] > 1000 * table["reconstruction_error"][0]
    assert "no images" in cli("sample", "best", "--out", tmp_path / "samples.png").err


def test_codes_turn_back_into_rows():
    frame = people(200, 0).drop(columns="label")
    transformer = CodeTransformer("da", random_state=0).fit(frame)
    back = transformer.inverse_transform(transformer.transform(frame))
    assert list(back["ticket"]) == list(frame["ticket"])
    assert np.abs(back["height"] - frame["height"]).mean() < 6


def test_an_estimator_takes_minus_one_for_no_label_when_asked():
    frame = people(200, 0)
    y = frame.pop("label").to_numpy(int)
    few = np.where(np.arange(200) < 20, y, -1)
    settings = {"depth": 1, "pretrain_epochs": 5, "epochs": 60, "random_state": 0, "minus_one": "unlabelled"}
    everything, alone = (StackClassifier(**settings).fit(frame[:n], few[:n]) for n in (200, 20))
    assert list(everything.classes_) == [0, 1]
    assert everything.score(frame, y) == 1
    assert everything.curves_["pretrain1/loss"] != alone.curves_["pretrain1/loss"]
