"""index.html: one file with its pictures inside, no script, and no request to anywhere."""

import re
from base64 import b64encode
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain
from math import isfinite
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import pandas as pd

from denoiselab.report import names, rerun, select, tables, verdicts
from denoiselab.report.sections import Report, View
from denoiselab.report.trials import ENDED, Row, rows
from denoiselab.settings.data import OWN_SOURCES
from denoiselab.workspace.results import Results


class Rendered(NamedTuple):
    """What the page shows of a view."""

    table: tables.TextTable | None
    png: bytes | None


def render(
    report: Report,
    judged: Sequence[verdicts.Judgement],
    rendered: Mapping[View, Rendered],
    inputs: bytes | None,
    files: set[str],
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    trials = report.trials.drop_duplicates("trial")
    lines = [line for table, _ in rendered.values() if table for line in table.lines]
    texts = [text for line in lines for text in line.texts]
    listed = trials[trials["trial"].isin({id for text in texts if text.cell for id in text.cell["trials"]})]
    environment.globals |= {"names": names, "verdicts": verdicts, "marks": tables.MARKS, "report": report}
    environment.globals |= {"files": files, "trials": dict(zip(listed["trial"], rows(listed)))}
    environment.filters |= {"picture": _picture, "forest": _forest, "command": rerun.command}
    environment.filters["left_out"] = rerun.left_out
    environment.filters["curves"] = partial(_curves, results=report.results)
    environment.filters["confusions"] = partial(_confusions, trials=trials, results=report.results)
    # The papers' claims are left out of a report that has none of their sweeps.
    tested = [judgement.paper for judgement in judged if judgement.view or not judgement.paper.sweeps]
    judged = [judgement for judgement in judged if judgement.paper in tested]
    counts, facts = Counter(trials["status"]), _provenance(trials)
    template = environment.get_template("page.html")
    return template.render(judged=judged, rendered=rendered, inputs=inputs, counts=counts, facts=facts)


def _picture(png: bytes) -> dict[str, Any]:
    """Shown at about its size in print, which leaves it sharp on a dense screen."""
    width = int.from_bytes(png[16:20])  # the first field of a PNG's header
    return {"src": f"data:image/png;base64,{b64encode(png).decode()}", "width": round(width / 1.6)}


def _curves(trials: Sequence[str], results: Results) -> dict[str, Row]:
    """For each curve, every seed's points in a box of 200 by 60, with the ranges that the box spans."""
    seeds, curves = [results.curves(trial) for trial in trials], {}
    for name in dict.fromkeys(point.curve for points in seeds for point in points):
        own = [[(point.epoch, point.value) for point in points if point.curve == name] for points in seeds]
        epochs, values = zip(*chain(*own))
        last, low, high = max(*epochs, 1), min(values), max(values)
        scaled = [
            [f"{200 * x / last:.0f},{60 * (high - y) / (high - low or 1):.1f}" for x, y in xy] for xy in own
        ]
        title = "validation error (%)" if name.endswith("valid_error") else "training loss"
        curves[title] = {"lines": list(map(" ".join, scaled)), "last": last, "low": low, "high": high}
    return curves


def _confusions(view: View, trials: pd.DataFrame, results: Results) -> list[tuple[Row, dict[str, list[int]]]]:
    """For each of a user's data sets, the trial that wins this table, with its confusion matrix."""
    shown = {
        trial for cell in view.shown for trial in cell["trials"] if cell.get("data.source") in OWN_SOURCES
    }
    if not shown or not view.spec.shows_winners:
        return []
    own = trials[trials["trial"].isin(shown)]
    first = select.rank_trials(own.assign(cell=own["data"])).drop_duplicates("cell")
    winners = rows(first[["trial"]].merge(own))
    return [(trial, matrix) for trial in winners if (matrix := results.confusion(trial["trial"]))]


def _forest(comparisons: Sequence[verdicts.Comparison]) -> list[list[float]]:
    """For a forest plot: each effect, its interval and the claimed range, on one scale from 0 to 100."""
    rows = [[c.effect.value, *c.effect.interval(), *c.claimed] if c.effect else [] for c in comparisons]
    finite = [value for row in rows for value in row if isfinite(value)] or [0]
    least, span = min(finite), max(finite) - min(finite) or 1
    return [[round(min(max(6 + 88 * (value - least) / span, 0), 100), 1) for value in row] for row in rows]


def _provenance(trials: pd.DataFrame) -> dict[str, str]:
    ended = trials[trials["status"].isin(ENDED)]
    if ended.empty:
        return {}
    found = {
        "Devices": set(ended["device"] + " (" + ended["arithmetic"] + ")"),
        "Versions": set(ended["version"]),
        "Commits": {re.sub(r"(?<=^\w{10})\w+", "", commit) for commit in set(ended["commit"])} - {""},
        "Training time": {names.duration(ended["seconds"].sum())},
        "Last trial": {ended["ended"].max()[:10]},
    }
    return {name: ", ".join(sorted(values)) for name, values in found.items() if values}
