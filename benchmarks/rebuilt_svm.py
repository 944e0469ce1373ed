"""How hard is each rebuilt set? An RBF SVM's error, to hold against its published one.

python benchmarks/rebuilt_svm.py [NAME...]              # the table in docs/data.md
python benchmarks/rebuilt_svm.py NAME --floors 0.01 ...  # try variance floors on another draw
"""

import argparse
import time

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.svm import SVC

from denoiselab import data
from denoiselab.data import Split, named, named_rows
from denoiselab.settings.data import REBUILDABLE, NamedData

GAMMAS = (0.015, 0.03, 0.06)
COSTS = (1, 10)


def kernel(squared_distances, gamma):
    return np.exp(-np.float32(gamma) * squared_distances).astype(np.float64)


def error(svm, gamma, squared_distances, y):
    return 100 * np.mean(svm.predict(kernel(squared_distances, gamma)) != y)


def measure(train, valid, test):
    """Choose gamma and C on the validation rows, then look at the test rows once."""
    to_train = euclidean_distances(train.x, squared=True)
    to_valid = euclidean_distances(valid.x, train.x, squared=True)
    fits = []
    for gamma in GAMMAS:
        gram = kernel(to_train, gamma)
        for cost in COSTS:
            svm = SVC(kernel="precomputed", C=cost).fit(gram, train.y)
            fits.append((error(svm, gamma, to_valid, valid.y), gamma, cost, svm))
    valid_error, gamma, cost, svm = min(fits, key=lambda fit: fit[:3])
    blocks = len(test.y) // 2000
    test_error = np.mean(
        [
            error(svm, gamma, euclidean_distances(x, train.x, squared=True), y)
            for x, y in zip(np.split(test.x, blocks), np.split(test.y, blocks))
        ]
    )
    return f"gamma {gamma}, C {cost}: validation {valid_error:.2f}, held out {test_error:.2f}"


def another_draw(name, floor):
    """Rows by the same recipe from another seed, so that no floor is chosen on the set's test rows."""
    named_rows.VARIANCE_FLOORS[name], rng = floor, np.random.RandomState(0)
    if name == "rectangles-image":
        x, y = named_rows.rectangles_image(22_000, rng)
    else:
        mnist = named_rows.mnist([source.fetch() for source in named.MNIST], 256)
        x, y = named_rows.rebuilt_digits(name, mnist, 22_000, rng)
    return map(Split, np.split(x, [10_000, 12_000]), np.split(y, [10_000, 12_000]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["mnist-basic", *REBUILDABLE])
    parser.add_argument("--floors", nargs="+", type=float, default=[None])
    args = parser.parse_args()
    for name in args.names:
        for floor in args.floors:
            start = time.process_time()
            if floor is None:
                splits = data.load(NamedData(name=name, source="rebuilt")).splits
            else:
                splits = another_draw(name, floor)
            label = name if floor is None else f"{name}, floor {floor}"
            print(f"{label}: {measure(*splits)} ({time.process_time() - start:.0f} CPU s)", flush=True)


if __name__ == "__main__":
    main()
