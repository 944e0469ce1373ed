from pathlib import Path

import pytest
from report.made import Made

from denoiselab.commands.report import publish
from denoiselab.workspace.bundles import read_bundle


@pytest.fixture
def made():
    return Made()


@pytest.fixture(scope="session")
def golden_report(tmp_path_factory):
    out = tmp_path_factory.mktemp("golden")
    publish(read_bundle(Path(__file__).parent / "golden" / "bundle"), out, [])
    return out
