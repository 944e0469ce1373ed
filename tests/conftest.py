import logging
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from denoiselab.cli import main

# Tests run side by side, and processes that each take every core slow each other down fifty-fold.
for variable in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[variable] = "1"
os.environ["DENOISELAB_MIRROR"] = "none"  # no URL, so a download fails before it opens a socket
os.environ.pop("MLFLOW_TRACKING_URI", None)

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=25)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--cuda", action="store_true", help="run only the tests with cuda in their id, on the GPU"
    )


def pytest_configure(config):
    if not config.getoption("--cuda"):  # or every test of a command would train on the GPU, all at once
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    elif not config.option.keyword:
        config.option.keyword = "cuda"


@pytest.fixture(scope="session", autouse=True)
def _data_cache(tmp_path_factory):
    """One for all of xdist's workers, whose own folders lie side by side."""
    base = tmp_path_factory.getbasetemp()
    os.environ["DENOISELAB_CACHE"] = str(
        (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"
    )


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.setenv("DENOISELAB_HOME", str(tmp_path / "runs"))
    return tmp_path / "runs"


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """A workspace with nothing but an MLflow store. Copying one is quicker than creating it."""
    from denoiselab.tracking import mirror, store  # late, since NumPy counts its threads as it is imported
    from denoiselab.workspace import Workspace

    workspace = Workspace.open(tmp_path_factory.mktemp("store"))
    with mirror.locked(workspace):
        assert store.Store(workspace).client
    return workspace.root


@pytest.fixture
def cli(workspace, capfd, monkeypatch):
    """Runs a command in this process, on the test's own workspace."""
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(*argv):
        capfd.readouterr()
        level, handlers = logging.root.level, list(logging.root.handlers)
        try:
            code = main([str(word) for word in argv])
        except SystemExit as stop:
            code = stop.code
        finally:  # Hydra's --help and --info set up logging for the rest of the process
            logging.root.setLevel(level)
            logging.root.handlers = handlers
        out, err = capfd.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return run


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("DENOISELAB_DATA"):
        pytest.skip("needs MNIST and OCR letters: set DENOISELAB_DATA")
    return Path(os.environ["DENOISELAB_DATA"])
