"""A user's rows as a reader found them: not yet split or encoded."""

import math
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from denoiselab.errors import UserError

# At the peak: the rows as float64, scaled as float32, and again in their splits; and some room.
BYTES_PER_VALUE = 20
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
GAPS = {"", "?", "na", "n/a", "nan", "null", "<na>", "#n/a", "#div/0!", "#value!", "#num!", "#ref!"}
MOST_FAULTS = 12  # in one message


@dataclass(eq=False)
class Rows:
    origin: str  # the file or function, for messages
    x: np.ndarray  # (rows, features), any real type; NaN is a gap
    labels: list[Any] | None  # None when they were not asked for
    names: list[str] | None = None  # of the features
    label: str | None = None  # the name of the label column
    lines: list[int] | None = None  # where each row is in a text file
    header: list[str] | None = None  # all columns of a table
    image_shape: tuple[int, int] | None = None
    categories: dict[int, list[str]] = field(default_factory=dict)  # by column, which has positions in them
    booleans: set[int] = field(default_factory=set)  # the columns whose 1 and 0 were true and false
    left_out: dict[str, str] = field(default_factory=dict)  # columns that are no features, with the reason
    faults: list[str] = field(default_factory=list)  # gathered, so that one message can name them all

    def __post_init__(self) -> None:
        if not self.x.size:
            raise UserError(f"{self.origin} has no {'features' if len(self.x) else 'rows'}.")

    def place(self, row: int) -> str:
        return f"{self.origin}, line {self.lines[row]}" if self.lines else f"{self.origin}, row {row + 1}"

    def name(self, column: int) -> str:
        return repr(self.names[column]) if self.names else str(column + 1)

    def all_faults(self) -> list[str]:
        # A column's extremes show any infinity, and need no array of the data's size.
        infinite = np.isinf(np.fmin.reduce(self.x)) | np.isinf(np.fmax.reduce(self.x))
        return self.faults + [
            f"{self.place(int(np.isinf(self.x[:, at]).argmax()))}, column {self.name(at)} is infinite.\n"
            "Give it a finite value, or leave it empty."
            for at in np.flatnonzero(infinite).tolist()
        ]

    def check(self) -> None:
        refuse(self.all_faults())

    def check_columns(self, count: int, categories: Collection[int]) -> None:
        """Against those of the training rows."""
        if self.x.shape[1] != count:
            raise UserError(
                f"{self.origin} has {self.x.shape[1]} features, but the training rows had {count}."
            )
        if set(categories) != set(self.categories):
            raise UserError(
                f"{self.origin} has only numbers, but the training rows had categories. Give a table."
            )

    def codes(self, column: int, names: Sequence[str]) -> np.ndarray:
        """The position of each row's category among these names, or -1. Its case need not match."""
        known = {folded(name): code for code, name in enumerate(names)}
        known |= {name: code for code, name in enumerate(names)}
        codes = [known.get(name, known.get(folded(name), -1)) for name in self.categories[column]]
        return np.array([*codes, -1])[np.nan_to_num(self.x[:, column], nan=-1).astype(int)]

    def without(self, reasons: Mapping[int, str]) -> "Rows":
        """Leaves out these columns."""
        if not reasons:
            return self
        kept = [at for at in range(self.x.shape[1]) if at not in reasons]
        return replace(
            self,
            x=self.x[:, kept],
            names=self.names and [self.names[at] for at in kept],
            left_out={self.names[at]: reason for at, reason in reasons.items()} if self.names else {},
            categories={new: self.categories[at] for new, at in enumerate(kept) if at in self.categories},
            booleans={new for new, at in enumerate(kept) if at in self.booleans},
        )


def stacked(parts: Sequence[tuple[Rows, np.ndarray]]) -> Rows:
    """The features of several tables with the same columns, each at the given positions, as one table."""
    x, first = np.concatenate([rows.x[positions] for rows, positions in parts]), parts[0][0]
    categories = {at: list(names) for at, names in first.categories.items()}
    for at, names in categories.items():
        for rows, _ in parts:
            known = set(map(folded, names))
            names += [name for name in rows.categories[at] if folded(name) not in known]
        codes = np.concatenate([rows.codes(at, names)[positions] for rows, positions in parts])
        x[:, at] = np.where(codes < 0, np.nan, codes)
    return Rows(first.origin, x, None, categories=categories, booleans=first.booleans)


def refuse(faults: list[str]) -> None:
    """A fault is a cause, and may have a cure on a second line. Each cure is given once, after its causes."""
    causes: dict[str, list[str]] = {}
    for cause, _, cure in (fault.partition("\n") for fault in faults):
        causes.setdefault(cure, []).append(cause)
    lines: list[str] = []
    for cure, found in causes.items():
        more = f"There are {len(found) - MOST_FAULTS:,} more like these." if found[MOST_FAULTS:] else ""
        lines += filter(None, [*found[:MOST_FAULTS], more, cure])
    if lines:
        raise UserError("\n".join(lines))


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.split()))


def folded(text: str) -> str:
    """What is left of a word without its case, its width and a full stop."""
    return unicodedata.normalize("NFKC", text).casefold().rstrip(".")


def plain_number(text: str) -> str:
    """3.0 and 3.000e+00 are 3. A code such as 007 stays as it is, and so does a word."""
    if "." in text and NUMBER.fullmatch(text) and float(text).is_integer():
        return str(int(float(text)))
    return text


def from_arrays(origin: str, x: Any, y: Any = None, text: Collection[int] | None = None) -> Rows:
    """`x` is a DataFrame, (rows, features), or (rows, height, width) for images.

    `text` has the positions of a DataFrame's categories, if training has already told them.
    """
    if hasattr(x, "iloc") and x.ndim == 2:
        from denoiselab.data.parsing import from_frame  # pandas is slow to import

        rows = from_frame(origin, x, text)
    else:
        rows = _from_array(origin, x)
    if y is not None:
        y = np.asarray(y.to_numpy(object, na_value=None) if hasattr(y, "iloc") else y)
        if y.shape not in ((len(rows.x),), (len(rows.x), 1)):
            raise UserError(f"{origin}: y must hold one label for each of {len(rows.x)} rows, not {y.shape}.")
        rows.labels = y.ravel().tolist()
    return rows


def _from_array(origin: str, x: Any) -> Rows:
    try:
        x = np.asarray(x)
        if x.dtype.kind == "O":
            x = x.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise UserError(f"{origin}: X is not an array of numbers ({error}).") from error
    if x.dtype.kind not in "biuf" or x.ndim < 2:
        raise UserError(f"{origin}: X must be real numbers, (rows, features), not {x.dtype} {x.shape}.")
    image_shape = x.shape[1:] if x.ndim == 3 else None
    return Rows(origin, x.reshape(len(x), math.prod(x.shape[1:])), None, image_shape=image_shape)


def memory_limit(cgroups: Path = Path("/sys/fs/cgroup")) -> int:
    """In bytes: the machine's memory, or less in a container."""
    import psutil

    files = [cgroups / name for name in ("memory.max", "memory/memory.limit_in_bytes")]
    stated = [file.read_text().strip() for file in files if file.exists()]
    return min([psutil.virtual_memory().total, *(int(limit) for limit in stated if limit.isdigit())])


def refuse_if_too_large(origin: object, values: float) -> None:
    memory = memory_limit()
    if values * BYTES_PER_VALUE > memory:
        raise UserError(
            f"{origin} is too large: it has about {values:,.0f} values, and the limit with this "
            f"machine's {memory / 1e9:.1f} GB of memory is {memory // BYTES_PER_VALUE:,} "
            f"({BYTES_PER_VALUE} bytes each).\nSave fewer rows or columns, or use a larger machine."
        )
