"""The papers' data sets: their sizes, their source files, and what makes their rows."""

import math
import string
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from denoiselab.data import cache, named_rows
from denoiselab.data.dataset import SCHEMA_FORMAT, Dataset, DataShape, Split, digest
from denoiselab.data.sources import Source
from denoiselab.settings.data import NamedData

MNIST_MIRRORS = (
    "https://ossci-datasets.s3.amazonaws.com/mnist/",
    "https://storage.googleapis.com/cvdf-datasets/mnist/",
)
MNIST = tuple(
    Source("mnist", f"{name}-ubyte.gz", f"md5:{md5}", MNIST_MIRRORS)
    for name, md5 in [
        ("train-images-idx3", "6bbc9ace898e44ae57da46a324031adb"),
        ("train-labels-idx1", "a25bea736e30d166cdddb491f175f624"),
        ("t10k-images-idx3", "2646ac647ad5339dbf082846283269ea"),
        ("t10k-labels-idx1", "27ae3e4e09519cfbb04c329615203637"),
    ]
)
LETTERS = Source(
    "ocr-letters",
    "letter.data.gz",
    "md5:ca5467fb4e87183cec0f8fabbf770b82",
    ("https://ai.stanford.edu/~btaskar/ocr/",),
)
BENCHMARK_MIRRORS = ("http://www.iro.umontreal.ca/~lisa/icml2007data/",)


@dataclass(frozen=True)
class Archive:
    """A set of the 2007 benchmark as it was published."""

    name: str
    sha1: str
    stem: str  # starts the names of its two files
    train: str = "train"  # ends the name of the one with the training and validation rows
    by_column: bool = True  # the pixels are stored column by column

    @property
    def members(self) -> tuple[str, str]:
        return f"{self.stem}_{self.train}.amat", f"{self.stem}_test.amat"


@dataclass(frozen=True)
class NamedSet:
    rows: tuple[int, int, int] = (10_000, 2_000, 50_000)
    classes: tuple[str, ...] = tuple(string.digits)
    image_shape: tuple[int, int] = (28, 28)
    sources: tuple[Source, ...] = MNIST  # what its rows are made from, but for the archive
    archive: Archive | None = None
    white: int = 256  # the stored value of a white pixel, which the pixels are divided by


SETS = {
    "digits": NamedSet((1_097, 200, 500), image_shape=(8, 8), sources=(), white=16),
    "mnist": NamedSet((50_000, 10_000, 10_000), white=255),
    "mnist-basic": NamedSet(),
    "ocr-letters": NamedSet(
        (32_152, 10_000, 10_000), tuple(string.ascii_lowercase), (16, 8), (LETTERS,), white=1
    ),
    "mnist-rot": NamedSet(
        archive=Archive(
            "mnist_rotation_new.zip",
            "e67f72fa42029f62fd8eb92b0638c1b9761c9a63",
            "mnist_all_rotation_normalized_float",
            train="train_valid",
        )
    ),
    "mnist-back-rand": NamedSet(
        archive=Archive(
            "mnist_background_random.zip",
            "75e11ec966459c1162979e78ab4e21f9ab7fb5cd",
            "mnist_background_random",
        )
    ),
    "mnist-back-image": NamedSet(
        archive=Archive(
            "mnist_background_images.zip",
            "fb6fce9ed6372e0068ff7cb3e7b9e78dbda7ceae",
            "mnist_background_images",
        )
    ),
    "mnist-rot-back-image": NamedSet(
        archive=Archive(
            "mnist_rotation_back_image_new.zip",
            "902bb7e96136dd76e9f2924d7fdb9eb832f7bc33",
            "mnist_all_background_images_rotation_normalized",
            train="train_valid",
        )
    ),
    "rectangles": NamedSet(
        (1_000, 200, 50_000),
        ("wide", "tall"),
        sources=(),
        archive=Archive(
            "rectangles.zip",
            "b8d456b1f83bea5efebe76a47a9535adc4b72586",
            "rectangles",
            by_column=False,
        ),
    ),
    "rectangles-image": NamedSet(
        classes=("wide", "tall"),
        sources=(),
        archive=Archive(
            "rectangles_images.zip",
            "2700ba92129ae195e93070d8b27f830323573a57",
            "rectangles_im",
            by_column=False,
        ),
    ),
}


def sources(settings: NamedData) -> tuple[Source, ...]:
    known = SETS[settings.name]
    if known.archive is None or settings.source == "rebuilt":
        return known.sources
    name, sha1 = known.archive.name, known.archive.sha1
    way_out = ", or use data.source=rebuilt for a set made in the same way"
    return (Source(settings.name, name, f"sha1:{sha1}", BENCHMARK_MIRRORS, way_out),)


def describe(settings: NamedData) -> DataShape:
    known = SETS[settings.name]
    pairs = zip(known.rows, settings.row_limits, strict=True)
    train, valid, test = (min(rows, limit or rows) for rows, limit in pairs)
    return DataShape(train, valid, test, math.prod(known.image_shape), len(known.classes))


def checksum(settings: NamedData) -> str:
    train, valid, test, features, classes, _ = describe(settings)  # it has no unlabelled rows of its own
    return digest(_whole_checksum(settings), [train, valid, test, features, classes])


def cache_entry(settings: NamedData) -> Path:
    return cache.entry(settings.name, _whole_checksum(settings))


def load(settings: NamedData) -> Dataset:
    whole = cache.cached(cache_entry(settings), lambda: _build(settings))
    train, valid, test = (Split(x[:n], y[:n]) for (x, y), n in zip(whole.splits, settings.row_limits))
    return Dataset(train, valid, test, whole.classes, whole.image_shape, checksum(settings), whole.schema)


def verify_sources(settings: NamedData) -> None:
    """A cached set needs no source file, but one that is there and corrupt should not go unnoticed."""
    for source in sources(settings):
        if path := source.locate():
            source.verify(path)


def _whole_checksum(settings: NamedData) -> str:
    files = [source.checksum for source in sources(settings)]
    floor = named_rows.VARIANCE_FLOORS.get(settings.name) if settings.source == "rebuilt" else None
    return digest(settings.name, settings.source, settings.fold, files, floor, named_rows.REVISION)


def _build(settings: NamedData) -> Dataset:
    known = SETS[settings.name]
    x, y = _rows(settings, [source.fetch() for source in sources(settings)])
    ends = np.cumsum(known.rows)
    x, y = x.astype(np.float32, copy=False), y.astype(np.int64)
    train, valid, test, _ = map(Split, np.split(x, ends), np.split(y, ends))
    schema = {
        "format": SCHEMA_FORMAT,
        "features": x.shape[1],
        "idx_white": known.white,
        "amat_by_column": bool(known.archive and known.archive.by_column),
    }
    return Dataset(train, valid, test, known.classes, known.image_shape, _whole_checksum(settings), schema)


def _rows(settings: NamedData, files: list[Path]) -> Split:
    name, known = settings.name, SETS[settings.name]
    if known.archive and settings.source == "original":
        return named_rows.original(files[0], known.archive.members, known.archive.by_column)
    count, rng = sum(known.rows), np.random.RandomState(zlib.crc32(name.encode()))
    match name:
        case "digits":
            return named_rows.digits()
        case "ocr-letters":
            return named_rows.ocr_letters(files[0], settings.fold or 1)
        case "mnist" | "mnist-basic":
            return named_rows.mnist(files, known.white)
        case "rectangles":
            return named_rows.rectangles(count, rng)
        case "rectangles-image":
            return named_rows.rectangles_image(count, rng)
        case _:
            return named_rows.rebuilt_digits(name, named_rows.mnist(files, known.white), count, rng)
