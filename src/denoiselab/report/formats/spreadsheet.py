"""Cells and comparisons as CSV, with numbers as numbers."""

from collections.abc import Sequence
from typing import Any

from denoiselab.report import names, tables
from denoiselab.report.declarations import Plot
from denoiselab.report.sections import View
from denoiselab.report.trials import ENDED, Row
from denoiselab.report.verdicts import Judgement
from denoiselab.workspace.table import csv_text, escaped


def of_cells(view: View) -> str:
    """The cells that are shown, the published rows that are quoted, then the cells that others hide."""
    quoted = [
        {"network": row.network, "data": row.data, "status": "published", "published": row.value}
        for row in tables.quoted(view)
    ]
    hidden = [_row(cell, view) for cell in view.cells if not cell["shown"] and cell["status"] in ENDED]
    return _csv([*(_row(cell, view) for cell in view.shown), *quoted, *hidden])


def _row(cell: Row, view: View) -> Row:
    spec, published, counts = view.spec, cell.get("published"), cell["counts"]
    measured = cell if cell["status"] == "finished" or isinstance(spec, Plot) else {}
    beside = {f"beside {label}": cells.get(cell["place"], {}) for label, cells in view.beside.items()}
    return dict(zip(view.keys, cell["place"])) | {
        "status": cell["status"],
        **{key: measured.get(key) for key in [*spec.measures, spec.select, "interval", "sd"]},
        "seeds": cell["seeds"],
        "published": published.value if published else None,
        "published_spread": published.spread if published else None,
        **{label: other.get(spec.measures[0]) for label, other in beside.items()},
        "shown": cell["shown"],
        "size": "reduced" if cell["reduced"] else "full",
        "grid_trials_run": cell.get("covered"),
        "grid_trials": cell.get("grid"),
        "data_source": cell.get("data.source"),
        "subset": cell["subset"],
        "earlier_revision": cell["old_code"],
        "edge": " ".join(sorted(set(cell.get("edges", [])))),
        "diverged": counts.get("diverged", 0),
        "collapsed": counts.get("collapsed", 0),
        "unended": sum(count for status, count in counts.items() if status not in ENDED),
        "chosen": names.overrides(cell, cell["axes"]) if measured.get("axes") and "folds" not in cell else "",
        "trials": " ".join(measured.get("trials", [])),
    }


def of_claims(judged: Sequence[Judgement]) -> str:
    rows: list[Row] = []
    for judgement in judged:
        head: Row = {"claim": judgement.name, "verdict": judgement.verdict}
        head["table"] = judgement.view.path if judgement.view else ""
        if not judgement.comparisons:
            rows.append(head)
        for comparison, outcome in zip(judgement.comparisons, judgement.outcomes):
            effect = comparison.effect
            low, high = effect.interval() if effect and effect.parts else (None, None)
            row = head | {"data": comparison.data, "comparison": comparison.label, "outcome": outcome}
            row |= {"effect": effect.value if effect else None, "low": low, "high": high}
            rows.append(row | {"claimed": names.claimed(*comparison.claimed), "basis": comparison.basis})
    return _csv(rows)


def _csv(rows: Sequence[Row]) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines: list[list[Any]] = [[row.get(column) for column in columns] for row in rows]
    return csv_text(map(_field, line) for line in [columns, *lines])


def _field(value: Any) -> str:
    if isinstance(value, str):
        return escaped(names.printable(value))
    return "" if value is None else names.value(round(value, 8) if isinstance(value, float) else value)
