"""Which of a table's columns are the features, and which is the label."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from denoiselab.data.encoding import MOST_CATEGORIES
from denoiselab.data.rows import Rows
from denoiselab.errors import UserError

LABEL_NAMES = ("label", "labels", "class", "target")
IDENTIFIER = re.compile(r"(?i:index|level_0|rownames|(.*[\W_])?id)|.*[a-z]I[dD]")
DATE = re.compile(r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([ T].*)?")


def key(name: str) -> str:
    """Names match whatever their case and padding."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def is_index(name: str) -> bool:
    """What a pandas index without a name is called once it is read back, from CSV or from Parquet."""
    return bool(re.fullmatch(r"unnamed: 0(\.\d+)?|__index_level_\d+__", key(name)))


def is_unnamed(name: str) -> bool:
    return is_index(name) or bool(re.fullmatch(r"(unnamed: \d+(\.\d+)?)?", key(name)))


def listing(names: Sequence[str], most: int = 8) -> str:
    shown = ", ".join(repr(name[:40]) for name in names[:most])
    return shown + (f" and {len(names) - most} more" if len(names) > most else "")


def _positions(origin: object, header: Sequence[str]) -> dict[str, int]:
    named = [(key(name), at) for at, name in enumerate(header) if not is_unnamed(name)]
    if repeated := [name for name, count in Counter(name for name, _ in named).items() if count > 1]:
        raise UserError(f"{origin} has several columns named {listing(repeated)}. Rename them.")
    return dict(named)


def find_columns(origin: object, header: Sequence[str], names: Sequence[str], role: str) -> list[int]:
    """A name may have a space for an underscore, or the reverse, if no column has it as it is."""
    exact = _positions(origin, header)
    loose = {name.replace("_", " "): at for name, at in exact.items()}
    found = [exact.get(key(name), loose.get(key(name).replace("_", " "), -1)) for name in names]
    if missing := [name for name, at in zip(names, found) if at < 0]:
        raise UserError(
            f"{origin} has no column {listing(missing)} ({role}).\nIts columns are {listing([*exact])}."
        )
    return found


@dataclass(frozen=True)
class TrainingColumns:
    """In the training file, every named column is a feature unless the settings say otherwise."""

    label: str | None
    drop: Sequence[str]
    categories: Sequence[str] = ()  # even if they hold numbers
    labelled = True
    others_are_numbers = False
    fewest = 2  # columns that a header must name

    def without_header(self, origin: object, width: int, filled: int) -> list[str]:
        """Names for a first row of `width` cells, which are empty after the first `filled`."""
        return [str(number + 1) for number in range(filled)]

    def pick(self, origin: object, header: Sequence[str]) -> tuple[list[int], int | None]:
        dropped = set(find_columns(origin, header, self.drop, "named by data.drop"))
        kept = [at for at in _positions(origin, header).values() if at not in dropped]
        if len(kept) < 2:
            raise UserError(f"{origin} needs at least two columns: a feature and the label.")
        if self.label is not None:
            [label] = find_columns(origin, header, [self.label], "named by data.label")
        else:
            named = [at for at in kept if key(header[at]) in ("label", "labels", "target")]
            label = named[0] if len(named) == 1 and key(header[kept[-1]]) not in LABEL_NAMES else kept[-1]
        return [at for at in kept if at != label], label

    def text(self, origin: object, names: Sequence[str]) -> list[int]:
        """Which of the features are categories whatever they hold."""
        return find_columns(origin, names, self.categories, "in data.categories or data.group")


@dataclass(frozen=True)
class KnownColumns:
    """In any later file, the training file's columns are looked up and all others ignored."""

    count: int
    names: Sequence[str] | None  # None: the training rows had none, so columns go by position
    label: str | None
    header: Sequence[str] | None  # all columns of the training file
    categories: Collection[int]  # positions among the features
    labelled: bool = False
    others_are_numbers = True

    def text(self, origin: object, names: Sequence[str]) -> list[int]:
        return list(self.categories)

    @property
    def fewest(self) -> int:
        return min(2, self.count + self.labelled)

    def without_header(self, origin: object, width: int, filled: int) -> list[str]:
        names = list(self.names or map(str, range(self.count)))
        header = list(self.header or [*names, self.label or "label"])
        while not header[-1]:  # empty columns on the right
            header.pop()
        for candidate in (header, names):
            if filled <= len(candidate) <= width:
                return list(candidate)
        raise self._wrong_width(origin, width)

    def pick(self, origin: object, header: Sequence[str]) -> tuple[list[int], int | None]:
        if self.names is not None:
            features = find_columns(origin, header, self.names, "a feature of the training rows")
        else:
            positions = _positions(origin, header)
            not_features = (*LABEL_NAMES, "y") if len(positions) > self.count else ()
            features = [at for name, at in positions.items() if name not in not_features]
            if len(features) != self.count:
                raise self._wrong_width(origin, len(positions))
        if not self.labelled:
            return features, None
        return features, find_columns(origin, header, [self.label or "label"], "the label")[0]

    def _wrong_width(self, origin: object, width: int) -> UserError:
        return UserError(
            f"{origin} has {width} columns, but the training rows had {self.count} features.\n"
            "Give just those, in the same order, and at most a column named label."
        )


Columns = TrainingColumns | KnownColumns


def doubt_about_label(rows: Rows) -> list[str]:
    """`class` may name the label, or a feature such as a passenger's."""
    likelier = [name for name in rows.names or () if key(name) in LABEL_NAMES]
    if not likelier or key(rows.label or "label") in LABEL_NAMES:
        return []
    return [
        f"{rows.origin}: is the label {likelier[0]!r}, or the last column, {rows.label!r}?\n"
        "Say which with data.label=NAME."
    ]


def useless_columns(rows: Rows, stated: Collection[int] = ()) -> dict[int, str]:
    """The columns to leave out, each with the reason. None of `stated` is among them."""
    reasons = {at: _why_useless(rows, at) for at in range(len(rows.names or ())) if at not in stated}
    return {at: reason for at, reason in reasons.items() if reason}


def _why_useless(rows: Rows, at: int) -> str | None:
    assert rows.names
    values = rows.x[:, at]
    if at in rows.categories:
        names = rows.categories[at]
        counts = np.sort(np.bincount(values[~np.isnan(values)].astype(int)))
        if len(names) <= 1:
            return None if names and counts.sum() < len(values) else "constant"
        if all(map(DATE.fullmatch, names)):
            return "dates"
        scattered = 2 * len(names) > counts.sum() or 10 * counts[-MOST_CATEGORIES:].sum() < counts.sum()
        return "identifiers or free text" if len(names) > 10 and scattered else None
    if np.isnan(values[0]) and np.isnan(values).all():
        return "empty"
    # An index that was saved under a name gives the label away in any file sorted by class.
    if IDENTIFIER.fullmatch(rows.names[at]):
        numbers_rows = (values == np.round(values)).all() and len(np.unique(values)) > 0.9 * len(values)
    else:
        numbers_rows = at == 0 and len(values) >= 20 and _counts_up(np.sort(values))
    return "row numbers" if numbers_rows else None


def _counts_up(values: np.ndarray) -> bool:
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())
