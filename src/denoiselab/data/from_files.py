"""`data=file`: a data set from a user's files, known by their content."""

import functools
import time
from dataclasses import replace
from pathlib import Path

from denoiselab.data import cache, files
from denoiselab.data.assembly import assemble, is_only_scaled
from denoiselab.data.columns import (
    KnownColumns,
    TrainingColumns,
    doubt_about_label,
    find_columns,
    key,
    useless_columns,
)
from denoiselab.data.dataset import Dataset, digest
from denoiselab.data.formats import content_hash
from denoiselab.data.rows import refuse_if_too_large
from denoiselab.errors import UserError
from denoiselab.settings.data import FileData, Layout

# Part of every file's checksum. Raise it when a change in reading, splitting or scaling alters any rows.
REVISION = 2
# Part of it unless every column is a feature and is only scaled. Raise it for a change to any other file.
ENCODING_REVISION = 2


def load(settings: FileData) -> Dataset:
    return cache.cached(cache.entry("file", cache_key(settings)), lambda: _build(settings), private=True)


def cache_key(settings: FileData) -> str:
    return digest(_content_checksum(settings), settings.decimal, settings.split, ENCODING_REVISION)


def _content_checksum(settings: FileData) -> str:
    paths = _paths(settings)
    contents = {split: [_content_hash(path)] for split, path in paths.items()}
    for split, path in paths.items():
        if files.is_idx(path) and split != "unlabelled":
            contents[split].append(_content_hash(files.idx_labels(path)))
    return digest(contents, settings.of_the_rows(), REVISION)


def _paths(settings: FileData) -> dict[str, Path]:
    paths = {split: files.one_file(path) for split, path in settings.paths.items()}
    if settings.path.is_dir() and "train" in (images := files.idx_images(settings.path)):
        return images | paths | {"train": images["train"]}
    return paths


def _build(settings: FileData) -> Dataset:
    content, paths = _content_checksum(settings), _paths(settings)
    stated = [*settings.categories, *filter(None, [settings.group])]
    dropped = [
        name for name in settings.drop if key(name) != key(settings.group or "")
    ]  # the group is needed
    wanted = TrainingColumns(settings.label, dropped, stated)
    main = files.read_rows(paths.pop("train"), settings, wanted)
    if main.header is None and (settings.label or settings.drop or stated):
        raise UserError(
            f"{main.origin} has no column names for data.label, data.drop, data.categories or data.group."
        )
    if settings.label is None:
        main.faults += doubt_about_label(main)
    useless, groups = useless_columns(main, wanted.text(main.origin, main.names or [])), None
    if settings.group:
        [at] = find_columns(main.origin, main.names or [], [settings.group], "named by data.group")
        useless[at], groups = "the groups", main.x[:, at]
    main = main.without(useless)
    columns = KnownColumns(main.x.shape[1], main.names, main.label, main.header, main.categories)
    given = {"train": main}
    for split, path in paths.items():
        given[split] = files.read_rows(path, settings, replace(columns, labelled=split != "unlabelled"))
    more = given.pop("unlabelled", None)
    if _content_checksum(settings) != content:
        raise UserError(f"{settings.path} changed while it was read. Run the command again.")
    layout = settings.model_dump(include=set(Layout.model_fields))
    if (
        settings.header is False
    ):  # without a header to find, rows skipped in a later file would be lost unnoticed
        del layout["skip_rows"]
    dataset = assemble(given, settings, groups, more, layout=layout)
    plain = is_only_scaled(dataset) and not main.left_out
    return replace(dataset, checksum=content if plain else digest(content, ENCODING_REVISION))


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
