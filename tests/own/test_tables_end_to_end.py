"""Baselines, cross-validation and rare classes, from a table to `predict best`; and DataFrames in Python."""

import io
import pickle
import re

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from denoiselab import CodeTransformer, StackClassifier, load_trial
from denoiselab.models.baselines import Baseline
from denoiselab.models.svm import count_votes, fit_machines
from denoiselab.workspace import Workspace

NETWORK = ["model.epochs=8", "model.lr=0.05"]


def birds(rows, seed=0):
    """Coots live by the lake; of the others, geese are the heavy ones."""
    random = np.random.default_rng(seed)
    kind = random.choice(["coot", "goose", "teal"], rows)
    wing = random.normal(size=rows)
    return pd.DataFrame(
        {
            "ring": [f"R{seed}-{number}" for number in range(rows)],
            "kind": kind,
            "water": np.where(kind == "coot", "lake", random.choice(["river", "sea", None], rows)),
            "mass": np.where(kind == "goose", 3000, 500) + random.normal(0, 150, rows),
            "wing": np.where(wing > 1, np.nan, wing),
        }
    )


def rare(rows, seed):
    x = np.random.default_rng(seed).normal(size=(rows, 4))
    return pd.DataFrame(x[:, :3], columns=list("abc")).assign(label=(x[:, 0] + x[:, 3] > 2.5).astype(int))


def records():
    workspace = Workspace.open()
    return [workspace.read_trial(trial) for trial in workspace.ended()]


@pytest.mark.parametrize("classes", [[0, 1], [0, 1, 2], [0, 2]])
@pytest.mark.parametrize(
    ("method", "reference"),
    [
        ("logistic", make_pipeline(StandardScaler(), LogisticRegression())),
        ("boosting", HistGradientBoostingClassifier(max_iter=8)),
    ],
)
def test_a_baselines_arrays_give_scikit_learns_probabilities(method, reference, classes):
    x, new = np.random.default_rng(0).random((2, 300, 4))
    y = np.array(classes)[(len(classes) * (x[:, 0] + x[:, 1] * x[:, 2]) / 2).astype(int)]
    weights = Baseline.fit({"method": method, "C": 1, "lr": 0.1, "trees": 8, "leaves": 31}, x, y).weights
    assert all(array.dtype.kind in "iuf" for array in weights.values())
    found = np.exp(Baseline(weights).scores(new, 3))[:, classes]
    np.testing.assert_allclose(found, reference.fit(x, y).predict_proba(new), atol=1e-6)


def test_an_svms_scores_for_two_classes_rank_rows_as_its_decisions_do():
    x, new = torch.rand(2, 40, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    y = (x[:, 0] > 0.7).long()
    machines = fit_machines([{"kernel": "rbf", "gamma": 2, "degree": 3, "coef0": 0, "C": 5}], x, y)
    decisions = SVC(C=5, gamma=2).fit(x, y).decision_function(new)
    assert count_votes(machines, x, new, 2)[0, :, 1].argsort().tolist() == decisions.argsort().tolist()


def test_a_mixed_table_is_cross_validated_and_a_baseline_may_win(cli, tmp_path):
    birds(120).to_csv(tmp_path / "birds.csv", sep=";", decimal=",", index=False, na_rep="?")
    data = [f"data.path={tmp_path / 'birds.csv'}", "data.label=kind", "tracking=none"]
    swept = cli("sweep", "custom", "model=majority,logistic", "model.C=1", *data)
    assert swept.code == 0
    assert swept.out.count("the label is column 'kind'") == 1
    assert sorted(record.seed for record in records() if record.model == "logistic") == [0, 1, 2, 3, 4]
    assert all(55 < record.measures["test_error"] < 70 for record in records() if record.model == "majority")

    new = birds(50, seed=1)
    new.drop(columns="kind").to_excel(tmp_path / "new.xlsx")
    predicted = cli("predict", "best", tmp_path / "new.xlsx")
    assert "Logistic" in predicted.err
    assert list(pd.read_csv(io.StringIO(predicted.out))["label"]) == list(new["kind"])
    assert list(load_trial("best").predict(new)) == list(new["kind"])
    assert "dgsn-plus" in cli("sample", "best").err


def test_each_fold_is_a_trial_of_its_own_and_survives_an_export(cli, tmp_path, monkeypatch):
    rare(90, 0).assign(label=[0, 1] * 45).to_csv(tmp_path / "noise.csv")
    data = ["data=file", f"data.path={tmp_path / 'noise.csv'}", "data.folds=3", "tracking=none"]
    assert cli("train", "-m", "model=svm-rbf,mlp", "model.epochs=2", "seed=folds", *data).code == 0
    trained = {record.trial: record.settings for record in records()}
    svms = [record.measures for record in records() if record.model == "svm-rbf"]
    assert len(trained) == 6
    assert len({svm["valid_error"] for svm in svms}) > 1
    assert len({svm["test_error"] for svm in svms}) == 1  # each is fitted again on all folds
    cli("export", "--out", tmp_path / "bundle.zip")
    monkeypatch.setenv("DENOISELAB_HOME", str(tmp_path / "other"))
    cli("merge", tmp_path / "bundle.zip")
    assert {record.trial: record.settings for record in records()} == trained


def test_with_a_rare_class_the_scores_rank_the_rows_and_choose_the_best(cli, tmp_path):
    test = rare(1000, 1)
    rare(700, 0).to_csv(tmp_path / "rare.csv")
    test.to_csv(tmp_path / "test.csv")
    data = ["data=file", f"data.path={tmp_path / 'rare.csv'}", f"data.test_path={tmp_path / 'test.csv'}"]
    models = ["model=majority,logistic,svm-rbf,mlp", "model.C=0.1", *NETWORK]
    trained = cli("train", "-m", *models, *data, "tracking=none")
    assert "1 − AUC" in trained.out
    for record in records():
        found = pd.read_csv(io.StringIO(cli("predict", record.trial, tmp_path / "test.csv").out))
        auc = roc_auc_score(test["label"], found["score_1"])
        assert record.status == "finished"
        assert auc > 0.7 or record.model in ("majority", "svm-rbf")
        assert record.measures["test_rank_error"] == pytest.approx(100 * (1 - auc), abs=0.1)
        balanced = balanced_accuracy_score(test["label"], found["label"])
        assert record.measures["test_balanced_error"] == pytest.approx(100 * (1 - balanced))
    best = min(records(), key=lambda record: record.measures["valid_rank_error"])
    assert best.trial in cli("predict", "best", tmp_path / "test.csv").err


def test_the_page_has_the_winners_confusion_matrix(cli, tmp_path):
    frame = pd.DataFrame({"size": np.arange(40) / 4, "label": ["<b>"] * 20 + ["=big"] * 20})
    frame.to_csv(tmp_path / "t.csv")
    frame.assign(size=[1] * 17 + [9] * 23).to_csv(tmp_path / "test.csv")
    data = ["data=file", f"data.path={tmp_path / 't.csv'}", f"data.test_path={tmp_path / 'test.csv'}"]
    cli("train", "-m", "model=majority,logistic", *data, "tracking=none")
    cli("report", "--out", tmp_path / "report")
    page = (tmp_path / "report" / "index.html").read_text()
    matrix = page[page.index("Confusion matrix of Logistic") :].partition("</table>")[0]
    assert re.findall(r"<td[^>]*>([^<]*)", matrix) == ["&lt;b&gt;", "17", "3", "=big", "0", "20"]


def test_the_estimators_take_a_dataframe_with_text_and_gaps():
    train, new = birds(200), birds(60, seed=1)
    model = StackClassifier("da", 16, 1, epochs=40, pretrain_epochs=1, random_state=0)
    model = pickle.loads(pickle.dumps(model.fit(train.drop(columns="kind"), train["kind"])))
    assert model.left_out_ == {"ring": "identifiers or free text"}
    assert model.score(new.drop(columns="kind").replace("sea", "pond"), new["kind"]) > 0.95
    with pytest.raises(ValueError, match="row 1, column 'mass': 'heavy' is not a number"):
        model.predict(new.drop(columns="kind").assign(mass="heavy"))
    codes = CodeTransformer("da", 4, pretrain_epochs=1).fit(train.astype({"kind": "category"})).transform(new)
    assert np.isfinite(codes).all()


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_a_column_that_is_left_out_still_counts_as_an_input_to_scikit_learn():
    frame = birds(60).drop(columns="kind")
    codes = CodeTransformer("da", 2, pretrain_epochs=1)
    columns = make_column_transformer((codes, list(frame))).fit(frame)
    assert len(columns.get_feature_names_out()) == 2
    (codes,) = columns.named_transformers_.values()
    np.testing.assert_array_equal(codes.transform(frame.to_numpy()), codes.transform(frame))
    assert list(codes.inverse_transform(codes.transform(frame))) == ["water", "mass", "wing"]


def test_best_is_no_constant_even_where_nothing_beats_one(cli, tmp_path):
    noise = pd.DataFrame(np.random.default_rng(5).normal(size=(300, 3)), columns=list("abc"))
    noise.assign(label=np.random.default_rng(6).random(300) < 0.25).to_csv(
        tmp_path / "noise.csv", index=False
    )
    grid = ["model=majority,logistic", "data=file", f"data.path={tmp_path / 'noise.csv'}", "tracking=none"]
    assert cli("train", "-m", *grid).code == 0
    errors = {record.model: record.measures["valid_error"] for record in records()}
    assert errors["majority"] <= errors["logistic"]
    assert "Logistic on noise" in cli("predict", "best", tmp_path / "noise.csv").err
