"""Cells pivoted into lines of plain text, which each format then only has to escape and rule."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from math import ceil, inf

import pandas as pd

from denoiselab.report import names, published
from denoiselab.report.cells import FOLDS
from denoiselab.report.declarations import Plot, Table
from denoiselab.report.sections import Listing, View
from denoiselab.report.trials import ENDED, FAILED_TRAINING, Row
from denoiselab.report.verdicts import Judgement

MARKS = {
    "x": "reduced size or schedule: this cell has not run at full size, and is compared with no other",
    "r": "rebuilt data, which compares only loosely with published values",
    "s": "uses a subset of the data's rows",
    "o": "trained by an older revision of the code",
    "e": "the winner lies on the edge of its grid",
    "u": "the settings had unequal seeds, and were compared on those that they share",
    "d": "some trials diverged or collapsed, and are left out",
    "m": "some trials are missing or failed, so the choice may change",
}


@dataclass
class Text:
    """One entry of a table."""

    text: str
    marks: str = ""  # keys of MARKS
    style: str = ""  # bold or grey
    cell: Row | None = None  # for the page's pop-up

    def __post_init__(self) -> None:
        self.text = names.printable(self.text)


@dataclass
class Line:
    texts: list[Text]
    minor: bool = False  # says more about the line above


@dataclass
class TextTable:
    title: str
    header: list[Text]
    lines: list[Line]
    notes: list[str] = field(default_factory=list)
    labels: int = 1  # the leading columns that hold words

    def __post_init__(self) -> None:
        texts = [*self.header, *(text for line in self.lines for text in line.texts)]
        used = {mark for text in texts for mark in text.marks}
        legend = [f"{mark}: {meaning}." for mark, meaning in MARKS.items() if mark in used]
        self.title = names.printable(self.title)
        self.notes = [names.printable(note) for note in [*self.notes, " ".join(legend)] if note]

    def blocks(self, widths: Sequence[int], room: int) -> list[list[int]]:
        """Splits the columns into the fewest equal blocks that each fit beside the labels."""
        labels, numbers = range(self.labels), range(self.labels, len(self.header))
        room -= min(sum(widths[: self.labels]), room // 2)
        blocks = [numbers]
        for count in range(1, len(numbers) + 1):
            size = ceil(len(numbers) / count)
            blocks = [numbers[start : start + size] for start in range(0, len(numbers), size)]
            if all(sum(widths[column] for column in block) <= room for block in blocks):
                break
        return [[*labels, *block] for block in blocks]


def pivot(view: View, brief: bool = False) -> TextTable:
    """A brief one is for the terminal, and leaves out the cells that no launch asked for."""
    if isinstance(view.spec, Listing):
        return _listing(view, limit=40 if brief else 200)
    cells = [cell for cell in view.shown if cell["counts"] or not brief]
    row_keys, column_keys = _axes(view)
    positions = {"row": _positions(cells, row_keys), "column": _positions(cells, column_keys)}
    table = pd.DataFrame(positions | {"cell": cells}).pivot(index="row", columns="column", values="cell")
    rows = [[cell if isinstance(cell, dict) else {} for cell in row] for row in table.to_numpy()]
    columns = [[cell for cell in column if cell] for column in zip(*rows)]
    lines = [line for row in rows for line in _lines(row, row_keys, view)]
    quotes = quoted(view)
    for network in dict.fromkeys(row.network for row in quotes):
        values = {row.data: f"{row.value:.2f}" for row in reversed(quotes) if row.network == network}
        texts = [Text(values.get(column[0]["data"], "")) for column in columns]
        lines.append(Line([Text(f"published for {network}"), *texts], minor=True))
    header = [Text(""), *(_head(column, column_keys) for column in columns)]
    return TextTable(view.title, header, lines, [_method_note(view, lines), *view.notes])


def _axes(view: View) -> tuple[list[str], list[str]]:
    """A plot's numbers have a row for each x, and a column for each line, or for each panel if it has one."""
    spec = view.spec
    if isinstance(spec, Plot):
        one_line = len({names.label(cell, spec.lines) for cell in view.cells}) == 1
        columns = [key for key in view.keys if key not in (spec.x, *spec.lines)] if one_line else spec.lines
        return [key for key in view.keys if key not in (*columns, *spec.lines)], columns
    assert isinstance(spec, Table)
    return [key for key in view.keys if key not in spec.columns], spec.columns


def _positions(cells: list[Row], keys: list[str]) -> list[int]:
    places = [tuple(map(cell.get, keys)) for cell in cells]
    order = sorted(set(places), key=lambda place: names.order(dict(zip(keys, place))))
    return [order.index(place) for place in places]


def _head(cells: list[Row], keys: list[str]) -> Text:
    label = names.label(cells[0], keys)
    if "data" in keys and (folds := cells[0].get("fold_count", FOLDS)) < FOLDS:
        label += f" ({folds} of {FOLDS} folds)"
    return Text(label, "r" if "data" in keys and any(cell.get("rebuilt") for cell in cells) else "")


def _lines(row: list[Row], keys: list[str], view: View) -> Iterator[Line]:
    """One row of cells: their numbers, then the smaller lines under them."""

    def minor(label: str, text_of: Callable[[Row], str]) -> Iterator[Line]:
        texts = [text_of(cell) if cell else "" for cell in row]
        if any(texts):
            yield Line([Text(label), *map(Text, texts)], minor=True)

    measures, present = view.spec.measures, [cell for cell in row if cell]
    texts = [_text(cell, measures[0], mark_rebuilt="data" not in view.keys) for cell in row]
    if "data" in keys and measures[0].endswith("_error"):
        _bold_the_lowest(texts, measures[0], view.of_a_paper)
    head = _head(present, keys)
    if len(measures) > 1 and measures[0] != "test_error":
        head.text += f": {names.measure(measures[0])}"
    yield Line([head, *texts])
    yield from minor("95 % interval", lambda cell: _number(cell, "interval", measures[0], "±"))
    seeds = {cell["seeds"] for cell in present if _number(cell, "sd", measures[0])}
    label = f"sd of {min(seeds)} seeds" if len(seeds) == 1 else "sd of seeds"
    yield from minor(label, lambda cell: _number(cell, "sd", measures[0]))
    if len(seeds) > 1:
        yield from minor("seeds", lambda cell: str(cell["seeds"] or ""))
    if isinstance(view.spec, Table):
        for name in measures[1:]:
            yield from minor(names.measure(name), partial(_number, key=name, measure=name))
    yield from minor("trials of its grid", _coverage)
    for label, cells in sorted(view.beside.items()):
        others = [_text(cells[c["place"]], measures[0]) if c.get("place") in cells else Text("") for c in row]
        if any(other.text for other in others):
            yield Line([Text(label), *(replace(other, cell=None) for other in others)], minor=True)
    yield from minor("published", lambda cell: str(cell.get("published") or ""))


def _text(cell: Row, measure: str, mark_rebuilt: bool = False) -> Text:
    if not cell:
        return Text("–")
    if cell["status"] != "finished":
        marks = "x" if cell["reduced"] and cell["status"] in ENDED else ""
        return Text(cell["status"], marks, "grey", cell if cell["trials"] else None)
    statuses = {status for status, count in cell["counts"].items() if count}
    applies = {
        "x": cell["reduced"],
        "r": cell["rebuilt"] and mark_rebuilt,
        "s": cell["subset"],
        "o": cell["old_code"],
        "e": cell["edges"],
        "u": cell["unequal_seeds"],
        "d": statuses & set(FAILED_TRAINING),
        "m": statuses - set(ENDED),
    }
    marks = "".join(mark for mark in applies if applies[mark])
    return Text(_number(cell, measure, measure) or "–", marks, "grey" if cell["reduced"] else "", cell)


def _bold_the_lowest(texts: list[Text], measure: str, of_a_paper: bool) -> None:
    """Among the cells of one size, revision and data: those of the row that are closest to the paper."""
    kinds: dict[tuple, list[Text]] = {}
    for text in texts:
        if (cell := text.cell) and _number(cell, measure, measure) and not (of_a_paper and cell["reduced"]):
            kinds.setdefault((cell["reduced"], bool(cell["old_code"]), cell["subset"]), []).append(text)
    rivals = kinds[min(kinds)] if kinds else []
    numbers = {text.text for text in rivals}
    for text in rivals:
        if len(numbers) > 1 and text.text == min(numbers, key=float):
            text.style = "bold"


def _number(cell: Row, key: str, measure: str, prefix: str = "") -> str:
    """The cell's value of `key`, with the digits of `measure`. Empty unless the cell is finished."""
    return prefix + names.number(cell[key], measure) if key in cell and cell["status"] == "finished" else ""


def _coverage(cell: Row) -> str:
    if cell["status"] not in ENDED or cell.get("covered", 0) == cell.get("grid", 0):
        return ""
    return f"{cell['covered']} of {cell['grid']}" + (f" +{cell['off_grid']}" if cell.get("off_grid") else "")


def quoted(view: View) -> list[published.Published]:
    """The published results, on the table's data sets, of models that it does not hold."""
    spec, ours = view.spec, {cell["network"] for cell in view.cells}
    if not isinstance(spec, Table) or not spec.quote:
        return []
    sets = {cell["data"]: cell["data_name"] for cell in view.cells if published.applies_to(cell)}
    return [
        replace(row, data=data)
        for data, name in sets.items()
        for row in published.for_data(spec.published, name, spec.measures[0])
        if row.network not in ours and (spec.quote is True or row.network in spec.quote)
    ]


def _method_note(view: View, lines: list[Line]) -> str:
    measure, criterion = names.measure(view.spec.measures[0]), names.measure(view.spec.select)
    sentences = [f"{names.capital(measure)} of the setting with the lowest {criterion.removesuffix(' (%)')}."]
    seeds = {cell["seeds"] for cell in view.shown if cell["status"] == "finished"}
    if 1 in seeds:
        sentences.append("One seed." if seeds == {1} else "Cells with no sd have one seed.")
    if any(text.style == "bold" for line in lines for text in line.texts):
        sentences.append("Bold: the lowest in its row, among cells of one size, data and revision.")
    if any(line.texts[0].text == "95 % interval" for line in lines):
        sentences.append("The interval is for the draw of test rows.")
    if any("+" in _coverage(cell) for cell in view.shown):
        sentences.append("A + counts further trials, outside the sweep's grid.")
    values = [cell["published"] for cell in view.shown if cell.get("published")]
    if citations := "; ".join(dict.fromkeys(value.citation for value in [*values, *quoted(view)])):
        sentences.append(f"Published: {citations}, at full size on the original data.")
    if any(value.spread for value in values):
        sentences.append("The paper does not define its ±.")
    for note in dict.fromkeys(value.note for value in values if value.note):
        sets = dict.fromkeys(value.data for value in values if value.note == note)
        sentences.append(f"On {' and '.join(sets)}: {note}.")
    return " ".join(sentences)


def _listing(view: View, limit: int) -> TextTable:
    """Within each data set and network, in the order of validation error."""
    shown, lines = view.shown, []
    groups = [list(group) for _, group in groupby(shown, lambda cell: (cell["data"], cell["network"]))]
    each = limit if len(shown) <= limit else max(1, limit // len(groups))
    for group in groups:
        group.sort(key=lambda cell: (cell["status"] != "finished", cell.get("score", inf)))
        for cell in group[:each]:
            labels = [_head([cell], ["data"]), Text(cell["network"])] if cell is group[0] else [Text("")] * 2
            valid, sd = (Text(_number(cell, key, "test_error")) for key in ("valid_error", "sd"))
            numbers = [valid, _text(cell, "test_error"), sd, Text(str(cell["seeds"]))]
            lines.append(Line([*labels, Text(cell["setting"]), *numbers]))
    notes = ["Errors in percent, averaged over the finished seeds; sd is that of the test error."]
    if len(lines) < len(shown):
        notes.append(f"The best {len(lines)} of {len(shown):,} settings; {view.name}.csv has them all.")
    header = list(map(Text, ["data", "model", "setting", "valid", "test", "sd", "seeds"]))
    return TextTable(view.title, header, lines, notes, labels=3)


def of_claims(judged: Sequence[Judgement]) -> TextTable:
    lines = []
    for judgement in judged:
        lines.append(Line([Text(judgement.verdict, style="bold"), Text(judgement.claim.says)]))
        if judgement.summary:
            lines.append(Line([Text(""), Text(judgement.summary)], minor=True))
    note = "Only runs at a size and schedule that the paper used give a verdict. claims.csv has the evidence."
    return TextTable("Claims", [Text("verdict"), Text("claim")], lines, [note], labels=2)
