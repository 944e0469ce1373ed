"""CSV, TSV, Excel and Parquet files: where their header and their rows are."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import chain, islice
from pathlib import Path
from statistics import mode
from typing import IO, Any

import pandas as pd

from denoiselab.data.columns import Columns, is_index, is_unnamed, listing
from denoiselab.data.formats import seekable, suffix, unpacked
from denoiselab.data.parsing import blank_rows, decimal_mark, fill
from denoiselab.data.rows import NUMBER, Rows, refuse
from denoiselab.errors import UserError
from denoiselab.settings.data import Layout

VALUES_PER_BLOCK = 2_000_000
HEAD = 100  # rows that show the separator, the header and the decimal mark
SEPARATORS = ",;\t|"
LAYOUT_HINT = (
    "If a title stands above the header, set data.skip_rows to its number of rows; "
    "for another separator, set data.separator=semicolon, comma or tab."
)

Record = tuple[int, int, list[str]]  # a row's index, its line number and its cells


def read_text_table(path: Path, layout: Layout, columns: Columns) -> Rows:
    separator = layout.separator or ("\t" if suffix(path) == ".tsv" else _sniff(path, layout))
    return _read(path, lambda: _text(path, layout), separator, layout, columns)


def read_workbook(path: Path, layout: Layout, columns: Columns) -> Rows:
    """Its first sheet, by way of CSV, so that both are read by the same rules."""
    with seekable(path) as file:
        try:
            sheet = pd.read_excel(file, header=None, dtype=object, na_filter=False, engine="openpyxl")
        except (KeyError, ValueError, SyntaxError) as error:  # XML's errors are SyntaxErrors
            raise UserError(f"{path} is not a readable Excel workbook: {error}") from error
    text = sheet.to_csv(header=False, index=False, lineterminator="\n")
    return _read(path, lambda: io.StringIO(text), ",", layout, columns)


def read_parquet(path: Path, columns: Columns) -> Rows:
    import pyarrow
    import pyarrow.parquet

    try:
        with seekable(path) as file:
            table = pyarrow.parquet.ParquetFile(file)
            index = (table.schema_arrow.pandas_metadata or {}).get("index_columns", [])
            header = [name for name in table.schema_arrow.names if name not in index]
            features, label = columns.pick(path, header)
            names = [header[at] for at in features]
            rows = blank_rows(path, table.metadata.num_rows, names, header=header)
            cells = (table.read([name]).column(0).to_pandas() for name in names)  # one by one, to save memory
            fill(rows, cells, columns.text(path, names), columns.others_are_numbers, None)
            if label is not None:
                rows.label, rows.labels = header[label], table.read([header[label]]).column(0).to_pylist()
    except pyarrow.ArrowException as error:
        raise UserError(f"{path} is not a readable Parquet file: {error}") from error
    return rows


def _read(
    path: Path,
    opened: Callable[[], AbstractContextManager[IO[str]]],
    separator: str,
    layout: Layout,
    columns: Columns,
) -> Rows:
    """`csv` checks the shape, because pandas pads short rows unasked; then pandas reads the cells."""
    dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": True}
    lines: list[int] = []
    labels, wanted, faults = [], set(), []
    with opened() as text:
        records = _records(path, text, dialect, layout.skip_rows)
        head = list(islice(records, HEAD))
        if not head:
            raise UserError(f"{path} has no rows.")
        if layout.header is not False:
            head = _without_title(head)
        header = _header(path, *head[0][1:], layout, columns)
        features, label = columns.pick(path, header)
        unnamed = _unnamed_after_the_index(header)
        body = head if layout.header is False else head[1:]
        for index, line, cells in chain(body, records):
            if len(cells) != len(header) or any(cells[at].strip() for at in unnamed):
                if layout.header is False and len(cells) == len(header):
                    refuse([f"{path}, line {lines[0]} ends in an empty cell. Mend or remove that row."])
                faults.append(_ragged(path, line, cells, header, first=not lines))
            elif lines or any(cell.strip("- ") for cell in cells):  # else a rule under the header
                wanted.add(index)
                lines.append(line)
                if label is not None:
                    labels.append(cells[label])
    if len(lines) <= len(faults):
        refuse(faults[:1] or [f"{path} has no rows."])
    sample = {cells[at] for index, _, cells in body if index in wanted for at in features}
    # A workbook's numbers are written with a point here, whatever its author saw.
    decimal = "." if suffix(path) == ".xlsx" else layout.decimal or decimal_mark(sample)
    if decimal is None and separator == ";" and not layout.separator:
        faults += _doubt_about_points(path, sample)
    size = 1 + VALUES_PER_BLOCK // len(header)
    dialect |= {"header": None, "skiprows": lambda index: index not in wanted, "chunksize": size}

    def read(positions: list[int], **options: Any) -> pd.DataFrame:
        with opened() as text:
            options |= {"usecols": positions, "keep_default_na": False, "low_memory": False}
            return pd.concat(pd.read_csv(text, **dialect, **options))

    names = [header[at] for at in features]
    rows = blank_rows(path, len(lines), names, lines=lines, header=header, faults=faults)
    stated = columns.text(path, names)
    frame = read(features, decimal=decimal or ".", na_values=["", "NA", "?"])
    if len(frame) != len(lines):
        refuse([*faults, f"{path} changed while it was read, or has misplaced quotes."])
    # pandas guesses a type for each block, so a column that is not all numbers is read again as text.
    if others := [at for n, at in enumerate(features) if n in stated or frame[at].dtype.kind not in "iuf"]:
        frame[others] = read(others, dtype=str)[others]
    fill(rows, (frame[at] for at in features), stated, columns.others_are_numbers, decimal)
    if label is not None:
        rows.label, rows.labels = header[label], [_with_decimal_point(cell, decimal) for cell in labels]
    return rows


@contextmanager
def _text(path: Path, layout: Layout) -> Iterator[IO[str]]:
    try:
        with unpacked(path) as file:
            yield io.TextIOWrapper(file, layout.encoding)
    except UnicodeError as error:
        raise UserError(
            f"{path} is not {layout.encoding.removesuffix('-sig')} text.\n"
            "Name the one it was saved in, such as data.encoding=cp1252 (Excel) or data.encoding=utf-16."
        ) from error


def _sniff(path: Path, layout: Layout) -> str:
    """From the separators alone, since quoted text and apostrophes mislead the sniffer."""
    with _text(path, layout) as text:
        start = "".join(islice(text, layout.skip_rows, layout.skip_rows + HEAD))
    try:
        return csv.Sniffer().sniff(re.sub(rf'"[^"]*"|[^{SEPARATORS}\n]', "", start), SEPARATORS).delimiter
    except csv.Error:  # one column, or ragged rows, which are named later
        return ","


def _records(path: Path, text: IO[str], dialect: dict[str, Any], skip_rows: int) -> Iterator[Record]:
    """The rows that are neither blank nor a Markdown fence. A quoted cell may span lines."""
    reader = csv.reader(text, strict=True, **dialect)
    line = 1
    try:
        for index, cells in enumerate(reader):
            if index >= skip_rows and any(map(str.strip, cells)) and cells != ["```"]:
                yield index, line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"{path}, line {line} has a misplaced quote ({error}).\n{LAYOUT_HINT}") from error


def _without_title(head: list[Record]) -> list[Record]:
    """Drops rows that cannot be the header, if the first that can is plainly one: new words in every cell."""
    table = [[cell.strip() for cell in cells] for _, _, cells in head]
    width = mode(map(len, reversed(table)))
    later = [cells for cells in table[len(table) // 2 :] if len(cells) == width]
    used = [at for at in range(width) if any(cells[at] for cells in later)]
    for start, cells in enumerate(table[:-1]):
        if len(cells) == width and all(cells[at] for at in used[1:]) and sum(map(bool, cells)) > 1:
            repeated = any(cells[at] in row[at : at + 1] for row in table[start + 1 :] for at in used)
            return head if repeated or any(map(NUMBER.fullmatch, cells)) else head[start:]
    return head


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


def _ragged(path: Path, line: int, cells: list[str], header: list[str], first: bool) -> str:
    hint = LAYOUT_HINT if first else "Mend or remove that row."
    if len(cells) == len(header):
        return f"{path}, line {line} has a value in a column without a name.\n{hint}"
    found = f"{len(cells)} cells" if len(cells) > 1 else f"only {cells[0][:40]!r}"
    return f"{path}, line {line} has {found}, but the table has {len(header)} columns.\n{hint}"


def _doubt_about_points(path: Path, cells: set[str]) -> list[str]:
    """Where semicolons separate the cells, a point often marks thousands."""
    return [
        f"{path} has numbers such as {cell}, whose point may mark decimals or thousands.\n"
        "Set data.decimal=point for decimals, or data.decimal=comma for thousands."
        for cell in sorted(cells)
        if "." in cell and NUMBER.fullmatch(cell)
    ][:1]


def _with_decimal_point(cell: str, decimal: str | None) -> str:
    return cell.replace(",", ".") if decimal == "," and NUMBER.fullmatch(cell.strip()) else cell
