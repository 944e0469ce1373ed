"""What a search draws, given made-up validation errors. tests/cluster/test_search.py trains some."""

import math
from collections import Counter
from statistics import median

import pytest

from denoiselab.cli import parse
from denoiselab.commands.train import make_plan
from denoiselab.errors import UserError

RATE = "model.lr=tag(log,interval(1e-4,1))"


def near_a_hundredth(trial):
    return abs(math.log10(trial.settings["model.lr"]) + 2)


def searched(*argv, error=near_a_hundredth):
    plan = make_plan(parse([str(word) for word in argv]))
    while plan.draw({trial.id: error(trial) for trial in plan.trials}.get):
        pass
    return plan.trials


def drawn(*overrides, **options):
    return searched("train", "-m", "model=sda", *overrides, **options)


def values(trials, *keys):
    return [
        trial.settings[keys[0]] if len(keys) == 1 else tuple(map(trial.settings.get, keys))
        for trial in trials
    ]


def test_tpe_moves_towards_low_errors_and_random_draws_do_not():
    tpe, random = (drawn(RATE, "search.trials=32", f"search.sampler={name}") for name in ("tpe", "random"))
    # Even draws over four decades lie one decade from the middle, in the median.
    assert median(map(near_a_hundredth, tpe[16:])) < 0.6 < median(map(near_a_hundredth, random))
    assert random == drawn(RATE, "search.trials=32", "search.sampler=random", error=lambda trial: 1)


@pytest.mark.parametrize("sampler", ["tpe", "random"])
def test_a_larger_search_begins_with_the_smaller_one_and_another_seed_does_not(sampler):
    space = [RATE, "model.alpha=interval(0,0.5)", f"search.sampler={sampler}"]
    small = drawn(*space, "search.trials=11")
    assert len(small) == 11
    assert drawn(*reversed(space), "search.trials=20")[:11] == small
    assert drawn(*space, "search.trials=11", "search.seed=1") != small


def test_the_order_of_a_list_does_not_change_the_search():
    first, second = (
        drawn(RATE, f"model.masking={words}", "search.trials=4")
        for words in ("exact,independent", "independent,exact")
    )
    assert first == second


def test_a_round_waits_for_every_trial_of_the_last():
    plan = make_plan(parse(["train", "-m", RATE, "search.trials=7", "search.per_round=3", "seed=0,1"]))
    assert (len(plan.trials), plan.undrawn()) == (6, 8)
    assert plan.draw({trial.id: 1 for trial in plan.trials[1:]}.get) == []
    assert len(plan.draw(lambda trial: 1)) == 6


def test_values_keep_to_their_kind_and_bounds_and_have_few_digits():
    space = ["model.alpha=interval(0.4,0.43)", "model.width=interval(8,64)", "model.depth=range(1,6,2)"]
    space += ["model.masking=choice(exact,independent)", "model.epochs=tag(log,range(1,1001))"]
    trials = drawn(RATE, *space, "search.trials=40", "search.sampler=random")
    assert all(1e-4 <= rate <= 1 and rate == float(f"{rate:.2g}") for rate in values(trials, "model.lr"))
    assert set(values(trials, "model.alpha")) <= {thousandths / 1000 for thousandths in range(400, 431)}
    assert set(values(trials, "model.width")) <= set(range(8, 65))
    assert set(values(trials, "model.depth")) == {1, 3, 5}
    assert set(values(trials, "model.masking")) == {"exact", "independent"}
    assert median(values(trials, "model.epochs")) < 150  # about 30; on an even scale 500


def test_a_search_repeats_no_setting_and_ends_when_it_has_had_all():
    space = ["model.lr=0.01,0.1,1", "model.depth=1,2", "model.alpha=interval(0,0.5)"]  # RBMs ignore alpha
    trials = searched("train", "-m", "model=dbn", *space, "search.trials=50", "search.per_round=4")
    assert sorted(values(trials, "model.depth", "model.lr")) == [
        (d, r) for d in (1, 2) for r in (0.01, 0.1, 1)
    ]


def test_settings_share_their_stages_although_these_are_drawn_from_intervals():
    trials = drawn(RATE, "model.pretrain_lr=tag(log,interval(1e-5,0.1))", "search.trials=16")
    assert len({trial.stages[0] for trial in trials}) <= 8


def test_each_model_and_data_set_has_its_own_search_and_each_setting_every_seed():
    apart = ["model=sda,dgsn", "data.train_rows=100,200", "model.depth=1,2", "search.each=model.depth"]
    trials = searched("train", "-m", *apart, RATE, "seed=3,4", "search.trials=3")
    keys = ["model.name", "data.train_rows", "model.depth"]
    assert list(Counter(values(trials, *keys)).values()) == [6] * 8
    assert set(Counter(values(trials, *keys, "model.lr")).values()) == {2}


def test_a_sweep_file_searches_and_the_command_line_says_how_far(tmp_path):
    (tmp_path / "mine.yaml").write_text("""
search: {trials: 3}
fixed: {model.lr: "tag(log, interval(0.001, 0.1))"}
grids: [{model: sda}, {model: dgsn, search.trials: 5}, {model: mlp, model.lr: 0.5}]
""")
    (tmp_path / "outer.yaml").write_text("include: [mine.yaml]\nsearch: {trials: 2}")

    def counts(file, *overrides):
        return Counter(values(searched("sweep", tmp_path / file, *overrides), "model.name"))

    assert counts("mine.yaml") == {"sda": 3, "dgsn": 5, "mlp": 1}
    assert counts("mine.yaml", "search.trials=9") == {"sda": 9, "dgsn": 9, "mlp": 1}
    assert counts("outer.yaml") == {"sda": 2, "dgsn": 5, "mlp": 1}


def test_an_experiment_file_holds_a_search_and_one_for_optunas_plug_in_is_told_how(tmp_path):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment/ours.yaml").write_text("""# @package _global_
defaults: [override /model: sda]
search: {trials: 10}
hydra: {mode: MULTIRUN, sweeper: {params: {model.lr: "tag(log, interval(1e-4, 1))"}}}
""")
    assert searched("train", "-cd", tmp_path, "+experiment=ours") == drawn(RATE, "search.trials=10")
    for text in ("defaults: [override /hydra/sweeper: optuna]", "hydra: {sweeper: {n_trials: 4}}"):
        (tmp_path / "experiment/theirs.yaml").write_text(f"# @package _global_\n{text}")
        with pytest.raises(UserError, match=r"search\.trials=32"):
            searched("train", "-m", "-cd", tmp_path, "+experiment=theirs")
