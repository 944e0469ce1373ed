"""From real training, shrunk by overrides, through to tables and figures."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from report.made import files_of, read_csv

from denoiselab.report.declarations import read_papers
from denoiselab.settings.shipped import CONF
from denoiselab.workspace import Workspace

SHRUNK = """
    data.source=rebuilt data.train_rows=200 data.valid_rows=100 data.test_rows=200 tracking=none
    model.width=8 model.pretrain_epochs=1 model.pretrain_lr=0.01 model.alpha=0.25 model.epochs=1
    model.lr=0.005 model.init_scale=0.03 model.C=1 model.gamma=0.02
"""
# Each sweep's tables with their numbers of cells, and its figures.
SWEEPS = {
    "daic-table1": ({"table1": 7 * 7}, []),
    "daic-depth": ({"depth": 3}, []),
    "daic-filters": ({"laterals": 1}, ["figure3", "figure4", "figure5"]),
    "daic-probe": ({"figure6": 2 * 5, "figure7": 2 * 2}, ["figure6", "figure7"]),
    "dgsn-lambda": ({"figure5": 3 * 2 * 11}, ["figure5"]),
    "dgsn-walkback": ({"figure6": 3 * 5}, ["figure6", "reconstructions"]),
    "dgsn-noise": ({"figure7": 3 * 7}, ["figure7"]),
    "dgsn-size": ({"size": 7 * 3}, []),
    "dgsn-table1": ({"table1": 7 * 7, "no-noise": 2 * 7}, []),
    "dgsn-mnist": ({"table2": 1}, []),
}


@pytest.mark.slow
def test_papers_is_the_union_of_the_sweeps_and_trains_a_shared_trial_once(cli, real_data):
    def count(sweep):
        return int(
            re.match(r"[\d,]+", cli("sweep", sweep, "data.source=rebuilt", "--dry-run").out)[0].replace(
                ",", ""
            )
        )

    counts = {sweep: count(sweep) for sweep in SWEEPS}
    assert (counts["dgsn-lambda"], counts["dgsn-walkback"], counts["dgsn-noise"]) == (3 * 22, 3 * 5, 3 * 7)
    # SDAIC-3's grid is in two sweeps. Seed 0 of the paper's dGSN is in four on three sets and in two on
    # the other four, and without noise in two on two sets.
    assert count("papers") == sum(counts.values()) - 36 - 3 * 3 - 4 - 2


@pytest.mark.slow
def test_every_sweep_of_the_papers_runs_through_to_its_tables_and_figures(cli, workspace, real_data):
    """One test, since `papers` trains in one worker what ten launches would train in ten."""
    done = cli("sweep", "papers", *SHRUNK.split())
    assert done.code == 0, done.err
    report = workspace / "report"
    for sweep, (tables, figures) in SWEEPS.items():
        for name, cells in tables.items():
            file = report / f"tables/{sweep}/{name}.csv"
            rows = [row for row in read_csv(file) if row["size"] == "reduced"]
            assert len(rows) == cells, file
            assert {row["status"] for row in rows} <= {"finished", "collapsed"}, file
        for name in figures:
            assert {file.suffix for file in report.glob(f"figures/{sweep}/{name}.*")} == {".png", ".pdf"}
    comparisons = read_csv(report / "claims.csv")
    assert {row["claim"] for row in comparisons} == {
        name for paper in read_papers(CONF) for name in paper.claims
    }
    assert {row["verdict"] for row in comparisons} <= {"not run at full size", "not run"}
    assert not [row for row in comparisons if row["comparison"] == "no cells match"]


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    """A user's grid with no report code, recorded in MLflow."""
    home = tmp_path_factory.mktemp("grid") / "runs"
    words = "train -m model=sda model.depth=1 model.width=4,16 model.alpha=0.1,0.3 model.pretrain_epochs=1"
    command = [
        sys.executable,
        "-m",
        "denoiselab",
        *words.split(),
        "model.epochs=3",
        "model.lr=0.05",
        "seed=0,1",
    ]
    environment = os.environ | {"DENOISELAB_HOME": str(home)}
    return home, subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout


@pytest.fixture
def home(grid, workspace):
    return shutil.copytree(grid[0], workspace)


def test_a_grid_gets_its_tables_and_a_plot_against_each_varied_setting(grid):
    home, out = grid
    assert {file.stem for file in home.glob("report/figures/*/*.png")} == {"by-width", "by-alpha", "filters"}
    (settings,) = home.glob("report/tables/*/settings.csv")
    assert len(read_csv(settings)) == 4
    (best,) = read_csv(settings.with_name("best.csv"))
    errors = [Workspace.open(home).read_trial(id).measures["test_error"] for id in best["trials"].split()]
    assert float(best["test_error"]) == pytest.approx(sum(errors) / 2)
    assert f"{sum(errors) / 2:.2f}" in out


@pytest.mark.parametrize("options", [[], ["--selected"], ["--lean"]])
def test_a_bundle_alone_gives_the_report_of_the_store(cli, home, tmp_path, options):
    assert cli("report").code == cli("export", "--out", tmp_path / "bundle.zip", *options).code == 0
    stored = files_of(home / "report")
    shutil.rmtree(home)
    assert cli("report", "--from", tmp_path / "bundle.zip", "--out", tmp_path / "again").code == 0
    # Only a store has runs to link to.
    stored["index.html"], links = re.subn(rb'<a href="http[^>]*>(.*?)</a>', rb"\1", stored["index.html"])
    assert links
    assert files_of(tmp_path / "again") == stored


def test_pruning_keeps_the_selected_weights_and_the_report(cli, home):
    def weights():
        return {file.parent.name for file in home.glob("trials/*/weights.safetensors")}

    (best,) = read_csv(next(home.glob("report/tables/*/best.csv")))
    before = files_of(home / "report/tables")
    assert "Would free" in cli("prune", "--dry-run").out
    assert len(weights()) == 8
    assert "Freed" in cli("prune").out
    workspace = Workspace.open()
    finished = [
        record for record in map(workspace.read_trial, workspace.ended()) if record.status == "finished"
    ]
    reconstructs_best = min(finished, key=lambda record: record.measures["valid_fill_error"])
    assert weights() == {*best["trials"].split(), reconstructs_best.trial}
    assert not list(home.glob("stages/*"))
    assert cli("report").code == 0
    assert files_of(home / "report/tables") == before


def test_a_sweep_that_was_never_launched_is_named(cli, home):
    done = cli("report", "papers")
    assert done.code
    assert "No sweep named papers" in done.err


def test_an_empty_workspace_has_no_report_and_is_not_created(cli, workspace):
    assert "denoiselab sweep quick" in cli("report").err
    assert "Nothing to prune" in cli("prune").out
    assert not workspace.exists()
