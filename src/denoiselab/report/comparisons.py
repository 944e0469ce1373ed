"""The comparisons that a claim rests on, estimated from a table's cells."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from math import inf
from typing import Any

import numpy as np

from denoiselab.report import intervals, names
from denoiselab.report.cells import FOLDS, Cell, Exhibit
from denoiselab.report.claims import Bound, Contrast
from denoiselab.report.declarations import Where, matches
from denoiselab.report.ledger import Ledger, unended


@dataclass(frozen=True)
class Comparison:
    label: str
    measure: str
    claimed: tuple[float, float]  # the range that the claim puts the effect in
    effect: intervals.Estimate | None = None
    basis: str = "not launched"  # what the interval covers, or why there is none
    one_seed: bool = False
    partial: bool = False  # on a part of the data that the claim is about
    unequal: bool = False  # one side had fewer training rows


def contrast(check: Contrast, exhibit: Exhibit, ledger: Ledger) -> Iterator[Comparison]:
    claimed = (-check.margin if check.relation == "equal" else -inf, check.margin)
    apart = [*check.each, *filter(None, [check.across])]
    for data in check.data:
        blank = Comparison(names.label({"data": data}), exhibit.view.measures[0], claimed)
        groups: dict[tuple, list[Cell]] = {}
        for cell in exhibit.cells:
            if cell.facts["data"] == data and not (check.excepted and matches(check.excepted, cell.facts)):
                groups.setdefault(
                    tuple(cell.facts.get(key) for key in [*exhibit.data_keys, *apart]), []
                ).append(cell)
        pairs: dict[str, list[tuple[Cell | None, Cell | None]]] = {}
        for cells in groups.values() or [[]]:
            shared = {key: cells[0].facts.get(key) for key in [*exhibit.data_keys, *check.each] if cells}
            for label, pair in _pairs(check, cells, {"data": data} | shared, apart):
                pairs.setdefault(label, []).append(pair)
        for label, found in pairs.items():
            yield _estimated(replace(blank, label=label), found, check.across, ledger)


def _pairs(
    check: Contrast, cells: list[Cell], shared: dict[str, Any], apart: list[str]
) -> Iterator[tuple[str, tuple[Cell | None, Cell | None]]]:
    """Also those whose cells are absent, so that a claim cannot hold for want of rivals."""
    subject = next((cell for cell in cells if matches(check.of, cell.facts)), None)
    others = [cell for cell in cells if cell is not subject]
    rivals: list[tuple[str, Cell | None]] = []
    for wanted in _spelled_out(check.than):
        found = [cell for cell in others if matches(wanted, cell.facts)]
        named = [(_name(cell, [*shared, *apart], subject), cell) for cell in found]
        rivals += named or [(_described(wanted) or "the others", None)]
    for name, rival in rivals:
        yield f"{names.label(shared)}: {_described(check.of)} against {name}", (subject, rival)


def _spelled_out(where: Where) -> Iterator[Where]:
    options: list[list[Any]] = [
        [[value] for value in rule] if isinstance(rule, list) else [rule] for rule in where.values()
    ]
    return (dict(zip(where, choice)) for choice in product(*options))


def _described(where: Where) -> str:
    return names.label({key: rule[0] for key, rule in where.items() if isinstance(rule, list)})


def _name(cell: Cell, shared: list[str], subject: Cell | None) -> str:
    if subject and cell.place.get("network") == subject.place.get("network"):
        shared = [*shared, "network"]
    return names.label({key: value for key, value in cell.place.items() if key not in shared})


def _obstacle(cell: Cell | None, measure: str) -> str | None:
    if cell is None:
        return "not launched"
    if waiting := unended(cell.counts):
        return f"{names.counted(waiting, 'trial')} to go"
    return None if measure in cell.values else "not measured" if cell.status == "finished" else cell.status


def _estimated(
    blank: Comparison, found: list[tuple[Cell | None, Cell | None]], across: str | None, ledger: Ledger
) -> Comparison:
    if obstacle := next(
        filter(None, (_obstacle(cell, blank.measure) for pair in found for cell in pair)), None
    ):
        return replace(blank, basis=obstacle)
    pairs = [(first, second) for first, second in found if first and second]
    blank = replace(blank, one_seed=all(cell.seeds == 1 for pair in pairs for cell in pair))
    if across:
        gaps = [
            (first.mean(blank.measure) or 0) - (second.mean(blank.measure) or 0) for first, second in pairs
        ]
        if len(gaps) < 2:
            return replace(blank, basis=f"needs two values of {across}")
        return replace(
            blank, effect=intervals.mean_of(gaps), basis=f"mean over {len(gaps)} values of {across}"
        )
    return _paired(blank, *pairs[0], ledger)


def _paired(blank: Comparison, first: Cell, second: Cell, ledger: Ledger) -> Comparison:
    sides: tuple[list[np.ndarray], list[np.ndarray]] = ([], [])
    for settings in zip(first.parts, second.parts):
        read = [[ledger.results.correct(id) for id in setting.ids] for setting in settings]
        if any(right is None for seeds in read for right in seeds):
            return replace(blank, basis="no per-example results")
        stacked = [np.array(seeds) for seeds in read]
        rows = min(right.shape[1] for right in stacked)  # data.test_rows keeps the first ones
        for side, right in zip(sides, stacked):
            side.append(right[:, :rows])
    ours, theirs = (np.hstack([fold[: min(map(len, side))] for fold in side]) for side in sides)
    if ours.shape[1] < 2:
        return replace(blank, basis="needs two test rows")
    seeds = "one seed" if len(ours) == len(theirs) == 1 else f"{len(ours)} and {len(theirs)} seeds"
    basis = [f"{ours.shape[1]:,} test rows", seeds]
    basis += [f"one {cell.status}" for cell in (first, second) if cell.status != "finished"]
    sizes = {cell.row_limits.get("data.train_rows", inf) for cell in (first, second)}
    if unequal := len(sizes) > 1:
        basis.append(f"one had only {min(sizes):,} of the training rows")
    partial = 0 < len(first.folds) < FOLDS
    basis += [f"only {len(first.folds)} of {FOLDS} folds"] * partial
    effect = intervals.paired_difference(ours, theirs)
    return replace(blank, effect=effect, basis=", ".join(basis), partial=partial, unequal=unequal)


def bound(check: Bound, exhibit: Exhibit, ledger: Ledger) -> Iterator[Comparison]:
    threshold = 0.0 if isinstance(check.than, str) else check.than
    claimed = (threshold, inf) if check.relation == "higher" else (-inf, threshold)
    less = f", less {names.measure(check.than)}" if isinstance(check.than, str) else ""
    for data in check.data:
        blank = Comparison(f"{data}: {names.measure(check.measure)}{less}", check.measure, claimed)
        cell = next((cell for cell in exhibit.cells if cell.facts["data"] == data), None)
        if (obstacle := _obstacle(cell, check.measure)) or cell is None:
            yield replace(blank, basis=obstacle or blank.basis)
            continue
        yield _bounded(blank, check, [ledger.results.records[id].measures for id in cell.parts[0].ids])


def _bounded(blank: Comparison, check: Bound, seeds: list[dict[str, float]]) -> Comparison:
    precision = check.share_of or f"{check.measure}_se"
    needed = [precision, *([check.than] if isinstance(check.than, str) else [])]
    if any(name not in measures for measures in seeds for name in needed):
        return replace(blank, basis="not measured")
    effects = [m[check.measure] - (m[check.than] if isinstance(check.than, str) else 0) for m in seeds]
    if len(seeds) > 1:
        return replace(blank, effect=intervals.mean_of(effects), basis=f"mean over {len(seeds)} seeds")
    blank, effect, size = replace(blank, one_seed=True), effects[0], seeds[0][precision]
    if check.share_of:
        return replace(blank, effect=intervals.Share(effect, size), basis=f"{size:,.0f} units, one seed")
    return replace(blank, effect=intervals.Mean(effect, size), basis="standard error over pairs, one seed")
