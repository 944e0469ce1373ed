from pathlib import Path

import pytest
from report.made import Made

from denoiselab.commands.report import publish
from denoiselab.report import sections
from denoiselab.sweep.sweep_file import read_sweeps
from denoiselab.workspace.bundles import read_bundle

GOLDEN = Path(__file__).parent / "golden"


@pytest.fixture
def made():
    return Made()


@pytest.fixture(scope="session")
def golden_report(tmp_path_factory):
    """With sweep files of its own, so that it stays the same when the project's grids move."""
    out = tmp_path_factory.mktemp("golden")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sections, "read_sweeps", lambda name: read_sweeps(str(GOLDEN / f"sweeps/{name}.yaml")))
        patch.setattr(sections, "_grids", sections._grids.__wrapped__)
        publish(read_bundle(GOLDEN / "bundle"), out, [])
    return out
