"""Which trials and files a report needs: what `export` writes and `prune` spares."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product

from denoiselab.report import cells, figures
from denoiselab.report.declarations import Gallery, Table, parse_specs
from denoiselab.report.sections import Report
from denoiselab.report.trials import SETTLED
from denoiselab.workspace.contents import CONFUSION, CORRECT, CURVES, PROGRESS
from denoiselab.workspace.results import File, Results


def _selected(report: Report) -> set[str]:
    finished = [cell for view in report.winner_views for cell in view.cells if cell["status"] == "finished"]
    return {trial for cell in finished for trial in cell["trials"]}


def selected_trials(results: Results) -> set[str]:
    """The trials that a table or a declared figure shows: all that a report needs in detail."""
    return _selected(Report(results))


def trials_to_keep(results: Results) -> set[str]:
    """The winners, those that won among the trials of one launch, and the settings that wait for a seed."""
    report = Report(results)
    trials = report.trials
    kept = set(trials.loc[~trials["status"].isin(SETTLED), "setting_id"])
    for section in report.sections:
        specs = [view.spec for view in section.views if view.spec.shows_winners]
        for manifest in (manifest for manifest in results.manifests if manifest.name == section.sweep):
            declared = list(parse_specs(manifest.tables, manifest.figures).values()) or [Table()]
            specs += [spec for spec in declared if spec not in specs]
        for spec in specs:
            keys = ["launch", "data", *spec.keys, "reduced", "old_code", "subset"]
            winners = cells.winners(spec, cells.trials_in(spec, section.trials), keys)
            kept |= {cell["setting_id"] for cell in winners if cell["status"] == "finished"}
    return _selected(report) | set(trials.loc[trials["setting_id"].isin(kept), "trial"])


def lean(results: Results) -> Results:
    """The smallest results that give the same report: no trial without a manifest, and no unused file."""
    report = Report(results)
    needed = set(product(_selected(report), (CORRECT, CONFUSION, CURVES, PROGRESS)))
    for views in (report.views, *(section.views for section in report.sections)):  # of all sweeps, or of one
        needed |= {(trial, "inputs.png") for trial in figures.sample_trials(views, results).values()}
    for view in report.views:
        if isinstance(view.spec, Gallery):
            first_seeds = [trial for cell in view.shown for trial in cell["trials"][:1]]
            needed |= {(trial, f"{name}.png") for trial in first_seeds for name in view.spec.pictures}

    def files(trial: str) -> Mapping[str, File]:
        return {name: file for name, file in results.files(trial).items() if (trial, name) in needed}

    planned = set(report.trials["trial"])
    return replace(
        results, records={id: r for id, r in results.records.items() if id in planned}, files=files
    )
