"""`data=file`: a data set from a user's files, known by their content."""

import functools
import time
from pathlib import Path

from denoiselab.data import cache, files
from denoiselab.data.columns import KnownColumns, TrainingColumns, row_number_columns
from denoiselab.data.dataset import Dataset, DataShape, digest
from denoiselab.data.formats import content_hash
from denoiselab.data.rows import refuse_if_too_large
from denoiselab.data.splitting import assemble
from denoiselab.errors import UserError
from denoiselab.settings.data import FileData

# Part of every file's checksum. Raise it when a change in reading, splitting or scaling alters any rows.
REVISION = 2

_shapes: dict[str, DataShape] = {}  # by checksum: the planner asks once for every trial


def checksum(settings: FileData) -> str:
    contents = {
        split: [
            _content_hash(file) for file in ([path, files.idx_labels(path)] if files.is_idx(path) else [path])
        ]
        for split, path in _paths(settings).items()
    }
    return digest(contents, settings.effective(), REVISION)


def load(settings: FileData) -> Dataset:
    expected = checksum(settings)
    return cache.cached(cache.entry("file", expected), lambda: _build(settings, expected), private=True)


def describe(settings: FileData) -> DataShape:
    if (key := checksum(settings)) not in _shapes:
        _shapes[key] = load(settings).shape
    return _shapes[key]


def _paths(settings: FileData) -> dict[str, Path]:
    paths = {split: files.one_file(path) for split, path in settings.paths.items()}
    if settings.path.is_dir() and "train" in (images := files.idx_images(settings.path)):
        return images | paths | {"train": images["train"]}
    return paths


def _build(settings: FileData, expected: str) -> Dataset:
    paths, layout = _paths(settings), settings.layout
    main = files.read_rows(paths.pop("train"), layout, TrainingColumns(settings.label, settings.drop))
    if main.header is None and (settings.label or settings.drop):
        raise UserError(f"{main.origin} has no column names, so data.label and data.drop cannot apply to it.")
    row_numbers = row_number_columns(main)
    if row_numbers:
        main = main.without(row_numbers)
    columns = KnownColumns(main.x.shape[1], main.names, main.label, main.header, labelled=True)
    given = {"train": main} | {split: files.read_rows(path, layout, columns) for split, path in paths.items()}
    if checksum(settings) != expected:
        raise UserError(f"{settings.path} changed while it was read. Run the command again.")
    # Without a header to find, rows skipped in a later file would be lost unnoticed.
    saved = layout.model_dump(exclude={"skip_rows"} if layout.header is False else None)
    return assemble(given, settings, expected, layout=saved, row_numbers=row_numbers)


def _content_hash(path: Path) -> str:
    stat = path.stat()
    # A second write within one tick of the file system's clock would not show in the time stamp.
    settled = time.time() - stat.st_ctime > 2
    read = _remembered_hash if settled else _remembered_hash.__wrapped__
    return read(path, (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))


@functools.cache
def _remembered_hash(path: Path, version: tuple[int, ...]) -> str:
    refuse_if_too_large(path, files.estimate_values(path))  # first, since hashing a huge file takes minutes
    return content_hash(path, "sha256")
