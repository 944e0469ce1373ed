"""The four questions that the rest of the program asks of any data set."""

from types import ModuleType

import numpy as np

from denoiselab.data import from_files, from_function, named
from denoiselab.data.columns import listing
from denoiselab.data.dataset import Dataset, DataShape
from denoiselab.data.splitting import doubt_about_minus_one
from denoiselab.errors import UserError
from denoiselab.settings.data import DataSettings, FileData, NamedData, OwnData, UserData

_KINDS: dict[type, ModuleType] = {NamedData: named, FileData: from_files, UserData: from_function}


def checksum(settings: DataSettings) -> str:
    """What a trial id knows of its data. A named set needs no file for it."""
    return _KINDS[type(settings)].checksum(settings)


def describe(settings: DataSettings) -> DataShape:
    """The numbers of rows, features and classes. A named set needs no file for them."""
    return _KINDS[type(settings)].describe(settings)


def load(settings: DataSettings) -> Dataset:
    """The three splits. They are writable, but no write reaches the cache."""
    return _KINDS[type(settings)].load(settings)


def prepare(settings: DataSettings) -> None:
    """Raise any mistake in the data, and say which columns it uses. Afterwards `load` needs no network."""
    if isinstance(settings, NamedData):
        named.verify_sources(settings)
    checksum(settings)  # with `load`, this shows up a user's function that does not repeat itself
    dataset = load(settings)
    if isinstance(settings, OwnData) and settings.minus_one != "class":
        labels = np.concatenate([split.y for split in dataset.splits])
        if doubt := doubt_about_minus_one(dict(zip(dataset.classes, np.bincount(labels)))):
            raise UserError(
                f"{settings.label_in_tables}: {doubt}\n"
                "For a class, add ++data.minus_one=class. Otherwise remove those rows."
            )
    if isinstance(settings, FileData) and dataset.schema["label"]:
        print(_columns_taken(settings, dataset))


def _columns_taken(settings: FileData, dataset: Dataset) -> str:
    text = (
        f"{settings.path.name}: the label is column {dataset.schema['label']!r}, with"
        f" {len(dataset.classes)} classes, and the features are {listing(dataset.schema['feature_names'])}."
    )
    if row_numbers := dataset.schema.get("row_numbers"):
        text += f" Left out as row numbers: {listing(row_numbers)}."
    return text
