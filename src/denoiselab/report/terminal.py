"""Sheets in the terminal. Everything is passed as `Text`, so nothing in it is read as markup."""

from collections.abc import Iterator

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from denoiselab.report.sheets import Line, Sheet

_GAP = 2


def show(sheet: Sheet, console: Console) -> None:
    console.print()
    console.print(Text(sheet.title, "bold"))
    if sheet.caption:
        console.print(Text(sheet.caption, "italic"))
    rows = [_texts(line, sheet) for line in sheet.lines]
    for columns in _blocks(sheet, rows, console.width):
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, _GAP - 1, 0, 0))
        for column in columns:
            words = column < sheet.labels
            table.add_column(
                Text(sheet.header[column]),
                justify="left" if words else "right",
                overflow="fold",
                no_wrap=not words,
            )
        for row in rows:
            table.add_row(*(row[column] for column in columns))
        console.print(table)
    for note in sheet.footnotes:
        console.print(Text(note, "dim"))


def _texts(line: Line, sheet: Sheet) -> list[Text]:
    texts = []
    for column, entry in enumerate(line.entries):
        text = Text(entry.text, "dim" if line.minor else "bold" if entry.bold else "")
        marks = Text(entry.marks, "yellow")
        if column < sheet.labels:
            parts = ["  " * line.minor, text, " " * bool(marks), marks]
        else:  # marks go in front, which keeps the digits aligned
            parts = [marks, " " * bool(marks), text]
        texts.append(Text.assemble(*parts))
    return texts


def _blocks(sheet: Sheet, rows: list[list[Text]], width: int) -> Iterator[list[int]]:
    """Columns that do not fit go into another block below, each with the labels."""
    widths = [max([len(head), *(row[i].cell_len for row in rows)]) for i, head in enumerate(sheet.header)]
    labels = list(range(sheet.labels))
    figures = list(range(sheet.labels, len(widths)))
    room = width - min(sum(widths[: sheet.labels]), width // 2)
    for count in range(1, len(figures) + 1):
        size = -(-len(figures) // count)
        blocks = [figures[start : start + size] for start in range(0, len(figures), size)]
        if size == 1 or all(sum(widths[column] + _GAP for column in block) <= room for block in blocks):
            yield from (labels + block for block in blocks)
            return
    yield labels
