"""Tidying the code keeps every id, and changing a number keeps none."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import same_results
from builders import trial

from denoiselab.settings import revisions

ROOT = Path(__file__).parents[2]
IDS = """
from builders import trial
for model in ("dgsn", "dgsn-plus", "sdaic", "svm-rbf"):
    found = trial(f"model={model}")
    print(found.id, *found.stages)
"""


def test_todays_code_is_listed():
    listed = {family: entry["source"] for family, entry in json.loads(revisions.LISTED.read_bytes()).items()}
    assert same_results.sources() == listed, "Run `make same-results`."


def test_todays_code_gives_the_numbers_of_its_revision():
    found = same_results.measure()
    for family, recorded in json.loads(same_results.RUNS.read_bytes()).items():
        assert list(same_results.differences(recorded, found[family])) == []


@pytest.mark.parametrize("model", ["dbn", "probe", "dgsn", "dgsn-plus", "svm-poly"])
def test_stored_settings_tell_todays_revision(model):
    found = trial(f"model={model}")
    assert revisions.current(found.settings) == found.code[:16]
    assert revisions.current(found.settings | {"model.family": "dgsn", "model.variant": "mine.Own"}) is None


@pytest.fixture
def clone(tmp_path):
    """A copy of the project, with a function that edits a file of it and one that runs Python there."""
    for folder in ("src", "conf", "tools"):
        shutil.copytree(ROOT / folder, tmp_path / folder)

    def edit(name, old, new):
        path = tmp_path / "src/denoiselab" / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def python(*arguments):
        env = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "src"), str(ROOT / "tests")])}
        return subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, env=env, capture_output=True, text=True
        )

    return edit, python


def changed(before, after):
    assert before.stdout, before.stderr
    return [old != new for old, new in zip(before.stdout.split(), after.stdout.split(), strict=True)]


@pytest.mark.slow
def test_a_renamed_variable_keeps_every_id_once_it_is_listed(clone):
    edit, python = clone
    before = python("-c", IDS)
    edit("models/dgsn.py", "seen", "from_visible")
    assert changed(before, python("-c", IDS))[:3] == [True, True, False]
    assert python("tools/same_results.py").returncode == 0
    assert not any(changed(before, python("-c", IDS)))


def test_another_update_retrains_networks_and_stages_and_is_refused(clone):
    edit, python = clone
    before = python("-c", IDS)
    edit("cohort/sgd.py", "value=-1)", "value=-0.999)")
    refusal = python("tools/same_results.py")
    assert (refusal.returncode, "Nothing was listed" in refusal.stdout) == (1, True)
    *networks_and_stages, svm = changed(before, python("-c", IDS))
    assert len(networks_and_stages) > 3
    assert all(networks_and_stages)
    assert not svm
