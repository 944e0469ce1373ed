import pytest
from workspace import made

from denoiselab.tracking import mirror
from denoiselab.tracking.store import Store
from denoiselab.workspace import Workspace


@pytest.fixture(autouse=True)
def _own_store(monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)


@pytest.fixture
def home(tmp_path):
    """A workspace that nothing has been written to."""
    return Workspace.open(tmp_path / "runs")


@pytest.fixture
def other(tmp_path):
    return Workspace.open(tmp_path / "other")


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    workspace = Workspace.open(tmp_path_factory.mktemp("store"))
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        with mirror.locked(workspace):
            assert Store(workspace).client
    return workspace.root / "mlflow"


@pytest.fixture
def tracked(home, empty_store):
    return made.with_store(home.root, empty_store)
