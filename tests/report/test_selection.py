import pytest
from hypothesis import given
from hypothesis import strategies as st
from report.made import Made

from denoiselab.report import sheets
from denoiselab.report.editions import selected_trials, trials_to_keep
from denoiselab.report.selection import Validated, ranked


def shown(exhibit):
    """The first line of each row, as text and marks."""
    lines = [line for line in sheets.sheet(exhibit).lines if not line.minor]
    return [[f"{entry.text} {entry.marks}".strip() for entry in line.entries] for line in lines]


def test_a_cell_shows_the_best_mean_validation_error_not_the_best_seed_or_test_error(made):
    lucky = [made.trial(width=1, seed=0, valid=1, test=1), made.trial(width=1, seed=1, valid=9, test=1)]
    steady = [made.trial(width=2, seed=0, valid=4, test=6), made.trial(width=2, seed=1, valid=5, test=8)]
    made.launch(lucky + steady)
    cell = made.cell()
    assert cell.shown.trials == steady
    assert cell.mean("test_error") == 7
    assert cell.spread("test_error") == pytest.approx(2**0.5)


def test_ties_go_to_validation_loss_and_then_to_the_id():
    tied = [
        [Validated(id, "finished", 2.0, loss)]
        for id, loss in [("a", 0.5), ("c", 0.4), ("b", 0.4), ("0", None)]
    ]
    assert ranked(tied) == [2, 1, 0, 3]


def test_equal_counts_of_mistakes_tie_whatever_the_rounding():
    first = [Validated("a", "finished", 0.1, 0.1), Validated("b", "finished", 0.2, 0.1)]
    second = [Validated("c", "finished", 0.15, 0.9), Validated("d", "finished", 0.15, 0.9)]
    assert (0.1 + 0.2) / 2 > 0.15
    assert ranked([first, second]) == [0, 1]


@given(st.lists(st.integers(0, 100), min_size=4, max_size=4))
def test_test_errors_change_no_selection(errors):
    made = Made()
    trials = [made.trial(width=w, valid=v, test=t) for w, (v, t) in enumerate(zip([3, 2, 2, 4], errors))]
    made.launch(trials)
    assert selected_trials(made.results) == {min(trials[1].id, trials[2].id)}


@pytest.mark.parametrize(("status", "mark"), [("diverged", "d"), ("collapsed", "d"), ("missing", "m")])
def test_one_bad_seed_keeps_its_setting_out_and_is_marked(made, status, mark):
    better = [made.trial(width=1, valid=1, test=1), made.trial(width=1, seed=1, valid=1, status=status)]
    made.launch([*better, made.trial(width=2, test=6), made.trial(width=2, seed=1, test=8)])
    assert shown(made.exhibit()) == [["digits", f"7.00 {mark}"]]
    assert shown(made.exhibit("settings"))[1][2:5] == ["width=1", "", f"1 of 2 {status}"]


def test_a_table_shows_no_figure_for_a_collapsed_cell_but_a_plot_does(made):
    trials = [made.trial(width=1, valid=88, test=89, status="collapsed")]
    made.launch(trials, tables={"table": {}}, figures={"plot": {"x": "model.width"}})
    assert shown(made.exhibit("table")) == [["digits", "collapsed"]]
    assert made.cell("table").mean("test_error") is None
    assert (made.cell("plot").mean("test_error"), made.cell("plot").status) == (89, "collapsed")


def test_a_trial_deleted_in_mlflow_stays_out(made):
    best, other = made.trial(width=1, valid=1), made.trial(width=2)
    made.launch([best, other])
    made.results.deleted.add(made.results.records.pop(best.id).trial)
    assert selected_trials(made.results) == {other.id}


def test_a_table_may_select_on_another_validation_measure(made):
    trials = [made.trial(lr=lr, valid=lr, measures={"valid_correlation": 1 / lr}) for lr in (1, 2)]
    made.launch(trials, tables={"best": {"select": "valid_correlation"}})
    assert made.cell().shown.trials == trials[1:]


@pytest.mark.parametrize(
    ("rates", "winner", "edges"),
    [((1, 2, 3), 3, ["model.lr"]), ((1, 2, 3), 1, ["model.lr"]), ((1, 2, 3), 2, []), ((0, 1, 2), 0, [])],
)
def test_a_winner_at_the_end_of_an_axis_is_marked(made, rates, winner, edges):
    made.launch([made.trial(lr=lr, valid=1 if lr == winner else 5) for lr in rates])
    assert made.cell().edges == edges


def test_a_stray_trial_enters_no_table(made):
    made.trial(width=1, valid=0)
    made.launch([launched := made.trial(width=2)])
    assert selected_trials(made.results) == {launched.id}


def test_filtered_launches_fill_one_table_and_the_latest_takes_a_whole_cell(made):
    old = [made.trial("sda", lr=1, valid=1, test=1), made.trial("dbn", test=2)]
    made.launch(old, name="daic-table1", launch="papers")
    made.launch([made.trial("sda", lr=2, valid=9, test=9)], name="daic-table1", filters=["model=sda"])
    assert shown(made.exhibit("table1")) == [["digits", "2.00", "9.00"]]


def test_a_launch_of_the_whole_sweep_retires_cells_that_it_no_longer_has(made):
    made.launch([made.trial("sda"), made.trial("dbn")])
    made.launch([made.trial("dbn")])
    assert made.cell().place["network"] == "DBN-3"


def test_other_scales_changes_and_sources_get_tables_of_their_own(made):
    def launch(error, source="original", **fields):
        made.launch(
            [made.trial("sdaic", "mnist-rot", test=error, lr=error, source=source)], "daic-depth", **fields
        )

    launch(1)
    launch(2, source="rebuilt", changes=["data.source=rebuilt"])
    launch(3, scale="reduced", launch="laptop")
    launch(4, scale="reduced", launch="phone")
    launch(5, changes=["model.lr=5"])
    found = {c.exhibits[0].cells[0].mean("test_error"): c.edition for c in made.chapters()}
    assert {error: edition.caveats for error, edition in found.items()} == {
        1: [],
        2: ["rebuilt data"],
        3: ["reduced size"],
        4: ["reduced size"],
        5: ["changed settings"],
    }
    assert len({edition.slug for edition in found.values()}) == 5


def test_each_file_given_to_a_custom_sweep_gets_its_own_tables_and_is_no_change(made):
    for name in ("a", "b"):
        made.launch([made.trial(data=name, source="file")], changes=[f"data.path={name}.csv"])
    assert [sheets.caption(c.exhibits[0]) for c in made.chapters()] == [
        "mine; data.path=b.csv",
        "mine; data.path=a.csv",
    ]


def test_a_set_with_one_form_stands_beside_both_sources(made):
    for source in ("original", "rebuilt"):
        made.launch([made.trial(data="rectangles", source=source)], filters=["data=rectangles"])
    made.launch([made.trial(data="mnist-basic")], filters=["data=mnist-basic"])
    rows = [[row[0] for row in shown(chapter.exhibits[0])] for chapter in made.chapters()]
    assert rows == [["mnist-basic", "rectangles"], ["mnist-basic", "rectangles r"]]


@pytest.mark.parametrize("tables", [{}, {"best": {"rows": "network", "columns": []}}])
def test_errors_on_different_data_never_compete(made, tables):
    trials = [made.trial(data="mnist"), made.trial(), made.trial(settings={"data.train_rows": 50})]
    made.launch(trials, tables=tables)
    assert [len(cell.settings) for cell in made.exhibit().cells] == [1, 1, 1]


def test_files_of_one_name_in_two_folders_never_compete(made):
    first = made.trial(data="table", source="file")
    made.launch([first, first.model_copy(update={"id": first.id[:-1] + "1"})])
    assert shown(made.exhibit()) == [["table", "5.00"], ["table (2)", "missing"]]


def test_folds_are_selected_by_themselves_and_then_pooled(made):
    trials = [
        made.trial("sdaic", f"ocr-letters/{fold}", lr=lr, valid=abs(lr - fold), test=10 * lr)
        for fold in (1, 2, 3, 4, 5)
        for lr in (1, 4)
    ]
    made.launch(trials, name="daic-table1")
    pooled = made.exhibit("table1").cells[-1]
    assert pooled.mean("test_error") == (10 + 10 + 40 + 40 + 40) / 5
    assert (pooled.test_rows, pooled.paper.value) == (5000, 9.56)


def test_a_pooled_cell_is_on_the_edge_if_one_of_its_folds_is(made):
    trials = [
        made.trial("sdaic", f"ocr-letters/{fold}", lr=lr, valid=abs(lr - fold))
        for fold in (1, 2)
        for lr in (1, 2, 3)
    ]
    made.launch(trials, name="daic-table1")
    assert [cell.edges for cell in made.exhibit("table1").cells] == [["model.lr"], [], ["model.lr"]]


def test_some_of_the_folds_are_not_set_beside_the_published_pool(made):
    made.launch([made.trial("sdaic", f"ocr-letters/{fold}") for fold in (1, 2)], name="daic-table1")
    assert shown(made.exhibit("table1"))[-1][0] == "ocr-letters, pooled (2 of 5 folds)"
    assert made.exhibit("table1").cells[-1].paper is None


def test_the_published_number_is_for_the_papers_data_not_a_file_of_that_name(made):
    made.launch([made.trial("dgsn", "mnist-basic"), made.trial("dgsn", "mnist", source="file")])
    assert [cell.paper and cell.paper.value for cell in made.exhibit().cells] == [None, 2.40]


def test_pruning_spares_a_setting_that_may_yet_win(made):
    winner = [made.trial(width=1, seed=seed, valid=2) for seed in (0, 1)]
    loser = [made.trial(width=2, seed=seed, valid=3) for seed in (0, 1)]
    waiting = [made.trial(width=3, valid=1), made.trial(width=3, seed=1, status="missing")]
    made.launch(winner + loser + waiting)
    assert trials_to_keep(made.results) == {trial.id for trial in winner + waiting}
