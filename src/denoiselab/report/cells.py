"""A table or figure as cells: each holds the settings that compete for it, and shows the winner."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from statistics import fmean, stdev
from typing import Any

from denoiselab.data.named import SETS
from denoiselab.report import names, published, selection
from denoiselab.report.declarations import Declared, Plot, Table, matches
from denoiselab.report.intervals import error_half_width
from denoiselab.report.launches import ROW_LIMITS, Edition, Setting, varied
from denoiselab.report.ledger import ENDED, Ledger, unended

FOLDS = 5


@dataclass(eq=False)
class Cell:
    place: dict[str, Any]
    settings: list[Setting]
    counts: Counter[str]  # of the statuses of all its trials
    status: str  # finished when a setting is selected; otherwise the reason why none is
    ranking: list[Setting] = field(default_factory=list)  # those that compete, best first
    standing: tuple = ()  # the winner's, by which cells can be listed in the order of selection
    shown: Setting | None = None  # the winner or, in a plot only, a point that diverged or collapsed
    values: dict[str, list[float]] = field(default_factory=dict)  # for each measure, by seed
    test_rows: int | None = None
    edges: list[str] = field(default_factory=list)  # the axes at whose end the winner lies
    paper: published.Published | None = None
    folds: list["Cell"] = field(default_factory=list)  # of a pooled cell
    beside: dict[str, "Cell"] = field(default_factory=dict)  # another bundle's, by how to name them

    @property
    def facts(self) -> dict[str, Any]:
        return (self.shown or self.settings[0]).facts | self.place

    @property
    def rebuilt(self) -> bool:
        return self.facts.get("data.source") == "rebuilt"

    @property
    def row_limits(self) -> dict[str, int]:
        """Those that leave rows out, as far as the size of the data is known."""
        facts = self.facts
        sizes = SETS[facts["data.name"]].rows if facts.get("data.name") in SETS else (inf, inf, inf)
        return {key: facts[key] for key, size in zip(ROW_LIMITS, sizes) if facts.get(key, inf) < size}

    @property
    def parts(self) -> list[Setting]:
        """The settings behind its figures: one, or one for each fold."""
        return [cell.shown for cell in self.folds or [self] if cell.shown]

    @property
    def seeds(self) -> int:
        return len(self.parts[0].trials) if self.values else 0

    @cached_property
    def axes(self) -> list[str]:
        """The settings that were chosen among."""
        return varied(self.settings, [])[()] if len(self.settings) > 1 else []

    def choice(self, setting: Setting) -> str:
        return names.overrides(setting.facts, self.axes)

    def mean(self, measure: str) -> float | None:
        return fmean(self.values[measure]) if measure in self.values else None

    def spread(self, measure: str) -> float | None:
        return stdev(self.values[measure]) if len(self.values.get(measure, ())) > 1 else None

    def half_width(self, measure: str) -> float | None:
        error = self.mean(measure)
        if measure != "test_error" or error is None or not self.test_rows:
            return None
        return error_half_width(error, self.test_rows)


@dataclass(eq=False)
class Exhibit:
    """One table or figure of an edition, filled."""

    name: str
    view: Declared
    edition: Edition
    cells: list[Cell]
    data_keys: list[str]  # tell data apart where the declaration does not; they extend its rows or panels
    unknown: list[str]  # settings that the declaration names and no trial has

    @property
    def path(self) -> str:
        return f"{self.edition.slug}/{self.name}"

    @property
    def title(self) -> str:
        return self.view.title or self.name


def fill(name: str, view: Declared, edition: Edition, ledger: Ledger) -> Exhibit:
    launches = [[s for s in launch if matches(view.where, s.facts)] for launch in edition.launches]
    data_keys = _data_keys([setting for launch in launches for setting in launch], view.keys)
    keys = [*data_keys, *view.keys]
    competitors: dict[tuple, list[Setting]] = {}
    for launch in launches:
        own: dict[tuple, list[Setting]] = {}
        for setting in launch:
            own.setdefault(tuple(setting.facts.get(key) for key in keys), []).append(setting)
        competitors |= own  # a later launch takes over whole cells
    cells = [_cell(dict(zip(keys, place)), group, view, ledger) for place, group in competitors.items()]
    if isinstance(view, Plot):
        cells = [cell for cell in cells if cell.place[view.x] is not None]
    elif isinstance(view, Table) and "setting" not in keys:
        cells += _pooled(cells, view)
    cells.sort(key=lambda cell: names.order(cell.place))
    known = {key for launch in edition.launches for setting in launch for key in setting.facts}
    unknown = [] if edition.latest.filters else [k for k in [*view.keys, *view.where] if k not in known]
    return Exhibit(name, view, edition, cells, data_keys, unknown)


def _data_keys(settings: list[Setting], keys: Sequence[str]) -> list[str]:
    """Errors on different data cannot compete, whatever a declaration says."""
    several = "data" not in keys and len({setting.facts["data"] for setting in settings}) > 1
    differing = {key for group in varied(settings, ["data", *keys]).values() for key in group}
    return ["data"] * several + sorted(key for key in differing if key.startswith("data."))


def _cell(place: dict[str, Any], settings: list[Setting], view: Declared, ledger: Ledger) -> Cell:
    validated = [[ledger.validated(id, view.select) for id in setting.ids] for setting in settings]
    counts = Counter(trial.status for seeds in validated for trial in seeds)
    positions = selection.ranked(validated)
    ranking = [settings[position] for position in positions]
    cell = Cell(place, settings, counts, "finished" if ranking else _obstacle(counts), ranking)
    if ranking:
        cell.shown, cell.edges = ranking[0], _edges(ranking[0], settings)
        cell.standing = selection.standing(validated[positions[0]])
    elif isinstance(view, Plot) and not unended(counts) and (fallen := selection.ranked(validated, ENDED)):
        cell.shown = settings[fallen[0]]
        cell.status = _obstacle(ledger.count(cell.shown.ids))
    if cell.shown:
        for measure in dict.fromkeys([*view.measures, view.select]):
            values = [ledger.measure(id, measure) for id in cell.shown.ids]
            if None not in values:
                cell.values[measure] = [value for value in values if value is not None]
        cell.test_rows = ledger.results.records[cell.shown.ids[0]].test_rows
    if view.measures:
        cell.paper = published.look_up(view.published, cell.facts, view.measures[0])
    return cell


def _obstacle(counts: Counter[str]) -> str:
    reasons = ("failed", "running", "queued", "interrupted", "missing", "deleted", "diverged", "collapsed")
    return next((status for status in reasons if counts[status]), "unmeasured")


def _edges(winner: Setting, settings: list[Setting]) -> list[str]:
    """An axis of two values has no inside, and no grid can go below 0, so neither counts."""
    edges = []
    for key, value in winner.facts.items() if len(settings) > 2 else ():
        if isinstance(value, int | float) and value != 0:
            axis = {setting.facts[key] for setting in settings if key in setting.facts}
            if len(axis) > 2 and value in (min(axis), max(axis)):
                edges.append(key)
    return edges


def _pooled(cells: list[Cell], view: Table) -> list[Cell]:
    """The folds of OCR letters have disjoint test rows of one size, so their errors average."""
    groups: dict[tuple, list[Cell]] = {}
    for cell in cells:
        if "data" in cell.place and cell.facts.get("data.name") == names.POOLED:
            groups.setdefault(tuple((cell.place | {"data": names.POOLED}).items()), []).append(cell)
    count = len({cell.place["data"] for group in groups.values() for cell in group})
    pooled = []
    for place, folds in groups.items() if count > 1 else ():
        folds.sort(key=lambda fold: fold.place["data"])
        counts = sum((fold.counts for fold in folds), Counter[str]())
        empty = [fold.status for fold in folds if not fold.shown] + ["missing"] * (count - len(folds))
        settings = [setting for fold in folds for setting in fold.settings]
        cell = Cell(dict(place), settings, counts, empty[0] if empty else "finished", folds=folds)
        if not empty:
            cell.edges = sorted({key for fold in folds for key in fold.edges})
            cell.test_rows = sum(fold.test_rows or 0 for fold in folds) or None
            for measure in set.intersection(*(set(fold.values) for fold in folds)):
                by_fold = [fold.values[measure] for fold in folds]
                if len({len(seeds) for seeds in by_fold}) > 1:
                    by_fold = [[fmean(seeds)] for seeds in by_fold]
                cell.values[measure] = [fmean(seed) for seed in zip(*by_fold)]
        if count == FOLDS:
            cell.paper = published.look_up(view.published, cell.facts, view.measures[0])
        pooled.append(cell)
    return pooled
