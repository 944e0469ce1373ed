"""Every sweep's tables and figures, filled from the results."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from denoiselab.report import automatic, declarations
from denoiselab.report.cells import Exhibit, fill
from denoiselab.report.launches import Edition, Setting, editions
from denoiselab.report.ledger import Ledger, unended
from denoiselab.settings.manifest import Manifest
from denoiselab.workspace.results import Results

_PAPER_ORDER = [
    *("daic-table1", "daic-depth", "daic-filters", "daic-probe"),
    *("dgsn-table1", "dgsn-mnist", "dgsn-lambda", "dgsn-walkback", "dgsn-noise", "dgsn-size"),
    *("readings", "beyond", "ablation"),
]


@dataclass(eq=False)
class Chapter:
    """An edition with its tables and figures."""

    edition: Edition
    exhibits: list[Exhibit]
    ids: set[str]
    counts: Counter[str]
    remaining: list[str]  # the commands that train what has not ended

    @property
    def advice(self) -> list[tuple[str, str]]:
        """What is left to do, each with its command."""
        advice = [("To train the rest", command) for command in self.remaining]
        if command := self.edition.unfiltered_command:
            advice.append(("Only parts of this sweep were launched. For all of it", command))
        return advice


def chapters(ledger: Ledger, manifests: Iterable[Manifest]) -> list[Chapter]:
    """The papers' sweeps in the papers' order, then the others, newest first."""
    found = sorted(editions(manifests), key=lambda edition: edition.latest.created, reverse=True)
    found.sort(key=_position)
    return [_chapter(edition, ledger) for edition in found]


def _position(edition: Edition) -> tuple:
    name = edition.latest.name
    return (_PAPER_ORDER.index(name), edition.distance) if name in _PAPER_ORDER else (len(_PAPER_ORDER),)


def _chapter(edition: Edition, ledger: Ledger) -> Chapter:
    views = declarations.check(edition.latest.tables, edition.latest.figures) or automatic.declare(edition)
    exhibits = [fill(name, view, edition, ledger) for name, view in views.items()]
    settings = _settings(exhibits)
    ids = {id for setting in settings for id in setting.ids}
    remaining = {setting.command for setting in settings if _may_yet_compete(setting, ledger)}
    return Chapter(edition, exhibits, ids, ledger.count(ids), sorted(remaining))


def _settings(exhibits: Iterable[Exhibit]) -> set[Setting]:
    return {setting for exhibit in exhibits for cell in exhibit.cells for setting in cell.settings}


def _may_yet_compete(setting: Setting, ledger: Ledger) -> bool:
    counts = ledger.count(setting.ids)
    return unended(counts) > counts["deleted"]


def selecting(found: Iterable[Chapter]) -> list[Exhibit]:
    """Not the automatic listing and plots, which show a whole grid."""
    exhibits = [exhibit for chapter in found for exhibit in chapter.exhibits]
    return [e for e in exhibits if not isinstance(e.view, automatic.Listing | automatic.Trend)]


def _shown(found: Iterable[Chapter]) -> set[str]:
    cells = [cell for exhibit in selecting(found) for cell in exhibit.cells]
    return {id for cell in cells for setting in cell.parts for id in setting.ids}


def selected_trials(results: Results) -> set[str]:
    """The trials that a table or a declared figure shows: all that a report needs in detail."""
    return _shown(chapters(Ledger(results), results.manifests))


def trials_to_keep(results: Results) -> set[str]:
    """The selected trials, and those whose setting may still be selected once its other seeds end."""
    ledger = Ledger(results)
    found = chapters(ledger, results.manifests)
    settings = _settings(exhibit for chapter in found for exhibit in chapter.exhibits)
    waiting = {id for setting in settings if _may_yet_compete(setting, ledger) for id in setting.ids}
    return waiting | _shown(found)
