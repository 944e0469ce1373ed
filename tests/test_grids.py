"""Which trials a command line or a sweep file stands for."""

import pytest

from denoiselab.cli import parse
from denoiselab.commands.train import make_plan

SWEEP = """
scale: paper
fixed: {model.width: 8, seed: [0, 1]}
grids:
  - {model: [sda, dbn], data: [digits, rectangles], model.alpha: [0.1, 0.2]}
  - {model: dgsn, model.depth: "range(1,4)", model.width: 5, model.lr: 1e-3, seed: 0}
"""


def plan(*argv):
    return make_plan(parse([str(word) for word in argv]))


def values(planned, *keys):
    return {tuple(trial.settings.get(key) for key in keys) for trial in planned.trials}


@pytest.fixture
def sweep(tmp_path):
    (tmp_path / "mine.yaml").write_text(SWEEP)
    return tmp_path / "mine.yaml"


def test_a_grid_is_the_product_of_its_axes_where_they_apply():
    planned = plan("train", "model=sda,dgsn", "-m", "model.sigma=0,0.1,0.2", "seed=range(2)")
    assert values(planned, "model.name", "model.sigma", "seed") == {
        (name, sigma, seed)
        for name, sigma in [("sda", None), *zip(3 * ["dgsn"], [0, 0.1, 0.2])]
        for seed in (0, 1)
    }


def test_interpolations_follow_the_axes():
    planned = plan(
        "train",
        "-m",
        "model=dgsn",
        "model.depth=2,4",
        "seed=1,3",
        "model.width='${denoiselab.times:10,${seed}}'",
    )
    assert values(planned, "model.walkbacks", "model.width") == {(4, 10), (4, 30), (8, 10), (8, 30)}


def test_glob_lists_a_groups_files():
    assert values(plan("train", "-m", "model=glob(svm*)"), "model.kernel") == {("rbf",), ("poly",)}


def test_a_sweep_is_the_union_of_its_grids(sweep):
    planned = plan("sweep", sweep)
    assert len(planned.trials) == 2 * 2 * 2 + 2 * 2 + 3  # a DBN has no alpha
    assert values(plan("sweep", sweep, "model=dgsn"), "model.walkbacks", "model.width", "model.lr") == {
        (2, None, 0.001),
        (4, 5, 0.001),
        (6, 5, 0.001),
    }


def test_model_and_data_filter_and_other_overrides_replace(sweep):
    whole, filtered = plan("sweep", sweep), plan("sweep", sweep, "data=rectangles", "model=sda,dgsn")
    assert values(filtered, "model.name", "data.name") == {("sda", "rectangles")}
    assert {trial.id for trial in filtered.trials} < {trial.id for trial in whole.trials}
    assert (filtered.manifests[0].filters, filtered.manifests[0].changes) == (
        ["data=rectangles", "model=sda,dgsn"],
        [],
    )

    changed = plan("sweep", sweep, "model.alpha=0.5", "model.epochs=2", "tracking=none")
    assert values(changed, "model.name", "model.alpha", "model.epochs") == {
        ("sda", 0.5, 2),
        ("dbn", None, 2),
        ("dgsn", None, 2),
    }
    assert changed.manifests[0].changes == ["model.alpha=0.5", "model.epochs=2"]


def test_an_including_sweep_trains_shared_trials_once_and_its_changes_leave_the_papers_scale(sweep):
    (sweep.parent / "other.yaml").write_text("extends: mine.yaml\nscale: paper\ngrids: [{model: mlp}]")
    both = sweep.parent / "both.yaml"
    both.write_text("include: [mine.yaml, other.yaml]")
    planned = plan("sweep", both)
    assert len(planned.trials) == 16
    assert [(m.name, m.launch, m.scale, len(m.trials)) for m in planned.manifests] == [
        ("mine", "both", "paper", 15),
        ("other", "both", "paper", 16),
    ]
    both.write_text(
        "include: [mine.yaml]\nchanges: [{where: {model.alpha: 0.2, model: sda}, set: {model.width: 3}}]"
    )
    planned = plan("sweep", both)
    assert values(planned, "model.name", "model.width") == {
        ("sda", 3),
        ("dbn", 8),
        ("dgsn", 5),
        ("dgsn", None),
    }
    assert planned.manifests[0].scale == "custom"


def test_the_manifests_command_finishes_the_launch_and_retrains_nothing():
    planned = plan("train", "-m", "seed=range(2)", "retrain=true", "--dry-run")
    assert planned.manifests[0].command == "denoiselab train -m 'seed=range(2)'"


def test_hydra_answers_cfg_and_help(cli):
    assert "walkbacks: 4" in cli("train", "model=dgsn", "model.depth=2", "--cfg", "job", "--resolve").out
    assert "svm-poly" in cli("train", "--help").out
