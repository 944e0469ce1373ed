"""results/ and the README's headline are what their bundle gives. `make report` cures a failure here."""

import re
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from report.checks import check_links, compile_latex, inspect_in_a_browser, needs
from report.made import read_csv

from denoiselab.report.keep import selected_trials
from denoiselab.report.sections import Report
from denoiselab.workspace.bundles import read_bundle

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "results"
BUNDLE = ["bundle.json", "manifests.json.gz", "trials.csv"]


@pytest.fixture(scope="module")
def rebuilt(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    for name in BUNDLE:
        shutil.copy(RESULTS / name, folder)
    shutil.copytree(RESULTS / "details", folder / "details")
    script = runpy.run_path(str(RESULTS / "rebuild.py"))
    emptied, found = script["HEADLINE"].subn("", (ROOT / "README.md").read_text("utf-8"))
    assert found == 1
    (folder / "README").write_text(emptied, "utf-8")
    script["rebuild"](folder, folder / "README")
    return folder


def test_the_tables_the_figures_and_the_headline_are_the_bundles(rebuilt):
    assert (rebuilt / "README").read_text("utf-8") == (ROOT / "README.md").read_text("utf-8")
    for pattern in ("claims.*", "tables/*/*.md", "tables/*/*.csv", "figures/**/*.png"):
        kept, made = (
            sorted(file.relative_to(root) for file in root.glob(pattern)) for root in (RESULTS, rebuilt)
        )
        assert kept == made != []
        for name in kept:
            assert alike(RESULTS / name, rebuilt / name), name


def alike(kept, made):
    if kept.suffix != ".png":
        return kept.read_bytes() == made.read_bytes()
    # Processors may smooth an edge by another shade.
    first, second = (np.asarray(Image.open(file).convert("RGB"), int) for file in (kept, made))
    return first.shape == second.shape and np.abs(first - second).max() <= 32


def test_every_link_of_the_page_leads_somewhere(rebuilt):
    check_links(rebuilt)


@needs("chromium")
def test_in_a_browser_its_links_pictures_and_pop_ups_work_at_both_widths(rebuilt, tmp_path):
    assert inspect_in_a_browser(rebuilt / "index.html", tmp_path) == {"1400": "fine", "800": "fine"}


@needs("pdflatex")
def test_every_latex_table_fits_an_articles_page(rebuilt, tmp_path):
    assert not re.findall("Overfull.*|Float too large.*", compile_latex(rebuilt.rglob("*.tex"), tmp_path))


def test_no_verdict_rests_on_a_reduced_run():
    reduced = [row for row in read_csv(RESULTS / "claims.csv") if "reduced size" in row["basis"]]
    assert {row["outcome"] for row in reduced} <= {"not run at full size"}


def test_each_test_error_is_that_of_its_per_example_results():
    results = read_bundle(RESULTS)
    shown = selected_trials(results)
    assert len(shown) > 200
    for id in shown:
        assert 100 * (1 - results.correct(id).mean()) == pytest.approx(
            results.records[id].measures["test_error"]
        )


def test_no_ended_trial_of_the_beyond_grid_diverged_or_collapsed():
    beyond = Report(read_bundle(RESULTS)).trials.query("sweep == 'beyond' and status != 'missing'")
    assert set(beyond["status"]) == {"finished"}
    assert beyond["data"].nunique() >= 8


def test_the_bundle_stays_small():
    files = [*(RESULTS / name for name in BUNDLE), *RESULTS.glob("details/*/*")]
    assert sum(file.stat().st_size for file in files) < 5e6
