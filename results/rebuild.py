"""`make report`: the tables and figures here, and the README's headline, from the bundle beside them."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from denoiselab.cli import main
from denoiselab.report import names, published, writing
from denoiselab.report.beside import main_tables
from denoiselab.report.cells import Cell
from denoiselab.report.editions import Chapter, chapters, selecting
from denoiselab.report.launches import Edition
from denoiselab.report.ledger import Ledger
from denoiselab.workspace import Workspace
from denoiselab.workspace.bundles import read_bundle

NETWORKS = ["SVM-rbf", "SDAIC-3", "dGSN-3", "dGSN-plus-3"]
HEADLINE = re.compile(r"(?<=<!-- headline -->\n).*(?=<!-- /headline -->)", re.S)


def rebuild(folder: Path, readme: Path) -> None:
    ledger = Ledger(read_bundle(folder))
    found = chapters(ledger, ledger.results.manifests)
    writing.write(found, ledger, folder, force=True)
    text = "\n".join(headline(found, ledger)) + "\n"
    readme.write_text(HEADLINE.sub(lambda _: text, readme.read_text("utf-8")), "utf-8")


def headline(found: list[Chapter], ledger: Ledger) -> Iterator[str]:
    cells = _closest_to_the_paper(found)
    yield f"| Test error, % | {' | '.join(NETWORKS)} | Best published |"
    yield "|:--|" + "--:|" * (len(NETWORKS) + 1)
    for data in sorted({data for data, _ in cells}, key=lambda data: names.order({"data": data})):
        row = [cells.get((data, network)) for network in NETWORKS]
        rebuilt = any(cell.rebuilt for _, cell in filter(None, row))
        best = min(row.value for row in published.for_data(list(published.everything()), data, "test_error"))
        entries = [_entry(*closest) if closest else "" for closest in row]
        yield f"| {data}{'<sup>r</sup>' * rebuilt} | {' | '.join(entries)} | {best:.2f} |"
    records = ledger.results.records.values()
    hours = sum(record.seconds for record in records) / 3600
    devices = " and ".join(sorted({record.device.replace("cpu", "a CPU") for record in records}))
    yield ""
    yield f"Cost: {len(records):,} trials, whose times add up to {hours:.1f} hours, on {devices}."


def _closest_to_the_paper(found: list[Chapter]) -> dict[tuple[str, str], tuple[Edition, Cell]]:
    """Full size before reduced, and a whole grid before a part of it. The errors play no part."""
    exhibits = main_tables(selecting(found))
    exhibits.sort(
        key=lambda exhibit: (exhibit.edition.latest.scale != "paper", bool(exhibit.edition.changes))
    )
    cells: dict[tuple[str, str], tuple[Edition, Cell]] = {}
    for exhibit in exhibits:
        for cell in exhibit.cells:
            if cell.status == "finished" and "/" not in cell.place["data"]:  # no single folds
                cells.setdefault((cell.place["data"], cell.place["network"]), (exhibit.edition, cell))
    return cells


def _entry(edition: Edition, cell: Cell) -> str:
    error = f"{cell.mean('test_error'):.2f}"
    ours = f"**{error}**" + "†" * bool(edition.changes) if edition.latest.scale == "paper" else f"*{error}*"
    return f"{ours} ({cell.paper.value:.2f})" if cell.paper else ours


if __name__ == "__main__":
    here = Path(__file__).parent
    rebuild(here, here.parent / "README.md")
    print(f"Our results: {here / 'index.html'}")
    if Workspace.open().manifests():
        sys.exit(main(["report"]))
