"""Sheets in the terminal. Everything is passed as `Text`, so nothing in it is read as markup."""

from math import ceil

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from denoiselab.report.sheets import Entry, Line, Sheet


def show(sheet: Sheet, console: Console) -> None:
    console.print()
    console.print(Text(sheet.title, "bold"))
    if sheet.caption:
        console.print(Text(sheet.caption, "italic"))
    heads = [_text(head, words=True) for head in sheet.header]
    rows = [_texts(line, sheet.labels) for line in sheet.lines]
    widths = [max(text.cell_len for text in column) for column in zip(heads, *rows)]
    if sum(widths) + 2 * len(widths) > console.width:  # let the heads wrap
        words = [max(head.split(" "), key=len, default=head) for head in heads]
        widths = [max(text.cell_len for text in column) for column in zip(words, *rows)]
    labels, figures = range(sheet.labels), range(sheet.labels, len(heads))
    room = console.width - min(sum(widths[column] + 1 for column in labels) - 1, console.width // 2)
    for block in _blocks(figures, widths, room):
        columns = [*labels, *block]
        roomy = not block or sum(widths[column] + 2 for column in columns) - 2 <= console.width
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, roomy, 0, 0))
        for column in labels:
            table.add_column(heads[column], overflow="fold")
        for column in block:
            table.add_column(heads[column], justify="right", width=widths[column])
        for row in rows:
            table.add_row(*(row[column] for column in columns))
        console.print(table)
    for note in sheet.footnotes:
        console.print(Text(note, "dim"))


def _texts(line: Line, labels: int) -> list[Text]:
    texts = [_text(entry, column < labels, line.minor) for column, entry in enumerate(line.entries)]
    texts[0].pad_left(2 * line.minor)
    return texts


def _text(entry: Entry, words: bool, minor: bool = False) -> Text:
    """Marks go in front of a figure, which keeps the digits aligned."""
    text = Text(entry.text, "dim" if minor else "bold" if entry.bold else "")
    parts = [text, Text(" " * bool(entry.marks)), Text(entry.marks, "yellow")]
    return Text.assemble(*(parts if words else reversed(parts)))


def _blocks(columns: range, widths: list[int], room: int) -> list[range]:
    """The fewest blocks of equally many columns that each fit beside the labels."""
    blocks = [columns]
    for count in range(1, len(columns) + 1):
        size = ceil(len(columns) / count)
        blocks = [columns[start : start + size] for start in range(0, len(columns), size)]
        if all(sum(widths[column] + 1 for column in block) <= room for block in blocks):
            break
    return blocks
