"""The wheel works away from the checkout. Its libraries are those of this environment."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[2]


def test_a_wheel_sweeps_and_reports_in_an_empty_folder(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    site, empty = tmp_path / "site", tmp_path / "empty"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
    empty.mkdir()
    for folder in ("conf", "sweeps"):
        for path in filter(Path.is_file, (ROOT / folder).rglob("*")):
            assert (site / "denoiselab" / "shipped" / path.relative_to(ROOT)).is_file()

    script = """
from importlib.metadata import entry_points
from denoiselab.settings.shipped import SWEEPS

print(SWEEPS)
main = entry_points(group="console_scripts")["denoiselab"].load()
assert main(["sweep", "quick", "model=sda", "data=digits", "model.pretrain_epochs=1", "tracking=none"]) == 0
assert main(["train", "-m", "model=svm-rbf", "model.C=1,3,9", "search.trials=2", "tracking=none"]) == 0
assert main(["report", "--beside", "ours"]) == 0
"""
    environment = os.environ | {"PYTHONPATH": str(site), "DENOISELAB_HOME": ""}
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, cwd=empty, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(str(site))
    assert "SDA-2" in (empty / "runs" / "report" / "index.html").read_text()
