"""Claims judged from our trials."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

from denoiselab.report import comparisons, names
from denoiselab.report.cells import Exhibit
from denoiselab.report.claims import Claim, Paper, papers
from denoiselab.report.comparisons import Comparison
from denoiselab.report.editions import Chapter
from denoiselab.report.intervals import LEVEL
from denoiselab.report.ledger import Ledger
from denoiselab.report.sheets import Entry, Line, Sheet
from denoiselab.settings.data import REBUILDABLE

HOLDS, FAILS, UNDECIDED, NOT_RUN = VERDICTS = ("holds", "does not hold", "undecided", "not run")


def verdict(comparison: Comparison, among: int = 1) -> str:
    """A claim needs all its comparisons to hold, so each may hold at the plain level.

    But any one can refute it, so the level for that is raised by their number (Bonferroni).
    """
    if comparison.effect is None:
        return NOT_RUN
    least, most = comparison.claimed
    low, high = comparison.effect.interval()
    if least < low and high < most:
        return HOLDS
    low, high = comparison.effect.interval(1 - (1 - LEVEL) / among)
    return FAILS if low > most or high < least else UNDECIDED


@dataclass
class Judgement:
    name: str
    paper: Paper
    claim: Claim
    exhibit: Exhibit | None
    comparisons: list[Comparison]

    @property
    def verdicts(self) -> list[str]:
        return [verdict(comparison, len(self.comparisons)) for comparison in self.comparisons]

    @property
    def verdict(self) -> str:
        found = set(self.verdicts) or {NOT_RUN}
        if any(comparison.partial for comparison in self.comparisons):
            found.add(UNDECIDED)
        return FAILS if FAILS in found else found.pop() if len(found) == 1 else UNDECIDED

    @property
    def caveats(self) -> list[str]:
        if self.exhibit is None or self.verdict == NOT_RUN:
            return []
        edition = self.exhibit.edition
        caveats = [*edition.caveats, *["changed settings"] * (edition.latest.scale == "custom")]
        caveats += ["one seed"] * any(comparison.one_seed for comparison in self.comparisons)
        caveats += ["unequal training rows"] * any(comparison.unequal for comparison in self.comparisons)
        rebuildable = not self.claim.data.isdisjoint(REBUILDABLE)
        return [caveat for caveat in dict.fromkeys(caveats) if caveat != "rebuilt data" or rebuildable]

    @property
    def score(self) -> str:
        """Such as `7 comparisons: 5 for, 2 undecided`."""
        words = dict(zip(VERDICTS, ("for", "against", UNDECIDED, NOT_RUN)))
        verdicts = self.verdicts
        if len(verdicts) == 1:
            return "1 comparison"
        counts = ", ".join(f"{verdicts.count(v)} {word}" for v, word in words.items() if v in verdicts)
        return f"{names.counted(len(verdicts), 'comparison')}: {counts}"

    @property
    def weakest(self) -> Comparison | None:
        """The comparison that speaks least for the claim."""

        def shortfall(comparison: Comparison) -> tuple[int, float]:
            assert comparison.effect
            (least, most), effect = comparison.claimed, comparison.effect.value
            standing = [HOLDS, UNDECIDED, FAILS].index(verdict(comparison, len(self.comparisons)))
            return standing, max(effect - most, least - effect)

        return max((c for c in self.comparisons if c.effect), key=shortfall, default=None)


def judge(chapters: Sequence[Chapter], ledger: Ledger) -> list[list[Judgement]]:
    """For each claim, a judgement from each edition that has one, the closest to the paper first."""
    judged = []
    for paper in papers():
        for name, claim in paper.claims.items():
            exhibits = [
                exhibit
                for chapter in sorted(chapters, key=lambda chapter: chapter.edition.distance)
                for exhibit in chapter.exhibits
                if (chapter.edition.latest.name, exhibit.name) == (claim.sweep, claim.shown_in)
            ]
            found = [Judgement(name, paper, claim, e, list(_compare(claim, e, ledger))) for e in exhibits]
            run = [judgement for judgement in found if judgement.verdict != NOT_RUN]
            judged.append(run or found[:1] or [Judgement(name, paper, claim, None, [])])
    return judged


def _compare(claim: Claim, exhibit: Exhibit, ledger: Ledger) -> Iterator[Comparison]:
    for contrast in claim.contrasts:
        yield from comparisons.contrast(contrast, exhibit, ledger)
    for bound in claim.bounds:
        yield from comparisons.bound(bound, exhibit, ledger)


def effect(comparison: Comparison) -> str:
    """Such as `-1.20 [-1.45, -0.95]`."""
    if comparison.effect is None:
        return ""
    figures = comparison.effect.value, *comparison.effect.interval()
    return "{} [{}, {}]".format(*(names.number(figure, comparison.measure, "+") for figure in figures))


def claimed(comparison: Comparison) -> str:
    least, most = comparison.claimed
    return f"below {most:g}" if least == -inf else f"above {least:g}" if most == inf else f"within ±{most:g}"


def sheet(judgements: Sequence[Judgement], brief: bool = False) -> Sheet:
    """A brief one, for the terminal, has the evidence under each claim instead of beside it."""
    lines = []
    for judgement in judgements:
        entries, evidence = [Entry(judgement.verdict, bold=True), Entry(judgement.claim.says)], ["", ""]
        if weakest := judgement.weakest:
            evidence = [
                judgement.score + f" ({', '.join(judgement.caveats)})" * bool(judgement.caveats),
                f"{weakest.label}: {effect(weakest)}, claimed {claimed(weakest)}",
            ]
        lines.append(Line(entries if brief else [*entries, *map(Entry, evidence)]))
        if brief and weakest:
            joint = ". Weakest: " if len(judgement.comparisons) > 1 else ". "
            lines.append(Line([Entry(""), Entry(joint.join(evidence) + ".")], minor=True))
    header = ["verdict", "claim", *([] if brief else ["evidence", "weakest comparison"])]
    note = (
        "Effects come with 95 % intervals; those on errors are in percentage points. A comparison counts"
        " against a claim only after allowing for the claim's number of comparisons."
    )
    if any("reduced size" in judgement.caveats for judgement in judgements):
        note += " A verdict at reduced size is about these small runs and does not settle the paper's claim."
    return Sheet("The papers' claims", "", list(map(Entry, header)), lines, [note], labels=len(header))


def rows(judgements: Sequence[Judgement]) -> Iterator[dict[str, Any]]:
    """One for each comparison."""
    for judgement in judgements:
        head = {
            "claim": judgement.name,
            "verdict": judgement.verdict,
            "caveats": ", ".join(judgement.caveats),
        }
        head |= {"table": judgement.exhibit.path if judgement.exhibit else ""}
        if not judgement.comparisons:
            yield head
        for comparison, outcome in zip(judgement.comparisons, judgement.verdicts):
            estimate = comparison.effect
            figures = (estimate.value, *estimate.interval()) if estimate else (None, None, None)
            yield {
                **head,
                "comparison": comparison.label,
                "outcome": outcome,
                **dict(zip(("effect", "low", "high"), figures)),
                "claimed": claimed(comparison),
                "basis": comparison.basis,
            }
