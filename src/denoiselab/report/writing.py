"""The whole report: every table in three formats, every figure in two, the claims and the page."""

import hashlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from denoiselab.report import charts, latex, markdown, page, sheets, spreadsheet, verdicts
from denoiselab.report.automatic import Trend
from denoiselab.report.cells import Exhibit
from denoiselab.report.declarations import Gallery
from denoiselab.report.editions import Chapter, selecting
from denoiselab.report.ledger import Ledger
from denoiselab.workspace.outputs import OutputFolder, output_folder


def write(chapters: Sequence[Chapter], ledger: Ledger, out: Path, force: bool = False) -> None:
    judged = verdicts.judge(chapters, ledger)
    with output_folder(out, "report", force) as files:
        shown = {exhibit: _exhibit(exhibit, ledger, files) for c in chapters for exhibit in c.exhibits}
        inputs = _figure(charts.samples(selecting(chapters), ledger), "Sample inputs", "inputs", files)
        judgements = [judgement for editions in judged for judgement in editions]
        files.write("claims.md", markdown.render(verdicts.sheet(judgements)))
        files.write("claims.csv", spreadsheet.render(list(verdicts.rows(judgements))))
        files.write("index.html", page.render(chapters, shown, judged, inputs, ledger))


def _exhibit(exhibit: Exhibit, ledger: Ledger, files: OutputFolder) -> page.Shown:
    sheet = None
    if exhibit.cells and not isinstance(exhibit.view, Gallery):
        files.write(f"tables/{exhibit.path}.csv", spreadsheet.render(spreadsheet.rows(exhibit)))
    if exhibit.cells and not isinstance(exhibit.view, Gallery | Trend):
        sheet = sheets.sheet(exhibit)
        files.write(f"tables/{exhibit.path}.md", markdown.render(sheet))
        files.write(f"tables/{exhibit.path}.tex", latex.render(sheet, exhibit.path.replace("/", ":")))
    return page.Shown(sheet, _figure(charts.chart(exhibit, ledger), exhibit.title, exhibit.path, files))


def _figure(chart: charts.Chart | None, title: str, path: str, files: OutputFolder) -> bytes | None:
    """Returns the PNG. Drawing takes most of a report's time, so an unchanged figure is kept."""
    if chart is None:
        return None
    stamp = _stamp(chart, title, _drawing_code())
    found = {suffix: files.kept(f"figures/{path}.{suffix}", stamp) for suffix in ("png", "pdf")}
    if all(found.values()):
        return found["png"]
    from denoiselab.report.drawing import draw

    drawn = draw(chart, title)
    for suffix, content in drawn.items():
        files.write(f"figures/{path}.{suffix}", content, stamp)
    return drawn["png"]


def _stamp(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


@cache
def _drawing_code() -> str:
    return _stamp(*(Path(__file__).with_name(name).read_bytes() for name in ("drawing.py", "names.py")))
