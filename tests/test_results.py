"""results/ and the README's headline are what their bundle gives. `make report` cures a failure here."""

import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from denoiselab.report.editions import chapters, selected_trials
from denoiselab.report.ledger import Ledger
from denoiselab.workspace.bundles import read_bundle

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "results"
BUNDLE = ["bundle.json", "manifests.json.gz", "trials.csv"]


def test_the_tables_the_figures_and_the_headline_are_the_bundles(tmp_path):
    for name in BUNDLE:
        shutil.copy(RESULTS / name, tmp_path)
    shutil.copytree(RESULTS / "details", tmp_path / "details")
    script, readme = runpy.run_path(str(RESULTS / "rebuild.py")), (ROOT / "README.md").read_text("utf-8")
    emptied, found = script["HEADLINE"].subn("", readme)
    assert found == 1
    (tmp_path / "README").write_text(emptied, "utf-8")

    script["rebuild"](tmp_path, tmp_path / "README")

    assert (tmp_path / "README").read_text("utf-8") == readme
    for pattern in ("claims.*", "tables/*/*.md", "tables/*/*.csv", "figures/**/*.png"):
        kept, made = (
            sorted(file.relative_to(root) for file in root.glob(pattern)) for root in (RESULTS, tmp_path)
        )
        assert kept == made != []
        for name in kept:
            assert alike(RESULTS / name, tmp_path / name), name


def alike(kept, made):
    if kept.suffix != ".png":
        return kept.read_bytes() == made.read_bytes()
    # Processors may smooth an edge by another shade.
    first, second = (np.asarray(Image.open(file).convert("RGB"), int) for file in (kept, made))
    return first.shape == second.shape and np.abs(first - second).max() <= 32


def test_each_test_error_is_that_of_its_per_example_results():
    results = read_bundle(RESULTS)
    shown = selected_trials(results)
    assert len(shown) > 200
    for id in shown:
        assert 100 * (1 - results.correct(id).mean()) == pytest.approx(
            results.records[id].measures["test_error"]
        )


def test_no_trial_of_the_beyond_grid_diverged_collapsed_or_is_missing():
    results = read_bundle(RESULTS)
    found = chapters(Ledger(results), results.manifests)
    beyond = [chapter for chapter in found if chapter.edition.latest.name == "beyond"]
    assert {status for chapter in beyond for status in chapter.counts} == {"finished"}
    assert len({results.records[id].data for chapter in beyond for id in chapter.ids}) == 8


def test_the_bundle_stays_small():
    files = [*(RESULTS / name for name in BUNDLE), *RESULTS.glob("details/*/*")]
    assert sum(file.stat().st_size for file in files) < 5e6
