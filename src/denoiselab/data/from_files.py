"""`data=file`: a data set from a user's files, known by their content."""

import functools
import time
from dataclasses import replace
from pathlib import Path

from denoiselab.data import cache, files
from denoiselab.data.assembly import assemble, is_only_scaled
from denoiselab.data.columns import KnownColumns, TrainingColumns, doubt_about_label, key, useless_columns
from denoiselab.data.dataset import Dataset, DataShape, digest
from denoiselab.data.formats import content_hash
from denoiselab.data.rows import refuse_if_too_large
from denoiselab.errors import UserError
from denoiselab.settings.data import FileData

# Part of every file's checksum. Raise it when a change in reading, splitting or scaling alters any rows.
REVISION = 2
# Part of it unless every column is a feature and is only scaled. Raise it for a change to any other file.
ENCODING_REVISION = 1

_known: dict[str, tuple[str, DataShape]] = {}  # by cache entry: the planner asks once for every trial


def checksum(settings: FileData) -> str:
    return _facts(settings)[0]


def describe(settings: FileData) -> DataShape:
    return _facts(settings)[1]


def load(settings: FileData) -> Dataset:
    return cache.cached(_entry(settings), lambda: _build(settings), private=True)


def _facts(settings: FileData) -> tuple[str, DataShape]:
    if (name := _entry(settings).name) not in _known:
        dataset = load(settings)
        _known[name] = dataset.checksum, dataset.shape
    return _known[name]


def _entry(settings: FileData) -> Path:
    return cache.entry("file", digest(_source(settings), settings.decimal, settings.split, ENCODING_REVISION))


def _source(settings: FileData) -> str:
    contents = {
        split: [_content_hash(file) for file in _files_of(split, path)]
        for split, path in _paths(settings).items()
    }
    return digest(contents, settings.of_the_rows(), REVISION)


def _files_of(split: str, path: Path) -> list[Path]:
    return [path, files.idx_labels(path)] if files.is_idx(path) and split != "unlabelled" else [path]


def _paths(settings: FileData) -> dict[str, Path]:
    paths = {split: files.one_file(path) for split, path in settings.paths.items()}
    if settings.path.is_dir() and "train" in (images := files.idx_images(settings.path)):
        return images | paths | {"train": images["train"]}
    return paths


def _build(settings: FileData) -> Dataset:
    source, paths, layout = _source(settings), _paths(settings), settings.layout
    stated = [*settings.categories, *filter(None, [settings.group])]
    wanted = TrainingColumns(settings.label, settings.drop, stated)
    main = files.read_rows(paths.pop("train"), layout, wanted)
    if main.header is None and (settings.label or settings.drop or stated):
        raise UserError(
            f"{main.origin} has no column names for data.label, data.drop, data.categories or data.group."
        )
    if settings.label is None:
        main.faults += doubt_about_label(main)
    names = main.names or []
    useless, groups = useless_columns(main, wanted.text(main.origin, names)), None
    if settings.group:
        at = list(map(key, names)).index(key(settings.group))
        useless[at], groups = "the groups", main.x[:, at]
    main = main.without(useless)
    columns = KnownColumns(main.x.shape[1], main.names, main.label, main.header, True, main.categories)
    more = None
    if path := paths.pop("unlabelled", None):
        more = files.read_rows(path, layout, replace(columns, labelled=False))
    given = {"train": main} | {split: files.read_rows(path, layout, columns) for split, path in paths.items()}
    if _source(settings) != source:
        raise UserError(f"{settings.path} changed while it was read. Run the command again.")
    # Without a header to find, rows skipped in a later file would be lost unnoticed.
    saved = layout.model_dump(exclude={"skip_rows"} if layout.header is False else None)
    left_out = {names[at]: reason for at, reason in useless.items()}
    dataset = assemble(given, settings, groups, more, layout=saved, left_out=left_out)
    plain = is_only_scaled(dataset) and not left_out
    return replace(dataset, checksum=source if plain else digest(source, ENCODING_REVISION))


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
