"""index.html: one file with its pictures inside, no script, and no request to anywhere."""

from base64 import b64encode
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from denoiselab.report import names, sheets, verdicts
from denoiselab.report.cells import Exhibit
from denoiselab.report.comparisons import Comparison
from denoiselab.report.editions import Chapter
from denoiselab.report.ledger import Ledger, tally
from denoiselab.report.verdicts import Judgement
from denoiselab.workspace.privacy import shareable


class Shown(NamedTuple):
    sheet: sheets.Sheet | None
    png: bytes | None


def render(
    chapters: Sequence[Chapter],
    shown: Mapping[Exhibit, Shown],
    judged: Sequence[Sequence[Judgement]],
    inputs: bytes | None,
    ledger: Ledger,
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"names": names, "sheets": sheets, "verdicts": verdicts, "ledger": ledger}
    environment.filters |= {"tally": tally, "picture": _picture, "forest": _forest, "shareable": shareable}
    ids = set().union(*(chapter.ids for chapter in chapters))
    leading = [editions[0] for editions in judged]
    return environment.get_template("page.html").render(
        chapters=chapters,
        shown=shown,
        judged=judged,
        inputs=inputs,
        totals=Counter(judgement.verdict for judgement in leading),
        caveats=Counter(caveat for judgement in leading for caveat in judgement.caveats),
        counts=ledger.count(ids),
        provenance=_provenance(ids, ledger),
    )


def _picture(png: bytes) -> dict[str, Any]:
    """Shown at about its size in print, which leaves it sharp on a dense screen."""
    width = int.from_bytes(png[16:20])  # the first field of a PNG's header
    return {"src": f"data:image/png;base64,{b64encode(png).decode()}", "width": round(width / 1.6)}


def _provenance(ids: set[str], ledger: Ledger) -> dict[str, str]:
    records = [ledger.results.records[id] for id in sorted(ids) if id in ledger.results.records]
    if not records:
        return {}
    minutes = sum(record.seconds for record in records) / 60
    found = {
        "Devices": {f"{record.device} ({record.arithmetic})" for record in records},
        "Versions": {record.version for record in records},
        "Commits": {record.commit[:10] + "-dirty" * record.commit.endswith("-dirty") for record in records},
        "Training time": {f"{minutes / 60:.1f} hours" if minutes > 90 else f"{minutes:.1f} minutes"},
        "Last trial": {max(record.ended for record in records)[:10]},
    }
    return {name: ", ".join(sorted(values - {""})) for name, values in found.items() if values - {""}}


def _forest(comparisons: Sequence[Comparison]) -> list[dict[str, float] | None]:
    """Each interval and claimed range on one scale from 0 to 100, which all of a claim's rows share."""
    ends = [end for c in comparisons if c.effect for end in (*c.effect.interval(), *c.claimed)]
    finite = [end for end in ends if abs(end) < float("inf")] or [0]
    least, span = min(finite), max(finite) - min(finite) or 1

    def place(value: float) -> float:
        return round(min(max(6 + 88 * (value - least) / span, 0), 100), 1)

    keys = ("value", "low", "high", "start", "end")
    return [
        dict(zip(keys, map(place, (c.effect.value, *c.effect.interval(), *c.claimed)))) if c.effect else None
        for c in comparisons
    ]
