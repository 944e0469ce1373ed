"""Reading a user's file, whichever format it has."""

import contextlib
import math
import re
import zipfile
from pathlib import Path

import numpy as np

from denoiselab.data import formats
from denoiselab.data.columns import Columns, KnownColumns
from denoiselab.data.rows import Rows, from_arrays
from denoiselab.errors import UserError
from denoiselab.settings.data import Layout

TEXT_TABLES = (".csv", ".tsv", ".txt", ".data")


def read_rows(path: Path, layout: Layout, columns: Columns) -> Rows:
    suffix = formats.suffix(path)
    if suffix in (*TEXT_TABLES, ".parquet", ".xlsx"):
        from denoiselab.data import table_files  # pandas is slow to import

        if suffix == ".parquet":
            return table_files.read_parquet(path, columns)
        if suffix == ".xlsx":
            return table_files.read_workbook(path, layout, columns)
        return table_files.read_text_table(path, layout, columns)
    if suffix == ".npz":
        return _read_npz(path, columns.labelled)
    if suffix == ".amat":
        return _read_amat(path, columns)
    if is_idx(path):
        labels = formats.read_idx(idx_labels(path)) if columns.labelled else None
        return from_arrays(str(path), formats.read_idx(path), labels)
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
