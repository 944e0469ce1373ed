"""A trial's result depends on its settings, its seed and its training and validation rows alone."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from builders import trial, trials

from denoiselab.cohort import noise
from denoiselab.data import Split, load
from denoiselab.training.assessment import train_cohort
from denoiselab.training.context import Context
from denoiselab.training.failures import dead_share, silent_classes
from denoiselab.training.steps import Steps

SHORT = [
    "data.train_rows=90",
    "data.valid_rows=40",
    "data.test_rows=40",
    "model.width=13",
    "model.batch_size=20",
]
STACK = [*SHORT, "model.pretrain_epochs=2", "model.epochs=3", "model.depth=2"]
FAMILIES = {
    "sda": ["model=sda", *STACK, "model.global_epochs=1"],
    "sdaic": ["model=sdaic", *STACK],
    "dbn": ["model=dbn", *STACK],
    "dgsn": ["model=dgsn", *SHORT, "model.epochs=3", "model.init_scale=0.1"],
    "dgsn-plus": ["model=dgsn-plus", *SHORT, "model.epochs=3", "model.averaging=0.5"],
}
LEARNS = ["model=sda", "model.depth=1", "model.width=24", "model.pretrain_epochs=2", "model.lr=0.02"]


def train(cohort, device="cpu", dataset=None):
    return train_cohort(cohort, dataset or load(cohort[0].data), Context(device))


def assert_same(first, second, tolerance):
    assert (first.status, first.best_epoch) == (second.status, second.best_epoch)
    assert [point[:2] for point in first.curves] == [point[:2] for point in second.curves]
    np.testing.assert_allclose([p.value for p in first.curves], [p.value for p in second.curves], tolerance)
    assert first.weights
    for name, value in first.weights.items():
        np.testing.assert_allclose(value, second.weights[name], rtol=0, atol=tolerance, err_msg=name)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_trial_alone_equals_itself_anywhere_in_a_cohort_even_beside_one_that_diverges(family, device):
    base = [*FAMILIES[family], "precision=fp64"]
    own = trial(*base, "seed=1")
    other = trial(*base, "seed=2", "model.sigma=0.3" if "dgsn" in family else "model.pretrain_lr=0.01")
    wild = trial(*base, "seed=1", "model.lr=1e308")
    (alone,) = train([own], device)
    for cohort in ([own, other, wild], [wild, own, other], [other, wild, own]):
        outcomes = train(cohort, device)
        assert outcomes[cohort.index(wild)].status == "diverged"
        assert_same(outcomes[cohort.index(own)], alone, 1e-9)
        assert outcomes[cohort.index(own)].measures == pytest.approx(alone.measures, abs=1e-9)
        assert outcomes[cohort.index(other)].curves[0].value != alone.curves[0].value


@pytest.mark.parametrize("family", FAMILIES)
def test_the_test_labels_change_no_weight_and_no_stopping_epoch(family):
    cohort = trials(*FAMILIES[family], "seed=0,1")
    dataset = load(cohort[0].data)
    relabelled = replace(dataset, test=Split(dataset.test.x, np.zeros_like(dataset.test.y)))
    for before, after in zip(train(cohort), train(cohort, dataset=relabelled)):
        assert_same(before, after, 0)
        assert before.measures.pop("test_error") != after.measures.pop("test_error")
        assert before.measures == after.measures


def test_dgsn_plus_with_every_change_switched_off_is_the_papers_model():
    paper = trial(*FAMILIES["dgsn"], "precision=fp64")
    shared = [f"model.{key}={value}" for key, value in paper.model if key not in ("name", "variant")]
    off = "centred=false corruption=none class_layer=rectifier generative_weight=1 class_weight=1"
    off += " clip=0 averaging=0 laterals=false"
    plus = trial("model=dgsn-plus", *SHORT, *shared, "precision=fp64", *(f"model.{s}" for s in off.split()))
    assert_same(*train([paper]), *train([plus]), 1e-12)


def test_dgsn_plus_keeps_the_averaged_weights_that_it_validated():
    (outcome,) = train([trial(*FAMILIES["dgsn-plus"], "model.epochs=8", "precision=fp64")])
    validated = {p.epoch: p.value for p in outcome.curves if p.curve == "train/valid_loss"}
    assert outcome.best_epoch > 1
    assert outcome.measures["valid_loss"] == pytest.approx(validated[outcome.best_epoch], abs=1e-12)


def test_a_member_stops_after_its_patience_and_keeps_its_best_epoch():
    cohort = trials(*LEARNS, "model.lr=0.02,0.06", "model.epochs=60", "model.patience=2", "precision=fp64")
    last_epochs = []
    for outcome in train(cohort):
        errors, losses = (
            [point.value for point in outcome.curves if point.curve == f"train/valid_{name}"]
            for name in ("error", "loss")
        )
        best_error, best_loss, best_epoch = min(zip(errors, losses, range(1, 61)))
        assert (outcome.best_epoch, len(errors)) == (best_epoch, best_epoch + 2)
        assert outcome.measures["valid_error"] == best_error
        assert outcome.measures["valid_loss"] == pytest.approx(best_loss, abs=1e-12)
        last_epochs.append(len(errors))
    assert last_epochs[0] != last_epochs[1]


@pytest.mark.parametrize("family", ["sdaic", "dgsn-plus"])
def test_a_member_that_has_ended_is_computed_no_more(family, monkeypatch):
    def counting(steps, x, *others, step=Steps.step):
        if steps.module.members.phase == "train":
            members[steps.module.epoch] = len(steps.module.rate)
        step(steps, x, *others)

    members = {}
    monkeypatch.setattr(Steps, "step", counting)
    train(trials(*FAMILIES[family], "model.lr=1e308,0.01", "seed=0,1", "precision=fp64"))
    assert members == {0: 4, 1: 2, 2: 2}


def test_the_last_epoch_is_always_validated():
    (outcome,) = train([trial(*LEARNS, "model.epochs=7", "model.validate_every=3")])
    assert [point.epoch for point in outcome.curves if point.curve == "train/valid_error"] == [1, 4, 7]


def test_fewer_rows_than_a_batch_make_one_minibatch():
    few = [*LEARNS, "data.train_rows=30", "model.epochs=2", "precision=fp64"]
    (larger,), (exact,) = (train([trial(*few, f"model.batch_size={rows}")]) for rows in (500, 30))
    assert_same(larger, exact, 1e-12)


def test_fine_tuning_takes_its_own_batch_size():
    class Watching(Context):
        def fit(self, phase):
            sizes[phase.name] = phase.data.batch_size
            super().fit(phase)

    sizes, only = {}, trial(*FAMILIES["sda"], "model.finetune_batch_size=7")
    train_cohort([only], load(only.data), Watching("cpu"))
    assert sizes == {"pretrain1": 20, "pretrain2": 20, "global": 20, "train": 7}


def test_trials_share_the_stages_on_which_they_agree():
    class Counting(Context):
        def fit(self, phase):
            members.append((phase.name, len(phase.trials)))
            super().fit(phase)

    members, context = [], Counting("cpu")
    grid = [*FAMILIES["sdaic"], "model.alpha=0.1,0.25", "model.lr=0.01,0.02,0.03"]
    for depth in (2, 3):
        cohort = trials(*grid, f"model.depth={depth}")
        train_cohort(cohort, load(cohort[0].data), context)
    assert members == [("pretrain1", 2), ("pretrain2", 2), ("train", 6), ("pretrain3", 2), ("train", 6)]


@pytest.mark.parametrize("decoder_bias", ["copy", "zero"])
def test_an_upper_layer_learns_from_clean_codes_and_starts_its_decoder_bias_as_asked(decoder_bias):
    class Watching(Context):
        def fit(self, phase):
            seen[phase.name] = phase.data.train.x[0].numpy(), phase.module.model.weights_of(0)
            super().fit(phase)

    seen, context = {}, Watching("cpu")
    only = trial("model=sda", *STACK, f"model.decoder_bias={decoder_bias}", "precision=fp64")
    dataset = load(only.data)
    train_cohort([only], dataset, context)
    below = context.load_stage(only.stages[0]).weights
    inputs, initial = seen["pretrain2"]
    np.testing.assert_allclose(inputs, 1 / (1 + np.exp(-below["b"] - dataset.train.x @ below["W.weight"])))
    np.testing.assert_array_equal(initial["c"], below["b"] * (decoder_bias == "copy"))
    np.testing.assert_array_equal(seen["train"][1]["encoder.layers.0.b"], below["b"])


@pytest.mark.parametrize("model", ["sda", "probe"])
def test_divergence_in_pre_training_names_its_rate(model):
    (outcome,) = train([trial(f"model={model}", *SHORT, "model.pretrain_epochs=1", "model.pretrain_lr=1e38")])
    assert (outcome.status, outcome.measures) == ("diverged", {})
    assert "model.pretrain_lr" in outcome.message


def test_a_trial_that_diverges_late_keeps_its_status_and_its_best_earlier_figures():
    class Poisoning(Context):
        def fit(self, phase):
            module = phase.module
            module.on_train_epoch_start = lambda: module.epoch == 3 and module.rate.fill_(float("nan"))
            super().fit(phase)

    longer, shorter = (trial(*LEARNS, f"model.epochs={epochs}") for epochs in (6, 3))
    (outcome,), (unharmed,) = train_cohort([longer], load(longer.data), Poisoning("cpu")), train([shorter])
    assert (outcome.status, outcome.measures) == ("diverged", unharmed.measures)
    assert "after epoch 3" in outcome.message


def test_a_trial_that_predicts_one_class_has_collapsed():
    (outcome,) = train([trial(*LEARNS, "model.depth=3", "model.lr=5", "model.epochs=2")])
    assert outcome.status == "collapsed"
    assert "rate × batch" in outcome.message
    assert "250" in outcome.message


@pytest.mark.parametrize("model", ["model=probe", "model=svm-rbf"])
def test_a_trial_that_never_predicts_a_class_has_collapsed_and_names_it(model):
    """Class 7 gets the rows of class 1 again, and fewer of them, so nothing can tell it apart."""
    only = trial(model, *(["model.width=40", "model.pretrain_epochs=1"] if model == "model=probe" else []))
    data = load(only.data)
    x, y = data.train
    twins = x[y == 1][:70]
    rows = (
        np.concatenate([x[y != 7], x[y == 1], twins]),
        np.concatenate([y[y != 7], y[y == 1], np.full(70, 7)]),
    )
    valid = Split(*(part[data.valid.y != 7] for part in data.valid))
    (outcome,) = train([only], dataset=replace(data, train=Split(*rows), valid=valid))
    assert (outcome.status, outcome.message.split(".")[0]) == ("collapsed", "It never predicts the class 7")


def test_a_unit_is_dead_when_it_is_nearly_always_off_or_on():
    rows = torch.arange(2000)
    units = [rows < 0, rows >= 0, rows < 1, rows < 20, torch.full((2000,), 0.5)]  # the last two live
    assert dead_share(torch.stack([unit.float() for unit in units], 1)[None]).item() == 3 / 5


def test_a_probe_whose_units_have_died_has_collapsed():
    probe = [
        "model=probe",
        "model.module=da",
        "model.width=200",
        "model.pretrain_epochs=3",
        "model.batch_size=8",
    ]
    sound, dead = train([trial(*probe, f"model.pretrain_lr={rate}") for rate in (0.01, 1)])
    assert dead.measures["valid_correlation"] < sound.measures["valid_correlation"]
    assert (sound.status, dead.status) == ("finished", "collapsed")
    assert "of its code units are dead" in dead.message


def test_a_rare_class_may_go_unpredicted():
    y = np.repeat([0, 1, 2, 3], [100, 100, 60, 15])
    assert silent_classes(y % 2, y, 4) == [2]


@pytest.mark.parametrize("family", FAMILIES)
def test_bf16_products_stay_close_to_fp32_and_keep_fp32_weights(family, device, monkeypatch):
    def fp32s_noise(shape, generator):
        return torch.randn(shape, generator=generator, device=generator.device).bfloat16()

    monkeypatch.setattr(noise, "_rounded_gaussian", fp32s_noise)
    (low,), (full,) = (train([trial(*FAMILIES[family], f"precision={p}")], device) for p in ("bf16", "fp32"))
    assert (low.arithmetic, full.arithmetic) == ("bf16", "fp32")
    assert {value.dtype for value in low.weights.values()} == {np.dtype("float32")}
    losses = [[point.value for point in o.curves if point.curve.endswith("loss")] for o in (low, full)]
    assert losses[0] != losses[1]
    np.testing.assert_allclose(*losses, rtol=0.02)
