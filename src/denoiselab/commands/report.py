"""`denoiselab report`: write the tables, figures, claims and page, and print the tables."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rich.console import Console
from rich.text import Text

from denoiselab.commands.sources import opened
from denoiselab.errors import UserError
from denoiselab.garbage import not_collecting
from denoiselab.report import names, tables, verdicts, writing
from denoiselab.report.beside import add_beside
from denoiselab.report.declarations import Gallery
from denoiselab.report.formats import terminal
from denoiselab.report.sections import Listing, Report, Section, Trend
from denoiselab.settings.manifest import Manifest
from denoiselab.tracking import mirror
from denoiselab.tracking.store import without_login
from denoiselab.workspace import Workspace
from denoiselab.workspace.results import Results


@not_collecting()  # a report keeps nearly every object that it makes, so collecting only slows it
def run(args: Namespace) -> int:
    workspace = Workspace.open()
    if args.source:
        with opened(args.source) as results:
            return _report(results, workspace, args)
    from denoiselab.launch.status import unended

    return _report(mirror.results(workspace, unended(workspace)), workspace, args)


def _report(results: Results, workspace: Workspace, args: Namespace) -> int:
    if not results.manifests:
        where = without_login(args.source) if "://" in (args.source or "") else args.source or workspace.root
        raise UserError(
            f"{where} has no sweeps to report. Run one, such as"
            " `denoiselab sweep quick`, or set DENOISELAB_HOME to their workspace."
        )
    wanted = _named(args.sweeps, results.manifests)
    if args.out:  # the workspace's own report always keeps every sweep
        results.manifests = wanted
    publish(results, Path(args.out or workspace.root / "report"), wanted, args.beside, args.force)
    return 0


def _named(sweeps: Sequence[str], manifests: list[Manifest]) -> list[Manifest]:
    known = {name for manifest in manifests for name in (manifest.name, manifest.launch)}
    if unknown := [name for name in sweeps if name not in known]:
        raise UserError(
            f"No sweep named {unknown[0]} has been launched. There are: {', '.join(sorted(known))}."
        )
    return [m for m in manifests if not sweeps or m.name in sweeps or m.launch in sweeps]


@not_collecting()
def publish(
    results: Results, out: Path, manifests: Sequence[Manifest], beside: str | None = None, force: bool = False
) -> None:
    """Writes the report of all the results, and prints the tables that these manifests fill."""
    report, console = Report(results), Console(highlight=False)
    if beside:
        add_beside(report, beside)
    judged, sweeps = verdicts.judge(report), {manifest.name for manifest in manifests}
    sections = [section for section in report.sections if section.sweep in sweeps]
    if sweeps == {"train"} and len(manifests) < sum(m.name == "train" for m in results.manifests):
        sections = Report(replace(results, manifests=list(manifests))).sections  # only the grid just trained
    for section in sections:
        _show(section, console)
    if judged_here := [judgement for judgement in judged if judgement.claim.sweep in sweeps]:
        terminal.show(tables.of_claims(judged_here), console)
    writing.write(report, judged, out, force)
    console.print(Text(f"\nReport: {out / 'index.html'}"), soft_wrap=True)


def _show(section: Section, console: Console) -> None:
    """A listing comes first, so that the summary stays on the screen."""
    views = [view for view in section.views if not isinstance(view.spec, Gallery | Trend)]
    for view in sorted(views, key=lambda view: not isinstance(view.spec, Listing)):
        if any(cell["counts"] for cell in view.shown):
            terminal.show(tables.pivot(view, brief=True), console)
    if section.counts.keys() != {"finished"}:
        console.print(Text(f"Trials: {names.tally(section.counts)}."))
    for reason, command in section.advice:
        console.print(Text(names.printable(f"{reason}: {command}")), soft_wrap=True)
