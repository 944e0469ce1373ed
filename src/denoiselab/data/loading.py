"""The four questions that the rest of the program asks of any data set."""

from types import ModuleType

from denoiselab.data import from_files, from_function, named
from denoiselab.data.dataset import Dataset, DataShape
from denoiselab.settings.data import DataSettings, FileData, NamedData, UserData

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
    """Raise any mistake in the data now, before training. Afterwards `load` needs no network."""
    if isinstance(settings, NamedData):
        named.verify_sources(settings)
    checksum(settings)  # with `load`, this shows up a user's function that does not repeat itself
    load(settings)
