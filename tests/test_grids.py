"""Which trials a command line or a sweep file stands for."""

import pytest
from sklearn.datasets import load_iris

from denoiselab.cli import parse
from denoiselab.commands.train import make_plan
from denoiselab.errors import UserError
from denoiselab.settings.catalogue import MODELS
from denoiselab.settings.compose import model_settings
from denoiselab.sweep.sweep_file import read_sweeps
from denoiselab.workspace import Workspace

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


@pytest.mark.parametrize(
    ("sweep", "seeds"),
    [("sort(range(9,0,-4))", [1, 5, 9]), ("sort(sweep=range(0,5,2),reverse=true)", [4, 2, 0])],
)
def test_sorting_a_range_keeps_its_values(sweep, seeds):
    assert [trial.seed for trial in plan("train", "-m", f"seed={sweep}").trials] == seeds


@pytest.mark.parametrize(
    "override", ['+hydra.sweeper.params={seed:"4,5"}', "+hydra.sweeper.params.seed='range(4,6)'"]
)
def test_sweeper_params_on_the_command_line_are_axes(override):
    assert [trial.seed for trial in plan("train", "-m", override).trials] == [4, 5]


@pytest.fixture
def configs(tmp_path):
    (tmp_path / "experiment").mkdir()

    def write(name, text):
        header = "defaults: [config, _self_]" if name == "primary" else "# @package _global_"
        (tmp_path / f"{name}.yaml").write_text(f"{header}\n{text}")
        return ["-cd", tmp_path, *(["-cn", name] if name == "primary" else [])]

    return write


def test_sweeper_params_in_a_config_are_axes_that_the_command_line_replaces(configs, capsys):
    primary = configs(
        "primary", "hydra: {sweeper: {params: {model: 'sda,dbn', seed: '1,2', model.depth: 2}}}"
    )
    assert len(plan("train", "-m", *primary).trials) == 4
    planned = plan("train", "-m", "seed=7", *primary)
    assert values(planned, "model.name", "model.depth", "seed") == {("sda", 2, 7), ("dbn", 2, 7)}
    assert len(plan("train", *primary).trials) == 1
    assert "without -m" in capsys.readouterr().err


def test_an_experiment_file_sets_the_groups_the_settings_the_grid_and_the_launch(configs):
    text = """
defaults: [override /model: dgsn, override /cluster: parallel]
units: 24
model: {width: "${units}", lr: 0.1}
tracking: none
hydra: {mode: MULTIRUN, sweeper: {params: {model.sigma: "0,0.2"}}}
"""
    planned = plan("train", "+experiment=noise", "model.lr=0.3", *configs("experiment/noise", text))
    assert values(planned, "model.width", "model.sigma", "model.lr") == {(24, 0, 0.3), (24, 0.2, 0.3)}
    assert (planned.multirun, planned.config.tracking) == (True, "none")
    assert "joblib" in planned.config.hydra.launcher._target_


def test_a_grid_over_experiments_may_not_differ_in_the_launch(configs):
    configs("experiment/a", "seed: 3")
    folder = configs("experiment/b", "seed: 4")
    assert values(plan("train", "-m", "+experiment=a,b", *folder), "seed") == {(3,), (4,)}
    configs("experiment/b", "device: cpu")
    with pytest.raises(UserError, match="set device"):
        plan("train", "-m", "+experiment=a,b", *folder)


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("epochs: 3", "Did you mean model.epochs"),
        ("a: {b: 1, c: 2}\nseed: ${a.b}", "a.c is no setting"),
        ("hydra: {run: {dir: here}}", "hydra.run.dir would have no effect"),
        ("hydra: {callbacks: {mine: {_target_: a.B}}}", "hydra.callbacks"),
    ],
)
def test_a_key_without_effect_in_a_primary_config_is_refused(configs, text, phrase):
    with pytest.raises(UserError, match=phrase):
        plan("train", *configs("primary", text))


def test_an_added_key_counts_where_an_interpolation_refers_to_it():
    assert values(plan("train", "+units=12", "model.width=${units}"), "model.width") == {(12,)}


def test_an_extension_of_custom_adds_its_grids_on_the_same_data(tmp_path):
    load_iris(as_frame=True).frame.to_csv(tmp_path / "iris.csv")
    mine = tmp_path / "mine.yaml"
    mine.write_text(f"extends: custom\nfixed: {{data.path: {tmp_path}/iris.csv}}\ngrids: [{{model: probe}}]")
    custom = {trial.id for trial in plan("sweep", "custom", f"data.path={tmp_path}/iris.csv").trials}
    (added,) = [trial for trial in plan("sweep", mine).trials if trial.id not in custom]
    assert (added.model.name, added.data.label_in_tables) == ("probe", "iris")
    mine.write_text("extends: custom\ngrids: [{model: probe}]")
    assert values(plan("sweep", mine, "data=digits", "model=probe,mlp"), "data.name") == {("digits",)}


def test_an_extension_of_a_sweep_that_includes_others_keeps_them_and_their_changes(tmp_path):
    mine = tmp_path / "mine.yaml"
    mine.write_text("extends: beyond-laptop\ngrids: [{model: mlp, data: rectangles}]")
    planned = plan("sweep", mine)
    assert planned.trials[1:] == plan("sweep", "beyond-laptop").trials
    assert (planned.trials[0].model.name, planned.trials[0].model.width) == ("mlp", 256)


def test_an_included_sweep_may_take_other_grids_for_its_tables(cli, tmp_path, workspace):
    part = "{sweep: daic-depth, grids: [{model: svm-rbf, model.C: [1, 2], data.train_rows: 200}]}"
    (tmp_path / "few.yaml").write_text(f"include: [{part}]")
    assert cli("sweep", tmp_path / "few.yaml", "tracking=none").code == 0
    (manifest,) = Workspace.open().manifests()
    assert (manifest.name, list(manifest.tables), len(manifest.trials)) == ("daic-depth", ["depth"], 2)


def test_a_sweep_that_is_included_twice_has_one_manifest_and_its_trials_keep_their_order(tmp_path):
    order = [("daic-depth", 1), ("daic-table1", 2), ("daic-depth", [3, 1])]
    parts = [f"{{sweep: {name}, grids: [{{model: svm-rbf, model.C: {C}}}]}}" for name, C in order]
    (tmp_path / "twice.yaml").write_text(f"include: [{', '.join(parts)}]")
    planned = plan("sweep", tmp_path / "twice.yaml")
    assert [trial.model.C for trial in planned.trials] == [1, 2, 3]
    listed = [(m.name, [trial.settings["model.C"] for trial in m.trials]) for m in planned.manifests]
    assert listed == [("daic-depth", [1, 3]), ("daic-table1", [2])]


def test_two_included_files_of_one_name_keep_their_own_tables(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "mine.yaml").write_text(f"grids: [{{model: svm-rbf}}]\ntables: {{{name}: {{}}}}")
    (tmp_path / "both.yaml").write_text("include: [a/mine.yaml, b/mine.yaml]")
    assert [list(m.tables) for m in plan("sweep", tmp_path / "both.yaml").manifests] == [["a"], ["b"]]


def test_core_takes_its_points_from_the_full_sweeps_and_owes_nothing_to_a_default():
    def points(*sweeps):
        trials = [trial for name in sweeps for trial in plan("sweep", name, "data.source=rebuilt").trials]
        return {str(sorted((trial.settings | {"seed": 0}).items())) for trial in trials}

    assert points("core") <= points("papers", "beyond")
    for sweep in read_sweeps("core")[1:]:
        for grid in sweep.grids:
            for name in grid["model"] if isinstance(grid["model"], list) else [grid["model"]]:
                default = dict(model_settings(name))
                stated = {key: values for key in default if (values := grid.get(f"model.{key}")) is not None}
                first = {key: value[0] if isinstance(value, list) else value for key, value in stated.items()}
                unstated = model_settings(name, **first).effective().keys() - stated.keys()
                assert unstated <= {"name", *MODELS[name].definition}
