"""Which trials share a table, a row and a cell."""

import pytest
from report.made import ids

from denoiselab.report.keep import lean
from denoiselab.report.tables import pivot
from denoiselab.settings.compose import model_settings

FULL = {"width": 1000, "epochs": 500, "sigma": 0.1, "source": "rebuilt"}


def bold(view):
    return [text.text for line in pivot(view).lines for text in line.texts if text.style == "bold"]


def test_an_edited_sweep_adds_to_its_table_and_takes_nothing_out(made):
    made.launch([made.trial("sda", lr=1, valid=1, test=1), made.trial("dbn", test=2)], tables={"t": {}})
    made.launch([made.trial("sda", lr=2, valid=9, test=9)], tables={"t": {}})
    assert made.lines("t") == [["digits", "2.00", "1.00"]]
    assert len(lean(made.results).records) == 3


def test_trials_that_an_edit_withdrew_before_they_ran_are_not_missing(made):
    made.launch([made.trial(lr=1, status="missing")])
    made.launch([made.trial(lr=2)])
    assert made.lines() == [["digits", "5.00"]]
    assert not made.report().sections[0].advice


def test_a_launch_of_one_sweep_at_two_scales_withdraws_nothing(made):
    made.launch([made.trial(lr=1), made.trial(lr=2, status="missing")])
    made.launch([made.trial("dbn")], scale="paper")
    first, second = made.results.manifests
    second.created = first.created
    assert made.lines() == [["digits", "5.00", "5.00 m"]]
    assert made.report().sections[0].counts == {"finished": 2, "missing": 1}


def test_results_that_an_edited_table_leaves_out_are_listed(made):
    made.launch([made.trial("dbn", test=2)], tables={"t": {}})
    made.launch([made.trial("sda")], tables={"t": {"where": {"model": "sda"}}})
    assert made.lines("settings") == [["digits", "DBN-3", "", "5.00", "2.00", "", "1"]]


def test_two_files_of_one_name_get_a_row_each_and_are_never_compared(made):
    made.launch([made.trial("sda", "sales", source="file", test=1, checksum="2023")])
    made.launch([made.trial("dbn", "sales", source="file", test=2, checksum="2024")])
    made.launch([made.trial("sda", "sales", source="file", status="missing", checksum="2025")])
    rows = [["sales", "–", "1.00"], ["sales (2)", "2.00", "–"], ["sales (3)", "–", "not run"]]
    assert made.lines() == rows
    assert not bold(made.view())


def test_a_subset_stays_in_the_row_of_its_files_version_and_is_not_bolded_against_it(made):
    def trial(model, checksum, **other):
        return made.trial(model, "sales", source="file", checksum=checksum, **other)

    made.launch([trial("sda", "old")])
    subset = trial("svm-rbf", "part", test=1, settings={"data.train_rows": 50})
    made.launch([trial("sda", "new", test=3), trial("dbn", "new", test=4), subset])
    assert made.lines()[1] == ["sales (2)", "1.00 s", "4.00", "3.00"]
    assert bold(made.view()) == ["3.00"]


@pytest.mark.parametrize("tables", [{}, {"best": {"rows": "network", "columns": []}}])
def test_errors_on_different_data_never_compete(made, tables):
    trials = [made.trial(data="mnist"), made.trial(), made.trial(settings={"data.train_rows": 50})]
    made.launch(trials, tables=tables)
    assert [len(cell["ranking"]) for cell in made.view().shown] == [1, 1, 1]


def test_original_and_rebuilt_data_get_a_row_each(made):
    made.launch([made.trial("sda", "rectangles", test=1), made.trial(data="mnist-basic")])
    made.launch([made.trial("dbn", "rectangles", test=2, source="rebuilt")])
    assert [row[0] for row in made.lines()] == [
        "mnist-basic",
        "rectangles, original",
        "rectangles, rebuilt r",
    ]
    assert not bold(made.view())


def test_an_older_revision_is_marked_gives_way_and_is_not_bolded_against_todays(made):
    old = [made.trial(model, test=1, valid=1, code="older") for model in ("dbn", "sda")]
    made.launch(old)
    made.launch([made.trial("sda", test=3), made.trial("sdaic", test=4)])
    assert made.lines() == [["digits", "1.00 o", "3.00", "4.00"]]
    assert bold(made.view()) == ["3.00"]
    assert set(ids(old)) < lean(made.results).records.keys()


def test_of_a_users_class_the_code_launched_last_is_todays(made):
    for code, error in (("first", 1), ("second", 2)):
        made.launch([made.trial(module="mine.Module", code=code, valid=error, test=error)])
    assert made.lines() == [["digits", "2.00"]]


def test_every_launch_of_a_papers_sweep_fills_one_table_by_its_trials_own_size(made):
    small = [
        made.trial("dgsn", data, valid=1, test=20, **FULL | {"width": 64})
        for data in ("mnist-rot", "rectangles")
    ]
    made.launch(small, "dgsn-table1", changes=["model.width=64"])
    full = made.trial("dgsn", "mnist-rot", test=9, visible="clamped", **FULL)
    made.launch([full], "dgsn-table1", launch="laptop", scale="reduced")
    made.launch(
        [made.trial("svm-rbf", "rectangles", test=30, source="rebuilt")], "dgsn-table1", launch="core"
    )
    assert made.lines("table1") == [["mnist-rot r", "–", "9.00"], ["rectangles r", "30.00", "20.00 x"]]
    view = made.view("table1")
    assert [cell["status"] for cell in view.shown].count("not run") == 7 * 7 - 3
    assert not bold(view)


def test_a_trial_covers_a_point_of_the_grid_only_with_all_of_its_settings(made):
    point = model_settings("dgsn", validate_every=5).effective() | {"source": "rebuilt"}
    made.launch([made.trial("dgsn", "mnist-rot", **point | {"lr": 0.2})], "dgsn-table1")
    assert ["trials of its grid", "0 of 6 +1"] in made.lines("table1", minor=True)  # two inputs, three seeds
    made.launch([made.trial("dgsn", "mnist-rot", **point)], "dgsn-table1")
    assert ["trials of its grid", "1 of 6 +1"] in made.lines("table1", minor=True)


@pytest.mark.parametrize(
    ("change", "reduced"),
    [
        ({"width": 3000}, False),
        ({"width": 999}, True),
        ({"epochs": 499}, True),
        ({"settings": {"data.train_rows": 999}}, True),
        ({"settings": {"data.train_rows": 3000}}, False),  # the set has 1,000
    ],
)
def test_full_size_is_the_papers_width_schedule_and_rows(made, change, reduced):
    made.launch([made.trial("dgsn", "rectangles", **FULL | change)], "dgsn-table1")
    assert made.cell("table1")["reduced"] == reduced


def test_a_full_size_run_that_has_not_ended_leaves_the_reduced_one_in_view(made):
    made.launch([made.trial("dgsn", "mnist-rot", **FULL | {"width": 64})], "dgsn-table1", launch="laptop")
    made.launch([made.trial("dgsn", "mnist-rot", status="missing", **FULL)], "dgsn-table1")
    assert made.lines("table1") == [["mnist-rot r", "5.00 x"]]


def test_folds_are_selected_by_themselves_and_then_pooled(made):
    trials = [
        made.trial("sdaic", f"ocr-letters/{fold}", lr=lr, valid=abs(lr - fold), test=10 * lr)
        for fold in (1, 2, 3, 4, 5)
        for lr in (1, 4)
    ]
    made.launch(trials, name="daic-table1")
    pooled = made.view("table1").shown[-1]
    assert pooled["test_error"] == (10 + 10 + 40 + 40 + 40) / 5
    assert (pooled["test_rows"], pooled["published"].value) == (5000, 9.56)


def test_the_papers_pooled_row_waits_for_all_five_folds(made):
    made.launch([made.trial("sdaic", f"ocr-letters/{fold}") for fold in (1, 2)], name="daic-table1")
    assert made.lines("table1")[-1] == ["ocr-letters, pooled", "2 of 5 folds"]


def test_a_pooled_cell_with_a_collapsed_fold_says_so(made):
    statuses = enumerate(["finished"] * 4 + ["collapsed"], 1)
    made.launch(
        [made.trial("sda", f"ocr-letters/{f}", width=8, status=s) for f, s in statuses], "daic-table1"
    )
    assert made.lines("table1")[-1] == ["ocr-letters, pooled", "collapsed x"]


def test_a_users_pool_of_some_folds_says_so_and_has_no_published_value(made):
    trials = [
        made.trial("sdaic", f"ocr-letters/{f}", lr=lr, valid=abs(lr - f)) for f in (1, 2) for lr in (1, 2, 3)
    ]
    made.launch(trials)
    assert made.lines()[-1] == ["ocr-letters, pooled (2 of 5 folds)", "5.00 e"]
    assert "published" not in made.view().shown[-1]


def test_the_published_number_is_for_the_papers_data_not_a_file_of_that_name(made):
    made.launch([made.trial("dgsn", "mnist-basic"), made.trial("dgsn", "mnist", source="file")])
    assert [cell["published"] and cell["published"].value for cell in made.view().shown] == [None, 2.40]


def test_a_plot_against_a_setting_takes_only_the_launches_that_varied_it(made):
    made.launch([made.trial(lr=lr, epochs=9) for lr in (1, 2)], "train")
    made.launch([made.trial(lr=3, epochs=1)], "train", changes=["model.lr=3"])
    assert [view.name for view in made.report().views] == ["best", "settings", "filters", "by-lr"]
    assert [cell["model.lr"] for cell in made.view("by-lr").cells] == [1, 2]
