"""The probe and the SVMs against scikit-learn, and the measures of V against hand-made weights."""

import numpy as np
import pytest
import torch
from builders import trial, trials
from scipy.special import expit
from sklearn.linear_model import LinearRegression
from sklearn.svm import SVC

from denoiselab.data import load
from denoiselab.models.svm import KernelMachine, count_votes, fit_machines
from denoiselab.training.assessment import train_cohort
from denoiselab.training.batches import Slices
from denoiselab.training.build import classifier, members_of
from denoiselab.training.context import Context
from denoiselab.training.laterals import lateral_measures, strongest_links


def test_the_probe_matches_least_squares_and_numpys_correlations(device):
    grid = ["model=probe", "model.module=da", "model.width=21", "model.pretrain_epochs=3", "precision=fp64"]
    cohort = trials(*grid, "model.pretrain_lr=0.003,0.01")
    data = load(cohort[0].data)
    for outcome in train_cohort(cohort, data, Context(device)):
        weights = outcome.weights
        train, valid, test = (
            expit(split.x @ weights["module.W.weight"] + weights["module.b"])
            for split in (data.train, data.valid, data.test)
        )
        expected = LinearRegression().fit(train, np.eye(10)[data.train.y])
        np.testing.assert_allclose(weights["U.weight"], expected.coef_.T, atol=1e-7)
        np.testing.assert_allclose(weights["e"][0], expected.intercept_, atol=1e-7)
        np.testing.assert_array_equal(outcome.predictions, expected.predict(test).argmax(1))
        correlation = np.abs(np.corrcoef(valid.T)[np.triu_indices(21, 1)]).mean()
        assert outcome.measures["valid_correlation"] == pytest.approx(correlation, abs=1e-9)


def test_the_probe_copes_with_dead_and_duplicate_units():
    only = trial("model=probe", "model.module=da", "model.width=6", "precision=fp64")
    data = load(only.data)
    probe = classifier(only.model, members_of([only.model], [0], precision="fp64"), 64, 10)
    W = probe.module.W.weight.data[0]
    W[:, 0], W[:, 1] = 0, W[:, 2]
    x, y = torch.from_numpy(data.train.x).double(), torch.from_numpy(data.train.y)
    probe.fit_read_out(Slices(x, y))
    codes = expit(x.numpy() @ W.numpy())
    expected = LinearRegression().fit(codes, np.eye(10)[data.train.y]).predict(codes)
    np.testing.assert_allclose(probe.scores(x[None])[0].detach(), expected, atol=1e-8)
    assert probe.correlations(Slices(x, y))[0, [0, 1], 2].tolist() == pytest.approx([0, 1])


@pytest.mark.parametrize(
    "grid",
    [
        "model=svm-rbf model.gamma=0.05,0.5 model.C=0.3,10",
        "model=svm-poly model.gamma=0.1 model.degree=2,3 model.refit=true",
        "model=svm-rbf data=rectangles data.source=rebuilt data.test_rows=300",
    ],
)
def test_svms_predict_as_scikit_learns_own(grid):
    cohort = trials(*grid.split(), "data.train_rows=300")
    data = load(cohort[0].data)
    for member, outcome in zip(cohort, train_cohort(cohort, data, Context("cpu"))):
        svm = SVC(**{key: getattr(member.model, key) for key in ("kernel", "C", "gamma", "degree", "coef0")})
        svm.fit(*data.train)
        assert outcome.measures["valid_error"] == pytest.approx(100 * (1 - svm.score(*data.valid)))
        if member.model.refit:
            svm.fit(*map(np.concatenate, zip(data.train, data.valid)))
        np.testing.assert_array_equal(outcome.predictions, svm.predict(data.test.x))


def test_an_svm_of_many_classes_votes_and_weighs_as_scikit_learns_own():
    """The training rows lack class 3."""
    y = np.delete(np.arange(41), 3).repeat(4)
    x = (
        np.random.default_rng(0).normal(size=(41, 6))[y] + np.random.default_rng(1).normal(size=(160, 6)) / 2
    ).astype("f")
    settings = {"kernel": "rbf", "C": 2.0, "gamma": 0.3, "degree": 3, "coef0": 1.0}
    (machine,) = fit_machines([settings], torch.tensor(x), torch.tensor(y))
    theirs, weights = SVC(**settings).fit(x, y), machine.weights(torch.tensor(x))
    stored, basis = KernelMachine.from_weights(machine.kernel, weights)
    votes = count_votes([stored], basis, torch.tensor(x + 0.3), 41)[0]
    np.testing.assert_array_equal(votes.argmax(1), theirs.predict(x + 0.3))
    assert sum(a.nbytes for a in weights.values()) < 1.5 * (
        theirs.dual_coef_.nbytes + theirs.support_vectors_.nbytes
    )


@torch.no_grad()
def test_the_measures_of_the_laterals_match_a_hand_calculation():
    settings = trial("model=probe", "model.width=3").model
    module = classifier(settings, members_of([settings], [0]), 2, 2).module
    module.W.weight[0] = torch.tensor([[1.0, 1, 0], [0, 0, 1]])
    module.V.weight[0] = torch.tensor([[5.0, 2, -3], [2, 1, 0], [-3, 0, -1]])
    links = strongest_links(module, torch.tensor([[[0.0, 0], [1, 1]]]))
    assert links.positive[0, 0].tolist() == [0, 1]
    assert links.negative[0, 0].tolist() == links.rivals[0].tolist() == [0, 2]
    measures = {name: value for name, (value,) in lateral_measures(module, links, torch.eye(3)[None]).items()}
    assert measures["v_diagonal_positive"] == pytest.approx(2 / 3)
    assert measures["v_diagonal_dominant"] == pytest.approx(1 / 3)
    assert measures["linked_all_similarity"] == pytest.approx(1 / 3)
    assert measures["inhibition_second_before"] == pytest.approx(expit(1))
    assert measures["inhibition_second_after"] == pytest.approx(expit(-4 * expit(1)))

    module.W.weight[0, :, 2] = 0.001  # blank, and the only unit whose diagonal is negative
    measures = lateral_measures(module, links, torch.eye(3)[None])
    assert [measures[f"v_live_{name}"] for name in ("units", "diagonal_positive")] == [[2], [1]]


@torch.no_grad()
def test_blank_filters_do_not_count_towards_how_alike_units_are_by_chance():
    settings = trial("model=probe", "model.width=5").model
    module = classifier(settings, members_of([settings], [0]), 2, 2).module
    module.W.weight[0] = torch.tensor([[3.0, 0, 1e-3, 1e-3, 1e-3], [4, 5, 1e-3, 1e-3, 1e-3]])
    correlations = torch.ones(1, 5, 5)
    correlations[0, 0, 1] = correlations[0, 1, 0] = -0.25
    measures = lateral_measures(module, strongest_links(module, torch.ones(1, 1, 2)), correlations)
    assert measures["linked_live_similarity"] == pytest.approx([0.8])
    assert measures["linked_live_coactivity"] == [-0.25]
