"""The Lightning modules under a user's own Trainer and DataLoader."""

import csv

import pytest
import pytorch_lightning as pl
import torch
from pytorch_lightning import callbacks
from pytorch_lightning.loggers import CSVLogger
from pytorch_lightning.utilities.exceptions import MisconfigurationException
from sklearn.datasets import load_digits
from torch.utils.data import DataLoader, TensorDataset

from denoiselab import DGSNPlusTraining, DGSNTraining, FineTuning, GlobalFineTuning, Pretraining, build_model

pytestmark = [
    pytest.mark.filterwarnings("ignore:::pytorch_lightning"),
    pytest.mark.filterwarnings("ignore:::lightning_fabric"),
]

_digits = load_digits()
X, Y = torch.tensor(_digits.data / 16, dtype=torch.float32), torch.tensor(_digits.target)


def loader(rows=slice(0, 160), x=X):
    return DataLoader(TensorDataset(x[rows], Y[rows]), batch_size=32)


VALID = slice(1500, 1700)


def stack(**settings):
    return build_model("sda", 64, 10, rows=160, **{"width": 16, "depth": 1} | settings)


def dgsn(name="dgsn", **settings):
    return build_model(name, 64, 10, rows=160, **{"width": 16, "epochs": 4} | settings)


@pytest.fixture
def trainer(tmp_path):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}

    def make(**options):
        options.setdefault("enable_checkpointing", "callbacks" in options)
        return pl.Trainer(accelerator="cpu", default_root_dir=tmp_path, **quiet | options)

    return make


@pytest.fixture(params=["stack", "dgsn", "dgsn-plus"])
def make_module(request):
    return {
        "stack": lambda: FineTuning(stack()),
        "dgsn": lambda: DGSNTraining(dgsn()),
        "dgsn-plus": lambda: DGSNPlusTraining(dgsn("dgsn-plus")),
    }[request.param]


def assert_same_weights(module, other):
    torch.testing.assert_close(module.state_dict(), other.state_dict(), rtol=0, atol=0)


def test_fine_tuning_takes_the_steps_of_plain_sgd(trainer):
    module = FineTuning(stack(lr=0.02))
    start = {name: value[0].clone().requires_grad_() for name, value in module.model.state_dict().items()}
    W, b, U, e = (start[key] for key in ("encoder.layers.0.W.weight", "encoder.layers.0.b", "U.weight", "e"))
    optimizer = torch.optim.SGD([W, b, U, e], lr=0.02)
    for x, y in loader():
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy((x @ W + b).sigmoid() @ U + e, y, reduction="sum").backward()
        optimizer.step()
    trainer(max_epochs=1).fit(module, loader())
    torch.testing.assert_close(module(X[:9]), ((X[:9] @ W + b).sigmoid() @ U + e).log_softmax(1))


def test_a_stack_is_pretrained_layer_by_layer_then_learns_the_digits(trainer):
    model, x = stack(width=64, depth=2), X[:800]
    for layer in model.encoder.layers:
        pretraining = Pretraining(layer)
        trainer(max_epochs=2).fit(pretraining, DataLoader(x, batch_size=32))
        first, second = (point.value for point in pretraining.curves[0])
        assert second < first
        x = layer.encode(x[None])[0].detach()
    trainer(max_epochs=1).fit(GlobalFineTuning(model.encoder), loader())
    module = FineTuning(model)
    trainer(max_epochs=8).fit(module, loader(slice(0, 800)))
    assert (module(X[VALID]).argmax(1) == Y[VALID]).float().mean() > 0.75


def test_test_and_predict_agree_with_the_module_called_directly(trainer, make_module):
    module, fitted = make_module(), trainer(max_epochs=4)
    fitted.fit(module, loader(), loader(VALID))
    scores = torch.cat(fitted.predict(module, loader(VALID)))
    torch.testing.assert_close(scores, module(X[VALID]))
    error = 100 * (scores.argmax(1) != Y[VALID]).float().mean().item()
    assert fitted.test(module, loader(VALID), verbose=False)[0]["test_error"] == pytest.approx(error)
    assert fitted.validate(module, loader(VALID), verbose=False)[0]["valid_error"] == pytest.approx(error)


def test_max_steps_counts_the_loaders_batches(trainer):
    stopped, limited = FineTuning(stack()), FineTuning(stack())
    fitted = trainer(max_steps=3)
    fitted.fit(stopped, loader(), loader(VALID))
    trainer(max_epochs=1).fit(limited, loader(slice(0, 96)))
    assert fitted.global_step == 3
    assert_same_weights(stopped, limited)


@pytest.mark.parametrize("option", ["limit_train_batches", "overfit_batches"])
def test_limits_on_batches_shorten_the_epoch(trainer, option):
    limited, short = DGSNTraining(dgsn()), DGSNTraining(dgsn())
    trainer(max_epochs=4, **{option: 2}).fit(limited, loader(), loader(VALID))
    trainer(max_epochs=4).fit(short, loader(slice(0, 64)))
    assert_same_weights(limited, short)


@pytest.mark.parametrize("x", [X.double(), X.view(-1, 1, 8, 8)], ids=["float64", "images"])
def test_doubles_and_images_train_as_flat_floats_do(trainer, make_module, x):
    module, plain = make_module(), make_module()
    trainer(max_epochs=4).fit(module, loader(x=x), loader(VALID, x))
    trainer(max_epochs=4).fit(plain, loader())
    assert_same_weights(module, plain)


@pytest.mark.filterwarnings("ignore:The Trainer stops after")
def test_a_run_resumed_from_a_checkpoint_equals_an_unbroken_one(trainer, make_module):
    saver, resumed, unbroken = callbacks.ModelCheckpoint(), make_module(), make_module()
    trainer(max_epochs=2, callbacks=[saver]).fit(make_module(), loader(), loader(VALID))
    trainer(max_epochs=4).fit(resumed, loader(), loader(VALID), ckpt_path=saver.best_model_path)
    trainer(max_epochs=4).fit(unbroken, loader(), loader(VALID))
    assert_same_weights(resumed, unbroken)
    assert resumed.best == unbroken.best


def test_the_logger_and_model_checkpoint_see_every_epoch(trainer, tmp_path):
    saver, logger = callbacks.ModelCheckpoint(monitor="valid_error"), CSVLogger(tmp_path)
    fitted = trainer(max_epochs=4, callbacks=[saver, callbacks.LearningRateMonitor()], logger=logger)
    fitted.fit(DGSNTraining(dgsn()), loader(), loader(VALID))
    with open(f"{logger.log_dir}/metrics.csv") as file:
        rows = list(csv.DictReader(file))
    errors = [float(row["valid_error"]) for row in rows if row["valid_error"]]
    assert len(errors) == sum(bool(row["train_loss"]) for row in rows) == 4
    best = DGSNTraining.load_from_checkpoint(saver.best_model_path, network=dgsn())
    assert 100 * (best(X[VALID]).argmax(1) != Y[VALID]).float().mean().item() == pytest.approx(min(errors))


@pytest.mark.parametrize("monitor", ["valid_loss", "train_loss"])
def test_early_stopping_ends_the_fit(trainer, monitor):
    module = FineTuning(stack())
    stopping = callbacks.EarlyStopping(monitor, min_delta=1000, patience=2)
    trainer(max_epochs=50, callbacks=[stopping]).fit(module, loader(), loader(VALID))
    assert module.epoch == 3


def test_members_of_a_cohort_train_as_they_would_alone(trainer):
    cohort, alone = DGSNTraining(dgsn(lr=[0.1, 0.2], seed=[0, 1])), DGSNTraining(dgsn(lr=0.2, seed=0))
    for module in (cohort, alone):
        trainer(max_epochs=4).fit(module, loader(), loader(VALID))
    assert cohort(X[:9]).shape == (4, 9, 10)
    torch.testing.assert_close(cohort(X[:9])[2], alone(X[:9]))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"precision": "bf16-mixed"}, "precision"),
        ({"precision": "64-true"}, "precision"),
        ({"val_check_interval": 0.5}, "val_check_interval"),
        ({"gradient_clip_val": 1.0}, "clipping"),
        ({"accumulate_grad_batches": 2}, "accumulation"),
        ({"callbacks": [callbacks.StochasticWeightAveraging(0.1)]}, "StochasticWeightAveraging"),
        ({"callbacks": [callbacks.LearningRateFinder()]}, "LearningRateFinder"),
        ({"callbacks": [callbacks.ModelPruning("l1_unstructured")]}, "ModelPruning"),
    ],
)
def test_options_that_would_be_ignored_are_refused(trainer, options, cause):
    with pytest.raises((ValueError, MisconfigurationException), match=cause):
        trainer(max_epochs=1, **options).fit(FineTuning(stack()), loader(), loader(VALID))


def test_several_devices_are_refused(trainer):
    module = FineTuning(stack())
    module.trainer = trainer(devices=2, strategy="ddp")  # without `fit`, which would start processes
    with pytest.raises(ValueError, match="one device"):
        module.setup("fit")


def test_frozen_parameters_are_refused(trainer):
    model = stack(depth=2)
    model.encoder.layers[1].requires_grad_(False)
    with pytest.raises(ValueError, match="frozen"):
        trainer(max_epochs=1).fit(FineTuning(model), loader())


def test_a_trainer_that_stops_before_lambda_has_annealed_is_warned(trainer):
    with pytest.warns(UserWarning, match="epochs=1"):
        trainer(max_epochs=1).fit(DGSNTraining(dgsn(epochs=500)), loader())


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [("sda", {"width": [8, 16]}, "floats"), ("sda", {"widht": 8}, "widht"), ("svm-rbf", {}, "SVM")],
)
def test_build_model_names_a_mistake(name, settings, cause):
    with pytest.raises(ValueError, match=cause):
        build_model(name, 64, 10, **settings)


def test_dgsn_plus_centres_on_a_loaders_first_batch(trainer):
    module = DGSNPlusTraining(dgsn("dgsn-plus"))
    trainer(max_epochs=4).fit(module, loader())
    torch.testing.assert_close(module.average.input_mean[0, 0], X[:32].mean(0))


@pytest.mark.parametrize(("module", "name"), [(DGSNTraining, "dgsn-plus"), (DGSNPlusTraining, "dgsn")])
def test_each_dgsn_needs_its_own_module(module, name):
    with pytest.raises(TypeError, match="a dgsn-plus in DGSNPlusTraining"):
        module(dgsn(name))


def test_dgsn_plus_keeps_an_unfinished_epoch_and_is_centred_only_once(trainer):
    module = DGSNPlusTraining(dgsn("dgsn-plus"))
    trainer(max_steps=3).fit(module, loader())
    assert_same_weights(module.average, module.model)
    trainer(max_steps=1).fit(DGSNPlusTraining(module.model), loader(VALID))
    torch.testing.assert_close(module.model.input_mean[0, 0], X[:32].mean(0))
