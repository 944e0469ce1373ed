"""Another bundle's numbers, such as the project's own, to show under those of a report (`--beside`)."""

from pathlib import Path

from denoiselab.report import names, published
from denoiselab.report.declarations import Table
from denoiselab.report.sections import Report, View
from denoiselab.report.trials import Row
from denoiselab.settings.shipped import RESULTS
from denoiselab.workspace.bundles import read_bundle

# The tables that give a network's error on a data set. Paper B's come first: its SVMs refit, as published.
_MAIN = ["dgsn-table1/table1", "dgsn-mnist/table2", "daic-table1/table1", "daic-depth/depth", "beyond/beyond"]


def main_tables(report: Report) -> list[View]:
    return [view for path in _MAIN for view in report.views if view.path == path]


def add_beside(report: Report, source: str) -> None:
    """Fills each view's `beside` from the same table of the same sweep.

    A table of the user's own also draws on the main tables.
    """
    path = RESULTS if source == "ours" else Path(source)
    name = "denoiselab" if source == "ours" else path.resolve().stem
    theirs = Report(read_bundle(path))
    for view in report.winner_views:
        others = [other for other in theirs.views if other.path == view.path]
        if not view.of_a_paper and isinstance(view.spec, Table) and not view.spec.where:
            others += main_tables(theirs)
        places = {_place(cell, view): cell["place"] for cell in view.cells if published.applies_to(cell)}
        for other in (other for other in others if other.spec.measures[:1] == view.spec.measures[:1]):
            for cell in other.cells:
                place = places.get(_place(cell, other))
                if place and cell["status"] == "finished" and published.applies_to(cell):
                    origin = "" if other.of_a_paper else "own settings"
                    label = names.with_remarks(name, origin, names.caveats([cell], partial=False))
                    view.beside.setdefault(label, {}).setdefault(place, cell)


def _place(cell: Row, view: View) -> frozenset:
    """The same in both reports. A pooled cell is in another place if it pools other folds."""
    values = {key: cell.get(key) for key in view.keys} | {"data": cell["data_name"]}
    return frozenset([*values.items(), *(fold["data_name"] for fold in cell.get("folds", []))])
