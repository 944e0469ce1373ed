"""`denoiselab report`: write the tables, figures, claims and page, and print the tables."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.text import Text

from denoiselab.errors import UserError
from denoiselab.report import names, sheets, terminal, verdicts, writing
from denoiselab.report.automatic import Listing, Trend
from denoiselab.report.beside import Beside
from denoiselab.report.declarations import Gallery
from denoiselab.report.editions import Chapter, chapters, selecting
from denoiselab.report.ledger import Ledger, tally
from denoiselab.settings.manifest import Manifest
from denoiselab.tracking.gather import gather
from denoiselab.workspace import Workspace
from denoiselab.workspace.bundles import read_bundle
from denoiselab.workspace.results import Results


def run(args: Namespace) -> int:
    workspace = Workspace.open()
    if args.source:
        results = read_bundle(Path(args.source))
    else:
        from denoiselab.launch.status import unended

        results = gather(workspace, unended=unended(workspace))
    if not results.manifests:
        raise UserError(
            f"{args.source or workspace.root} has no sweeps to report. Run one, such as"
            " `denoiselab sweep quick`, or set DENOISELAB_HOME to their workspace."
        )
    wanted = _named(args.sweeps, results.manifests)
    if args.out:  # the workspace's own report always keeps every sweep
        results.manifests = wanted
    beside = Beside.read(args.beside) if args.beside else None
    publish(results, Path(args.out or workspace.root / "report"), wanted, beside, args.force)
    return 0


def _named(sweeps: Sequence[str], manifests: list[Manifest]) -> list[Manifest]:
    known = {name for manifest in manifests for name in (manifest.name, manifest.launch)}
    if unknown := [name for name in sweeps if name not in known]:
        raise UserError(
            f"No sweep named {unknown[0]} has been launched. There are: {', '.join(sorted(known))}."
        )
    return [m for m in manifests if not sweeps or m.name in sweeps or m.launch in sweeps]


def publish(
    results: Results,
    out: Path,
    manifests: Sequence[Manifest],
    beside: Beside | None = None,
    force: bool = False,
) -> None:
    """Writes the report of all the results, and prints the tables that these manifests fill."""
    ledger, console = Ledger(results), Console(highlight=False)
    everything = chapters(ledger, results.manifests)
    if beside:
        for exhibit in selecting(everything):
            beside.add_to(exhibit)
    wanted = {(manifest.name, manifest.command) for manifest in manifests}
    printed = [c for c in everything if any((m.name, m.command) in wanted for m in c.edition.manifests)]
    for chapter in printed:
        _show(chapter, console)
    judgements = [j for editions in verdicts.judge(printed, ledger) for j in editions if j.exhibit]
    if judgements:
        terminal.show(verdicts.sheet(judgements, brief=True), console)
    writing.write(everything, ledger, out, force)
    console.print(Text(f"\nReport: {out / 'index.html'}"), soft_wrap=True)


def _show(chapter: Chapter, console: Console) -> None:
    """A listing comes first, so that the summary stays on the screen."""
    tables = [e for e in chapter.exhibits if e.cells and not isinstance(e.view, Gallery | Trend)]
    for exhibit in sorted(tables, key=lambda exhibit: not isinstance(exhibit.view, Listing)):
        terminal.show(sheets.sheet(exhibit, brief=True), console)
    if chapter.counts["finished"] < chapter.counts.total():
        console.print(Text(f"Trials: {tally(chapter.counts)}."))
    for reason, command in chapter.advice:
        console.print(Text(names.printable(f"{reason}: {command}")), soft_wrap=True)
