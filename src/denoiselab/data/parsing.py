"""What the cells of a table's column hold: numbers, true and false, or categories, each with gaps."""

import re
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd

from denoiselab.data.rows import GAPS, Rows, folded, plain_number, refuse_if_too_large, tidy
from denoiselab.errors import UserError

GAPS_AMONG_NUMBERS = GAPS | {"none", "-", "--", ".", "missing", "unknown"}  # among words, these are words
MOST_CODES = 10  # up to so many different numbers, as in 1, 2, 3 and "more", may be categories
_ANY_NUMBER = r"[-+]?\d+([.,]\d+|([.,' ]\d{3})+([.,]\d+)?)([eE][-+]?\d+)?"
_EITHER_MARK = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most of these cells show. 1,234 and 1.234 show none."""
    telling = [cell for cell in map(tidy, cells) if not _EITHER_MARK.fullmatch(cell)]
    points = sum(bool(re.fullmatch(r"[-+]?[\d,' ]*\.\d+([eE][-+]?\d+)?", cell)) for cell in telling)
    commas = sum(bool(re.fullmatch(r"[-+]?[\d.' ]*,\d+([eE][-+]?\d+)?", cell)) for cell in telling)
    if points == commas:
        return None
    return "." if points > commas else ","


def from_frame(origin: str, frame: pd.DataFrame, text: Collection[int] | None = None) -> Rows:
    """`text` has the positions of the categories, if training has already told them."""
    if any(dtype.kind == "c" for dtype in frame.dtypes):
        raise UserError(f"{origin}: complex data is not supported.")
    names = list(map(str, frame.columns))
    rows = blank_rows(origin, len(frame), names)
    stated = [at for at, dtype in enumerate(frame.dtypes) if dtype == "category"] if text is None else text
    fill(rows, enumerate(cells for _, cells in frame.items()), stated, text is not None, ".")
    return rows


def blank_rows(origin: object, count: int, names: list[str], **facts: Any) -> Rows:
    refuse_if_too_large(origin, count * len(names))
    return Rows(str(origin), np.zeros((count, len(names))), None, names, **facts)


def fill(
    rows: Rows,
    columns: Iterable[tuple[int, pd.Series]],
    text: Collection[int],
    others_are_numbers: bool,
    decimal: str | None,
) -> None:
    """Parses each column into its position in `rows`. Those in `text` are categories whatever they hold."""
    for at, cells in columns:
        if at not in text and cells.dtype.kind in "iuf":
            rows.x[:, at] = cells.to_numpy(float, na_value=np.nan)
            continue
        # All further work is on the distinct cells.
        codes, distinct = pd.factorize(cells.map(str, na_action="ignore") if cells.dtype == object else cells)
        texts = pd.Series([*(tidy(str(cell)) for cell in distinct), ""], dtype=object)
        codes = codes % len(texts)  # pandas gives a gap the code -1
        values = None if at in text else _numbers(rows, at, texts, codes, others_are_numbers, decimal)
        if values is None:
            values, rows.categories[at] = _categories(texts, np.bincount(codes, minlength=len(texts)))
        rows.x[:, at] = values[codes]


def _numbers(
    rows: Rows, at: int, texts: pd.Series, codes: np.ndarray, expected: bool, decimal: str | None
) -> np.ndarray | None:
    """The value of each of `texts`, or None if they are categories. A stray word is a fault."""
    lower = texts.str.casefold()
    filled = ~lower.isin(GAPS_AMONG_NUMBERS)
    if filled.any() and lower[filled].isin(["true", "false"]).all():
        rows.booleans.add(at)
        return lower.map({"true": 1.0, "false": 0.0}).to_numpy(float)
    bare = texts.str.normalize("NFKC").str.replace("\u2212", "-").str.strip("$€£% ")
    if expected or bare.str.fullmatch(_ANY_NUMBER).any():  # among numbers, (5) and 5- are negative
        bare = bare.str.replace(r"^\(([\d.,' ]+)\)$|^([\d.,' ]+)-$", r"-\1\2", regex=True)
    values = pd.to_numeric(_with_point_only(bare, decimal).where(filled), errors="coerce").to_numpy(float)
    words = filled.to_numpy() & np.isnan(values)
    if not words.any():
        return values
    misread = words & bare.str.fullmatch(_ANY_NUMBER).to_numpy(bool)
    words &= ~misread
    numbers = filled.to_numpy() & ~words
    few_words = words.sum() <= 3 or words[codes].mean() <= 0.05
    mostly_numbers = numbers.sum() > MOST_CODES and numbers[codes].sum() > words[codes].sum() and few_words
    if words.any() and not (expected or mostly_numbers):
        return None
    row = int((words if words.any() else misread)[codes].argmax())
    cause = f"{rows.place(row)}, column {rows.name(at)}: {texts[codes[row]][:40]!r} is not a number."
    rows.faults.append(f"{cause}\n{_cure(bool(words.any()), row == 0, expected, decimal)}")
    return values


def _with_point_only(texts: pd.Series, decimal: str | None) -> pd.Series:
    """Thousands marks can only be told once the decimal mark is known."""
    if decimal == ",":
        texts = texts.str.translate(str.maketrans(",.", ".,"))
    marks = "[,' ]" if decimal else "[' ]"
    grouped = texts.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}({marks}\d{{3}})+(\.\d+)?")
    return texts.mask(grouped, texts.str.replace(marks, "", regex=True))


def _cure(word: bool, first_row: bool, expected: bool, decimal: str | None) -> str:
    if not word:
        marks = {None: "comma or data.decimal=point", ".": "comma", ",": "point"}[decimal]
        return f"Mend the cell, or name the decimal mark with data.decimal={marks}."
    if expected:
        return "The training rows had numbers there. Mend the cell, or leave it empty."
    if first_row:
        return "Remove a row of units; skip a title with data.skip_rows; or mend the cell."
    return "Mend the cell or leave it empty; or name the column in data.categories or data.drop."


def _categories(texts: pd.Series, counts: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Each text's code, and each code's commonest spelling. Case only counts in a column of short codes."""
    spellings = pd.Series([plain_number(text) for text in texts], dtype=object)
    keys = spellings.mask(spellings.str.casefold().isin(GAPS))
    if (keys.dropna().map(len) > 2).any():  # so not only AA, Aa and the like
        keys = keys.map(folded, na_action="ignore")
    commonest_first = np.argsort(-counts, kind="stable")
    names = spellings[commonest_first].groupby(keys[commonest_first]).first()
    codes = names.index.get_indexer(keys)
    return np.where(codes < 0, np.nan, codes), names.tolist()
