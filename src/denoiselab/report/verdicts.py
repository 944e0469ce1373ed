"""Claims judged on the cells of their table. Only full-size cells give a verdict; reduced ones a hint."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from math import inf

from denoiselab.report import intervals, names, published
from denoiselab.report.declarations import Bound, Claim, Contrast, Paper
from denoiselab.report.intervals import Estimate, Uncertainty, Variance
from denoiselab.report.sections import Report, View
from denoiselab.report.trials import Row, matches

HOLDS, IN_PART, MIXED, FAILS = "holds", "holds in part", "mixed", "does not hold"
UNDECIDED, PARTLY_RUN, REDUCED, NOT_RUN = "undecided", "partly run", "not run at full size", "not run"
_OPTIONAL = "optional"  # a reduced comparison that the paper does not make: it keeps no claim from holding
SUMMARY = {  # the boxes at the top of the page
    "Reproduced": [HOLDS, IN_PART],
    "Did not reproduce": [MIXED, FAILS],
    "Undecided": [PARTLY_RUN, UNDECIDED],
    "Not run at full size": [REDUCED, NOT_RUN],
}


@dataclass(frozen=True)
class Comparison:
    """One test of a claim on one data set: of two cells, or of one cell against a bound."""

    data: str
    label: str
    measure: str
    claimed: tuple[float, float]  # the range that the claim puts the effect in
    effect: Estimate | None = None
    basis: str = NOT_RUN  # what the interval covers, or why there is none
    cells: tuple[Row, ...] = ()  # those that were compared
    required: bool = True  # False at a size that the paper does not have
    waiting: bool = False  # whether trials that it would count are still to run

    def outcome(self, among: int = 1) -> str:
        """A claim needs all its comparisons to hold, so each may hold at the plain level.

        But any one can refute it, so the level for that is raised by their number (Bonferroni).
        Neither is final while trials are still to run, since one of them may become a cell's winner.
        """
        if self.effect is None:
            return NOT_RUN
        if any(cell["reduced"] for cell in self.cells):
            return REDUCED
        (least, most), (low, high) = self.claimed, self.effect.interval()
        if least < low and high < most:
            return PARTLY_RUN if self.waiting else HOLDS
        low, high = self.effect.interval(1 - (1 - intervals.LEVEL) / among)
        return FAILS if (low > most or high < least) and not self.waiting else UNDECIDED

    @property
    def leans_for(self) -> bool:
        """Whether the effect itself, without its interval, lies in the claimed range."""
        return self.effect is not None and self.claimed[0] < self.effect.value < self.claimed[1]


@dataclass
class Judgement:
    """A claim, with `outcomes` for its comparisons, a verdict for each of the `sets`, and one `verdict`."""

    name: str
    paper: Paper
    claim: Claim
    view: View | None
    comparisons: list[Comparison]

    def __post_init__(self) -> None:
        among = sum(comparison.required for comparison in self.comparisons)
        self.outcomes = [comparison.outcome(max(among, 1)) for comparison in self.comparisons]
        by_set: dict[str, list[str]] = {}
        for comparison, outcome in zip(self.comparisons, self.outcomes):
            if comparison.required or outcome == REDUCED:
                by_set.setdefault(comparison.data, []).append(outcome if comparison.required else _OPTIONAL)
        self.sets = {data: _combined(set(outcomes)) for data, outcomes in by_set.items()}
        found = set(self.sets.values())
        self.verdict = _combined(found)
        if HOLDS in found and self.verdict != HOLDS:
            self.verdict = MIXED if FAILS in found else IN_PART

    @property
    def headline(self) -> str:
        """Its title, with the sets that decided it unless all of them did."""
        places = []
        for verdict, word in ((HOLDS, "holds"), (FAILS, "fails")):
            sets = [data for data, found in self.sets.items() if found == verdict]
            if 0 < len(sets) < len(self.sets):
                share = f"{len(sets)} of {len(self.sets)} sets"
                places.append(f"{word} on {' and '.join(sets) if len(sets) < 3 else share}")
        return names.with_remarks(self.claim.title or self.claim.says, *places)

    @property
    def summary(self) -> str:
        """Where it holds, where it fails and what has not run."""
        sentences = []
        for verdict in (HOLDS, FAILS, UNDECIDED, PARTLY_RUN, REDUCED, NOT_RUN):
            sets = [data for data, found in self.sets.items() if found == verdict]
            words = "partly run, with every comparison so far for it," if verdict == PARTLY_RUN else verdict
            if sets and self.verdict not in (REDUCED, NOT_RUN):
                share = f"{len(sets)} of {len(self.sets)} sets: " if len(self.sets) > 1 else ""
                sentences.append(f"{words.capitalize()} on {share}{', '.join(sets)}.")
        judged = list(zip(self.comparisons, self.outcomes))
        if reduced := [comparison.leans_for for comparison, outcome in judged if outcome == REDUCED]:
            side = "for" if all(reduced) else "against" if not any(reduced) else ""
            share = f"for it in {sum(reduced)} of {len(reduced)} comparisons"
            sentences.append(f"Reduced runs lean {f'{side} it' if side else share}.")
        cells = [cell for comparison, outcome in judged if outcome != REDUCED for cell in comparison.cells]
        if caveats := names.caveats(cells):
            sentences.append(f"The full-size runs behind it: {caveats}.")
        return " ".join(sentences)


def _combined(found: set[str]) -> str:
    """The verdict on several comparisons, all of which the claim needs."""
    if found - {_OPTIONAL} == {HOLDS}:
        return HOLDS
    if found & {FAILS, UNDECIDED}:
        return FAILS if FAILS in found else UNDECIDED
    if found & {HOLDS, PARTLY_RUN}:
        return PARTLY_RUN
    return REDUCED if found & {REDUCED, _OPTIONAL} else NOT_RUN


def judge(report: Report) -> list[Judgement]:
    views = {(view.sweep, view.name): view for view in report.views}
    winners = [cell["setting_id"] for view in report.winner_views for cell in view.cells if cell["trials"]]
    uncertainty = Uncertainty(report.results, report.trials, winners)
    judged = []
    for paper in report.papers:
        for name, claim in paper.claims.items():
            view, found = views.get((claim.sweep, claim.shown_in)), []
            if view and view.spec.measures:
                found += [c for check in claim.contrasts for c in _contrast(check, view, uncertainty)]
            if view:
                found += [c for check in claim.bounds for c in _bound(check, view, uncertainty)]
            judged.append(Judgement(name, paper, claim, view, found))
    return judged


def _by_data(check: Contrast | Bound, view: View) -> dict[str, list[Row]]:
    """The original and the rebuilt form are one set to a claim. Two versions of a user's file are two."""
    sets: dict[str, list[Row]] = {}
    for name in check.data or dict.fromkeys(cell["data_name"] for cell in view.cells):
        cells = [cell for cell in view.cells if cell["data_name"] == name]
        for cell in cells:
            sets.setdefault(name if published.applies_to(cell) else cell["data"], []).append(cell)
        if not cells:
            sets[name] = []
    return sets


def _contrast(check: Contrast, view: View, uncertainty: Uncertainty) -> Iterator[Comparison]:
    measure = view.spec.measures[0]
    claimed = (-check.margin if check.relation == "equal" else -inf, check.margin)
    shared = [*check.each, *filter(None, [check.across])]
    own = [key for key in view.keys if key not in ("data", *shared)]
    for data, cells in _by_data(check, view).items():
        cells = [cell for cell in cells if not (check.excepted and matches(check.excepted, cell))]
        subjects = [cell for cell in cells if matches(check.of, cell)]
        rivals = [cell for cell in cells if matches(check.than, cell) and not matches(check.of, cell)]
        candidates: dict[str, list[tuple[Row, ...]]] = {}
        for first, second in product(subjects, rivals):
            if all(first.get(key) == second.get(key) for key in ["data", *shared]):
                label = f"{names.label(first, [*own, *check.each])} against {names.label(second, own)}"
                candidates.setdefault(label, []).append((first, second))
        # A rival that the claim names but the table lacks is not run, so that the claim cannot hold.
        for key, wanted in check.than.items():
            absent = set(wanted) - {cell.get(key) for cell in cells} if isinstance(wanted, list) else ()
            candidates |= {f"against {names.label({key: value})}": [] for value in sorted(absent, key=str)}
        for label, options in (candidates or {"no cells match": []}).items():
            blank = Comparison(data, label, measure, claimed)
            comparison, pairs = _best_evidence(blank, options, least=2 if check.across else 1)
            if pairs and check.across:
                gaps = [first[measure] - second[measure] for first, second in pairs]
                source = f"variation between {len(gaps)} values of {names.short(check.across)}"
                comparison = _with_effect(comparison, intervals.mean_of(gaps, source))
            elif pairs:
                comparison = _with_effect(
                    comparison, uncertainty.difference(pairs[0][0], pairs[0][1], measure)
                )
            yield comparison


def _bound(check: Bound, view: View, uncertainty: Uncertainty) -> Iterator[Comparison]:
    threshold = 0.0 if isinstance(check.than, str) else check.than
    claimed = (threshold, inf) if check.relation == "higher" else (-inf, threshold)
    less = f", less {names.measure(check.than)}" if isinstance(check.than, str) else ""
    own = [key for key in view.keys if key != "data"]
    for data, cells in _by_data(check, view).items():
        candidates: dict[str, list[tuple[Row, ...]]] = {}
        for cell in (cell for cell in cells if matches(check.of, cell)):
            label = f"{names.label(cell, own)}: {names.measure(check.measure)}{less}"
            candidates.setdefault(label, []).append((cell,))
        for label, options in (candidates or {"no cells match": []}).items():
            comparison, found = _best_evidence(Comparison(data, label, check.measure, claimed), options)
            cell = found[0][0] if found else {}
            if found and all(name in cell for name in (check.than, check.share_of) if isinstance(name, str)):
                effect = cell[check.measure] - (cell[check.than] if less else 0)  # type: ignore[index]
                estimate = uncertainty.with_runs(effect, _sampling(check, cell), [cell], check.measure)
                comparison = _with_effect(comparison, estimate)
            yield comparison


def _sampling(check: Bound, cell: Row) -> list[Variance]:
    """The uncertainty of a measure within one run."""
    value, count = cell[check.measure], cell.get(check.share_of or "test_rows", 0)
    if check.share_of:
        return [Variance(intervals.share_variance(value, count), inf, f"{count:,.0f} units")]
    if check.measure == "test_error":
        return [Variance(1e4 * intervals.share_variance(value / 100, count), inf, f"{count:,.0f} test rows")]
    error = cell.get(f"{check.measure}_se")
    return [Variance(error**2, inf, "its standard error")] if error else []


def _best_evidence(
    blank: Comparison, options: list[tuple[Row, ...]], least: int = 1
) -> tuple[Comparison, list[tuple[Row, ...]]]:
    """Of the finished cells that agree in size, data and revision, those that are closest to the paper."""
    required = not options or any(all(c["in_grid"] or not c["reduced"] for c in cells) for cells in options)
    usable: dict[tuple, list[tuple[Row, ...]]] = {}
    for cells in options:
        kinds = {_size_code_and_data(cell) for cell in cells}
        if len(kinds) == 1 and all(cell["status"] == "finished" and blank.measure in cell for cell in cells):
            usable.setdefault(kinds.pop(), []).append(cells)
    best = next((usable[kind] for kind in sorted(usable) if len(usable[kind]) >= least), [])
    compared = tuple(cell for cells in best for cell in cells)
    obstacles = [cell["status"] for cells in options for cell in cells if cell["status"] != "finished"]
    basis = obstacles[0] if obstacles else "no comparable measurements" if options else NOT_RUN
    still_to_run = {_size_code_and_data(cell) for cells in options for cell in cells if cell["waiting"]}
    waiting = any(_size_code_and_data(cell) in still_to_run for cell in compared)
    return replace(blank, basis=basis, cells=compared, required=required, waiting=waiting), best


def _size_code_and_data(cell: Row) -> tuple:
    subset = "" if cell["reduced"] else cell["subset"]  # reduced runs give no verdict, whatever their rows
    return cell["reduced"], bool(cell["old_code"]), cell.get("rebuilt", False), subset, cell["data"]


def _with_effect(comparison: Comparison, effect: Estimate) -> Comparison:
    seeds = " and ".join(str(cell["seeds"]) for cell in comparison.cells[:2])
    sources = [part.source for part in effect.parts or []] or ["no interval until a setting has two seeds"]
    basis = [f"seeds: {seeds}", *sources, names.caveats(comparison.cells)]
    return replace(comparison, effect=effect, basis="; ".join(filter(None, basis)))
