"""Settings that nobody states suit the data and the width, and are the papers' at the papers' sizes."""

import hashlib

import numpy as np
import pandas as pd
import pytest
from builders import trial
from sklearn.datasets import load_iris, load_wine, make_blobs
from sklearn.linear_model import LogisticRegression

from denoiselab import CodeTransformer, DGSNClassifier, StackClassifier, build_model
from denoiselab.cli import parse
from denoiselab.commands.train import make_plan
from denoiselab.settings.catalogue import MODELS
from denoiselab.workspace import Workspace


def planned(command):
    return make_plan(parse(command.split())).trials


def trained(cli, *overrides):
    assert cli("train", "-m", *overrides, "tracking=none", "cluster=local").code == 0
    workspace = Workspace.open()
    return [workspace.read_trial(name) for name in workspace.ended()]


@pytest.fixture
def iris(tmp_path):
    load_iris(as_frame=True).frame.to_csv(tmp_path / "iris.csv")
    return f"data=file data.path={tmp_path / 'iris.csv'}"


@pytest.mark.parametrize(
    ("overrides", "published"),
    [
        ("model=dgsn data=mnist", {"width": 2000, "init_scale": 0.01, "lr": 0.1, "epochs": 500}),
        ("model=dgsn data=rectangles model.width=3000", {"class_gradient": "rectified", "sigma": 0.1}),
        ("model=dgsn data=mnist-rot model.depth=1 model.width=8", {"init_scale": 0.01}),
        (
            "model=dgsn-plus data=mnist-rot model.width=2500",
            {"init_scale": 0.01, "laterals": True, "clip": 0.5, "lr": 0.1},
        ),
        (
            "model=sdaic data=ocr-letters",
            {"width": 1000, "alpha": 0.25, "init_gain": 1, "input_bias": "zero"},
        ),
        ("model=svm-poly data=mnist-basic", {"gamma": 0.02}),
        ("model=dgsn model.width=32 model.preset=paper", {"init_scale": 0.01, "visible": "fed-back"}),
    ],
)
def test_at_a_papers_size_the_defaults_are_the_papers(overrides, published):
    (only,) = planned(f"train {overrides}")
    assert published.items() <= dict(only.model).items()


@pytest.mark.parametrize("smaller", ["model.width=100", "data.train_rows=500"])
def test_on_a_papers_data_a_smaller_run_gets_the_rules(smaller):
    (only,) = planned(f"train model=dgsn data=mnist-basic {smaller}")
    assert only.model.init_scale > 0.015
    assert (only.model.class_gradient, only.model.visible) == ("straight-through", "fed-back")


@pytest.mark.parametrize(
    ("sweep", "hashed"),
    [
        ("papers", "f39c5259a4cc"),
        ("beyond", "dd7373fb7ac3"),
        ("core", "8f7c016dd5d8"),
        ("laptop", "5c681672be44"),
        ("beyond-laptop", "d1dd6e34971c"),
        ("quick", "09d18a668231"),
    ],
)
def test_the_shipped_sweeps_keep_their_ids(sweep, hashed):
    """Only an edit to a sweep's grids may move its hash, and never a default."""
    settings = sorted({found.id.partition("-")[0] for found in planned(f"sweep {sweep}")})
    assert hashlib.sha256("".join(settings).encode()).hexdigest()[:12] == hashed


@pytest.mark.slow
def test_every_model_learns_a_small_table_with_nothing_stated(cli, iris):
    records = trained(cli, "model=glob(*)", *iris.split())
    assert {record.model for record in records} == set(MODELS)
    assert [record.model for record in records if record.measures["valid_error"] > 15] == ["majority"]


def test_a_deep_stack_learns_from_two_features_on_every_seed(cli, tmp_path):
    x, y = make_blobs(300, n_features=2, centers=[(0, 0), (4, 1)], random_state=0)
    np.savez(tmp_path / "plane.npz", X=x, y=y)
    data = ["data=file", f"data.path={tmp_path / 'plane.npz'}"]
    records = trained(cli, "model=sdaic", "seed=range(4)", "model.epochs=150", *data)
    assert max(record.measures["valid_error"] for record in records) < 10


def test_the_svms_learn_from_thousands_of_features(cli, tmp_path):
    x, y = make_blobs(120, n_features=8000, centers=3, cluster_std=30, random_state=0)
    np.savez(tmp_path / "wide.npz", X=x, y=y)
    records = trained(cli, "model=svm-rbf,svm-poly", "data=file", f"data.path={tmp_path / 'wide.npz'}")
    assert [record.measures["valid_error"] for record in records] == [0, 0]


def test_a_noise_free_dgsn_loses_none_of_many_classes():
    x, y = make_blobs(480, n_features=12, centers=24, random_state=3)  # far apart

    def classes_predicted(**settings):
        fitted = DGSNClassifier(48, 2, sigma=0, epochs=50, settings=settings, random_state=0).fit(x, y)
        return len(set(fitted.predict(x)))

    assert classes_predicted() == 24
    with pytest.warns(UserWarning, match="never predicts"):
        assert classes_predicted(class_gradient="rectified") < 24


def test_codes_of_very_sparse_rows_vary_and_keep_a_planted_signal():
    generator, y = np.random.default_rng(1), np.arange(200) // 100
    x = generator.random((200, 2500)) < 0.003
    x[:100, :15], x[100:, 15:30] = generator.random((2, 100, 15)) < 0.3
    codes = CodeTransformer(width=64, pretrain_epochs=40, random_state=0).fit_transform(x)
    assert codes.std(0).mean() > 0.05
    assert LogisticRegression().fit(codes[::2], y[::2]).score(codes[1::2], y[1::2]) > 0.9


@pytest.mark.parametrize(("name", "estimator"), [("dgsn", DGSNClassifier), ("sdaic", StackClassifier)])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_command_line_the_estimators_and_build_model_agree(name, estimator, tmp_path):
    x, y = load_wine(return_X_y=True)
    path = tmp_path / "wine.csv"
    pd.DataFrame(x).assign(label=y).to_csv(path)
    files = f"data.path={path} data.valid_path={path} data.test_path={path}"
    (only,) = planned(f"train model={name} model.depth=2 model.epochs=9 data=file {files}")
    expected = only.model.effective()
    assert estimator(depth=2, epochs=9, random_state=0).fit(x, y).settings_ | {"name": name} == expected
    built = build_model(name, 13, 3, rows=len(x), depth=2, epochs=9)
    assert expected.items() <= built.members.settings[0].items()


def test_without_rows_build_model_is_the_papers_only_at_their_size():
    assert build_model("dgsn", 784, 10, width=1000).members.shared("init_scale") == 0.01
    assert build_model("dgsn", 784, 10, width=50).members.shared("init_scale") > 0.02


def test_an_interpolation_gets_the_value_that_a_default_came_to():
    coupled = ["model.patience=${model.epochs}", "model.batch_size='${denoiselab.times:2,${model.width}}'"]
    model = trial("model.preset=auto", *coupled).model
    assert (model.patience, model.batch_size) == (model.epochs, 2 * model.width)
    assert model.lr * model.batch_size == pytest.approx(0.8, rel=0.05)


def test_a_width_without_effect_moves_no_default():
    assert len(planned("train -m model=dgsn model.depth=1 model.width=10,2000 data=digits,mnist")) == 2
