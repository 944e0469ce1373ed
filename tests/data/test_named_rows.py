import zlib

import numpy as np
import pytest
from numpy.random import RandomState

from denoiselab import data
from denoiselab.data import Split, named, named_rows, synthesis
from denoiselab.errors import UserError
from denoiselab.settings.data import parse_data


def fingerprint(*splits):
    arrays = [a for x, y in splits for a in (x.astype("<f4"), y.astype("<i8"))]
    return f"{zlib.crc32(b''.join(a.tobytes() for a in arrays)):08x}"


def rebuild(name, count):
    rng = RandomState(0)
    if name.startswith("rectangles"):
        return getattr(named_rows, name.replace("-", "_"))(count, rng)
    ink = rng.randint(256, size=(count, 784)) * (rng.randint(8, size=(count, 784)) == 0)
    return named_rows.rebuilt_digits(name, Split(np.float32(ink / 256), np.arange(count) % 10), count, rng)


def sides(images):
    """Height and width of the box around each image's ink."""
    inked = images.reshape(-1, 28, 28) > 0
    return inked.any(2).sum(1), inked.any(1).sum(1)


# If one of these fails, stored trials no longer match their data: raise named_rows.REVISION.
GOLDEN_REVISION = 1
GOLDEN_ROWS = {
    "mnist-rot": "553bd5cb",
    "mnist-back-rand": "c02b6a22",
    "mnist-back-image": "0eca5cdf",
    "mnist-rot-back-image": "8d94c4ac",
    "rectangles-image": "8d2b92ae",
}
GOLDEN_SETS = {"digits": "d0a2f389", "rectangles": "d391550b"}


@pytest.mark.parametrize("name", GOLDEN_ROWS)
def test_a_recipe_gives_the_rows_that_its_revision_stands_for(name):
    assert (named_rows.REVISION, fingerprint(rebuild(name, 50))) == (GOLDEN_REVISION, GOLDEN_ROWS[name])


@pytest.mark.parametrize("name", GOLDEN_SETS)
def test_a_set_that_needs_no_download_is_the_same_everywhere(name, load):
    assert fingerprint(*load(name, source="rebuilt").splits) == GOLDEN_SETS[name]


def test_rotation_equals_the_gaussian_mean_over_all_pixels():
    rng = RandomState(1)
    images = rng.rand(4, 784) * (rng.rand(4, 784) < [[1], [1], [0.05], [0.05]])
    angles = np.array([0, 0.8, 2.5, 5.1])
    points = np.indices((28, 28)).reshape(2, -1).T - 13.5
    for image, angle, rotated in zip(images, angles, synthesis.rotate(images, angles)):
        turned = points @ [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
        weights = np.exp(-((turned[:, None] - points) ** 2).sum(2) / (2 * 0.3**2))
        np.testing.assert_allclose(rotated, weights @ image / weights.sum(1), atol=2e-7, rtol=0)


def test_rotation_reproduces_original_rows(original_rows):
    rows, index, angles = np.loadtxt(original_rows / "mnist-rot-sources.csv", delimiter=",", skiprows=1).T
    expected = np.loadtxt(original_rows / "mnist-rot.amat.gz")[rows.astype(int)]
    x, y = named_rows.mnist([source.fetch() for source in named.MNIST], 256)
    rotated = synthesis.rotate(x[index.astype(int)], angles).reshape(-1, 28, 28)
    np.testing.assert_allclose(rotated, expected[:, :-1].reshape(-1, 28, 28, order="F"), atol=1e-6, rtol=0)
    assert list(y[index.astype(int)]) == list(expected[:, -1])


def test_mnist_basic_begins_and_ends_each_split_as_the_original_does(original_rows, load):
    expected = np.loadtxt(original_rows / "mnist-basic.amat.gz")
    ends = [*range(10), *range(-10, 0)]
    found = np.vstack([np.column_stack([x[ends], y[ends]]) for x, y in load("mnist-basic").splits])
    np.testing.assert_allclose(found, expected, atol=1e-7, rtol=0)


def test_mnist_has_its_usual_test_set(real_data, load):
    mnist = load("mnist")
    assert mnist.shape == (50_000, 10_000, 10_000, 784, 10, 0)
    assert list(mnist.test.y[:10]) == [7, 2, 1, 0, 4, 1, 4, 9, 5, 9]
    assert mnist.test.x.max() == 1


def test_ocr_folds_start_from_the_published_shuffle_and_have_disjoint_test_sets():
    orders = [named_rows.ocr_order(52_152, fold) for fold in range(1, 6)]
    assert list(orders[0][:3]) == [8110, 9346, 20302]
    assert len({row for order in orders for row in order[-10_000:]}) == 50_000


def test_the_second_ocr_fold_trains_on_the_first_folds_test_rows(real_data, load):
    first, second = load("ocr-letters"), load("ocr-letters", fold=2)
    assert first.shape == (32_152, 10_000, 10_000, 128, 26, 0)
    assert first.checksum != second.checksum
    np.testing.assert_array_equal(second.train.x[:10_000], first.test.x)
    height, width = (
        first.train.x[first.train.y == first.classes.index("l")].mean(0).reshape(16, 8) > 0.3
    ).nonzero()
    assert np.ptp(height) > 2 * np.ptp(width)  # an upright l


def test_rebuilt_rectangles_are_outlines_labelled_by_their_longer_side():
    x, y = rebuild("rectangles", 5000)
    height, width = sides(x)
    assert (x.sum(1) == 2 * height + 2 * width - 4).all()
    assert (y == (height > width)).all()
    assert (min(height), max(height), min(abs(height - width))) == (4, 28, 3)


def test_original_rectangles_are_stored_upright_with_the_same_labels(original_rows):
    rows = np.loadtxt(original_rows / "rectangles.amat.gz")
    height, width = sides(rows[:, :-1])
    assert (rows[:, -1] == (height > width)).all()


def test_no_patch_is_flatter_than_the_floor():
    patches = synthesis.patches(500, 0.02, RandomState(0))
    assert patches.shape == (500, 784)
    assert 0.02 <= patches.var(1).min() < 0.021


def test_other_photographs_are_refused_rather_than_giving_other_data(monkeypatch):
    monkeypatch.setattr(synthesis, "PHOTOS", "camera brick")
    with pytest.raises(UserError, match="does not ship the photographs"):
        synthesis.photographs()


def test_a_rebuilt_digit_set_has_the_shape_that_was_promised(real_data):
    settings = parse_data({"name": "mnist-back-rand", "source": "rebuilt"})
    dataset = data.load(settings)
    assert dataset.shape == data.describe(settings) == (10_000, 2_000, 50_000, 784, 10, 0)
    assert fingerprint(dataset.valid) == "0fd7553d"
