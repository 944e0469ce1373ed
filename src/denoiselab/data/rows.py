"""A user's rows as a reader found them: checked, but not yet split or scaled."""

import math
import re
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from denoiselab.errors import UserError

# At the peak: the rows as float64, scaled as float32, and again in their splits; and some room.
BYTES_PER_VALUE = 20
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
MISSING = {"na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "inf", "-inf"}


@dataclass(eq=False)
class Rows:
    origin: str  # the file or function, for messages
    x: np.ndarray  # (rows, features), any real type
    labels: list[Any] | None  # None when they were not asked for
    names: list[str] | None = None  # of the features
    label: str | None = None  # the name of the label column
    lines: list[int] | None = None  # where each row is in a text file
    header: list[str] | None = None  # all columns of a table
    image_shape: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        if not self.x.size:
            raise UserError(f"{self.origin} has no {'features' if len(self.x) else 'rows'}.")
        # A row's extremes show any NaN or infinity, and need no array of the data's size.
        finite = np.isfinite(self.x.min(1)) & np.isfinite(self.x.max(1))
        if not finite.all():
            row = int(finite.argmin())
            column = int(np.isfinite(self.x[row]).argmin())
            name = repr(self.names[column]) if self.names else column + 1
            cause = "is empty or NaN" if np.isnan(self.x[row, column]) else "is infinite"
            raise UserError(
                f"{self.place(row)}, column {name} {cause}. Give it a finite value, or remove the row."
            )

    def place(self, row: int) -> str:
        return place(self.origin, self.lines, row)

    def without(self, features: list[str]) -> "Rows":
        names = self.names or []
        kept = [at for at, name in enumerate(names) if name not in features]
        return replace(self, x=self.x[:, kept], names=[names[at] for at in kept])

    def class_names(self) -> list[str]:
        """Each row's label as text, in which padding and the form of a whole number do not count."""
        assert self.labels is not None
        texts = [_text(label) for label in self.labels]
        distinct = set(texts)
        words = {text for text in distinct if not NUMBER.fullmatch(text)}
        # Among words, NA may be North America. Among numbers, it is a gap.
        numeric = words != distinct and all(not w or w.casefold() in MISSING for w in words)
        if gaps := words if numeric else words & {""}:
            row = next(row for row, text in enumerate(texts) if text in gaps)
            found = f" ({texts[row]!r})" if texts[row] else ""
            column = f" in column {self.label!r}" if self.label else ""
            raise UserError(
                f"{self.place(row)}: the label{column} is missing{found}. Fill it in, or remove the row."
            )
        if not numeric:
            return texts
        plain = {text: _plain_number(text) for text in distinct}
        return [plain[text] for text in texts]


def place(origin: object, lines: list[int] | None, row: int) -> str:
    return f"{origin}, line {lines[row]}" if lines else f"{origin}, row {row + 1}"


def _text(label: Any) -> str:
    if label is None or (isinstance(label, float) and math.isnan(label)):
        return ""
    text = label.decode(errors="backslashreplace") if isinstance(label, bytes) else str(label)
    return unicodedata.normalize("NFC", " ".join(text.split()))


def _plain_number(text: str) -> str:
    """3.0 and 3.000e+00 are the class 3. A code such as 007 stays as it is."""
    if "." in text and float(text).is_integer():
        return str(int(float(text)))
    return text


def from_arrays(origin: str, x: Any, y: Any = None) -> Rows:
    """`x` is (rows, features), or (rows, height, width) for images."""
    names = [str(name) for name in x.columns] if hasattr(x, "columns") else None
    try:
        x = np.asarray(x)
        if x.dtype.kind == "O":  # a DataFrame of mixed types
            x = x.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise UserError(f"{origin}: X is not an array of numbers ({error}).") from error
    if x.dtype.kind not in "biuf" or x.ndim < 2:
        raise UserError(f"{origin}: X must be real numbers, (rows, features), not {x.dtype} {x.shape}.")
    if y is not None:
        y = np.asarray(y)
        if y.shape not in ((len(x),), (len(x), 1)):
            raise UserError(f"{origin}: y must hold one label for each of {len(x)} rows, not {y.shape}.")
        y = y.ravel().tolist()
    image_shape = x.shape[1:] if x.ndim == 3 else None
    return Rows(origin, x.reshape(len(x), math.prod(x.shape[1:])), y, names, image_shape=image_shape)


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
