"""Another bundle's figures, such as the project's own, to show under those of a report."""

from collections.abc import Iterator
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


@dataclass
class Beside:
    name: str
    exhibits: list[Exhibit]  # in the papers' order, and the editions closest to the paper first

    @classmethod
    def read(cls, source: str) -> Self:
        name, path = (
            ("denoiselab", RESULTS) if source == "ours" else (Path(source).resolve().stem, Path(source))
        )
        results = read_bundle(path)
        exhibits = selecting(chapters(Ledger(results), results.manifests))
        return cls(name, [exhibit for exhibit in exhibits if not isinstance(exhibit.view, Gallery)])

    def add_to(self, exhibit: Exhibit) -> None:
        """Each cell gets the finished cells at its place: one for each way in which the runs were made."""
        for other in self._counterparts(exhibit):
            finished = {_place(cell): cell for cell in other.cells if cell.status == "finished"}
            for cell in exhibit.cells:
                found = finished.get(_place(cell))
                if found and published.applies_to(cell.facts) == published.applies_to(found.facts):
                    cell.beside.setdefault(self._label(other, found), found)

    def _label(self, exhibit: Exhibit, cell: Cell) -> str:
        rebuilt = cell.facts.get("data.source") == "rebuilt"
        caveats = [caveat for caveat in exhibit.edition.caveats if caveat != "rebuilt data" or rebuilt]
        return self.name + f" ({', '.join(caveats)})" * bool(caveats)

    def _counterparts(self, exhibit: Exhibit) -> Iterator[Exhibit]:
        """The same table of the same sweep. A table of data sets by networks can draw on any such table."""
        alike = [other for other in self.exhibits if other.view.measures[0] in exhibit.view.measures[:1]]
        namesakes = [other for other in alike if _title(other) == _title(exhibit)]
        if namesakes or not _is_summary(exhibit):
            return iter(namesakes)
        return filter(_is_summary, alike)


def _place(cell: Cell) -> frozenset:
    return frozenset(cell.place.items())


def _title(exhibit: Exhibit) -> tuple[str, str]:
    return exhibit.edition.latest.name, exhibit.name


def _is_summary(exhibit: Exhibit) -> bool:
    return isinstance(exhibit.view, Table) and set(exhibit.view.keys) == {"data", "network"}
