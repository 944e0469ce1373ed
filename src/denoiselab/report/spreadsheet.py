"""Tables as CSV: one row a cell, with numbers as numbers."""

import csv
import io
from collections.abc import Sequence
from typing import Any

from denoiselab.report import names
from denoiselab.report.cells import Cell, Exhibit
from denoiselab.report.ledger import unended
from denoiselab.workspace.table import escaped


def render(rows: Sequence[dict[str, Any]]) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_field, columns))
    writer.writerows([_field(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def _field(value: Any) -> str:
    if isinstance(value, str):
        return escaped(names.printable(value))
    return "" if value is None else names.value(round(value, 10) if isinstance(value, float) else value)


def rows(exhibit: Exhibit) -> list[dict[str, Any]]:
    return [_row(cell, exhibit) for cell in exhibit.cells]


def _row(cell: Cell, exhibit: Exhibit) -> dict[str, Any]:
    view, first = exhibit.view, exhibit.view.measures[0]
    return cell.place | {
        "status": cell.status,
        **{measure: cell.mean(measure) for measure in [*view.measures, view.select]},
        "interval": cell.half_width(first),
        "sd": cell.spread(first),
        "seeds": cell.seeds,
        "published": cell.paper.value if cell.paper else None,
        "published_spread": cell.paper.spread if cell.paper else None,
        **{f"beside {source}": other.mean(first) for source, other in cell.beside.items()},
        "scale": exhibit.edition.latest.scale,
        "changes": " ".join(exhibit.edition.changes),
        "data_source": cell.facts.get("data.source"),
        "edge": " ".join(cell.edges),
        "diverged": cell.counts["diverged"],
        "collapsed": cell.counts["collapsed"],
        "unended": unended(cell.counts),
        "chosen": "" if cell.folds or not cell.shown else cell.choice(cell.shown),
        "trials": " ".join(id for setting in cell.parts for id in setting.ids),
    }
