"""A trial's id changes with everything that affects its result, and with nothing else."""

import pytest
from builders import trial, trials
from hypothesis import given
from hypothesis import strategies as st

from denoiselab.errors import UserError
from denoiselab.settings.compose import model_settings
from denoiselab.settings.fingerprint import digest, source_hashes
from denoiselab.settings.model import filled, parse_model
from denoiselab.settings.revisions import revision
from denoiselab.settings.trial import Trial

SOURCE = '''
from helpers import scale

class Module:
    """A docstring."""
    def encode(self, x, *, gain: float = 1.0):
        return [f"{x:>{gain}}!", lambda: None, scale(x) + 1]
'''


@pytest.fixture
def fingerprint_of(tmp_path_factory, monkeypatch):
    def of(source=SOURCE, helpers="def scale(x): return 2 * x"):
        folder = tmp_path_factory.mktemp("code")
        (folder / "mine.py").write_text(source)
        (folder / "helpers.py").write_text(helpers)
        monkeypatch.syspath_prepend(folder)
        return digest(source_hashes(["mine"]))

    return of


def test_comments_docstrings_annotations_and_layout_leave_the_fingerprint_alone(fingerprint_of):
    edited = SOURCE.replace("A docstring.", "Another.").replace("+ 1]", "+ (1),\n        ]  # a comment")
    edited = edited.replace("gain: float = 1.0)", "gain=1.0) -> list")
    assert fingerprint_of(edited) == fingerprint_of()


def test_maths_changes_the_fingerprint_also_in_an_imported_file(fingerprint_of):
    edits = [
        SOURCE,
        SOURCE.replace("+ 1", "+ 0"),
        SOURCE.replace("+ 1", "- 1"),
        SOURCE.replace("+ 1", "+ 1.0"),
    ]
    found = {fingerprint_of(source) for source in edits} | {fingerprint_of(helpers="def scale(x): return x")}
    assert len(found) == 5


def test_the_fingerprint_is_the_same_in_every_python_version(fingerprint_of):
    assert fingerprint_of()[:16] == "aaf37303d38662e1"


def test_a_missing_or_broken_file_is_named(fingerprint_of):
    with pytest.raises(UserError, match="module nowhere"):
        revision("nowhere.Module")
    with pytest.raises(UserError, match=r"mine\.py, line 1"):
        fingerprint_of("class")


def test_hydras_range_gives_the_trials_that_a_user_types():
    ranged, typed = (trials(f"model.alpha={values}") for values in ("range(0,0.2,0.05)", "0,0.05,0.1,0.15"))
    assert [t.id for t in ranged] == [t.id for t in typed]
    assert trial("model.alpha=0.15000000000000002").id == typed[-1].id


@pytest.mark.parametrize(
    "grid",
    [
        "model=dbn model.alpha=0.1,0.25 model.masking=exact,independent",
        "model=svm-rbf seed=0,1 model.degree=2,3 precision=auto,fp32",
        "model=mlp model.pretrain_lr=0.1,0.2 model.alpha=0.1,0.2",
        "model=sdaic model.iterations=10,30 model.global_lr=0.1,0.2",
        "model=dgsn model.depth=1 model.width=10,20",
        "model=dgsn-plus model.depth=1 model.laterals=false,true",
        "data=mnist data.source=original,rebuilt",
        "model=dgsn-plus model.corruption=none model.corruption_level=0.1,0.2 model.class_sigma=0,0.1",
    ],
)
def test_settings_without_effect_make_no_new_trial(grid):
    assert len({(t.id, t.shape, tuple(t.stages)) for t in trials(*grid.split())}) == 1


@pytest.mark.parametrize("model", ["sdaic", "dgsn", "dgsn-plus", "svm-poly"])
def test_every_number_that_has_an_effect_is_in_the_id(model):
    base = trial(f"model={model}")
    numbers = {key: value for key, value in base.settings.items() if type(value) in (int, float)}
    for key, value in numbers.items():
        assert (
            trial(f"model={model}", f"{key}={value + 1 if type(value) is int else value / 2 + 0.003}").id
            != base.id
        )
    assert len(numbers) >= 4


def test_a_relative_import_outside_a_package_is_left_for_python_to_refuse(tmp_path, monkeypatch):
    (tmp_path / "loose.py").write_text("from . import other\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert trial("model.module=loose.Module").id != trial().id


def test_precision_and_data_are_in_the_id_and_in_the_stages():
    grid = trials("precision=auto,fp32", "data=rectangles,mnist-rot", "data.source=original,rebuilt")
    assert len({t.id for t in grid}) == len({t.stages[0] for t in grid}) == 8


def test_a_batch_size_for_fine_tuning_shares_stages_and_leaves_earlier_ids_alone():
    unset, same, small = trials("model=dbn", "model.batch_size=40", "model.finetune_batch_size=null,40,8")
    assert unset.id == same.id != small.id
    assert unset.shape == same.shape != small.shape
    assert unset.stages == small.stages
    assert "model.finetune_batch_size" not in unset.settings
    assert filled(unset.settings)["model.finetune_batch_size"] is None


def test_stages_are_shared_across_depths_rates_and_with_probes():
    deep, shallow = (
        trial("model=sdaic"),
        trial("model=sdaic", "model.depth=2", "model.lr=0.1", "model.epochs=3"),
    )
    assert deep.stages[:2] == shallow.stages
    assert trial("model=probe").stages == deep.stages[:1]
    other = trial("model=sdaic", "model.decoder_bias=zero").stages
    assert [a == b for a, b in zip(deep.stages, other)] == [True, False, False]


@given(st.floats(0, 0.99), st.floats(1e-9, 1), st.integers(0, 2**40))
def test_a_trial_keeps_its_id_through_a_job_file(alpha, lr, seed):
    base = trial()
    made = Trial(model_settings("sdaic", alpha=alpha, lr=lr), base.data, seed, "auto", base.data_checksum)
    assert Trial.from_json(made.to_json()).id == made.id


def test_a_job_that_was_queued_with_a_deleted_setting_reads_as_todays_trial():
    today = trial("model=dgsn-plus")
    queued = today.to_json()
    queued["model"]["warm_up"] = 0.02
    assert Trial.from_json(queued).id == today.id


def test_a_stored_variant_of_dgsn_plus_gains_the_settings_that_are_newer_than_it():
    today = model_settings("dgsn-plus", variant="mine.Plus").model_dump()
    stored = {key: value for key, value in today.items() if key not in ("laterals", "pseudo_label_weight")}
    model = parse_model(stored)
    assert (model.lightning_module, model.laterals) == ("DGSNPlusTraining", False)


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"variant": "mine.Plus", "corruption": "masked"}, "model.corruption"),
        ({"variant": "dgsn"}, "model=dgsn"),
    ],
)
def test_the_settings_of_dgsn_plus_are_checked_under_any_variant(given, named):
    with pytest.raises(UserError, match=named):
        model_settings("dgsn-plus", **given)
