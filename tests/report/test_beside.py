"""Another bundle's figures under a report's own."""

from report.made import Made, read_csv

from denoiselab.commands.report import publish
from denoiselab.report.beside import add_beside
from denoiselab.report.keep import lean
from denoiselab.report.tables import pivot
from denoiselab.settings.shipped import RESULTS
from denoiselab.workspace.bundles import write_bundle


def lines(made, other, tmp_path, name="best"):
    write_bundle(other.results, tmp_path / "theirs.zip")
    report = made.report()
    add_beside(report, str(tmp_path / "theirs.zip"))
    (view,) = [view for view in report.views if view.name == name]
    rows = [[text.text for text in line.texts] for line in pivot(view, brief=True).lines]
    return [row for row in rows if row[0].startswith("theirs")]


def test_each_way_of_running_a_table_gets_a_named_line_and_changes_no_cell(made, tmp_path):
    other = Made()
    other.launch([other.trial("sda", "mnist-rot", test=9, source="rebuilt")], "daic-table1")
    small = [other.trial(model, "mnist-rot", test=20, width=8) for model in ("sda", "dbn")]
    other.launch(small, "daic-table1", launch="laptop", scale="reduced")
    made.launch([made.trial(model, "mnist-rot", test=11) for model in ("dbn", "sda", "sdaic")], "daic-table1")
    assert lines(made, other, tmp_path, "table1") == [
        ["theirs (rebuilt data)", "", "9.00", ""],
        ["theirs (reduced size)", "20.00", "20.00", ""],
    ]
    assert made.lines("table1") == [["mnist-rot", "11.00", "11.00", "11.00"]]


def test_a_table_draws_on_its_namesake_and_a_users_grid_also_on_the_main_tables(made, tmp_path):
    other = Made()
    trials = [
        other.trial("dgsn", "mnist-basic", test=test, sigma=sigma) for test, sigma in ((2, 0.1), (3, 0))
    ]
    other.launch(trials, "dgsn-table1")
    other.launch([other.trial("dgsn", "mnist-basic", test=40, width=8), other.trial()], "train")
    made.launch([made.trial("dgsn", "mnist-basic", sigma=0)], "dgsn-table1")
    made.launch([made.trial("dgsn", "mnist-basic", sigma=0.3)], "train")
    assert lines(made, other, tmp_path, "no-noise") == [["theirs", "3.00"]]
    assert lines(made, other, tmp_path, "best") == [["theirs", "2.00"], ["theirs (own settings)", "40.00"]]


def test_neither_a_noise_free_run_nor_other_folds_stand_in(made, tmp_path):
    other = Made()
    other.launch([other.trial("dgsn", "mnist-basic", sigma=0)], "dgsn-table1")
    other.launch([other.trial("sda", f"ocr-letters/{fold}") for fold in (1, 2)], "daic-table1")
    folds = [made.trial("sda", f"ocr-letters/{fold}") for fold in (3, 4)]
    made.launch([made.trial("dgsn", "mnist-basic", sigma=0.1), *folds], "train")
    assert lines(made, other, tmp_path) == []


def test_a_users_file_is_not_the_set_of_the_same_name(made, tmp_path):
    other = Made()
    other.launch([other.trial("dgsn", "mnist")], "dgsn-mnist")
    made.launch([made.trial("dgsn", "mnist", source="file")])
    assert lines(made, other, tmp_path) == []


def test_ours_is_the_projects_bundle(made, tmp_path):
    made.launch([made.trial("svm-rbf", "mnist-basic")])
    publish(made.results, tmp_path, [], "ours")
    (row,) = read_csv(tmp_path / "tables/mine/best.csv")
    table = read_csv(RESULTS / "tables/dgsn-table1/table1.csv")
    ours = next(cell for cell in table if (cell["data"], cell["network"]) == ("mnist-basic", "SVM-rbf"))
    assert row["beside denoiselab"] == ours["test_error"]
    assert "denoiselab (reduced size)" in (tmp_path / "index.html").read_text()


def test_a_missing_bundle_is_named(made, cli, tmp_path):
    made.launch([made.trial()])
    write_bundle(made.results, tmp_path / "mine.zip")
    done = cli("report", "--from", tmp_path / "mine.zip", "--out", tmp_path / "out", "--beside", "absent.zip")
    assert done.code == 2
    assert "absent.zip does not exist" in done.err


def test_lean_results_keep_what_is_drawn_and_drop_the_rest(made):
    winner, loser, stray = (made.trial(valid=valid, width=valid) for valid in (1, 2, 3))
    for trial in (winner, loser):
        for name in ("inputs", "filters", "walkback"):
            made.picture(trial, name)
    made.launch([winner, loser])
    kept = lean(made.results)
    assert kept.records.keys() == made.results.records.keys() - {stray.id}
    assert set(kept.files(winner.id)) == {"correct.bits", "inputs.png", "filters.png"}
    assert not kept.files(loser.id)
