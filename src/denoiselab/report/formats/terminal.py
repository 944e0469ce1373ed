"""Tables in the terminal. Everything is passed as rich's `Text`, so nothing in it is read as markup."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from denoiselab.report import tables


def show(table: tables.TextTable, console: Console) -> None:
    console.print()
    console.print(Text(table.title, "bold"))
    heads = [_text(head, is_label=True) for head in table.header]
    rows = [_texts(line, table.labels) for line in table.lines]
    widths = [max(text.cell_len for text in column) for column in zip(heads, *rows)]
    if sum(widths) + 2 * len(widths) > console.width:  # let the heads wrap
        words = [max(head.split(" "), key=len, default=head) for head in heads]
        widths = [max(text.cell_len for text in column) for column in zip(words, *rows)]
    for columns in table.blocks([width + 1 for width in widths], console.width):
        roomy = table.labels == len(heads) or sum(widths[column] + 2 for column in columns) <= console.width
        padding = (0, 1 if roomy else 0, 0, 0)
        block = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=padding)
        for column in columns:
            if column < table.labels:
                block.add_column(heads[column], overflow="fold")
            else:
                block.add_column(heads[column], justify="right", width=widths[column])
        for row in rows:
            block.add_row(*(row[column] for column in columns))
        console.print(block)
    for note in table.notes:
        console.print(Text(note, "dim"))


def _texts(line: tables.Line, labels: int) -> list[Text]:
    texts = [_text(text, column < labels, line.minor) for column, text in enumerate(line.texts)]
    texts[0].pad_left(2 if line.minor else 0)
    return texts


def _text(text: tables.Text, is_label: bool, minor: bool = False) -> Text:
    """Marks go in front of a number, which keeps the digits aligned."""
    parts = [Text(text.text, "dim" if minor or text.style == "grey" else text.style)]
    if text.marks:
        parts.insert(1 if is_label else 0, Text(text.marks, "yellow"))
    return Text(" ").join(parts)
