"""Another bundle's figures, such as the project's own, to show under those of a report."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from denoiselab.report import published
from denoiselab.report.cells import Cell, Exhibit
from denoiselab.report.declarations import Gallery, Table
from denoiselab.report.editions import chapters, selecting
from denoiselab.report.ledger import Ledger
from denoiselab.settings.shipped import RESULTS
from denoiselab.workspace.bundles import read_bundle

# The tables that give a network's error on a data set. Paper B's come first: its SVMs refit, as published.
_MAIN_TABLES = [
    ("dgsn-table1", "table1"),
    ("dgsn-mnist", "table2"),
    ("daic-table1", "table1"),
    ("daic-depth", "depth"),
    ("beyond", "beyond"),
]


def main_tables(exhibits: list[Exhibit]) -> list[Exhibit]:
    return [exhibit for title in _MAIN_TABLES for exhibit in exhibits if _title(exhibit) == title]


@dataclass
class Beside:
    name: str
    exhibits: list[Exhibit]

    @classmethod
    def read(cls, source: str) -> Self:
        path = RESULTS if source == "ours" else Path(source)
        results = read_bundle(path)
        exhibits = selecting(chapters(Ledger(results), results.manifests))
        name = "denoiselab" if source == "ours" else path.resolve().stem
        return cls(name, [exhibit for exhibit in exhibits if not isinstance(exhibit.view, Gallery)])

    def add_to(self, exhibit: Exhibit) -> None:
        """Each cell gets the finished cells at its place: one for each way in which the runs were made."""
        own = {_place(cell): cell for cell in _comparable(exhibit)}
        for other in self._counterparts(exhibit):
            for found in _comparable(other):
                if found.status == "finished" and _place(found) in own:
                    own[_place(found)].beside.setdefault(self._label(other, found), found)

    def _counterparts(self, exhibit: Exhibit) -> list[Exhibit]:
        """The same table of the same sweep. One of a user's own design also draws on the main tables."""
        view = exhibit.view
        alike = [other for other in self.exhibits if other.view.measures[:1] == view.measures[:1]]
        namesakes = [other for other in alike if _title(other) == _title(exhibit)]
        users = exhibit.edition.latest.scale == "custom" and isinstance(view, Table) and not view.where
        return namesakes + main_tables(alike) * users

    def _label(self, exhibit: Exhibit, cell: Cell) -> str:
        caveats = ["own settings"] * (exhibit.edition.latest.scale == "custom")
        caveats += [caveat for caveat in exhibit.edition.caveats if caveat != "rebuilt data" or cell.rebuilt]
        return self.name + f" ({', '.join(caveats)})" * bool(caveats)


def _comparable(exhibit: Exhibit) -> Iterable[Cell]:
    """Two users' files of one name need not hold the same rows."""
    return (cell for cell in exhibit.cells if published.applies_to(cell.facts))


def _place(cell: Cell) -> frozenset:
    """A pooled cell is in another place if it pools other folds."""
    return frozenset([*cell.place.items(), *(fold.place["data"] for fold in cell.folds)])


def _title(exhibit: Exhibit) -> tuple[str, str]:
    return exhibit.edition.latest.name, exhibit.name
