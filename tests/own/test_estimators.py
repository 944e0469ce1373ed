import logging
import os
import pickle
import random
import signal
import subprocess
import sys
import warnings

import numpy as np
import pytest
import torch
from sklearn.datasets import load_breast_cancer, load_digits, load_wine, make_blobs
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from denoiselab import CodeTransformer, DGSNClassifier, DGSNTraining, StackClassifier

X, Y = load_wine(return_X_y=True)
BRIEF = [
    DGSNClassifier(32, 2, epochs=20, settings={"lambda_schedule": "static"}, random_state=0),
    StackClassifier("daic", 16, 1, epochs=12, pretrain_epochs=1, random_state=0),
    CodeTransformer("rbm", 8, 2, pretrain_epochs=2, random_state=0),
]


def brief(index, **parameters):
    return type(BRIEF[index])(**BRIEF[index].get_params() | parameters)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")  # many checks' labels are noise
@parametrize_with_checks(BRIEF)
def test_scikit_learns_checks_pass(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "load",
    [load_wine, *(pytest.param(load, marks=pytest.mark.slow) for load in (load_breast_cancer, load_digits))],
)
@pytest.mark.parametrize("kind", [DGSNClassifier, StackClassifier])
def test_the_defaults_come_within_three_points_of_a_scaled_mlp(kind, load):
    """On one split; benchmarks/estimators.py takes five folds."""
    x, y = load(return_X_y=True)
    train_x, test_x, train_y, test_y = train_test_split(x, y, test_size=0.5, stratify=y, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        mlp = make_pipeline(StandardScaler(), MLPClassifier(random_state=0)).fit(train_x, train_y)
    with warnings.catch_warnings(action="error"):
        ours = kind(random_state=0).fit(train_x, train_y)
    assert ours.score(test_x, test_y) >= mlp.score(test_x, test_y) - 0.03


def test_the_dgsns_defaults_learn_most_of_thirty_classes():
    x, y = make_blobs(600, n_features=16, centers=30, random_state=0)  # far apart
    assert DGSNClassifier(epochs="auto*0.5", random_state=0).fit(x[::2], y[::2]).score(x[1::2], y[1::2]) > 0.9


@pytest.mark.parametrize("index", [0, 1])
def test_a_grid_search_over_a_pipeline_avoids_a_hopeless_rate(index):
    pipeline = make_pipeline(QuantileTransformer(n_quantiles=20), brief(index, epochs=25))
    name = pipeline.steps[1][0]
    grid = {f"{name}__lr": [np.float32(1e-9), "auto"], f"{name}__width": np.array([32])}
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        search = GridSearchCV(pipeline, grid, cv=2, scoring="roc_auc_ovr", error_score="raise").fit(X, Y)
    assert search.best_params_[f"{name}__lr"] == "auto"
    assert search.score(X, Y) > 0.95


@pytest.mark.parametrize("module", ["da", "daic", "rbm"])
def test_codes_keep_what_tells_the_classes_apart(module):
    codes = CodeTransformer(module, pretrain_epochs=20, random_state=0).set_output(transform="pandas")
    pipeline = make_pipeline(codes, StandardScaler(), LogisticRegression()).fit(X[::2], Y[::2])
    assert pipeline.score(X[1::2], Y[1::2]) > 0.9
    losses = codes.curves_["pretrain1/loss"]
    assert losses[20] < losses[1]
    assert list(codes.curves_) == ["pretrain1/loss"]


def test_a_pickle_predicts_in_another_process_without_lightning(tmp_path):
    fitted = brief(0).fit(X, np.array(["a", "b", "c"])[Y])
    (tmp_path / "model").write_bytes(pickle.dumps((fitted, X)))
    script = (
        "import pickle, sys; model, x = pickle.load(open('model', 'rb')); print(*model.predict(x));"
        "assert 'pytorch_lightning' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()) == (0, list(fitted.predict(X)))


def test_the_seed_alone_decides_the_model():
    first, again, other = (brief(1, random_state=seed).fit(X, Y).predict_proba(X) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)


def test_the_units_of_the_features_do_not_matter():
    moved = X * 1000 + 1e9
    expected = brief(1).fit(X, Y).predict_proba(X)
    np.testing.assert_allclose(brief(1).fit(moved, Y).predict_proba(moved), expected, atol=1e-4)


def test_held_out_rows_choose_the_epoch():
    fitted = brief(1, validation_fraction=0.25).fit(X, Y)
    errors = fitted.curves_["train/valid_error"]
    assert errors[fitted.best_epoch_] == min(errors.values())
    assert all(error * 45 / 100 == pytest.approx(round(error * 45 / 100)) for error in errors.values())


def process_state():
    loggers = [logging.getLogger(name) for name in ("", "pytorch_lightning.utilities.rank_zero")]
    return {
        "generators": (random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()),
        "loggers": [(logger.getEffectiveLevel(), list(logger.filters)) for logger in loggers],
        "handlers": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "torch": (torch.get_num_threads(), torch.is_grad_enabled()),
        "warnings": list(warnings.filters),
        "environment": dict(os.environ),
    }


@pytest.mark.parametrize("index", range(3))
def test_a_fit_is_silent_and_leaves_nothing_behind(index, tmp_path, monkeypatch, capfd, caplog):
    monkeypatch.chdir(tmp_path)
    brief(index).fit(X, Y)  # libraries add warning filters as they are imported
    for name in ("pytorch_lightning", "lightning_fabric"):
        caplog.set_level(logging.INFO, name)
        monkeypatch.setattr(logging.getLogger(name), "handlers", [caplog.handler])
    with warnings.catch_warnings(action="error"), torch.no_grad():
        before = process_state()
        brief(index).fit(X, Y)
        assert process_state() == before
    assert (capfd.readouterr(), caplog.records, list(tmp_path.iterdir())) == (("", ""), [], [])


def test_ctrl_c_interrupts_the_program_as_usual(monkeypatch):
    def interrupt(module):
        assert signal.getsignal(signal.SIGTERM) == before["handlers"][1]
        raise KeyboardInterrupt

    estimator = brief(0).fit(X, Y)
    before = process_state()
    monkeypatch.setattr(DGSNTraining, "on_train_epoch_start", interrupt)
    with pytest.raises(KeyboardInterrupt):
        estimator.fit(X, Y)
    assert process_state() == before
    with pytest.raises(NotFittedError):
        estimator.predict(X)


def test_a_collapse_is_announced():
    with pytest.warns(ConvergenceWarning, match="collapsed"):
        DGSNClassifier(epochs=2, init_scale=1e-30, sigma=0, random_state=0).fit(X, Y)


def test_rows_far_beyond_the_training_range_are_announced():
    fitted = brief(2).fit(X[::2])
    with warnings.catch_warnings(action="error"):
        fitted.transform(X[1::2])
    in_other_units = X[:10:2].copy()
    in_other_units[:, 0] *= 100
    with pytest.warns(UserWarning, match="^5 of 65 values .* clipped"):
        fitted.transform(in_other_units)


def test_labels_that_are_mostly_minus_one_are_refused():
    with pytest.raises(ValueError, match="80% of the labels are -1"):
        brief(1).fit(X, np.where(np.arange(len(Y)) % 5, -1, Y))


def test_a_divergence_is_an_error():
    with pytest.raises(ValueError, match=r"diverged.*Lower lr"):
        brief(1, lr=1e38).fit(X, Y)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"width": 0}, "^width=0"),
        ({"epochs": "many"}, "^epochs=many"),
        ({"batch_size": None}, "^batch_size=None"),
        ({"module": "vae"}, "^module=vae is unknown"),
        ({"settings": {"sigma": 0.1}}, "no setting sigma"),
        ({"settings": {"lr": 0.1}}, "lr is a parameter"),
        ({"validation_fraction": 20}, "validation_fraction"),
        ({"precision": "fp8"}, "precision"),
        ({"device": "gpu"}, "device"),
    ],
)
def test_a_bad_parameter_is_named(parameters, cause):
    with pytest.raises(ValueError, match=cause):
        StackClassifier(**parameters).fit(X, Y)


def test_importing_the_package_loads_no_heavy_library():
    script = "import sys, denoiselab; assert not {'torch', 'sklearn', 'numpy'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
