"""What defines a model cannot be overridden, and its label tells what ran."""

import pytest

from denoiselab.cli import parse
from denoiselab.commands.train import make_plan
from denoiselab.errors import UserError
from denoiselab.settings.catalogue import label


def planned(command):
    return make_plan(parse(["train", "-m", *command.split()])).trials


def test_in_a_grid_a_setting_applies_to_the_models_in_which_it_is_free():
    trials = planned("model=saa,sdaic,mlp model.alpha=0.3,0.4 model.pretrain_epochs=7")
    assert [(t.model.name, t.model.alpha, t.model.pretrain_epochs) for t in trials if t.stages] == [
        ("saa", 0, 7),
        ("sdaic", 0.3, 7),
        ("sdaic", 0.4, 7),
    ]
    assert [t.model.name for t in trials if not t.stages] == ["mlp"]


@pytest.mark.parametrize(
    "command",
    [
        "model=saa model.alpha=0,0.1",
        "model=saa +model.alpha=0.1",
        "model=mlp model.global_epochs=1",
        "model=svm-poly model.kernel=rbf",
        "model=sdaic,dbn model.module=srbm",
        "model=sda model.module=denoiselab.models.rbm.RBM",
        "model=dgsn model.variant=dgsn-plus",
        "model=dbn model.name=sda",
    ],
)
def test_what_defines_a_model_cannot_be_overridden(command):
    with pytest.raises(UserError, match="is defined by"):
        planned(command)


def test_a_users_file_cannot_redefine_a_model_either(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/noisy.yaml").write_text("defaults: [saa, _self_]\nalpha: 0.2")
    with pytest.raises(UserError, match="model=saa is defined by"):
        planned(f"model=noisy -cd {tmp_path}")


def test_a_defining_setting_may_be_stated_at_its_own_value():
    assert planned("model=saa model.alpha=0.0 model.module=da")[0].id == planned("model=saa")[0].id


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("model=mlp", "NNet"),
        ("model=sda model.depth=6 model.global_epochs=1", "SDA-6 global"),
        ("model=probe model.module=srbm", "SRBM"),
        ("model=stack model.module=da-settling", "Stack-3 (DA-settling)"),
        ("model=sda model.alpha=0", "SDA-3 (alpha=0)"),
        ("model=dbn model.pretrain_epochs=0", "DBN-3 (pretrain_epochs=0)"),
        ("model=saa model.name=noisy model.alpha=0.2", "noisy-3"),
    ],
)
def test_the_label_tells_what_ran(command, expected):
    (only,) = planned(command)
    assert label(only.model.name, only.settings) == expected


def test_the_label_of_a_stored_trial_shows_where_it_departs_from_its_model():
    assert label("svm-rbf", {"model.kernel": "poly"}) == "SVM-rbf (kernel=poly)"
    assert label("sda", {"model.module": "rbm", "model.depth": 2}) == "SDA-2 (RBM)"
    assert label("dgsn", {"model.variant": "ideas.Masked", "model.depth": 2}) == "dGSN-2 (Masked)"


def test_a_users_rbm_with_global_fine_tuning_is_refused_before_it_is_pretrained(tmp_path, monkeypatch):
    (tmp_path / "own_rbm.py").write_text("from denoiselab.models.rbm import RBM\nclass Own(RBM): pass\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(UserError, match="global_epochs is for autoencoders"):
        planned("model=stack model.module=own_rbm.Own model.global_epochs=2")
