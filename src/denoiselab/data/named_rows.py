"""How each named set's rows are made: training rows first, then validation, then test."""

import random
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.random import RandomState

from denoiselab.data.dataset import Split
from denoiselab.data.formats import read_amat, read_idx, transposed, unpacked
from denoiselab.data.synthesis import PIXELS, boxes, patches, rotate

# Part of every named set's checksum. Raise it when a change here alters any set's rows.
REVISION = 1

# The original photographs are lost. Leaving out patches that are flatter than this brings an SVM
# near its published error (benchmarks/rebuilt_svm.py).
VARIANCE_FLOORS = {
    "mnist-back-image": 0.04,
    "mnist-rot-back-image": 0.032,
    "rectangles-image": 0.0003,
}


def digits() -> Split:
    from sklearn.datasets import load_digits

    x, y = load_digits(return_X_y=True)
    order = RandomState(0).permutation(len(y))
    return Split(x[order] / 16, y[order])


def mnist(files: Sequence[Path], white: int) -> Split:
    """All 70,000 digits. The 2007 benchmark divides by 256, everyone else by 255."""
    train_x, train_y, test_x, test_y = map(read_idx, files)
    x = np.concatenate([train_x, test_x]).reshape(-1, PIXELS)
    return Split(x / np.float32(white), np.concatenate([train_y, test_y]))


def ocr_order(rows: int, fold: int) -> np.ndarray:
    """Larochelle's shuffle of the letters, rolled so that the folds' test sets are disjoint."""
    order, rng = list(range(rows)), random.Random(12345)
    for i in range(rows - 1, 0, -1):  # what Python 2's random.shuffle did
        j = int(rng.random() * (i + 1))
        order[i], order[j] = order[j], order[i]
    return np.roll(order, 10_000 * (fold - 1))


def ocr_letters(path: Path, fold: int) -> Split:
    with unpacked(path) as file:
        # id, letter, next id, word id, position, the file's own fold, 128 pixels
        rows = [line.split(maxsplit=6) for line in file]
    x = np.loadtxt([row[6] for row in rows], np.uint8)
    y = np.array([ord(row[1]) - ord("a") for row in rows])
    order = ocr_order(len(y), fold)
    return Split(x[order], y[order])


def original(archive: Path, members: Sequence[str], by_column: bool) -> Split:
    with zipfile.ZipFile(archive) as zipped:
        # By base name, so that a folder inside the archive does not matter.
        stored = {Path(name).name: name for name in zipped.namelist()}
        parts = [read_amat(zipped.open(stored[name]), archive, np.float32) for name in members]
    x, y = np.concatenate([p[:, :-1] for p in parts]), np.concatenate([p[:, -1] for p in parts])
    return Split(transposed(x) if by_column else x, y)


def rebuilt_digits(name: str, mnist: Split, count: int, rng: RandomState) -> Split:
    chosen = rng.permutation(len(mnist.y))[:count]
    x = mnist.x[chosen]
    if "-rot" in name:
        x = rotate(x, rng.uniform(0, 2 * np.pi, count))
    if "-back-rand" in name:
        x = np.maximum(x, rng.randint(2**16, size=x.shape, dtype=np.uint16) / np.float32(2**16))
    if "-back-image" in name:
        x = np.maximum(x, patches(count, VARIANCE_FLOORS[name], rng))
    return Split(x, mnist.y[chosen])


def rectangles(count: int, rng: RandomState) -> Split:
    _, outline, tall = boxes(count, lambda h, w: min(h, w) >= 4 and abs(h - w) >= 3, rng)
    return Split(outline, tall)


def rectangles_image(count: int, rng: RandomState) -> Split:
    def allowed(h: int, w: int) -> bool:
        return min(h, w) >= 10 and abs(h - w) >= 5 and 0.25 <= h * w / PIXELS <= 0.75

    area, _, tall = boxes(count, allowed, rng)
    inside, outside = np.split(patches(2 * count, VARIANCE_FLOORS["rectangles-image"], rng), 2)
    return Split(np.where(area, inside, outside), tall)
