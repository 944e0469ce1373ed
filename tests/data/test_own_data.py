import gzip
import sys
import types

import numpy as np
import pandas as pd
import psutil
import pytest
from sklearn.preprocessing import MinMaxScaler

from denoiselab import data
from denoiselab.data.rows import memory_limit
from denoiselab.data.scaling import Scaling
from denoiselab.errors import UserError
from denoiselab.settings.data import parse_data

X = np.random.RandomState(0).randint(256, size=(60, 6)).astype(np.uint8)
Y = np.repeat([3, 5, 10], [40, 18, 2]).astype(np.uint8)


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()


@pytest.fixture
def npz(tmp_path):
    def npz(name="set", x=X, y=Y):
        np.savez(tmp_path / name, X=x, y=y)
        return tmp_path / f"{name}.npz"

    return npz


@pytest.fixture
def idx_folder(tmp_path):
    folder = tmp_path / "idx"
    folder.mkdir()
    for stem, rows in {"train": slice(None), "t10k": slice(0, 60, 7)}.items():
        (folder / f"{stem}-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(X[rows].reshape(-1, 2, 3))))
        (folder / f"{stem}-labels-idx1-ubyte").write_bytes(idx(Y[rows]))
    return folder


@pytest.mark.parametrize("counts", [(50, 6, 4), (24, 9, 9, 9, 9)])
def test_labels_that_are_mostly_minus_one_need_an_answer(npz, counts):
    raw = {"name": "file", "path": npz(y=np.repeat(np.arange(len(counts)) - 1.0, counts))}
    with pytest.raises(UserError, match=f"{100 * counts[0] / 60:.0f}% of the labels are -1"):
        data.prepare(parse_data(raw))
    answered = parse_data(raw | {"minus_one": "class"})
    data.prepare(answered)
    assert data.load(answered).classes[0] == "-1"
    assert data.checksum(answered) == data.checksum(parse_data(raw))


@pytest.mark.parametrize("counts", [{-1: 54, 1: 6}, {-1: 22, 0: 18, 1: 20}, {-2: 6, -1: 48, 0: 6}])
def test_minus_one_is_a_class_where_it_plainly_is_one(npz, counts):
    data.prepare(parse_data({"name": "file", "path": npz(y=np.repeat(list(counts), list(counts.values())))}))


def test_clipped_values_in_new_rows_are_counted(npz, load):
    schema, said = load("file", path=npz(x=X % 2)).schema, []
    data.read_features(npz("inside", x=X % 2), schema, said.append)
    assert said == []
    data.read_features(npz("outside", x=[[0, 1, 7, -3, 0.5, 1.01]]), schema, said.append)
    assert said[0].startswith("3 of 6 values")


def test_the_split_is_stratified_and_a_class_of_two_rows_trains(npz, load):
    dataset = load("file", path=npz(), valid_share=0.1, test_share=0.2)
    assert dataset.classes == ("3", "5", "10")
    counts = [np.bincount(split.y, minlength=3).tolist() for split in dataset.splits]
    assert counts == [[28, 12, 2], [4, 2, 0], [8, 4, 0]]
    assert len({row.tobytes() for split in dataset.splits for row in split.x}) == 60


def test_the_split_follows_its_own_seed_and_is_the_same_in_every_release(npz, load):
    path = npz(x=np.eye(60))  # after scaling, only training rows keep their 1
    first, second = (load("file", path=path, split_seed=seed).train.x.argmax(1) for seed in (0, 1))
    assert first[:5].tolist() == [59, 58, 14, 32, 29]  # else raise from_files.REVISION
    assert set(first) != set(second)


def test_scaling_comes_from_the_training_rows_alone(npz, load):
    far = X * 3.0 - 200
    dataset = load("file", path=npz(), valid_path=npz("valid", far), test_path=npz("test", -far))
    scaler = MinMaxScaler(clip=True).fit(X)
    np.testing.assert_allclose(dataset.valid.x, scaler.transform(far), atol=1e-7)
    np.testing.assert_allclose(dataset.test.x, scaler.transform(-far), atol=1e-7)


def test_scaling_copes_with_constant_offset_and_huge_columns():
    x = np.array([[5, 1.7e12, -1e308], [5, 1.7e12 + 1, 0], [5, 1.7e12 + 4, 1e308]])
    scaling = Scaling.fit(x)
    assert scaling.apply(x).tolist() == [[0, 0, 0], [0, 0.25, 0.5], [0, 1, 1]]
    assert scaling.apply(np.array([[9.0, 0, 0]])).tolist() == [[0, 0, 0.5]]


def test_test_labels_have_no_say_in_the_other_splits(npz, load):
    one, other = (load("file", path=npz(), test_path=npz("test", y=y)) for y in (Y, Y[::-1]))
    assert one.checksum != other.checksum
    assert (one.classes, one.schema) == (other.classes, other.schema)
    np.testing.assert_equal(one.splits[:2], other.splits[:2])


def test_the_checksum_follows_the_content_and_not_the_name(npz, load):
    settings = parse_data({"name": "file", "path": npz()})
    before = data.checksum(settings)
    assert load("file", path=settings.path.rename(settings.path.with_name("b.npz"))).checksum == before
    npz(x=X[::-1])
    assert data.load(settings).checksum != before


def test_amat_and_npz_give_the_same_rows(npz, load, tmp_path):
    np.savetxt(tmp_path / "set.amat.gz", np.column_stack([X, Y]))
    np.savetxt(tmp_path / "new.amat", X)
    amat, expected = load("file", path=tmp_path / "set.amat.gz"), load("file", path=npz())
    np.testing.assert_equal((amat.splits, amat.classes), (expected.splits, expected.classes))
    for name in ("set.amat.gz", "new.amat"):
        found = data.read_features(tmp_path / name, amat.schema)
        np.testing.assert_array_equal(found, data.read_features(npz(), amat.schema))


def test_an_idx_folder_brings_its_test_split_and_image_shape(idx_folder, load):
    dataset = load("file", path=idx_folder, valid_share=0.02)
    low, high = (dataset.schema["scaling"][end] for end in ("low", "high"))
    assert (dataset.image_shape, set(low), set(high)) == ((2, 3), {X.min()}, {X.max()})
    np.testing.assert_allclose(dataset.test.x, (X[::7] - X.min()) / np.ptp(X), atol=1e-7)
    np.testing.assert_array_equal(data.read_features(idx_folder, dataset.schema), dataset.test.x)


def test_a_cut_idx_file_is_named(idx_folder, load):
    (idx_folder / "train-labels-idx1-ubyte").write_bytes(idx(Y)[:-1])
    with pytest.raises(UserError, match="train-labels-idx1-ubyte is damaged"):
        load("file", path=idx_folder)


@pytest.mark.parametrize(
    ("arrays", "settings", "cause"),
    [
        ({"y": Y[1:]}, {}, "one label for each of 60 rows"),
        ({"y": Y.astype(object)}, {}, r"y.astype\(str\)"),
        ({"x": X.astype(str)}, {}, "must be real numbers"),
        ({"x": np.where(np.arange(360).reshape(60, 6) == 13, np.inf, X)}, {}, "row 3, column 2 is infinite"),
        ({}, {"image_shape": [2, 2]}, "does not fit the 6 features"),
        ({}, {"label": "kind"}, "no column names"),
        ({}, {"test_path": "absent.npz"}, "absent.npz does not exist"),
        ({}, {"test_path": __file__}, "format that cannot be read"),
    ],
)
def test_a_fault_in_arrays_is_named(arrays, settings, cause, npz, load):
    with pytest.raises(UserError, match=cause):
        load("file", path=npz(**arrays), **settings)


def test_a_test_file_must_fit_the_training_rows(npz, load):
    with pytest.raises(UserError, match="row 1 has the class '4', which no training row has"):
        load("file", path=npz(), test_path=npz("test", y=Y + 1))
    with pytest.raises(UserError, match="has 5 features, but the training rows had 6"):
        load("file", path=npz(), test_path=npz("test", X[:, 1:]))


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.parquet", "t.amat", "set.npz", "idx"])
def test_a_file_that_cannot_fit_is_refused_before_it_is_read(name, npz, idx_folder, tmp_path, monkeypatch):
    frame = pd.DataFrame(X).assign(y=Y).rename(columns=str)
    (
        frame.to_csv(tmp_path / "t.csv"),
        frame.to_csv(tmp_path / "t.csv.gz"),
        frame.to_parquet(tmp_path / "t.parquet"),
    )
    np.savetxt(tmp_path / "t.amat", frame), npz()
    monkeypatch.setattr(psutil, "virtual_memory", lambda: types.SimpleNamespace(total=300 * 20))
    with pytest.raises(UserError, match=r"too large: it has about [34]\d\d values.* is 300 "):
        data.checksum(parse_data({"name": "file", "path": tmp_path / name}))


@pytest.mark.parametrize(("stated", "limit"), [("4096\n", 4096), ("max\n", 10**9)])
def test_a_containers_memory_limit_counts(stated, limit, tmp_path, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: types.SimpleNamespace(total=10**9))
    (tmp_path / "memory.max").write_text(stated)
    assert memory_limit(tmp_path) == limit


def test_the_cached_copy_of_a_users_file_is_private(npz, load, own_cache):
    load("file", path=npz())
    assert next(own_cache.rglob("train-x.npy")).parent.stat().st_mode & 0o077 == 0


def test_new_rows_for_a_named_set_go_by_position_and_must_be_pixels(load, tmp_path):
    digits, path = load("digits"), tmp_path / "new.csv"
    frame = pd.DataFrame(digits.test.x[:5])
    for table in (frame, frame.assign(label=7), frame.assign(label=7).iloc[:, np.r_[64, :64]]):
        table.to_csv(path)
        np.testing.assert_array_equal(data.read_features(path, digits.schema), digits.test.x[:5])
    (frame * 16).to_csv(path)
    with pytest.raises(UserError, match="values from 0 to 16"):
        data.read_features(path, digits.schema)


@pytest.fixture
def own_function(tmp_path, monkeypatch):
    def own_function(body, **settings):
        (tmp_path / "my_sets.py").write_text(f"import numpy as np\n\ndef rows(count=40):\n    {body}\n")
        return parse_data({"_target_": "my_sets.rows", **settings})

    monkeypatch.syspath_prepend(tmp_path)
    yield own_function
    sys.modules.pop("my_sets", None)


PAIR = "(np.arange(2.0 * count).reshape(-1, 2), ['a', 'b'] * (count // 2))"


def test_a_users_function_gets_its_keys_and_is_known_by_its_rows(own_function):
    settings = own_function(f"return {PAIR}", count=80)
    data.prepare(settings)
    dataset = data.load(settings)
    assert dataset.shape == data.describe(settings) == (56, 12, 12, 2, 2, 0)
    assert (dataset.classes, dataset.train.x.min(), dataset.train.x.max()) == (("a", "b"), 0, 1)
    del sys.modules["my_sets"]
    assert data.checksum(own_function(f"return {PAIR}  # a comment", count=80)) == dataset.checksum
    del sys.modules["my_sets"]
    assert (
        data.checksum(own_function(f"return {PAIR.replace('2.0 *', '4 *')[:-1]} * 2)", count=80))
        != dataset.checksum
    )


def test_a_users_function_may_bring_its_own_splits(own_function):
    settings = own_function(f"return {{'train': {PAIR}, 'test': {PAIR}}}")
    assert data.describe(settings) == (34, 6, 40, 2, 2, 0)


@pytest.mark.parametrize(
    ("body", "settings", "cause"),
    [
        ("return np.random.default_rng().random((40, 2)), [0, 1] * 20", {}, "fixed seed"),
        (f"return {PAIR}", {"cuont": 5}, "cuont"),
        (f"return {PAIR}", {"_target_": "my_sets.absent"}, "Cannot import"),
        ("return np.zeros((2, 2))", {}, r"must return \(X, y\)"),
        (f"return {{'train': {PAIR}, 'val': {PAIR}}}", {}, "'valid'"),
    ],
)
def test_a_fault_in_a_users_function_is_named(body, settings, cause, own_function):
    with pytest.raises(UserError, match=cause):
        data.prepare(own_function(body, **settings))
