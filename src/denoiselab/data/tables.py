"""CSV, TSV and Parquet files."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from denoiselab.data.columns import Columns, is_index, is_unnamed, listing
from denoiselab.data.formats import seekable, suffix, unpacked
from denoiselab.data.rows import NUMBER, Rows, place, refuse_if_too_large
from denoiselab.errors import UserError
from denoiselab.settings.data import Layout

VALUES_PER_BLOCK = 2_000_000
LAYOUT_HINT = (
    "If a title stands above the header, set data.skip_rows to its number of rows; "
    "for another separator, set data.separator=semicolon, comma or tab."
)


def read_text_table(path: Path, layout: Layout, columns: Columns) -> Rows:
    """`csv` checks the shape, because pandas pads short rows unasked; then pandas reads the numbers."""
    separator = layout.separator or ("\t" if suffix(path) == ".tsv" else ",")
    dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": True}
    labels: list[str] = []
    lines: list[int] = []
    wanted: set[int] = set()
    with _text(path, layout) as text:
        records = _records(path, text, dialect, layout.skip_rows)
        header = None
        for index, line, cells in records:
            if header is None:
                header = _header(path, line, cells, layout, columns)
                features, label = columns.pick(path, header)
                unnamed = _unnamed_after_the_index(header)
                if layout.header is not False:
                    continue
            if len(cells) != len(header) or any(cells[at].strip() for at in unnamed):
                if layout.header is False and len(cells) == len(header):
                    raise UserError(
                        f"{path}, line {lines[0]} ends in an empty cell. Mend or remove that row."
                    )
                raise _ragged(path, line, cells, header, first=not lines)
            wanted.add(index)
            lines.append(line)
            if label is not None:
                labels.append(_with_decimal_point(cells[label], layout))
    if header is None or not lines:
        raise UserError(f"{path} has no rows.")
    with _text(path, layout) as text:
        blocks = pd.read_csv(
            text,
            header=None,
            skiprows=lambda index: index not in wanted,
            usecols=features,
            decimal=layout.decimal,
            keep_default_na=False,
            na_values=[""],
            chunksize=1 + VALUES_PER_BLOCK // len(header),
            low_memory=False,
            **dialect,
        )
        names = [header[at] for at in features]
        x = _numbers(path, (block[features] for block in blocks), names, len(lines), layout.decimal, lines)
    label_name = None if label is None else header[label]
    return Rows(str(path), x, labels if columns.labelled else None, names, label_name, lines, header=header)


def read_parquet(path: Path, columns: Columns) -> Rows:
    import pyarrow
    import pyarrow.parquet

    try:
        with seekable(path) as file:
            table = pyarrow.parquet.ParquetFile(file)
            index = (table.schema_arrow.pandas_metadata or {}).get("index_columns", [])
            header = [name for name in table.schema_arrow.names if name not in index]
            features, label = columns.pick(path, header)
            names, count = [header[at] for at in features], table.metadata.num_rows
            batches = table.iter_batches(1 + VALUES_PER_BLOCK // len(names), columns=names)
            x = _numbers(
                path, (batch.to_pandas(ignore_metadata=True)[names] for batch in batches), names, count
            )
            label_name = None if label is None else header[label]
            labels = None if label is None else table.read([label_name]).column(0).to_pylist()
    except pyarrow.ArrowException as error:
        raise UserError(f"{path} is not a readable Parquet file: {error}") from error
    return Rows(str(path), x, labels, names, label_name, header=header)


@contextmanager
def _text(path: Path, layout: Layout) -> Iterator[IO[str]]:
    try:
        with unpacked(path) as file:
            yield io.TextIOWrapper(file, layout.encoding)
    except UnicodeError as error:
        raise UserError(
            f"{path} is not {layout.encoding.removesuffix('-sig')} text.\n"
            "Set data.encoding to the one it was saved in, such as cp1252 (Excel) or utf-16."
        ) from error


def _records(
    path: Path, text: IO[str], dialect: dict[str, Any], skip_rows: int
) -> Iterator[tuple[int, int, list[str]]]:
    """Index, line number and cells of each row that is not blank. A quoted cell may span lines."""
    reader = csv.reader(text, strict=True, **dialect)
    line = 1
    try:
        for index, cells in enumerate(reader):
            if index >= skip_rows and any(map(str.strip, cells)):
                yield index, line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"{path}, line {line} has a misplaced quote ({error}).\n{LAYOUT_HINT}") from error


def _header(path: Path, line: int, cells: list[str], layout: Layout, columns: Columns) -> list[str]:
    if layout.header is False:
        filled = 1 + max(at for at, cell in enumerate(cells) if cell.strip())
        names = columns.without_header(path, len(cells), filled)
        return names + [""] * (len(cells) - len(names))
    header = [cell.strip() for cell in cells]
    names = [name for name in header if not is_unnamed(name)]
    if len(names) < columns.fewest:
        raise UserError(f"{path}, line {line} names only one column, {listing(names)}.\n{LAYOUT_HINT}")
    numbers = [name for name in names if NUMBER.fullmatch(name)]
    # 0, 1, 2, ... is what pandas calls columns that have no names.
    counts_columns = len(numbers) >= 4 and numbers == [str(n) for n in range(len(numbers))]
    if layout.header is None and 2 * len(numbers) >= len(names) and not counts_columns:
        hint = "Set data.header=false if the file has no header, or data.header=true if this is it."
        if layout.skip_rows:  # a later file inherits it from the training file, and may have no title
            hint = f"Lower data.skip_rows={layout.skip_rows} if that skipped the header. {hint}"
        raise UserError(f"{path}, line {line} looks like data, not like a header: {listing(names)}.\n{hint}")
    return header


def _unnamed_after_the_index(header: list[str]) -> list[int]:
    """Spreadsheets save empty columns on the right. One with values would be lost unnoticed."""
    first = next(at for at, name in enumerate(header) if not is_unnamed(name))
    return [at for at in range(first, len(header)) if is_unnamed(header[at]) and not is_index(header[at])]


def _ragged(path: Path, line: int, cells: list[str], header: list[str], first: bool) -> UserError:
    hint = LAYOUT_HINT if first else "Mend or remove that row."
    if len(cells) == len(header):
        return UserError(f"{path}, line {line} has a value in a column without a name.\n{hint}")
    return UserError(
        f"{path}, line {line} has {len(cells)} cells, but the table has {len(header)} columns.\n{hint}"
    )


def _with_decimal_point(cell: str, layout: Layout) -> str:
    return cell.replace(",", ".") if layout.decimal == "," and NUMBER.fullmatch(cell.strip()) else cell


def _numbers(
    path: Path,
    blocks: Iterable[pd.DataFrame],
    names: list[str],
    count: int,
    decimal: str = ".",
    lines: list[int] | None = None,
) -> np.ndarray:
    """Fill one (rows, features) array block by block. Empty cells become NaN, for `Rows` to report."""
    refuse_if_too_large(path, count * len(names))
    x, start = np.empty((count, len(names))), 0
    swap_marks = str.maketrans(",.", ".,") if decimal == "," else {}
    for block in blocks:
        for at, dtype in enumerate(block.dtypes):
            if dtype.kind in "biuf":
                continue
            cells = _as_text(block.iloc[:, at])
            values = pd.to_numeric(cells.str.translate(swap_marks), errors="coerce").astype(float)
            if (is_text := values.isna() & (cells != "")).any():
                row = int(np.argmax(is_text))
                where = place(path, lines, start + row)
                raise _not_a_number(where, names[at], cells.iloc[row], decimal, first=start + row == 0)
            block.isetitem(at, values.to_numpy())
        x[start : start + len(block)] = block.to_numpy(np.float64)
        start += len(block)
    if start != count:
        raise UserError(f"{path} changed while it was read, or has misplaced quotes.")
    return x


def _as_text(column: pd.Series) -> pd.Series:
    """pandas reads True and False as 1 and 0, but not once the column has padding or a gap."""
    cells = column.map(str, na_action="ignore").astype("string").fillna("").str.strip()
    truths = cells.str.lower().map({"true": "1", "false": "0", "": ""})
    return truths if truths.notna().all() else cells


def _not_a_number(where: str, name: str, cell: str, decimal: str, first: bool) -> UserError:
    if NUMBER.fullmatch(cell):
        mark = "comma" if decimal == "." else "point"
        hint = f"If the {mark} is its decimal mark, set data.decimal={mark}; thousands marks must be removed."
    elif re.fullmatch(r"[-+]?\d{1,3}([.,'\s]\d{3})+([.,]\d+)?", cell):
        hint = "Save the numbers without thousands marks."
    elif first:
        hint = "Name a column of text in data.label or data.drop; skip a title with data.skip_rows."
    else:
        hint = "Mend the cell; or, if the column is no feature, name it in data.drop."
    return UserError(f"{where}, column {name!r}: {cell[:40]!r} is not a number.\n{hint}")
