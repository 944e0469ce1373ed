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
    """Its first sheet that can hold the table, by way of CSV, so that both are read by the same rules."""
    with seekable(path) as file:
        try:
            book = pd.ExcelFile(file, engine="openpyxl")
            as_stored = {"header": None, "dtype": object, "na_filter": False}
            sheets = (pd.read_excel(book, name, **as_stored) for name in book.sheet_names)
            sheet = next((sheet for sheet in sheets if sheet.shape[1] >= columns.fewest), pd.DataFrame())
        except (KeyError, ValueError, SyntaxError) as error:  # XML's errors are SyntaxErrors
            raise UserError(f"{path} is not a readable Excel workbook: {error}") from error
    # Numbers that were typed as text keep their author's decimal mark, so the others are written with it too.
    typed = [cell for cell in sheet[:HEAD].to_numpy().flat if isinstance(cell, str)]
    if (layout.decimal or decimal_mark(typed)) == ",":
        sheet = sheet.map(lambda cell: str(cell).replace(".", ",") if isinstance(cell, float) else str(cell))
        layout = layout.model_copy(update={"decimal": ","})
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
            fill(rows, enumerate(cells), columns.text(path, names), columns.others_are_numbers, None)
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
        header = _header(path, head, layout, columns)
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
    decimal = layout.decimal or decimal_mark(sample)
    if decimal is None and separator == ";" and not layout.separator:
        faults += _doubt_about_points(path, sample)
    dialect |= {"header": None, "skiprows": lambda index: index not in wanted, "keep_default_na": False}
    dialect |= {"chunksize": 1 + VALUES_PER_BLOCK // len(header), "low_memory": False}

    def blocks(positions: list[int], **options: Any) -> Iterator[pd.DataFrame]:
        with opened() as text:
            for block in pd.read_csv(text, usecols=positions, **dialect, **options):
                yield block[positions]

    names = [header[at] for at in features]
    rows = blank_rows(path, len(lines), names, lines=lines, header=header, faults=faults)
    stated = columns.text(path, names)
    typed = blocks(features, decimal=decimal or ".", na_values=["", "NA", "?"])
    if others := _fill_numbers(rows, typed, stated):
        texts = pd.concat(blocks([features[at] for at in others], dtype=str)).set_axis(others, axis=1)
        fill(rows, texts.items(), stated, columns.others_are_numbers, decimal)
    if label is not None:
        rows.label, rows.labels = header[label], [_with_decimal_point(cell, decimal) for cell in labels]
    return rows


def _fill_numbers(rows: Rows, blocks: Iterator[pd.DataFrame], text: list[int]) -> list[int]:
    """Block by block, to save memory. Returns the columns that hold anything else, to be read as text."""
    start, others = 0, set(text)
    for block in blocks:
        others |= {at for at, dtype in enumerate(block.dtypes) if dtype.kind not in "iuf"}
        numeric = [at for at in range(block.shape[1]) if at not in others] if others else slice(None)
        rows.x[start : start + len(block), numeric] = block.iloc[:, numeric].to_numpy(float)
        start += len(block)
    if start != len(rows.x):
        refuse([*rows.faults, f"{rows.origin} changed while it was read, or has misplaced quotes."])
    return sorted(others)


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


def _header(path: Path, head: list[Record], layout: Layout, columns: Columns) -> list[str]:
    _, line, cells = head[0]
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
    below = {(at, cell.strip()) for _, _, row in head[1:] if row != cells for at, cell in enumerate(row)}
    recurring = sum(
        (at, name) in below for at, name in enumerate(header) if name and not NUMBER.fullmatch(name)
    )
    is_data = 2 * len(numbers) >= len(names) or 2 * (len(numbers) + recurring) > len(names)
    if layout.header is None and is_data and not counts_columns:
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
