"""From a run's tags, parameters and metrics back to its trial's record. Imports no MLflow."""

import ast
import json
import math
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from denoiselab.data.named import SETS
from denoiselab.errors import UserError
from denoiselab.tracking.naming import LONGEST_VALUE, PROVENANCE, key
from denoiselab.workspace.record import Record, is_setting, parse

_LITERAL = re.compile(r"None|True|False|-?\d[\d.e+-]*|[\[{][^\\]*")


def record_of(
    trial: str, tags: Mapping[str, str], parameters: Mapping[str, str], metrics: Mapping[str, float]
) -> Record:
    """Raises UserError if they make none."""
    settings, measures = settings_of(parameters), {}
    for name, value in metrics.items():
        is_curve = "/" in name
        if not (is_curve or is_setting(name) or name in Record.model_fields) and math.isfinite(value):
            measures[name] = value
    fields: dict[str, Any] = {"trial": trial, "seed": settings.get("seed", 0)}
    fields |= {name: tags.get(name, "") for name in ("model", "data", "status", "message", *PROVENANCE)}
    fields |= {name: metrics.get(name) for name in ("seconds", "best_epoch")}
    fields |= {"settings": settings, "measures": measures}
    fields["test_rows"] = tags.get("test_rows") or _test_rows(settings)
    return parse(Record, fields, f"The run of trial {trial}")


def is_exact(
    record: Record, tags: Mapping[str, str], parameters: Mapping[str, str], metrics: Mapping[str, float]
) -> bool:
    """False where MLflow's strings lose something, as of a column that is named "7"."""
    tags = {name: value[:LONGEST_VALUE] for name, value in tags.items()}
    try:
        return (
            record_of(record.trial, tags, parameters, {key(name): metrics[name] for name in metrics})
            == record
        )
    except UserError:
        return False


def _test_rows(settings: dict[str, Any]) -> int:
    """Version 0.1.0 did not record them. Those of a user's own data are unknown, which a record has as 0."""
    named, limit = SETS.get(str(settings.get("data.name"))), settings.get("data.test_rows")
    if named is None or settings.get("data.source") not in ("original", "rebuilt"):
        return 0
    return min(named.rows[2], limit) if isinstance(limit, int) else named.rows[2]


def settings_of(parameters: Mapping[str, str]) -> dict[str, Any]:
    return {name: _value(text) for name, text in parameters.items() if is_setting(name)}


@lru_cache(maxsize=10_000)
def _value(text: str) -> Any:
    """The inverse of `str`, for what JSON can hold. Only literals are read: nothing is run."""
    try:
        return json.loads(json.dumps(ast.literal_eval(text))) if _LITERAL.fullmatch(text) else text
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return text
