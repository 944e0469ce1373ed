"""How each trial stands and what it measured, by id."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from denoiselab.report.selection import Validated
from denoiselab.workspace.results import Results

ENDED = ("finished", "diverged", "collapsed")
_STATUSES = (*ENDED, "running", "queued", "interrupted", "failed", "deleted", "missing")


@dataclass
class Ledger:
    results: Results

    def status(self, id: str) -> str:
        if trial := self.results.records.get(id) or self.results.unended.get(id):
            return trial.status
        return "deleted" if id in self.results.deleted else "missing"

    def count(self, ids: Iterable[str]) -> Counter[str]:
        return Counter(map(self.status, ids))

    def measure(self, id: str, name: str) -> float | None:
        record = self.results.records.get(id)
        return record.measures.get(name) if record else None

    def mean(self, ids: Iterable[str], name: str) -> float:
        return fmean(self.results.records[id].measures[name] for id in ids)

    def validated(self, id: str, measure: str) -> Validated:
        return Validated(id, self.status(id), self.measure(id, measure), self.measure(id, "valid_loss"))


def tally(counts: Counter[str]) -> str:
    """Such as `12 finished, 1 diverged, 3 missing`."""
    return ", ".join(f"{counts[status]:,} {status}" for status in _STATUSES if counts[status])


def unended(counts: Counter[str]) -> int:
    return sum(count for status, count in counts.items() if status not in ENDED)
