"""The cells of one table or figure: trials are grouped by its keys, and each group shows its winner.

Trials of different size, revision or rows never compete, so one place in a table can have several cells. The
one that is closest to the paper is `shown`.

A cell is the row of its winning setting in `trials.labelled`, with the measures averaged over seeds, and:

    place, shown    its values of the table's keys, and whether it is the one that is shown there
    status          `finished`, or why it has no number
    trials, seeds   the ids of the winner's seeds that count, and how many of them were measured
    sd, interval    of the first measure: over those seeds, and for the draw of test rows
    ranking         the finished settings, best first; `axes` differ among them, and `edges` won at an end
    unequal_seeds   whether those settings have different numbers of seeds
    counts          how many of all its trials have each status
    waiting         whether more are to run, so that its winner may change
    covered, grid   how many trials of the paper's grid have run here, and how many it has
    in_grid         whether the paper has this place; `off_grid` counts the trials here outside its grid
    folds           the cells that a pooled cell averages; `fold_count` of them are needed
    published       the paper's value
"""

from collections.abc import Sequence
from itertools import groupby
from math import hypot
from operator import itemgetter
from statistics import fmean

import pandas as pd

from denoiselab.report import intervals, names, published, select
from denoiselab.report.declarations import Plot, Spec, Table
from denoiselab.report.trials import (
    ENDED,
    FAILED_TRAINING,
    ROW_LIMITS,
    Row,
    group_ids,
    matches,
    rows,
    tuples,
    varied,
)

FOLDS = 5  # of OCR letters
NOT_RUN = "not run"


def fill(spec: Spec, trials: pd.DataFrame, grid: pd.DataFrame | None = None) -> tuple[list[str], list[Row]]:
    """The keys, and the cells in their order. `grid` has the trials of the paper's whole sweep."""
    trials = _name_data_versions(trials_in(spec, trials), spec, by_subset=grid is None)
    # Errors on different data cannot compete, whatever a declaration says.
    keys = ["data", *spec.keys] if "data" not in spec.keys and trials["data"].nunique() > 1 else spec.keys
    trials = trials.drop_duplicates("trial", keep="last")
    trials = trials.assign(place=tuples(trials, keys))
    cells = winners(spec, trials, ["place", "reduced", "old_code", "subset"])
    if grid is not None:
        cells = _add_grid_coverage(cells, trials, trials_in(spec, grid), keys)
    if isinstance(spec, Table) and spec.shows_winners and "data" in keys:
        cells += _pooled_folds(cells, spec, keys)
    for cell in cells:
        _add_interval_and_published(cell, spec)
    cells.sort(key=lambda cell: (names.order(dict(zip(keys, cell["place"]))), _preference(cell)))
    for _, alternatives in groupby(cells, itemgetter("place")):
        for position, cell in enumerate(alternatives):
            cell["shown"] = position == 0
    return keys, cells


def _preference(cell: Row) -> tuple:
    """What has run comes first, then full size, then today's code. The errors play no part."""
    status = cell["status"]
    return status not in ENDED, cell["reduced"], status != "finished", cell["old_code"], cell["subset"]


def trials_in(spec: Spec, trials: pd.DataFrame) -> pd.DataFrame:
    """Those that meet its `where`, and in a plot have a value of x."""
    if isinstance(spec, Plot):
        trials = trials[trials.reindex(columns=[spec.x])[spec.x].notna()]
    if not spec.where:
        return trials
    conditions = rows(trials.reindex(columns=[*spec.where, "data_name"]))
    return trials.loc[[matches(spec.where, trial) for trial in conditions]]


def _name_data_versions(trials: pd.DataFrame, spec: Spec, by_subset: bool) -> pd.DataFrame:
    """Where one name covers different data, such as original and rebuilt, `data` says which it is."""
    implied = [*spec.keys, *ROW_LIMITS, "data.name"]
    keys = [key for key in trials if key.startswith("data.") and key not in implied]
    data = trials["data"].copy()
    for name, group in trials.groupby("data"):
        differing = [key for key in keys if group[key].nunique(dropna=False) > 1]
        if by_subset and group.groupby(group_ids(group, spec.keys))["subset"].nunique().max() > 1:
            differing.append("subset")
        if differing:
            labels = [names.label(version) for version in rows(group[differing])]
            data[group.index] = [f"{name}, {label}".removesuffix(", ") for label in labels]
    return trials.assign(data=data)


def winners(spec: Spec, trials: pd.DataFrame, keys: Sequence[str]) -> list[Row]:
    """A cell for each combination of these keys."""
    if trials.empty:
        return []
    trials = trials.assign(cell=group_ids(trials, keys))
    ranking = select.rank(trials, spec.select)
    ranking = ranking[["cell", "setting_id", "status", "score", "seeds", "unreliable"]]
    facts = trials.select_dtypes(exclude=float).drop(columns="status")  # only measures are float columns
    settings = rows(ranking.merge(facts.drop_duplicates(["cell", "setting_id"], keep="last")))

    best = ranking.drop_duplicates("cell")[["cell", "setting_id", "status"]]
    seeds = trials.merge(best).sort_values("seed")
    measures = seeds.select_dtypes(float).groupby(seeds["cell"])
    summary = measures.mean().assign(trials=seeds.groupby("cell")["trial"].agg(list))
    if spec.measures and spec.measures[0] in seeds:
        summary["sd"] = measures[spec.measures[0]].std()
    counts = pd.get_dummies(trials["status"]).groupby(trials["cell"]).sum()
    summaries = rows(summary.reindex(counts.index))
    waiting = set(trials.loc[trials["waiting"], "cell"])

    cells = []
    for (_, group), measured, counted in zip(groupby(settings, itemgetter("cell")), summaries, rows(counts)):
        ranked = list(group)
        cell = ranked[0] | {"trials": [], "counts": counted, "in_grid": True} | measured | _choice(ranked)
        cell["waiting"] = cell["cell"] in waiting
        cells.append(cell | {"status": NOT_RUN} if cell["status"] == "missing" else cell)
    return cells


def _choice(ranked: list[Row]) -> Row:
    """What the winner was chosen among. It is on an edge at an end, other than 0, of three or more values."""
    winner, edges = ranked[0], []
    axes = varied(ranked) if len(ranked) > 1 else []
    for key in axes:
        values = {setting[key] for setting in ranked if isinstance(setting.get(key), int | float)}
        if len(values) > 2 and winner.get(key) in {min(values), max(values)} - {0}:
            edges.append(key)
    finished = [setting for setting in ranked if setting["status"] == "finished"]
    unequal_seeds = len({setting["seeds"] for setting in finished if not setting["unreliable"]}) > 1
    return {"ranking": finished, "axes": axes, "edges": edges, "unequal_seeds": unequal_seeds}


def _add_grid_coverage(
    cells: list[Row], trials: pd.DataFrame, grid: pd.DataFrame, keys: list[str]
) -> list[Row]:
    """Says how much of the paper's grid each full-size cell covers, and adds those that have not run."""
    version = ["data", "rebuilt", "data.source"]  # the grid is repeated for each that the trials have
    versions = trials.reindex(columns=["data_name", *version]).astype(object).drop_duplicates("data")
    grid = grid.drop(columns=version).merge(versions, how="left", on="data_name")
    grid["data"] = grid["data"].fillna(grid["data_name"])
    wanted: dict[tuple, list[Row]] = {}
    for place, trial in zip(tuples(grid, keys), rows(grid)):
        wanted.setdefault(place, []).append(trial)
    ended = rows(trials[trials["status"].isin(ENDED) & ~trials["reduced"]])
    for cell in cells:
        points = wanted.get(cell["place"], [])
        cell["in_grid"] = bool(points)
        if points and not cell["reduced"]:
            stated = {key for point in points for key in point if key.startswith("model.")}
            axes = [*stated, *varied(points), "seed"]
            own = [t for t in ended if (t["place"], t["old_code"]) == (cell["place"], cell["old_code"])]
            run = {tuple(map(trial.get, axes)) for trial in own}
            cell["covered"] = sum(tuple(map(point.get, axes)) in run for point in points)
            cell |= {"grid": len(points), "off_grid": len(run) - cell["covered"]}
    launched = {cell["place"] for cell in cells if not cell["reduced"]}
    blank = {"status": NOT_RUN, "reduced": False, "in_grid": True, "seeds": 0, "trials": [], "counts": {}}
    blank["waiting"] = False  # nobody has launched it
    return cells + [
        points[0] | blank | {"place": place} for place, points in wanted.items() if place not in launched
    ]


def _pooled_folds(cells: list[Row], spec: Table, keys: list[str]) -> list[Row]:
    """The folds of OCR letters have disjoint test rows of one size, so their errors average."""
    folds = [cell for cell in cells if cell.get("data.name") == names.POOLED]
    count = len({fold["data_name"] for fold in folds})
    groups: dict[tuple, list[Row]] = {}
    for fold in sorted(folds, key=itemgetter("data")) if count > 1 else ():
        data = fold["data"].replace(fold["data_name"], names.POOLED)
        place = tuple(data if key == "data" else fold.get(key) for key in keys)
        groups.setdefault((place, fold["reduced"], fold["old_code"], fold["subset"]), []).append(fold)
    pooled = []
    for (place, *_), group in groups.items():
        done = [fold for fold in group if fold["status"] == "finished"]
        cell = {key: value for key, value in group[0].items() if not isinstance(value, float) or "." in key}
        cell |= dict(zip(keys, place)) | {"place": place, "data_name": names.POOLED, "folds": group}
        cell |= {"fold_count": count, "seeds": min(fold["seeds"] for fold in group), "ranking": []}
        cell |= {key: [item for fold in group for item in fold.get(key, [])] for key in ("trials", "edges")}
        cell["counts"] = pd.DataFrame([fold["counts"] for fold in group]).sum().astype(int).to_dict()
        cell["waiting"] = any(fold["waiting"] for fold in group)
        if len(done) == count:
            measured = [m for m in [*spec.measures, spec.select] if all(m in fold for fold in done)]
            cell |= {measure: fmean(fold[measure] for fold in done) for measure in measured}
            cell |= {key: sum(f.get(key, 0) for f in done) for key in ("test_rows", "covered", "grid")}
            if all("sd" in fold for fold in done):
                cell["sd"] = hypot(*(fold["sd"] for fold in done)) / count
        elif failed := [fold["status"] for fold in group if fold["status"] in FAILED_TRAINING]:
            cell["status"] = failed[0]
        elif done:
            cell["status"] = f"{len(done)} of {count} folds"
        pooled.append(cell)
    return pooled


def _add_interval_and_published(cell: Row, spec: Spec) -> None:
    if spec.measures[:1] == ["test_error"] and "test_error" in cell and cell.get("test_rows"):
        cell["interval"] = intervals.error_half_width(cell["test_error"], cell["test_rows"])
    if spec.measures and cell.get("fold_count", FOLDS) == FOLDS:
        cell["published"] = published.look_up(spec.published, cell, spec.measures[0])
