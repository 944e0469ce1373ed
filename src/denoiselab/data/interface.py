"""The four questions that the rest of the program asks of any data set."""

from types import ModuleType

import numpy as np

from denoiselab.data import from_files, from_function, named
from denoiselab.data.dataset import Dataset, DataShape
from denoiselab.data.labels import doubt_about_minus_one
from denoiselab.data.summary import summary
from denoiselab.errors import UserError
from denoiselab.settings.data import DataSettings, FileData, NamedData, OwnData, UserData

_KINDS: dict[type, ModuleType] = {NamedData: named, FileData: from_files, UserData: from_function}


def checksum(settings: DataSettings) -> str:
    """What a trial id knows of its data. A named set needs no file for it."""
    return _KINDS[type(settings)].checksum(settings)


def describe(settings: DataSettings) -> DataShape:
    """The numbers of rows, features and classes that a trial gets. A named set needs no file for them."""
    shape = _KINDS[type(settings)].describe(settings)
    labelled = min(shape.train_rows, settings.labelled_rows or shape.train_rows)
    if labelled < shape.classes and settings.labelled_rows:
        raise UserError(f"data.labelled_rows={labelled} is too few for {shape.classes} classes.")
    unlabelled = shape.unlabelled_rows + shape.train_rows - labelled if settings.unlabelled == "use" else 0
    return shape._replace(train_rows=labelled, unlabelled_rows=unlabelled)


def load(settings: DataSettings) -> Dataset:
    """The three splits. They are writable, but no write reaches the cache."""
    return _KINDS[type(settings)].load(settings)


def prepare(settings: DataSettings) -> None:
    """Raise any mistake in the data, and say which columns it uses. Afterwards `load` needs no network."""
    if isinstance(settings, NamedData):
        named.verify_sources(settings)
    checksum(settings)  # with `load`, this shows up a user's function that does not repeat itself
    dataset = load(settings)
    if isinstance(settings, OwnData) and not settings.minus_one:
        labels = np.concatenate([split.y for split in dataset.splits])
        if doubt := doubt_about_minus_one(dict(zip(dataset.classes, np.bincount(labels)))):
            raise UserError(
                f"{settings.label_in_tables}: {doubt}\n"
                "Add ++data.minus_one=class or ++data.minus_one=unlabelled."
            )
    name = settings.path.name if isinstance(settings, FileData) else settings.name
    if isinstance(settings, OwnData) and (text := summary(name, dataset)):
        print(text)
