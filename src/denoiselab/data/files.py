"""Reading a user's file, whichever format it has, and new rows for a trained model."""

import contextlib
import math
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from denoiselab.data import formats
from denoiselab.data.columns import Columns, KnownColumns, listing
from denoiselab.data.dataset import SCHEMA_FORMAT
from denoiselab.data.encoding import Encoding
from denoiselab.data.rows import Rows, from_arrays, refuse_if_too_large
from denoiselab.data.summary import TIME_ORDER
from denoiselab.errors import UserError
from denoiselab.settings.data import Layout

TEXT_TABLES = (".csv", ".tsv", ".txt", ".data")


def read_rows(path: Path, layout: Layout, columns: Columns) -> Rows:
    suffix = formats.suffix(path)
    if suffix in (*TEXT_TABLES, ".parquet", ".xlsx"):
        from denoiselab.data import tables

        if suffix == ".parquet":
            return tables.read_parquet(path, columns)
        if suffix == ".xlsx":
            return tables.read_workbook(path, layout, columns)
        return tables.read_text_table(path, layout, columns)
    if suffix == ".npz":
        return _read_npz(path, columns.labelled)
    if suffix == ".amat":
        return _read_amat(path, columns)
    if is_idx(path):
        return _read_idx_images(path, columns.labelled)
    raise UserError(
        f"{path} has a format that cannot be read. Save it as .csv, .tsv, .xlsx, .parquet, .npz or .amat "
        "(each also as .gz), or give a folder of IDX files."
    )


def estimate_values(path: Path) -> float:
    """How many numbers a file holds, without reading it all. 0 leaves a damaged file to its reader."""
    suffix = formats.suffix(path)
    if suffix in (*TEXT_TABLES, ".amat"):
        return formats.estimate_cells(path)
    opened = formats.seekable if suffix in (".parquet", ".npz") else formats.unpacked
    with contextlib.suppress(KeyError, ValueError), opened(path) as file:
        if suffix == ".parquet":
            import pyarrow.parquet

            metadata = pyarrow.parquet.read_metadata(file)
            return metadata.num_rows * metadata.num_columns
        if suffix == ".npz":
            with zipfile.ZipFile(file).open("X.npy") as x:
                np.lib.format.read_magic(x)
                return math.prod(np.lib.format.read_array_header_1_0(x)[0])
        if is_idx(path):
            return math.prod(formats.idx_header(file, path)[1])
    return 0


def is_idx(path: Path) -> bool:
    return re.search(r"images[-.]idx\d(-\w+)?(\.gz)?$", path.name) is not None


def idx_images(folder: Path) -> dict[str, Path]:
    """The `train` and `test` image files of an MNIST-style folder, as far as it has them."""
    files = sorted(path for path in folder.iterdir() if path.is_file() and is_idx(path))
    found = {}
    for split, words in {"train": ["train"], "test": ["t10k", "test"]}.items():
        matches = [path for path in files if any(f"{word}-images" in path.name for word in words)]
        if len({path.name.removesuffix(".gz") for path in matches}) > 1:
            raise UserError(f"{folder} has several sets of {split} images. Keep one set in a folder.")
        if matches:
            found[split] = matches[0]
    if not found:
        raise UserError(
            f"{folder} has no IDX files named like train-images-idx3-ubyte or t10k-images-idx3-ubyte."
        )
    return found


def one_file(path: Path) -> Path:
    """What a path stands for where one split is wanted: of a folder, its test images if it has any."""
    if not path.exists():
        raise UserError(f"{path} does not exist.")
    return list(idx_images(path).values())[-1] if path.is_dir() else path


def idx_labels(images: Path) -> Path:
    start, _, end = images.name.removesuffix(".gz").rpartition("images")
    name = f"{start}labels{end.replace('idx3', 'idx1')}"
    for path in (images.with_name(name), images.with_name(f"{name}.gz")):
        if path.exists():
            return path
    raise UserError(f"{images} has no labels: {name} is missing beside it.")


def _read_idx_images(path: Path, labelled: bool) -> Rows:
    return from_arrays(
        str(path), formats.read_idx(path), formats.read_idx(idx_labels(path)) if labelled else None
    )


def _read_npz(path: Path, labelled: bool) -> Rows:
    wanted = ["X", "y"] if labelled else ["X"]
    try:
        with formats.seekable(path) as file, zipfile.ZipFile(file) as arrays:
            held = [name.removesuffix(".npy") for name in arrays.namelist()]
            if not set(wanted) <= set(held):
                raise UserError(f"{path} must hold arrays named {' and '.join(wanted)}, but has {held}.")
            found = [np.lib.format.read_array(arrays.open(f"{name}.npy")) for name in wanted]
    except ValueError as error:
        raise UserError(
            f"Cannot read {path}: {error}.\nSave X as numbers, and text labels as y.astype(str)."
        ) from error
    return from_arrays(str(path), *found)


def _read_amat(path: Path, columns: Columns) -> Rows:
    with formats.unpacked(path) as file:
        values = formats.read_amat(file, path)
    if isinstance(columns, KnownColumns) and not columns.labelled and values.shape[1] == columns.count:
        return from_arrays(str(path), values)
    return from_arrays(str(path), values[:, :-1], values[:, -1])


def check_width(rows: Rows, features: int) -> None:
    if rows.x.shape[1] != features:
        raise UserError(
            f"{rows.origin} has {rows.x.shape[1]} features, but the training rows had {features}."
        )


def read_features(
    path: Path | str,
    schema: Mapping[str, Any],
    warn: Callable[[str], None] | None = None,
    **layout_overrides: Any,
) -> np.ndarray:
    """New rows, encoded like a `Dataset`'s: float32 (rows, features). `warn` is told what to doubt."""
    rows, encoding = read_new_rows(path, schema, **layout_overrides), Encoding.of(schema)
    if encoding.fills is None and np.isnan(rows.x).any():
        row, column = np.argwhere(np.isnan(rows.x))[0]
        raise UserError(
            f"{rows.place(row)}, column {rows.name(column)} is empty or NaN, and this trial has stored"
            " nothing to fill gaps with.\nGive it a value, or remove the row."
        )
    if warn:
        for doubt in doubts(rows, encoding, schema):
            warn(doubt)
    return encoding.apply(rows)


def doubts(rows: Rows, encoding: Encoding, schema: Mapping[str, Any]) -> Iterator[str]:
    if encoding.scaling.count_clipped(numbers := encoding.numbers(rows)):
        yield encoding.scaling.describe_clipping(numbers)
    for at in encoding.categories:
        unknown = rows.x[(encoding.codes(rows, at) < 0) & ~np.isnan(rows.x[:, at]), at]
        if names := [rows.categories[at][int(code)] for code in np.unique(unknown)]:
            yield f"In column {rows.name(at)}, the model knows nothing of {listing(names)}."
    if schema.get("noticed", {}).get("time_order"):
        yield TIME_ORDER.replace("The rows", "The trial's rows")


def read_new_rows(path: Path | str, schema: Mapping[str, Any], **layout_overrides: Any) -> Rows:
    """A file's rows with the columns of a trial's training rows, for `Encoding.of(schema)`.

    The keywords are `Layout`'s fields. One that is absent or None is as it was stated for the training file.
    """
    if schema.get("format", SCHEMA_FORMAT) > SCHEMA_FORMAT:
        raise UserError("This trial was saved by a later release of denoiselab. Upgrade to use it.")
    path = one_file(Path(path).expanduser())
    given = {key: value for key, value in layout_overrides.items() if value is not None}
    try:
        layout = Layout(**{**schema.get("layout", {}), **given})
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(f"{first['loc'][0]}: {first['msg'].removeprefix('Value error, ')}.") from error
    encoding = Encoding.of(schema)
    names, label, header = (schema.get(key) for key in ("feature_names", "label", "header"))
    columns = KnownColumns(
        encoding.columns, names, label, header, labelled=False, categories=encoding.categories
    )
    refuse_if_too_large(path, estimate_values(path))
    rows = read_rows(path, layout, columns)
    check_width(rows, encoding.columns)
    if encoding.categories.keys() != rows.categories.keys():
        raise UserError(f"{path} has only numbers, but the training rows had categories. Give a table.")
    rows.check()
    if "scaling" not in schema:
        rows.x = _as_in_named_set(path, rows, schema)
    return rows


def _as_in_named_set(path: Path, rows: Rows, schema: Mapping[str, Any]) -> np.ndarray:
    x = rows.x.astype(np.float32)
    if is_idx(path) and rows.x.dtype == np.uint8:
        x /= schema["idx_white"]
    if formats.suffix(path) == ".amat" and schema["amat_by_column"]:
        x = formats.transposed(x)
    if (x < 0).any() or (x > 1).any():
        raise UserError(
            f"{path} has values from {np.nanmin(x):g} to {np.nanmax(x):g}, but the model knows pixels in"
            " [0, 1].\nDivide them by the value of white."
        )
    return x
