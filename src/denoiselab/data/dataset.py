"""What every data set looks like once it is loaded."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

SPLITS = ("train", "valid", "test")
SCHEMA_FORMAT = 1


class Split(NamedTuple):
    x: np.ndarray  # float32 (rows, features), in [0, 1]
    y: np.ndarray  # int64 (rows,), positions in `Dataset.classes`

    def first(self, rows: int | None) -> "Split":
        return Split(self.x[:rows], self.y[:rows])


class DataShape(NamedTuple):
    train_rows: int
    valid_rows: int
    test_rows: int
    features: int
    classes: int


@dataclass(frozen=True, eq=False)
class Dataset:
    train: Split
    valid: Split
    test: Split
    classes: tuple[str, ...]
    image_shape: tuple[int, int] | None  # pixels are upright, row by row
    checksum: str
    schema: dict[str, Any]  # plain JSON: what `read_features` needs to treat new rows alike

    @property
    def splits(self) -> tuple[Split, Split, Split]:
        return self.train, self.valid, self.test

    @property
    def shape(self) -> DataShape:
        train, valid, test = (len(split.y) for split in self.splits)
        return DataShape(train, valid, test, self.train.x.shape[1], len(self.classes))


def digest(*facts: Any) -> str:
    """A checksum of plain JSON values."""
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:32]
