"""The report's folder: every table in three formats, every figure in two, the claims and the page."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from denoiselab.report import figures, names, tables
from denoiselab.report.declarations import Gallery, Plot
from denoiselab.report.formats import latex, markdown, page, spreadsheet
from denoiselab.report.sections import Report, Trend, View
from denoiselab.report.verdicts import Judgement
from denoiselab.workspace.outputs import OutputFolder, output_folder


def write(report: Report, judged: Sequence[Judgement], out: Path, force: bool = False) -> None:
    results = report.results
    with output_folder(out, "report", force) as folder:
        rendered = {view: _write_view(view, report, folder) for view in report.views}
        # An empty gallery of a user's sweep is left out, not listed as not run: its data may be no images.
        galleries = [view for view in rendered if isinstance(view.spec, Gallery) and not view.of_a_paper]
        rendered = {view: made for view, made in rendered.items() if made.png or view not in galleries}
        samples = figures.sample_trials(report.views, results)
        tiles = [figures.Tile(title, results.pictures(trial)["inputs"]) for title, trial in samples.items()]
        inputs = _write_figure(tiles, "Sample inputs", "", "inputs", folder)
        folder.write("claims.md", markdown.render(tables.of_claims(judged)))
        folder.write("claims.csv", spreadsheet.of_claims(judged))
        folder.write("index.html", page.render(report, judged, rendered, inputs, set(folder.stamps)))


def _write_view(view: View, report: Report, folder: OutputFolder) -> page.Rendered:
    spec, table = view.spec, None
    if view.cells and not isinstance(spec, Gallery):
        folder.write(f"tables/{view.path}.csv", spreadsheet.of_cells(view))
    if view.cells and not isinstance(spec, Gallery | Trend):
        table = tables.pivot(view)
        folder.write(f"tables/{view.path}.md", markdown.render(table))
        folder.write(f"tables/{view.path}.tex", latex.render(table, view.path))
    x_label = names.axis(spec.x) if isinstance(spec, Plot) else ""
    content = figures.content(view, report.results)
    return page.Rendered(table, _write_figure(content, view.title, x_label, view.path, folder))


def _write_figure(
    content: pd.DataFrame | list[figures.Tile], title: str, x_label: str, path: str, folder: OutputFolder
) -> bytes | None:
    """Returns the PNG. Drawing takes most of a report's time, so an unchanged figure is kept."""
    if not len(content):
        return None
    code = [Path(module.__file__ or "").read_bytes() for module in (figures, names)]
    values = content if isinstance(content, list) else content.to_csv()
    stamp = hashlib.sha256(repr([values, title, code]).encode()).hexdigest()[:16]
    files = {suffix: folder.reuse(f"figures/{path}.{suffix}", stamp) for suffix in ("png", "pdf")}
    if not all(files.values()):
        for suffix, drawn in figures.draw(content, title, x_label).items():
            folder.write(f"figures/{path}.{suffix}", drawn, stamp)
            files[suffix] = drawn
    return files["png"]
