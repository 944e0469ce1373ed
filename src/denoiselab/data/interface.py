"""The four questions that the rest of the program asks of any data set."""

from denoiselab.data import from_files, from_function, named
from denoiselab.data.dataset import Dataset, DataShape
from denoiselab.data.labels import doubt_about_minus_one
from denoiselab.data.summary import summary
from denoiselab.errors import UserError
from denoiselab.settings.data import DataSettings, FileData, NamedData, UserData

# Of a user's data, by its `cache_key`: the planner asks once for every trial, and should not load each time.
_known: dict[object, tuple[str, DataShape]] = {}


def checksum(settings: DataSettings) -> str:
    """What a trial id knows of its data. A named set needs no file for it."""
    return _checksum_and_shape(settings)[0]


def describe(settings: DataSettings) -> DataShape:
    """The numbers of rows, features and classes that a trial gets. A named set needs no file for them."""
    _, shape = _checksum_and_shape(settings)
    labelled = min(shape.train_rows, settings.labelled_rows or shape.train_rows)
    if labelled < shape.classes and settings.labelled_rows:
        raise UserError(f"data.labelled_rows={labelled} is too few for {shape.classes} classes.")
    unlabelled = shape.unlabelled_rows + shape.train_rows - labelled if settings.unlabelled == "use" else 0
    return shape._replace(train_rows=labelled, unlabelled_rows=unlabelled)


def load(settings: DataSettings) -> Dataset:
    """The three splits. They are writable, but no write reaches the cache."""
    if isinstance(settings, NamedData):
        return named.load(settings)
    return from_files.load(settings) if isinstance(settings, FileData) else from_function.load(settings)


def prepare(settings: DataSettings) -> None:
    """Raise any mistake in the data, and say which columns it uses. Afterwards `load` needs no network."""
    if isinstance(settings, NamedData):
        named.verify_sources(settings)
        load(settings)
        return
    expected, dataset = checksum(settings), load(settings)
    if dataset.checksum != expected and isinstance(settings, UserData):
        _known.clear()
        raise UserError(
            f"{settings.function} returned different rows when called again, so its trials could be "
            "neither compared nor resumed.\nGive its random numbers a fixed seed."
        )
    if not settings.minus_one and (doubt := doubt_about_minus_one(dataset.classes, dataset.class_counts)):
        raise UserError(
            f"{settings.label_in_tables}: {doubt}\nAdd ++data.minus_one=class or ++data.minus_one=unlabelled."
        )
    if text := summary(settings.path.name if isinstance(settings, FileData) else settings.name, dataset):
        print(text)


def _checksum_and_shape(settings: DataSettings) -> tuple[str, DataShape]:
    if isinstance(settings, NamedData):
        return named.checksum(settings), named.describe(settings)
    key = (
        from_files.cache_key(settings)
        if isinstance(settings, FileData)
        else from_function.cache_key(settings)
    )
    if key not in _known:
        dataset = load(settings)
        _known[key] = dataset.checksum, dataset.shape
    return _known[key]
