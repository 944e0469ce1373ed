"""Reading new rows for a trained trial, by the schema that was saved with it."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from denoiselab.data import files, formats
from denoiselab.data.columns import KnownColumns, listing
from denoiselab.data.dataset import SCHEMA_FORMAT
from denoiselab.data.encoding import Encoding
from denoiselab.data.rows import Rows, refuse_if_too_large
from denoiselab.data.summary import TIME_ORDER
from denoiselab.errors import UserError
from denoiselab.settings.checks import explained
from denoiselab.settings.data import Layout

Warn = Callable[[str], None] | None


def read_features(
    path: Path | str, schema: Mapping[str, Any], warn: Warn = None, **layout: Any
) -> np.ndarray:
    """`read_new_rows`, encoded like a `Dataset`'s: float32 (rows, features)."""
    return Encoding.of(schema).apply(read_new_rows(path, schema, warn, **layout))


def read_new_rows(path: Path | str, schema: Mapping[str, Any], warn: Warn = None, **layout: Any) -> Rows:
    """A file's rows with the columns of a trial's training rows. `warn` is told what to doubt.

    The keywords are `Layout`'s fields. One that is absent or None is as it was stated for the training file.
    """
    if schema.get("format", SCHEMA_FORMAT) > SCHEMA_FORMAT:
        raise UserError("This trial was saved by a later release of denoiselab. Upgrade to use it.")
    path, encoding = files.one_file(Path(path).expanduser()), Encoding.of(schema)
    layout = schema.get("layout", {}) | {key: value for key, value in layout.items() if value is not None}
    with explained():
        saved_as = Layout(**layout)
    names, label, header = (schema.get(key) for key in ("feature_names", "label", "header"))
    columns = KnownColumns(encoding.columns, names, label, header, encoding.categories)
    refuse_if_too_large(path, files.estimate_values(path))
    rows = files.read_rows(path, saved_as, columns)
    rows.check_columns(encoding.columns, encoding.categories)
    rows.check()
    if encoding.pixels and files.is_idx(path) and rows.x.dtype == np.uint8:
        rows.x = rows.x / np.float32(schema["idx_white"])
    if encoding.pixels and formats.suffix(path) == ".amat" and schema["amat_by_column"]:
        rows.x = formats.transposed(rows.x)
    if warn:
        for doubt in _doubts(rows, encoding, schema):
            warn(doubt)
    return rows


def _doubts(rows: Rows, encoding: Encoding, schema: Mapping[str, Any]) -> Iterator[str]:
    if encoding.scaling.count_clipped(numbers := encoding.numbers(rows)):
        yield encoding.scaling.describe_clipping(numbers)
    for at, known in encoding.categories.items():
        unknown = rows.x[(rows.codes(at, known) < 0) & ~np.isnan(rows.x[:, at]), at]
        if names := [rows.categories[at][int(code)] for code in np.unique(unknown)]:
            yield f"In column {rows.name(at)}, the model knows nothing of {listing(names)}."
    if schema.get("noticed", {}).get("time_order"):
        yield TIME_ORDER.replace("The rows", "The trial's rows")
