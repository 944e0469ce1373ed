"""From a user's labels to classes."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from denoiselab.data.rows import GAPS, NUMBER, Rows, folded, plain_number, tidy

MOST_FRACTIONAL_CLASSES = 20  # room for ratings in half stars
RARE = 0.1  # a class is rare with less than this share of the largest class's rows
NO_LABEL = -1
_GAPS_AMONG_NUMBERS = GAPS | {"none", "-", "inf", "-inf"}


def class_names(rows: Rows) -> list[str]:
    """Each row's label as text, or "" if it has none. Padding and the form of a whole number do not count."""
    assert rows.labels is not None
    texts = list(map(_text, rows.labels))
    counts = Counter(texts)
    words = {text for text in counts if not NUMBER.fullmatch(text)}
    # Among words, NA may be North America. Among numbers, it is a gap.
    if len(words) < len(counts) and all(word.casefold() in _GAPS_AMONG_NUMBERS for word in words):
        names = {text: "" if text in words else plain_number(text) for text in counts}
    else:  # a spelling that only one row has is a slip, if another differs from it only in form
        usual = {folded(text): text for text, count in reversed(counts.most_common()) if count > 1}
        names = {text: usual.get(folded(text), text) for text in counts if counts[text] == 1}
    return [names.get(text, text) for text in texts]


def _text(label: Any) -> str:
    if label is None or (isinstance(label, float) and math.isnan(label)):
        return ""
    return tidy(label.decode(errors="backslashreplace") if isinstance(label, bytes) else str(label))


def find_classes(rows: Rows, names: list[str]) -> tuple[str, ...]:
    """In order. What is wrong with them is added to `rows.faults`."""
    counts = Counter(filter(None, names))
    column = f"column {rows.label!r}" if rows.label else "the label"
    hint = " If the classes are in another column, set data.label=NAME." if rows.label else ""
    numeric = all(NUMBER.fullmatch(name) and "," not in name for name in counts)
    alone = sum(count == 1 for count in counts.values())
    fractional = numeric and not all(float(name).is_integer() for name in counts)
    if len(counts) < 2:
        found = f"a single class, {next(iter(counts))!r}" if counts else "no values"
        rows.faults.append(f"{rows.origin}: {column} has {found}; at least two classes are needed.{hint}")
    elif 2 * len(counts) > counts.total() or (
        fractional and (alone > 1 or len(counts) > MOST_FRACTIONAL_CLASSES)
    ):
        rows.faults.append(
            f"{rows.origin}: {column} has {len(counts)} different values in {counts.total()} rows, so it is "
            f"{'continuous' if numeric else 'an identifier'} rather than a class.\n"
            f"These models only classify: group its values into classes.{hint}"
        )
    else:  # nearly always a typing error, or a row of totals
        rows.faults += [
            f"{rows.place(row)} is the only row of class {name!r} in {column}.\n"
            "A class needs at least two rows: mend the label, or remove the row."
            for row, name in enumerate(names)
            if counts[name] == 1
        ]
    return tuple(sorted(counts, key=lambda name: (float(name) if numeric else 0, name)))


def class_numbers(rows: Rows, names: list[str], classes: tuple[str, ...]) -> np.ndarray:
    """Positions in `classes`, or NO_LABEL. Any other class is added to `rows.faults`."""
    positions = {name: at for at, name in enumerate(classes)}
    rows.faults += [
        f"{rows.place(names.index(name))} has the class {name!r}, which no training row has."
        for name in [name for name in dict.fromkeys(names) if name and name not in positions][:20]
    ]
    return np.array([positions.get(name, NO_LABEL) for name in names], np.int64)


def has_rare_class(y: np.ndarray) -> bool:
    counts = np.bincount(y)
    return bool(counts.min() < RARE * counts.max())


def doubt_about_minus_one(classes: Sequence[str], counts: np.ndarray) -> str | None:
    """-1 is scikit-learn's mark for no label, or a class. Only where it is common is that in doubt."""
    if len(classes) < 3 or [name for name in classes if name.startswith("-")] != ["-1"]:
        return None
    at = classes.index("-1")
    if counts[at] <= 2 * np.delete(counts, at).mean():
        return None
    share = counts[at] / counts.sum()
    return f"{share:.0%} of the labels are -1. Is that a class, or does it mark rows without a label?"
