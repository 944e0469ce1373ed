import os
from pathlib import Path

import pytest

from denoiselab import data
from denoiselab.settings.data import parse_data


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    """Every test starts with an empty cache, and with a mirror that is no address at all."""
    monkeypatch.setenv("DENOISELAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("DENOISELAB_MIRROR", "none")
    return tmp_path / "cache"


@pytest.fixture
def real_data():
    if not os.environ.get("DENOISELAB_DATA"):
        pytest.skip("needs MNIST and the OCR letters: set DENOISELAB_DATA")
    return Path(os.environ["DENOISELAB_DATA"])


@pytest.fixture
def original_rows(real_data):
    if not (real_data / "original-rows").is_dir():
        pytest.skip("needs rows of the 2007 benchmark in DENOISELAB_DATA/original-rows")
    return real_data / "original-rows"


@pytest.fixture
def load():
    def load(name, **settings):
        return data.load(parse_data({"name": name, **settings}))

    return load


@pytest.fixture
def read(tmp_path, load):
    def read(content, file="table.csv", **settings):
        (tmp_path / file).write_bytes(content.encode() if isinstance(content, str) else content)
        return load("file", path=tmp_path / file, **settings)

    return read
