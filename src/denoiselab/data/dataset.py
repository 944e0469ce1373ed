"""What every data set looks like once it is loaded."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from denoiselab.settings import fingerprint

SPLITS = ("train", "valid", "test")
SCHEMA_FORMAT = 2  # 1 if the columns are only scaled


class Split(NamedTuple):
    x: np.ndarray  # float32 (rows, features), in [0, 1]
    y: np.ndarray  # int64 (rows,), positions in `Dataset.classes`


class DataShape(NamedTuple):
    train_rows: int
    valid_rows: int
    test_rows: int
    features: int
    classes: int
    unlabelled_rows: int = 0


@dataclass(frozen=True, eq=False)
class Dataset:
    train: Split
    valid: Split
    test: Split
    classes: tuple[str, ...]
    image_shape: tuple[int, int] | None  # pixels are upright, row by row
    checksum: str
    schema: dict[str, Any]  # plain JSON: what `read_features` needs to treat new rows alike
    unlabelled: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float32))  # like `train.x`
    # With `data.folds`, the part of each training and then each validation row. Part p is in fold p % folds.
    parts: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))

    @property
    def has_rare_class(self) -> bool:
        return self.schema.get("noticed", {}).get("rare_class", False)

    @property
    def class_counts(self) -> np.ndarray:
        return np.bincount(np.concatenate([split.y for split in self.splits]))

    def fold(self, number: int, folds: int) -> "Dataset":
        """The same test rows, with this fold as the validation rows."""
        x, y = (np.concatenate(arrays) for arrays in zip(self.train, self.valid))
        held = self.parts % folds == number
        parts = np.concatenate([self.parts[~held], self.parts[held]])
        return replace(self, train=Split(x[~held], y[~held]), valid=Split(x[held], y[held]), parts=parts)

    def with_few_labels(self, count: int, seed: int) -> "Dataset":
        """Only `count` training rows keep their labels, and the others join the unlabelled ones.

        Each class gets its share, and at least one. A seed orders the rows in one way whatever the count, so
        a larger draw contains a smaller one, and both have the same stages.
        """
        x, y = self.train
        shuffled = np.random.default_rng(seed).permutation(len(y))
        place_in_class = np.empty(len(y))
        for label in np.unique(y):
            rows = y[shuffled] == label
            place_in_class[rows] = np.linspace(0, 1, rows.sum(), endpoint=False)
        kept, others = np.split(shuffled[np.argsort(place_in_class, kind="stable")], [count])
        unlabelled = np.concatenate([x[others], self.unlabelled.reshape(-1, x.shape[1])])
        return replace(self, train=Split(x[kept], y[kept]), unlabelled=unlabelled)

    def for_training(self) -> tuple[Split, Split]:
        """The rows that a network learns from, and those that choose its epoch.

        A fold that chose the epoch would flatter networks against other models, so one part does that.
        """
        if not len(self.parts):
            return self.train, self.valid
        (x, y), parts = self.train, self.parts[: len(self.train.y)]
        held = parts == parts.min()
        return Split(x[~held], y[~held]), Split(x[held], y[held])

    @property
    def splits(self) -> tuple[Split, Split, Split]:
        return self.train, self.valid, self.test

    @property
    def shape(self) -> DataShape:
        train, valid, test = (len(split.y) for split in self.splits)
        return DataShape(train, valid, test, self.train.x.shape[1], len(self.classes), len(self.unlabelled))


def digest(*facts: Any) -> str:
    """A checksum of plain JSON values."""
    return fingerprint.digest(facts)[:32]
