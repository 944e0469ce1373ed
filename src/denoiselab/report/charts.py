"""What a figure shows, as plain values: equal charts need not be drawn again."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from denoiselab.report import names, published
from denoiselab.report.cells import Cell, Exhibit
from denoiselab.report.declarations import Gallery, Plot
from denoiselab.report.ledger import Ledger


class Dot(NamedTuple):
    x: Any
    y: float | None  # None: it diverged before it was ever measured, or has not run
    half_width: float | None = None
    status: str = "finished"


class Series(NamedTuple):
    line: str
    measure: str
    dots: list[Dot]


class Panel(NamedTuple):
    title: str
    data: str
    series: list[Series]
    published: list[Series]


@dataclass
class Curves:
    caveats: list[str]
    x_label: str
    measures: list[str]
    panels: list[Panel]


class Tile(NamedTuple):
    title: str
    png: bytes
    caption: str = ""


@dataclass
class Tiles:
    caveats: list[str]
    tiles: list[Tile]


Chart = Curves | Tiles

_MOST_PANELS = 18
_PICTURES = {
    "filters": "Filters",
    "pairs-positive": "Pairs with the most positive lateral weights, one pair a column",
    "pairs-negative": "Pairs with the most negative lateral weights",
    "inhibition": "An input, the first unit's filter and the second's",
}


def chart(exhibit: Exhibit, ledger: Ledger) -> Chart | None:
    """None while there is nothing of ours to show."""
    view = exhibit.view
    if isinstance(view, Plot) and any(view.measures[0] in cell.values for cell in exhibit.cells):
        groups = _grouped(exhibit.cells, [view.panels, *exhibit.data_keys])
        panels = [_panel(title, cells, view) for title, cells in groups.items()]
        return Curves(
            _caveats(exhibit, len(panels)), names.axis(view.x), view.measures, panels[:_MOST_PANELS]
        )
    if isinstance(view, Gallery):
        tiles = [tile for cell in exhibit.cells for tile in _tiles(cell, view, len(exhibit.cells), ledger)]
        return Tiles(_caveats(exhibit, len(tiles)), tiles[:_MOST_PANELS]) if tiles else None
    return None


def _caveats(exhibit: Exhibit, panels: int) -> list[str]:
    caveats = [caveat for caveat in exhibit.edition.caveats if caveat != "rebuilt data"]  # panels say that
    return caveats + [f"the first {_MOST_PANELS} of {panels} panels"] * (panels > _MOST_PANELS)


def _grouped(cells: Iterable[Cell], keys: list[str]) -> dict[str, list[Cell]]:
    groups: dict[str, list[Cell]] = {}
    for cell in cells:
        groups.setdefault(names.printable(names.label({key: cell.place[key] for key in keys})), []).append(
            cell
        )
    return groups


def _titled(title: str, cell: Cell) -> str:
    return names.printable(title) + " (rebuilt)" * cell.rebuilt


def _panel(title: str, cells: list[Cell], view: Plot) -> Panel:
    ours, theirs = [], []
    for line, points in _grouped(cells, view.lines).items():
        for measure in view.measures:
            dots = [Dot(c.place[view.x], c.mean(measure), c.half_width(measure), c.status) for c in points]
            ours.append(Series(line, measure, dots))
        facts = points[0].facts
        rows = published.for_data(view.published, facts["data"], view.measures[0])
        dots = [Dot(row.width, row.value) for row in rows if row.network == facts["network"] and row.width]
        if dots and view.x == "model.width" and published.applies_to(facts):
            theirs.append(Series(line, view.measures[0], dots))
    return Panel(_titled(title, cells[0]), cells[0].facts["data"].partition("/")[0], ours, theirs)


def _tiles(cell: Cell, view: Gallery, panels: int, ledger: Ledger) -> Iterable[Tile]:
    if cell.shown is None:
        return
    id = cell.shown.ids[0]
    pictures = ledger.results.pictures(id)
    measured = {measure: ledger.measure(id, measure) for measure in view.measures}
    caption = "\n".join(
        f"{names.measure(m)}: {value:.2f}" for m, value in measured.items() if value is not None
    )
    for name in filter(pictures.__contains__, view.pictures):
        place = _titled(names.label(cell.place), cell)
        titles = [place] * (panels > 1) + [_PICTURES.get(name, name)] * (
            len(view.pictures) > 1 or bool(caption)
        )
        yield Tile(": ".join(titles) or place, pictures[name], caption)


def samples(exhibits: Iterable[Exhibit], ledger: Ledger) -> Tiles | None:
    found = sample_trials(exhibits, ledger)
    tiles = [Tile(title, ledger.results.pictures(id)["inputs"]) for title, id in found.items()]
    return Tiles([], tiles) if tiles else None


def sample_trials(exhibits: Iterable[Exhibit], ledger: Ledger) -> dict[str, str]:
    """For each data set, the first selected trial that pictured its inputs."""
    cells = [cell for exhibit in exhibits for cell in exhibit.cells if cell.shown]
    found: dict[str, str] = {}
    for cell in sorted(cells, key=lambda cell: names.order({"data": cell.facts["data"]})):
        title, id = _titled(cell.facts["data"].partition("/")[0], cell), cell.parts[0].ids[0]
        if title not in found and "inputs" in ledger.results.pictures(id):
            found[title] = id
    return found
