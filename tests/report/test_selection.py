"""Which setting a cell shows, and whose weights are kept."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from report.made import Made, ids

from denoiselab.report.keep import selected_trials, trials_to_keep
from denoiselab.report.select import rank_trials


def test_a_cell_shows_the_best_mean_validation_error_not_the_best_seed_or_test_error(made):
    lucky = [made.trial(width=1, seed=0, valid=1, test=1), made.trial(width=1, seed=1, valid=9, test=1)]
    steady = [made.trial(width=2, seed=0, valid=4, test=6), made.trial(width=2, seed=1, valid=5, test=8)]
    made.launch(lucky + steady)
    cell = made.cell()
    assert (cell["trials"], cell["test_error"]) == (ids(steady), 7)
    assert cell["sd"] == pytest.approx(2**0.5)


def test_ties_go_to_validation_loss_and_then_to_the_id(made):
    trials = [made.trial(width=width, loss=loss) for width, loss in enumerate([0.5, 0.4, 0.4, None])]
    made.launch(trials)
    ranking = [setting["trial"] for setting in made.cell()["ranking"]]
    assert ranking == [*sorted(ids(trials[1:3])), trials[0].id, trials[3].id]


def test_equal_counts_of_mistakes_tie_whatever_the_rounding(made):
    first = [made.trial(width=1, seed=seed, valid=valid, loss=0.1) for seed, valid in enumerate([0.1, 0.2])]
    made.launch(first + made.seeds(width=2, errors=[5, 5], valid=0.15, loss=0.9))
    assert (0.1 + 0.2) / 2 > 0.15
    assert made.cell()["trials"] == ids(first)


@settings(max_examples=8)
@given(st.lists(st.integers(0, 100), min_size=4, max_size=4))
def test_test_errors_change_no_selection(errors):
    made = Made()
    trials = [made.trial(width=w, valid=v, test=t) for w, (v, t) in enumerate(zip([3, 2, 2, 4], errors))]
    made.launch(trials)
    assert selected_trials(made.results) == {min(trials[1].id, trials[2].id)}


@pytest.mark.parametrize("status", ["diverged", "collapsed"])
def test_a_setting_that_failed_on_one_seed_ranks_behind_those_that_did_not(made, status):
    better = [made.trial(width=1, valid=1, test=1), made.trial(width=1, seed=1, test=90, status=status)]
    made.launch(better)
    assert made.lines() == [["digits", "1.00 d"]]
    made.launch(made.seeds(width=2, errors=[6, 8]))
    assert made.lines() == [["digits", "7.00 d"]]


def test_a_cell_shows_its_finished_seeds_while_others_have_not_run(made):
    made.launch([made.trial(test=3), made.trial(seed=1, status="missing")])
    assert made.lines() == [["digits", "3.00 m"]]


@pytest.mark.parametrize(("valid", "winner"), [(3, 3), (1, 1)])
def test_settings_with_unequal_seeds_are_compared_on_those_that_they_share(made, valid, winner):
    # Seed 0 is a lucky one: the first setting has 2 on it, and 6 on average.
    trials = [made.trial(width=1, seed=seed, valid=error) for seed, error in enumerate([2, 8, 8])]
    made.launch([*trials, made.trial(width=2, valid=valid)])
    assert made.cell()["seeds"] == winner
    assert made.lines() == [["digits", "5.00 u"]]


def test_a_collapsed_trial_is_never_selected_but_a_plot_draws_it(made):
    trials = [made.trial(width=1, valid=0, test=89, status="collapsed")]
    made.launch(trials, tables={"table": {}}, figures={"plot": {"x": "model.width"}})
    assert made.lines("table") == [["digits", "collapsed"]]
    assert (made.cell("plot")["test_error"], made.cell("plot")["status"]) == (89, "collapsed")
    assert not selected_trials(made.results)


def test_a_trial_deleted_in_mlflow_stays_out(made):
    best, other = made.trial(width=1, valid=1), made.trial(width=2)
    made.launch([best, other])
    made.results.deleted.add(made.results.records.pop(best.id).trial)
    assert selected_trials(made.results) == {other.id}


def test_a_table_may_select_on_another_validation_measure(made):
    trials = [made.trial(lr=lr, valid=lr, measures={"valid_correlation": 1 / lr}) for lr in (1, 2)]
    made.launch(trials, tables={"best": {"select": "valid_correlation"}})
    assert made.cell()["trials"] == ids(trials[1:])


@pytest.mark.parametrize(
    ("rates", "winner", "edges"),
    [((1, 2, 3), 3, ["model.lr"]), ((1, 2, 3), 1, ["model.lr"]), ((1, 2, 3), 2, []), ((0, 1, 2), 0, [])],
)
def test_a_winner_at_the_end_of_an_axis_is_marked(made, rates, winner, edges):
    made.launch([made.trial(lr=lr, valid=1 if lr == winner else 5) for lr in rates])
    assert made.cell()["edges"] == edges


def test_a_stray_trial_enters_no_table(made):
    made.trial(width=1, valid=0)
    made.launch([launched := made.trial(width=2)])
    assert selected_trials(made.results) == {launched.id}


def test_pruning_spares_a_setting_that_may_yet_win(made):
    winner, loser = (made.seeds(width=valid, valid=valid, errors=[5, 5]) for valid in (2, 3))
    waiting = [made.trial(width=4, valid=4), made.trial(width=4, seed=1, status="missing")]
    made.launch(winner + loser + waiting)
    assert trials_to_keep(made.results) == set(ids(winner + waiting))


def test_pruning_spares_what_won_a_table_before_a_better_launch_or_an_edit(made):
    narrow, wide, loser = (
        made.trial(width=1, valid=4),
        made.trial(width=2, valid=3),
        made.trial(width=2, lr=1),
    )
    made.launch([narrow, wide, loser], tables={"by-width": {"columns": "model.width"}})
    made.launch([best := made.trial(width=3, valid=1)], tables={"best": {}})
    assert trials_to_keep(made.results) == set(ids([narrow, wide, best]))


@pytest.mark.parametrize(
    ("network", "rows", "winner"),
    [(18.5, 200, "boosting"), (17, 200, "network"), (18.5, 2000, "network"), (21, 200, "boosting")],
)
def test_the_best_baseline_wins_unless_it_trails_by_a_standard_error(network, rows, winner):
    """Near 20 %, a difference has a standard error of 2.3 points on 600 rows, and 0.7 on 6,000."""
    errors = {"network": network, "boosting": 20, "logistic": 20.1}
    trials = pd.DataFrame(
        {"cell": "table", "setting_id": name, "seed": fold, "trial": f"{name} {fold}", "status": "finished"}
        | {"valid_error": error, "valid_rows": None if name == "network" else rows}
        for name, error in errors.items()
        for fold in range(3)
    )
    assert rank_trials(trials)["setting_id"][0] == winner
