"""A table laid out as lines of plain text, which each format then only has to escape and rule."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

from denoiselab.report import names, published
from denoiselab.report.automatic import Listing
from denoiselab.report.cells import FOLDS, Cell, Exhibit
from denoiselab.report.declarations import Plot, Table
from denoiselab.report.ledger import unended

MARKS = {
    "r": "rebuilt data, which compares only loosely with published values",
    "s": "uses a subset of the data's rows",
    "e": "the winner lies on the edge of its grid",
    "d": "some trials diverged or collapsed, so their settings did not compete",
    "m": "some trials are missing or failed, so the choice may change",
}


@dataclass
class Entry:
    text: str
    marks: str = ""
    bold: bool = False
    cell: Cell | None = None

    def __post_init__(self) -> None:
        self.text = names.printable(self.text)


@dataclass
class Line:
    entries: list[Entry]
    minor: bool = False  # says more about the line above


@dataclass
class Sheet:
    title: str
    caption: str
    header: list[Entry]
    lines: list[Line]
    notes: list[str] = field(default_factory=list)
    labels: int = 1  # the leading columns that hold words

    def __post_init__(self) -> None:
        self.title, self.caption = names.printable(self.title), names.printable(self.caption)
        self.notes = [names.printable(note) for note in self.notes if note]

    @property
    def legend(self) -> dict[str, str]:
        entries = [*self.header, *(entry for line in self.lines for entry in line.entries)]
        used = {mark for entry in entries for mark in entry.marks}
        return {mark: meaning for mark, meaning in MARKS.items() if mark in used}

    @property
    def footnotes(self) -> list[str]:
        marks = "; ".join(f"{mark}: {meaning}" for mark, meaning in self.legend.items())
        return [*self.notes, *([f"{marks}."] if marks else [])]


def caption(exhibit: Exhibit) -> str:
    edition = exhibit.edition
    changes = " ".join(edition.changes) if edition.latest.name != "train" else ""
    return "; ".join(filter(None, [edition.latest.title, *edition.caveats, changes]))


def remarks(exhibit: Exhibit) -> list[str]:
    return [exhibit.view.note, *(f"No trial has the setting {key}." for key in exhibit.unknown)]


def sheet(exhibit: Exhibit, brief: bool = False) -> Sheet:
    """A brief one is for the terminal."""
    if isinstance(exhibit.view, Listing):
        return _listing(exhibit, limit=40 if brief else 200)
    rows, columns = _axes(exhibit)
    heads = sorted({_part(cell, columns) for cell in exhibit.cells}, key=lambda head: names.order(dict(head)))
    lines: list[Line] = []
    in_order = sorted(exhibit.cells, key=lambda cell: names.order(dict(_part(cell, rows))))
    for row, group in groupby(in_order, key=lambda cell: _part(cell, rows)):
        found = {_part(cell, columns): cell for cell in group}
        lines += _row(dict(row), [found.get(head) for head in heads], exhibit, brief)
    quoted = _quoted(exhibit)
    for network in dict.fromkeys(row.network for row in quoted):
        of_set = {row.data: row for row in reversed(quoted) if row.network == network}
        entries = [Entry(_paper(of_set.get(dict(head)["data"]))) for head in heads]
        lines.append(Line([Entry(f"published for {network}"), *entries], minor=True))
    rebuilt = {_part(cell, columns) for cell in exhibit.cells if cell.rebuilt and "data" in columns}
    header = [Entry(""), *(Entry(names.label(dict(head)), "r" * (head in rebuilt)) for head in heads)]
    return Sheet(exhibit.title, caption(exhibit), header, lines, _notes(exhibit, lines))


def _axes(exhibit: Exhibit) -> tuple[list[str], list[str]]:
    view, extra = exhibit.view, exhibit.data_keys
    if isinstance(view, Table):
        return sorted([*view.rows, *extra], key=lambda key: key != "data"), view.columns
    assert isinstance(view, Plot)
    panels = [view.panels, *extra]
    if len({_part(cell, view.lines) for cell in exhibit.cells}) == 1:
        return [view.x], panels
    curves = {_part(cell, [*panels, *view.lines]) for cell in exhibit.cells}
    xs = {cell.place[view.x] for cell in exhibit.cells}
    aligned = len(curves) * len(xs) == len(exhibit.cells)
    if aligned and len(curves) <= 6 and view.lines != ["network"]:  # networks head columns, as in tables
        return [view.x], [*panels, *view.lines]
    return [*panels, view.x], view.lines


def _part(cell: Cell, keys: Sequence[str]) -> tuple[tuple[str, Any], ...]:
    return tuple((key, cell.place[key]) for key in keys)


def _row(place: dict[str, Any], cells: list[Cell | None], exhibit: Exhibit, brief: bool) -> Iterator[Line]:
    view, present = exhibit.view, [cell for cell in cells if cell]
    measure, rebuilt = view.measures[0], "r" * any(cell.rebuilt for cell in present) * ("data" in place)
    label = names.label(place)
    if 0 < (folds := max(len(cell.folds) for cell in present)) < FOLDS:
        label += f" ({folds} of {FOLDS} folds)"

    def minor(label: str, text: Callable[[Cell], str]) -> Iterator[Line]:
        texts = [text(cell) if cell else "" for cell in cells]
        if any(texts):
            yield Line([Entry(label), *map(Entry, texts)], minor=True)

    several = isinstance(view, Table) and len(view.measures) > 1
    entries = [_entry(cell, measure) for cell in cells]
    if several:
        for entry, cell in zip(entries, cells):
            entry.text = names.counted(cell.seeds, "seed") if cell and _stands(cell) else entry.text
    elif measure.endswith("_error") and "data" in place:
        errors = {_figure(cell, measure) for cell in present} - {""}
        for entry in entries if len(errors) > 1 else ():
            entry.bold = entry.text == min(errors, key=float)
    yield Line([Entry(label, rebuilt), *entries])
    for name in view.measures if several else ():
        yield from minor(names.measure(name), lambda cell, name=name: _figure(cell, name))  # type: ignore[misc]
    if not several:
        if not (brief and isinstance(view, Plot)):
            yield from minor("95 % interval", lambda cell: _interval(cell, measure))
        seeds = {cell.seeds for cell in present} - {0, 1}
        label = f"sd of {min(seeds)} seeds" if len(seeds) == 1 else "sd of seeds"
        yield from minor(label, lambda cell: _spread(cell, measure))
        yield from minor("seeds", lambda cell: str(cell.seeds)) if len(seeds) > 1 else ()
    for source in sorted({source for cell in present for source in cell.beside}) if not several else ():
        others = [
            _entry(cell.beside[source], measure) if cell and source in cell.beside else None for cell in cells
        ]
        entries = [Entry(other.text, other.marks) if other else Entry("") for other in others]
        yield Line([Entry(source), *entries], minor=True)
    yield from minor("published", lambda cell: _paper(cell.paper))
    yield from minor(
        "published ±", lambda cell: f"±{cell.paper.spread}" if cell.paper and cell.paper.spread else ""
    )


def _stands(cell: Cell) -> bool:
    return cell.status == "finished"


def _entry(cell: Cell | None, measure: str) -> Entry:
    if cell is None:
        return Entry("–")
    if not _stands(cell):
        return Entry(cell.status, cell=cell)
    applies = {
        "s": bool(cell.row_limits),
        "e": bool(cell.edges),
        "d": bool(cell.counts["diverged"] or cell.counts["collapsed"]),
        "m": bool(unended(cell.counts)),
    }
    return Entry(_figure(cell, measure) or "–", "".join(mark for mark in applies if applies[mark]), cell=cell)


def _figure(cell: Cell, measure: str) -> str:
    mean = cell.mean(measure)
    return names.number(mean, measure) if mean is not None and _stands(cell) else ""


def _interval(cell: Cell, measure: str) -> str:
    half = cell.half_width(measure)
    return f"±{half:.2f}" if half is not None and _stands(cell) else ""


def _spread(cell: Cell, measure: str) -> str:
    spread = cell.spread(measure)
    return names.number(spread, measure) if spread is not None and _stands(cell) else ""


def _paper(paper: published.Published | None) -> str:
    return names.number(paper.value, paper.measure) if paper else ""


def _quoted(exhibit: Exhibit) -> list[published.Published]:
    """The published results, on the table's data sets, of models that it does not hold."""
    view = exhibit.view
    if not isinstance(view, Table) or not view.quote:
        return []
    ours = {cell.place["network"] for cell in exhibit.cells}
    return [
        replace(row, data=data)
        for data in dict.fromkeys(cell.place["data"] for cell in exhibit.cells)
        for row in published.for_data(view.published, data, view.measures[0])
        if row.network not in ours and (view.quote is True or row.network in view.quote)
    ]


def _notes(exhibit: Exhibit, lines: list[Line]) -> list[str]:
    view, minor = exhibit.view, {line.entries[0].text for line in lines if line.minor}
    method = []
    if isinstance(view, Plot) or len(view.measures) == 1:
        measure = names.measure(view.measures[0])
        method.append(
            f"{measure[0].upper()}{measure[1:]} of the setting with the lowest {_criterion(exhibit)}."
        )
        if 1 in (seeds := {cell.seeds for cell in exhibit.cells}):
            method.append("One seed." if max(seeds) == 1 else "Cells with no sd have one seed.")
    method += ["Bold: the lowest in its row."] * any(e.bold for line in lines for e in line.entries)
    method += ["The interval is for the draw of test rows."] * ("95 % interval" in minor)
    papers = [cell.paper for cell in exhibit.cells if cell.paper]
    if cited := [*papers, *_quoted(exhibit)]:
        citations = "; ".join(dict.fromkeys(paper.citation for paper in cited))
        method.append(f"Published: {citations}, at full size on the original data.")
        method += ["The paper does not define its ±."] * any(paper.spread for paper in papers)
    for note in dict.fromkeys(paper.note for paper in papers if paper.note):
        sets = dict.fromkeys(paper.data for paper in papers if paper.note == note)
        method.append(f"On {' and '.join(sets)}: {note}.")
    return [" ".join(method), *remarks(exhibit)]


def _criterion(exhibit: Exhibit) -> str:
    return names.measure(exhibit.view.select).removesuffix(" (%)")


def _listing(exhibit: Exhibit, limit: int) -> Sheet:
    """Within each data set and network, in the order of validation error."""
    lines = []
    groups = [list(group) for _, group in groupby(exhibit.cells, key=lambda c: _part(c, ["data", "network"]))]
    each = limit if len(exhibit.cells) <= limit else max(1, limit // len(groups))
    for group in groups:
        group.sort(key=lambda cell: (not _stands(cell), cell.standing))
        for cell in group[:each]:
            first = cell is group[0]
            labels = [Entry(cell.place["data"], "r" * cell.rebuilt), Entry(cell.place["network"])]
            test = _entry(cell, "test_error")
            if not _stands(cell) and cell.counts[cell.status] < cell.counts.total():
                test.text = f"{cell.counts[cell.status]} of {cell.counts.total()} {cell.status}"
            figures = [Entry(_figure(cell, "valid_error")), test, Entry(_spread(cell, "test_error"))]
            figures.append(Entry(str(cell.counts.total())))
            lines.append(
                Line([*(labels if first else [Entry("")] * 2), Entry(cell.place["setting"]), *figures])
            )
    notes = ["Errors in percent, averaged over seeds; sd is that of the test error."]
    if len(lines) < len(exhibit.cells):
        notes.append(
            f"The best {len(lines)} of {len(exhibit.cells):,} settings; {exhibit.name}.csv has them all."
        )
    header = list(map(Entry, ["data", "model", "setting", "valid", "test", "sd", "seeds"]))
    return Sheet(exhibit.title, caption(exhibit), header, lines, notes, labels=3)
