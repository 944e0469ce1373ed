"""`denoiselab predict` and `load_trial`, on trials that the command line trained."""

import io
import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits, load_wine

from denoiselab import CodeTransformer, DGSNClassifier, StackClassifier, load_trial
from denoiselab.cli import main
from denoiselab.data import load
from denoiselab.estimators.saved_trial import TrialWarning
from denoiselab.settings.data import parse_data
from denoiselab.workspace import Workspace

LABELS = ["=1+1", "-1", "<b>, 50%_a"]
STACK = ["model.width=12", "model.pretrain_epochs=2", "model.init_gain=8"]
MODELS = {
    "sdaic": [*STACK, "model.depth=2", "model.epochs=20", "model.batch_size=8", "model.lr=0.05"],
    "probe": [*STACK, "model.width=3"],
    "dgsn": [
        "model.width=32",
        "model.depth=2",
        "model.epochs=12",
        "model.init_scale=0.08",
        "model.batch_size=8",
        "model.visible=clamped",
    ],
    "dgsn-plus": [
        "model.width=32",
        "model.epochs=25",
        "model.batch_size=8",
        "model.corruption_level=0.05",
        "model.sigma=0.02",
    ],
    "svm-rbf": ["model.gamma=12"],
    "svm-poly": ["model.refit=true", "model.C=2", "model.gamma=0.02"],
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A folder with train.csv, test.csv, and in runs/ a trial of each of MODELS."""
    folder = tmp_path_factory.mktemp("trained")
    wine = load_wine(as_frame=True).frame
    wine["target"] = np.array(LABELS)[wine["target"]]
    wine[1::2].to_csv(folder / "train.csv", index=False)
    wine[::2].to_csv(folder / "test.csv", index=False)
    data = ["data=file", f"data.path={folder}/train.csv", f"data.test_path={folder}/test.csv"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DENOISELAB_HOME", str(folder / "runs"))
        for model, settings in MODELS.items():
            assert main(["train", f"model={model}", *settings, *data, "tracking=none"]) == 0
    return folder


@pytest.fixture
def records(trained, workspace, tmp_path, monkeypatch):
    """By model, in a copy of that folder, which is the current one."""
    shutil.copytree(trained, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    opened = Workspace.open()
    return {record.model: record for record in map(opened.read_trial, opened.ended())}


def edit(trial, name, change):
    path = Workspace.open().folder(trial) / name
    stored = json.loads(path.read_text())
    change(stored)
    path.write_text(json.dumps(stored))


def set_errors(record, valid, test):
    edit(record.trial, "trial.json", lambda r: r["measures"].update(valid_error=valid, test_error=test))


def refusal(result):
    assert (result.code, result.out) == (2, "")
    return result.err


@pytest.mark.parametrize("model", MODELS)
def test_the_test_rows_give_the_recorded_test_error(cli, records, model):
    assert cli("predict", records[model].trial, "test.csv", "--out", "out.parquet").code == 0
    test, predicted = pd.read_csv("test.csv"), pd.read_parquet("out.parquet")
    recorded = records[model].measures["test_error"]
    assert 0 < recorded < 50
    assert 100 * (predicted["label"] != test["target"]).mean() == pytest.approx(recorded)
    scores = predicted.drop(columns="label")
    assert list(scores.idxmax(axis=1)) == list("score_" + predicted["label"])
    np.testing.assert_allclose(scores.sum(axis=1), 1, rtol=1e-6)
    loaded = load_trial(records[model].trial)
    assert 100 * (1 - loaded.score(test.drop(columns="target"), test["target"])) == pytest.approx(recorded)


def test_a_trial_on_a_named_set_takes_pixels_in_the_unit_interval(cli, workspace, tmp_path):
    cli("train", "model=mlp", "model.width=12", "model.epochs=3", "tracking=none")
    (trial,) = Workspace.open().ended()
    test = load(parse_data({"name": "digits"})).test
    np.savez(tmp_path / "test.npz", X=test.x)
    labels = pd.read_csv(io.StringIO(cli("predict", "best", tmp_path / "test.npz").out))["label"]
    recorded = Workspace.open().read_trial(trial).measures["test_error"]
    assert 100 * (labels != test.y).mean() == pytest.approx(recorded)
    assert 100 * (1 - load_trial().score(*test)) == pytest.approx(recorded)
    with pytest.raises(ValueError, match="0 to 16"):
        load_trial().predict(load_digits().data)


def test_columns_are_matched_by_name(cli, records):
    rows = pd.read_csv("test.csv").drop(columns="target").iloc[:, ::-1]
    rows.rename(columns=str.upper).assign(note="text").to_csv("other.csv")
    assert cli("predict", "best", "other.csv").out == cli("predict", "best", "test.csv").out != ""
    rows.drop(columns="ash").to_csv("short.csv")
    assert "no column 'ash'" in refusal(cli("predict", "best", "short.csv"))


def test_another_layout_is_cured_by_the_options_that_the_message_names(cli, records):
    pd.read_csv("test.csv").to_csv("excel.csv", sep=";", decimal=",", index=False, encoding="utf-16")
    assert "--encoding=utf-16" in refusal(cli("predict", "best", "excel.csv"))
    cured = cli("predict", "best", "excel.csv", "--encoding=utf-16")
    assert cured.out == cli("predict", "best", "test.csv").out != ""


def test_a_formula_stays_text_in_a_csv_and_a_negative_number_a_number(cli, records):
    result = cli("predict", records["svm-poly"].trial, "test.csv")
    assert set(pd.read_csv(io.StringIO(result.out))["label"]) == {"'=1+1", "-1", "<b>, 50%_a"}
    assert "apostrophe" in result.err


def test_codes_are_the_top_layers_activities(cli, records):
    trial, rows = records["sdaic"].trial, pd.read_csv("test.csv").drop(columns="target")
    weights, scaling = (
        Workspace.open().weights(trial),
        Workspace.open().model_info(trial).data_schema["scaling"],
    )
    h = ((rows.to_numpy() - scaling["low"]) / np.subtract(scaling["high"], scaling["low"])).clip(0, 1)
    for layer in ("encoder.layers.0", "encoder.layers.1"):
        for matrix, bias in (("W", "b"), ("V", "d")):
            h = 1 / (1 + np.exp(-h @ weights[f"{layer}.{matrix}.weight"] - weights[f"{layer}.{bias}"]))
    written = pd.read_csv(io.StringIO(cli("predict", trial, "test.csv", "--codes").out))
    np.testing.assert_allclose(written, h, atol=1e-5)
    np.testing.assert_allclose(load_trial(trial, codes=True).transform(rows), h, atol=1e-5)
    assert "Only stacks and probes" in refusal(cli("predict", records["dgsn"].trial, "test.csv", "--codes"))


@pytest.mark.parametrize(
    ("model", "codes", "kind"),
    [
        ("dgsn", False, DGSNClassifier),
        ("dgsn-plus", False, DGSNClassifier),
        ("sdaic", False, StackClassifier),
        ("probe", True, CodeTransformer),
    ],
)
def test_a_clone_of_a_loaded_trial_trains_with_its_settings(records, model, codes, kind):
    rows, loaded = pd.read_csv("train.csv"), load_trial(records[model].trial, codes=codes)
    assert type(loaded) is kind
    again = clone(loaded).fit(rows.drop(columns="target"), rows["target"])
    for key, value in records[model].settings.items():
        if key.startswith("model.") and key not in ("model.name", "model.family"):
            assert again.settings_[key.removeprefix("model.")] == value


def test_best_looks_at_validation_alone(cli, records):
    for record in records.values():
        set_errors(record, valid=20, test=0)
    set_errors(records["probe"], valid=10, test=90)
    assert records["probe"].trial in cli("predict", "best", "test.csv").err
    edit(records["probe"].trial, "trial.json", lambda record: record.update(status="collapsed"))
    assert records["probe"].trial not in cli("predict", "best", "test.csv").err
    assert "collapsed" in cli("predict", records["probe"].trial, "test.csv").err


def test_best_is_a_mean_over_seeds_and_then_the_best_seed(cli, records):
    data = ["data=file", "data.path=train.csv", "data.test_path=test.csv", "tracking=none"]
    before = Workspace.open().ended()
    cli("train", "model=probe", *MODELS["probe"], "seed=1", *data)
    (second,) = map(Workspace.open().read_trial, Workspace.open().ended() - before)
    for record in records.values():
        set_errors(record, valid=20, test=0)
    set_errors(records["probe"], valid=18, test=0)  # settings are compared on the seeds that they share
    set_errors(second, valid=5, test=0)
    assert second.trial in cli("predict", "best", "test.csv").err
    set_errors(records["probe"], valid=50, test=0)
    assert second.trial not in cli("predict", "best", "test.csv").err


def test_best_on_several_data_sets_lists_the_candidates(cli, records):
    before = Workspace.open().ended()
    cli("train", "model=svm-rbf", "data=file", "data.path=test.csv", "tracking=none")
    (other,) = Workspace.open().ended() - before
    message = refusal(cli("predict", "best", "test.csv"))
    assert "ambiguous" in message
    assert other in message
    assert cli("predict", other[:8], "test.csv").code == 0


def test_an_empty_workspace_and_an_unknown_id_are_named(cli, workspace):
    assert "no finished trial" in refusal(cli("predict", "best", "rows.csv"))
    assert "no trial abc" in refusal(cli("predict", "abc", "rows.csv"))
    assert not workspace.exists()


def test_no_input_is_overwritten(cli, records, trained):
    os.link("test.csv", "link.csv")
    for out in ("test.csv", "link.csv", trained / "train.csv"):
        assert "overwritten" in refusal(cli("predict", "best", "test.csv", "--out", out))
    assert pd.read_csv("test.csv").shape == pd.read_csv(trained / "train.csv").shape == (89, 14)


def test_a_pruned_trial_says_so(cli, records):
    Workspace.open().prune(keep_weights=set())
    assert "pruned" in refusal(cli("predict", records["dgsn"].trial, "test.csv"))


def test_a_merged_trial_predicts_but_its_own_classes_are_never_imported(cli, records, tmp_path, monkeypatch):
    (tmp_path / "theirs.py").write_text("open('imported', 'w')")
    edit(records["sdaic"].trial, "model.json", lambda r: r["trial"]["model"].update(module="theirs.Module"))
    monkeypatch.setenv("DENOISELAB_HOME", str(tmp_path / "mine"))
    monkeypatch.setattr("denoiselab.tracking.mirror.record", lambda *arguments, **options: None)
    assert cli("merge", "runs").code == 0
    assert "another workspace" in refusal(cli("predict", records["sdaic"].trial, "test.csv"))
    assert not (tmp_path / "imported").exists()
    assert cli("predict", records["dgsn"].trial, "test.csv").code == 0


def test_a_trial_of_an_earlier_release_still_loads_with_a_warning(records):
    edit(records["dgsn"].trial, "trial.json", lambda record: record.update(code="0" * 16))
    with pytest.warns(TrialWarning, match="other model code"):
        assert set(load_trial(records["dgsn"].trial).classes_) == set(LABELS)
