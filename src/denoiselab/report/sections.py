"""A section for each sweep, with its tables and figures. Every launch of a sweep fills the same ones."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import ClassVar

import pandas as pd

from denoiselab.report import cells, names, published
from denoiselab.report.declarations import Gallery, Paper, Plot, Spec, Table, parse, parse_specs, read_papers
from denoiselab.report.select import AUC_ERROR
from denoiselab.report.trials import SETTLED, Row, labelled, rows, varied
from denoiselab.settings.compose import Composer
from denoiselab.settings.manifest import Manifest
from denoiselab.settings.shipped import CONF, SWEEPS
from denoiselab.sweep.plan import plan_sweep
from denoiselab.sweep.sweep_file import read_sweeps
from denoiselab.workspace.privacy import shareable
from denoiselab.workspace.results import Results


class Listing(Table):
    """Every setting on a line of its own."""

    shows_winners: ClassVar[bool] = False


class Trend(Plot):
    """The best error at each value of one setting, in the launches that varied it."""

    shows_winners: ClassVar[bool] = False


@dataclass(eq=False)
class View:
    """One table or figure: its declaration (`spec`), and the cells that the trials give it."""

    sweep: str
    name: str
    title: str
    spec: Spec
    keys: list[str]  # the settings that tell its cells apart
    cells: list[Row]
    notes: list[str]
    of_a_paper: bool
    beside: dict[str, dict[tuple, Row]] = field(default_factory=dict)  # another bundle's cells, by place
    dots: bool = False  # a search drew the plot's x, so neighbours differ in other settings too

    @property
    def path(self) -> str:
        return f"{self.sweep}/{self.name}"

    @property
    def shown(self) -> list[Row]:
        return [cell for cell in self.cells if cell["shown"]]


@dataclass(eq=False)
class Section:
    sweep: str
    title: str
    paper: Paper | None
    trials: pd.DataFrame
    views: list[View]

    @property
    def heading(self) -> str:
        return self.paper.name if self.paper else self.title

    @property
    def counts(self) -> Counter[str]:
        return Counter(self.trials.drop_duplicates("trial")["status"])

    @property
    def advice(self) -> list[tuple[str, str]]:
        """What is left to do, each with its command."""
        waiting = self.trials[~self.trials["status"].isin(SETTLED)]
        commands = sorted(set(waiting.drop_duplicates("trial", keep="last")["command"]))
        advice = [("To train the rest", re.sub(r" tracking=\w+", "", shareable(line))) for line in commands]
        shown = [cell for view in self.views if view.of_a_paper for cell in view.shown if cell["in_grid"]]
        if any(cell.get("covered", 0) < cell.get("grid", 1) for cell in shown):
            source = " data.source=rebuilt" if self.trials["rebuilt"].any() else ""
            advice.append(("To run the whole grid at full size", f"denoiselab sweep {self.sweep}{source}"))
        return advice


class Report:
    """The papers' sweeps in the papers' order, then the others, newest first."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self.papers = papers_of(results.manifests)
        self.trials = labelled(results, self.papers)
        latest = {manifest.name: manifest for manifest in results.manifests}
        paper_of = {sweep: paper for paper in reversed(self.papers) for sweep in paper.sweeps}
        order = [sweep for paper in self.papers for sweep in paper.sweeps]
        order += [manifest.name for manifest in reversed(results.manifests)]
        launched = sorted(set(self.trials["sweep"]), key=order.index)
        grids = _grids(tuple(s for s in launched if s in paper_of and (SWEEPS / f"{s}.yaml").is_file()))
        self.sections = [
            _section(latest[sweep], paper_of.get(sweep), self.trials, grids.get(sweep)) for sweep in launched
        ]
        self.views = [view for section in self.sections for view in section.views]
        searched = {(manifest.name, key) for manifest in results.manifests for key in manifest.searched}
        for view in self.views:
            view.dots = (view.sweep, getattr(view.spec, "x", "")) in searched and not view.of_a_paper
        self.winner_views = [view for view in self.views if view.spec.shows_winners]


def papers_of(manifests: Sequence[Manifest]) -> list[Paper]:
    """Ours, then the latest version of each set of claims that a launch brought."""
    own = {raw.get("name"): raw for manifest in manifests for raw in manifest.claims}
    return [*_our_papers(), *(parse(Paper, raw, f"The claims of {name}") for name, raw in own.items())]


@cache
def _our_papers() -> list[Paper]:
    return read_papers(CONF)


@cache
def _grids(sweeps: tuple[str, ...]) -> dict[str, tuple[Manifest, pd.DataFrame]]:
    """What `denoiselab sweep NAME` would launch today, for each of these."""
    if not sweeps:
        return {}
    manifests = plan_sweep(Composer(), [read_sweeps(name)[0] for name in sweeps], [], "").manifests
    grid = labelled(Results({}, manifests, lambda _: {}), [])
    return {m.name: (m, grid[grid["sweep"] == m.name].dropna(axis=1, how="all")) for m in manifests}


def _section(
    latest: Manifest, paper: Paper | None, trials: pd.DataFrame, whole: tuple[Manifest, pd.DataFrame] | None
) -> Section:
    trials = trials[trials["sweep"] == latest.name].dropna(axis=1, how="all")
    declared, grid = whole or (latest, None)
    if re.search(rf"\b{re.escape(latest.name)}\.ya?ml\b", latest.command):  # the user's copy of our file
        declared = latest

    def view(name: str, spec: Spec, trials: pd.DataFrame, grid: pd.DataFrame | None = None) -> View:
        spec = _for_rare_classes(spec, trials)
        keys, found = cells.fill(spec, trials, grid)
        number = f"{paper.name}, {spec.number.lower()}" if paper and spec.number else spec.number
        title = ": ".join(filter(None, [number, spec.title or name]))
        unknown = [k for k in [*spec.keys, *spec.where] if k not in trials and grid is None]
        notes = [spec.note, *(f"No trial has the setting {key}." for key in unknown)]
        return View(latest.name, name, title, spec, keys, found, list(filter(None, notes)), grid is not None)

    specs = parse_specs(declared.tables, declared.figures)
    views = [view(name, spec, trials, grid) for name, spec in specs.items()]
    # An edit of the declarations takes no result out of the report: what they leave out is listed.
    placed = {setting["setting_id"] for v in views for cell in v.cells for setting in cell.get("ranking", [])}
    finished = trials[trials["status"] == "finished"]
    others = finished[~finished["setting_id"].isin(placed)] if specs else trials
    if len(others):
        automatic = _automatic(others, listing_only=bool(specs))
        views += [view(name, *found) for name, found in automatic.items() if name not in specs]
    return Section(latest.name, declared.title, paper, trials, views)


def _for_rare_classes(spec: Spec, trials: pd.DataFrame) -> Spec:
    """Errors look good for a model that never finds a rare class, so they neither choose nor lead."""
    if AUC_ERROR not in trials or "select" in spec.model_fields_set:
        return spec
    spec = spec.model_copy(update={"select": AUC_ERROR})
    if not isinstance(spec, Table) or spec.measures[0] != "test_error":
        return spec
    added = ["test_rank_error", "test_balanced_error", AUC_ERROR]
    if trials.groupby("data")[AUC_ERROR].count().all():
        measures = [*added, *spec.measures]
        note = "A class is rare: 1 − AUC is 50 for scores that rank nothing."
    else:
        measures, note = [*spec.measures, *added], "Data without a rare class goes by validation error."
    return spec.model_copy(update={"measures": measures, "note": f"{note} {spec.note}".strip()})


def _automatic(trials: pd.DataFrame, listing_only: bool) -> dict[str, tuple[Spec, pd.DataFrame]]:
    """For a sweep that declares none: its tables and figures, each with the trials that fill it."""
    settings = trials.drop_duplicates("setting_id")
    described: dict[int, str] = {}
    for _, group in settings.groupby(["data", "network"]):
        keys = varied(found := rows(group))
        described |= {setting["setting_id"]: names.overrides(setting, keys) for setting in found}
    listing = Listing.model_construct(title="Every setting", rows=["data", "network", "setting"], columns=[])
    every_setting = (listing, trials.assign(setting=trials["setting_id"].map(described)))
    if listing_only:
        return {"settings": (listing.model_copy(update={"title": "Settings in no table"}), every_setting[1])}

    best = Table(title="Test error by data set and model", published=published.OF_THE_PAPERS)
    specs: dict[str, tuple[Spec, pd.DataFrame]] = {"best": (best, trials)}
    if len(settings) > 1:
        filters = Gallery(title="First-layer filters", pictures=["filters"], panels=["data", "network"])
        specs |= {"settings": every_setting, "filters": (filters, trials)}
    launches: dict[str, set[int]] = {}  # by a key that they varied
    points = trials.drop_duplicates(["launch", "setting_id"])
    for _, group in points[points.duplicated("launch", keep=False)].groupby(["launch", "data", "model"]):
        for key in varied(rows(group)):
            launches.setdefault(key, set()).update(group["launch"])
    for key, varying in launches.items():
        lines = ["model" if key in names.IN_NETWORK else "network"]
        title, measures = f"{names.axis(key)} and the error", ["test_error", "valid_error"]
        name = "by-" + re.sub("[^A-Za-z0-9]", "-", key.removeprefix("model."))
        plot = Trend(title=title, x=key, lines=lines, measures=measures)
        specs[name] = (plot, trials[trials["launch"].isin(varying)])
    return specs
