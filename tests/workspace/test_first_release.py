"""format1/trained.tar.xz holds what version 0.1.0 trained, stored and predicted. Never make it again."""

import io
import json
import pickle
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from workspace import made

from denoiselab.commands.sources import opened
from denoiselab.workspace import Workspace
from denoiselab.workspace.results import gather

NETWORKS = ["sdaic", "dbn", "dgsn", "dgsn-plus", "probe"]
DEFINING = {"name", "family", "module", "variant", "kernel"}  # `model=NAME` gives these


@pytest.fixture(autouse=True)
def old(workspace, tmp_path, monkeypatch):
    """Unpacked into the current folder, with its workspace as the test's."""
    with tarfile.open(Path(__file__).with_name("format1") / "trained.tar.xz") as archive:
        archive.extraction_filter = lambda member, _: member
        archive.extractall(tmp_path)
    (tmp_path / "home").rename(workspace)
    monkeypatch.chdir(tmp_path)
    return Workspace.open()


def stored(workspace, model, name):
    """This JSON file of each of the model's trials, as it is on disk."""
    folders = sorted(workspace.root.glob("trials/*"))
    own = [folder for folder in folders if json.loads((folder / "trial.json").read_text())["model"] == model]
    return {folder.name: json.loads((folder / name).read_text()) for folder in own}


@pytest.mark.parametrize("model", [*NETWORKS, "svm-rbf", "svm-poly"])
def test_its_weights_give_the_same_labels_and_scores(cli, old, model):
    for trial in stored(old, model, "trial.json"):
        result = cli("predict", trial, "pixels.csv" if model == "probe" else "new.csv")
        assert result.code == 0
        assert "other model code" not in result.err
        expected = pd.read_csv(f"predictions/{trial}.csv")
        pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(result.out)), expected, atol=1e-4)


@pytest.mark.parametrize("name", ["stack", "dgsn", "codes", "dgsn-plus", "svm-rbf"])
def test_its_pickled_estimators_predict_the_same(name):
    estimator = pickle.loads(Path(f"estimators/{name}.pickle").read_bytes())
    rows, expected = pd.read_csv("new.csv"), np.load(f"estimators/{name}.npy")
    apply = estimator.transform if name == "codes" else estimator.predict_proba
    np.testing.assert_allclose(apply(rows), expected, atol=1e-4)
    if name != "codes":
        assert list(estimator.predict(rows)) == [["ash", "elm", "oak"][i] for i in expected.argmax(1)]
    assert type(estimator).__name__ in repr(estimator)  # which reads every parameter


def test_its_dgsn_plus_is_still_a_candidate_for_best_though_a_setting_is_gone(cli, old):
    (info,) = stored(old, "dgsn-plus", "model.json").values()
    assert "warm_up" in info["trial"]["model"]
    for record in map(old.read_trial, old.ended()):
        if record.model != "dgsn-plus":
            shutil.rmtree(old.folder(record.trial))
    result = cli("predict", "best", "new.csv")
    expected = pd.read_csv(f"predictions/{info['trial']['id']}.csv").label
    assert pd.read_csv(io.StringIO(result.out)).label.equals(expected)
    assert "other code" not in result.err


@pytest.mark.parametrize("model", ["sdaic", "dbn", "dgsn", "probe", "svm-rbf", "svm-poly"])
def test_a_command_that_states_its_settings_trains_nothing_again(cli, old, model):
    before = made.snapshot(old.root / "trials"), made.snapshot(old.root / "stages")
    data = (
        ["data=digits", "data.train_rows=100"] if model == "probe" else ["data=file", "data.path=table.csv"]
    )
    for info in stored(old, model, "model.json").values():
        settings = info["trial"]["model"]
        stated = [f"model.{key}={json.dumps(settings[key])}" for key in settings.keys() - DEFINING]
        result = cli("train", f"model={model}", *data, *stated, "tracking=none")
        assert result.code == 0, result.err
    assert (made.snapshot(old.root / "trials"), made.snapshot(old.root / "stages")) == before


@pytest.mark.parametrize("source", ["runs", "bundle.zip", "bundle"])
def test_its_workspace_and_bundles_merge_whole(cli, tmp_path, empty_store, monkeypatch, source):
    monkeypatch.setenv("DENOISELAB_HOME", str(made.with_store(tmp_path / "mine", empty_store).root))
    assert cli("merge", source).code == cli("export", "--out", "again.csv").code == 0
    expected = pd.read_csv("trials.csv")
    assert len(expected) == 8  # the ninth was deleted in MLflow
    pd.testing.assert_frame_equal(pd.read_csv("again.csv")[expected.columns], expected)


def test_its_exports_and_its_report_are_replaced_without_force(cli, old):
    assert cli("train", "model=svm-rbf", "data.train_rows=50", "tracking=none").code == 0
    for command in (["export", "--out", out] for out in ("trials.csv", "bundle.zip", "bundle")):
        assert cli(*command).code == 0
    assert len(pd.read_csv("trials.csv")) == len(pd.read_csv("bundle/trials.csv")) == 9
    assert cli("report").code == cli("report", "--from", "bundle.zip", "--out", "page").code == 0


def test_its_mlflow_store_keeps_every_run_and_takes_new_ones(cli, old, tmp_path):
    def content(run):
        curves = {name: made.history(old, run, name) for name in run.data.metrics}
        return run.info.lifecycle_stage, run.data.params, curves

    def runs():
        return {run.info.run_id: content(run) for run in made.runs(old, deleted_too=True)}

    before = runs()
    assert [stage for stage, *_ in before.values()].count("deleted") == 1
    result = cli("train", "model=svm-rbf", "data.train_rows=50")
    assert (result.code, "Warning" in result.err) == (0, False)
    after = runs()
    assert (len(before), len(after)) == (9, 10)
    assert {id: after[id] for id in before} == before
    (probe,) = [run for run in made.runs(old) if run.data.tags["model"] == "probe"]
    picture = made.client(old).download_artifacts(probe.info.run_id, "filters.png", str(tmp_path))
    assert Path(picture).read_bytes() == (old.folder(probe.data.tags["trial"]) / "filters.png").read_bytes()


def test_its_runs_gain_the_new_tags_and_no_second_curve(cli, old):
    before = {run.info.run_id: run.data.metrics for run in made.runs(old)}
    assert cli("report").code == 0
    assert {run.info.run_id: run.data.metrics for run in made.runs(old)} == before
    assert all("setting" in run.data.tags for run in made.runs(old))


def test_predict_takes_the_id_of_a_run_until_its_trial_is_trained_again(cli, old):
    (run,) = [run for run in made.runs(old) if run.data.tags["model"] == "svm-poly"]
    expected = pd.read_csv(f"predictions/{run.data.tags['trial']}.csv").label
    assert pd.read_csv(io.StringIO(cli("predict", run.info.run_id, "new.csv").out)).label.equals(expected)
    assert "not the run of a trial" in cli("predict", "0" * 32, "new.csv").err
    cli(
        "train",
        "model=svm-poly",
        "model.gamma=1",
        "model.C=10",
        "data=file",
        "data.path=table.csv",
        "retrain=true",
    )
    assert "another training" in cli("predict", run.info.run_id, "new.csv").err


def test_its_mlflow_store_alone_gives_the_figures_of_its_folders_and_is_then_completed(cli, old):
    def cells(folder, *left_out):
        tables = {path.name: pd.read_csv(path) for path in Path(folder).glob("tables/*/*.csv")}
        return {name: table.drop(columns=list(left_out)).to_csv() for name, table in tables.items()}

    store, expected = f"sqlite:///{old.root}/mlflow/mlflow.db", gather(old).records
    for record in expected.values():
        record.test_rows = 500 if record.data == "digits" else 0  # nothing in the store tells a file's
    before = made.snapshot(old.root)
    with opened(store) as results:
        assert results.records == expected
    assert "the store lacks the manifests of 9 trials" in cli("report", "--from", store, "--out", "read").err
    assert made.snapshot(old.root) == before
    assert cli("report", "--out", "own").code == 0
    assert cells("read", "interval")["best.csv"] == cells("own", "interval")["best.csv"]
    assert cli("report", "--from", store, "--out", "completed").err == ""
    assert cells("completed") == cells("own")


def test_trials_merged_from_its_store_are_completed_by_its_folders(old, other):
    made.merge(other, f"sqlite:///{old.root}/mlflow/mlflow.db")
    assert made.merge(other, old.root).completed == 8
    merged, expected = gather(other), gather(old)
    assert merged.records == expected.records
    assert all((merged.correct(trial) == expected.correct(trial)).all() for trial in expected.records)
