import argparse
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.datasets import load_digits

from denoiselab import data
from denoiselab.commands import data as command
from denoiselab.data import named_rows
from denoiselab.errors import UserError
from denoiselab.settings.data import parse_data


def test_digits_are_scikit_learns_each_once_divided_by_16(load):
    digits = load("digits")
    found = np.vstack([np.column_stack([x * 16, y]) for x, y in digits.splits])
    assert sorted(found.tolist()) == sorted(np.column_stack(load_digits(return_X_y=True)).tolist())
    assert (digits.train.x.dtype, digits.train.y.dtype) == (np.float32, np.int64)
    assert digits.shape == (1097, 200, 500, 64, 10, 0)


def test_row_limits_keep_the_first_rows_and_change_the_checksum(load):
    settings = parse_data({"name": "digits", "train_rows": 7, "test_rows": 9999})
    few, whole = data.load(settings), load("digits")
    assert few.shape == data.describe(settings) == (7, 200, 500, 64, 10, 0)
    assert few.checksum == data.checksum(settings) != whole.checksum
    np.testing.assert_array_equal(few.train.x, whole.train.x[:7])


def test_writing_into_a_loaded_set_does_not_reach_the_cache(load, monkeypatch):
    load("digits").train.x[:] = 0
    monkeypatch.delattr(named_rows, "digits")
    assert load("digits").train.x.max() == 1


@pytest.mark.parametrize(
    ("file", "damage"),
    [
        ("train-x.npy", lambda content: content[:-100]),
        ("train-x.npy", lambda content: content[:5000] + b"\xff" + content[5001:]),
        ("train-x.npy", lambda content: content.replace(b"(1097, 64)", b"(64, 1097)")),
        ("test-y.npy", lambda content: b""),
        ("facts.json", lambda content: content.replace(b'"7"', b'"x"')),
    ],
)
def test_a_damaged_cache_is_rebuilt(file, damage, load, own_cache):
    load("digits")
    [path] = own_cache.rglob(file)
    good = path.read_bytes()
    path.write_bytes(damage(good))
    assert path.read_bytes() != good
    assert load("digits").shape == (1097, 200, 500, 64, 10, 0)
    assert path.read_bytes() == good


def test_a_set_asked_for_by_several_at_once_is_built_once(load, monkeypatch):
    builds, digits = [], named_rows.digits

    def slow_digits():
        builds.append(time.sleep(0.1))
        return digits()

    monkeypatch.setattr(named_rows, "digits", slow_digits)
    with ThreadPoolExecutor(4) as pool:
        assert len({dataset.train.x.tobytes() for dataset in pool.map(load, ["digits"] * 4)}) == 1
    assert len(builds) == 1


def test_a_cache_folder_that_cannot_be_written_is_named(load, own_cache):
    own_cache.write_text("a file")
    with pytest.raises(UserError, match="DENOISELAB_CACHE"):
        load("digits")


def test_a_cached_set_loads_without_the_heavy_libraries(load):
    load("digits")
    script = """
import sys
from denoiselab import data
from denoiselab.settings.data import parse_data
data.prepare(parse_data({"name": "digits"}))
print(sorted({"torch", "pandas", "sklearn", "skimage", "pooch", "pyarrow"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_the_data_command_builds_a_set_and_then_lists_it_as_cached(capsys, monkeypatch):
    monkeypatch.delenv("DENOISELAB_DATA", raising=False)
    assert command.run(argparse.Namespace(names=["digits"], source="original")) == 0
    assert "digits (original) is ready" in capsys.readouterr().out
    command.run(argparse.Namespace(names=[], source="original"))
    rows = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "digits 1097/200/500 cached" in rows
    assert "rectangles 1000/200/50000 to download at hand" in rows
