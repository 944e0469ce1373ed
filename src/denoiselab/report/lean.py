"""The least of some results that still gives the same report."""

from collections.abc import Mapping
from dataclasses import replace

from denoiselab.report.charts import sample_trials
from denoiselab.report.declarations import Gallery
from denoiselab.report.editions import chapters, selected_trials, selecting
from denoiselab.report.ledger import Ledger
from denoiselab.workspace.contents import CORRECT
from denoiselab.workspace.results import File, Results


def lean(results: Results) -> Results:
    """Without the trials that no table holds, such as those of earlier code, or pictures that none draws."""
    ledger = Ledger(results)
    found = chapters(ledger, results.manifests)
    held, exhibits = set().union(*(chapter.ids for chapter in found)), selecting(found)
    needed = {(id, CORRECT) for id in selected_trials(results)}
    for part in (exhibits, *(selecting([chapter]) for chapter in found)):  # a report may be of one sweep
        needed |= {(id, "inputs.png") for id in sample_trials(part, ledger).values()}
    for exhibit in exhibits:
        if isinstance(exhibit.view, Gallery):
            ids = [cell.shown.ids[0] for cell in exhibit.cells if cell.shown]
            needed |= {(id, f"{name}.png") for id in ids for name in exhibit.view.pictures}

    def files(id: str) -> Mapping[str, File]:
        return {name: file for name, file in results.files(id).items() if (id, name) in needed}

    return replace(results, records={id: r for id, r in results.records.items() if id in held}, files=files)
