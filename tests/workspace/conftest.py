import pytest
from workspace import made

from denoiselab.workspace import Workspace


@pytest.fixture
def home(tmp_path):
    """A workspace that nothing has been written to."""
    return Workspace.open(tmp_path / "runs")


@pytest.fixture
def other(tmp_path):
    return Workspace.open(tmp_path / "other")


@pytest.fixture
def tracked(home, empty_store):
    return made.with_store(home.root, empty_store)
