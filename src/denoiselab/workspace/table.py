"""Records as flat rows, and the CSV that gives the same rows back: for exports and `Results.trials`."""

import csv
import io
import json
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from denoiselab.settings.manifest import Planned
from denoiselab.workspace.privacy import shareable
from denoiselab.workspace.record import Record, is_setting
from denoiselab.workspace.unended import Unended

Row = dict[str, Any]  # a value that is absent has no key

ERRORS = ["train_error", "valid_error", "test_error"]
_NAMES = ["trial", "model", "data", "seed", "status"]
_FACTS = [name for name in Record.model_fields if name not in (*_NAMES, "format", "measures", "settings")]
# A spreadsheet would run text that starts with one of these. An apostrophe in front keeps it text.
_ESCAPED = ("=", "+", "-", "@", "\t", "\r", "\n", "'")


def row_of(record: Record) -> Row:
    row = record.settings | record.measures | {name: getattr(record, name) for name in _NAMES + _FACTS}
    return {name: value for name, value in row.items() if value is not None}


def row_of_planned(trial: Planned) -> Row:
    return trial.settings | {"trial": trial.id, "model": trial.model, "data": trial.data, "seed": trial.seed}


def row_of_unended(trial: Unended) -> Row:
    row = row_of_planned(trial.planned) | {"status": trial.status, "message": trial.message[:2000]}
    return shareable({name: value for name, value in row.items() if value is not None})


def fields_of(row: Row) -> dict[str, Any]:
    """The inverse of `row_of`, not yet checked."""
    own = {name: value for name, value in row.items() if name in _NAMES or name in _FACTS}
    settings = {name: value for name, value in row.items() if is_setting(name)}
    # An SVM has a seed in its row, but none among its settings, unless the seed picks its fold.
    if "precision" not in settings and "data.folds" not in settings:
        settings.pop("seed", None)
    measures = {name: value for name, value in row.items() if name not in own and name not in settings}
    return own | {"settings": settings, "measures": measures}


def columns(rows: Iterable[Row]) -> list[str]:
    others = sorted({name for row in rows for name in row} - {*_NAMES, *ERRORS, *_FACTS})
    measures = [name for name in others if not is_setting(name)]
    return [*_NAMES, *ERRORS, *measures, *_FACTS, *filter(is_setting, others)]


def text_columns(rows: list[Row]) -> list[str]:
    """Their cells are plain text. All other cells are JSON, which for a number is just the number."""
    mixed = {name for row in rows for name, value in row.items() if not isinstance(value, str)}
    return [name for name in columns(rows) if name not in mixed]


def csv_bytes(rows: list[Row]) -> bytes:
    names, plain = columns(rows), set(text_columns(rows))
    lines = ([_cell(row[name], name, name in plain) if name in row else "" for name in names] for row in rows)
    return csv_text([map(escaped, names), *lines], line_end="\r\n").encode()


def csv_text(lines: Iterable[Iterable[Any]], line_end: str = "\n") -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator=line_end).writerows(lines)
    return text.getvalue()


def parse_csv(stored: bytes, plain: Collection[str]) -> Iterator[Row]:
    """Raises ValueError or csv.Error on a damaged file."""
    lines = csv.reader(io.StringIO(stored.decode("utf-8-sig"), newline=""), strict=True)
    names = [name.removeprefix("'") for name in next(lines, [])]
    for cells in filter(None, lines):
        if len(cells) != len(names):
            raise ValueError(f"line {lines.line_num} has {len(cells)} cells, not {len(names)}")
        try:
            yield {
                name: cell.removeprefix("'") if name in plain else json.loads(cell)
                for name, cell in zip(names, cells)
                if cell
            }
        except json.JSONDecodeError as error:
            raise ValueError(f"line {lines.line_num} has {error.doc[:40]!r} for a number") from None


def _cell(value: Any, column: str, plain: bool) -> str:
    if not plain:
        return json.dumps(value, ensure_ascii=False)
    # An empty cell means an absent value, so empty text is written as a lone apostrophe where it matters.
    return "'" if value == "" and column not in ("message", "commit", "data_source") else escaped(value)


def escaped(text: str) -> str:
    return f"'{text}" if text.lstrip(" ").startswith(_ESCAPED) else text
