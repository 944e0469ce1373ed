"""`make report`: the tables and figures here, and the README's headline, from the bundle beside them."""

import gc
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from denoiselab.cli import main
from denoiselab.report import names, published, verdicts, writing
from denoiselab.report.beside import main_tables
from denoiselab.report.sections import Report
from denoiselab.report.trials import Row
from denoiselab.workspace import Workspace
from denoiselab.workspace.bundles import read_bundle

NETWORKS = ["SVM-rbf", "SDAIC-3", "dGSN-3", "dGSN-plus-3"]
HEADLINE = re.compile(r"(?<=<!-- headline -->\n).*(?=<!-- /headline -->)", re.S)
MOST_NAMED = 6  # claims in a line of those without a verdict


def rebuild(folder: Path, readme: Path) -> None:
    report = Report(read_bundle(folder))
    judged = verdicts.judge(report)
    writing.write(report, judged, folder, force=True)
    text = "\n".join([*errors(report), "", *claims(judged), "", cost(report)]) + "\n"
    readme.write_text(HEADLINE.sub(lambda _: text, readme.read_text("utf-8")), "utf-8")


def errors(report: Report) -> Iterator[str]:
    """Each from the table where it is closest to the paper. The errors play no part in that."""
    shown = [cell for view in main_tables(report) for cell in view.shown if cell["status"] == "finished"]
    cells: dict[tuple[str, str], Row] = {}
    for cell in sorted(shown, key=lambda cell: (cell["reduced"], bool(cell["old_code"]), cell["rebuilt"])):
        if "/" not in cell["data_name"]:  # no single folds
            cells.setdefault((cell["data_name"], cell["network"]), cell)
    yield f"| Test error, % | {' | '.join(NETWORKS)} | Best published |"
    yield "|:--|" + "--:|" * (len(NETWORKS) + 1)
    for data in sorted({data for data, _ in cells}, key=lambda data: names.order({"data": data})):
        row = [cells.get((data, network)) for network in NETWORKS]
        mark = "<sup>r</sup>" if any(cell["rebuilt"] for cell in row if cell) else ""
        known = [value for item in published.by_item().values() for value in item]
        best = min(v.value for v in known if (v.data.partition("/")[0], v.measure) == (data, "test_error"))
        yield f"| {data}{mark} | {' | '.join(_entry(cell) if cell else '' for cell in row)} | {best:.2f} |"


def _entry(cell: Row) -> str:
    error = f"{cell['test_error']:.2f}"
    partial = "†" if cell.get("covered", 0) < cell.get("grid", 0) else ""
    ours = f"*{error}*" if cell["reduced"] else f"**{error}**{partial}"
    older = "<sup>o</sup>" if cell["old_code"] else ""
    return f"{ours}{older} ({cell['published'].value:.2f})" if cell.get("published") else ours + older


def claims(judged: list[verdicts.Judgement]) -> Iterator[str]:
    yield f"Of the papers' [{len(judged)} claims](results/claims.md), judged on full-size runs alone:"
    yield ""
    for heading, kinds in verdicts.SUMMARY.items():
        found = [judgement.headline for judgement in judged if judgement.verdict in kinds]
        is_decided = verdicts.HOLDS in kinds or verdicts.FAILS in kinds
        listed = "; ".join(found) if is_decided or len(found) <= MOST_NAMED else ""
        yield f"- **{heading}: {len(found) or 'none'}.** {listed}{'.' if listed else ''}".rstrip()


def cost(report: Report) -> str:
    records = report.results.records.values()
    hours = sum(record.seconds for record in records) / 3600
    devices = " and ".join(sorted({record.device.replace("cpu", "a CPU") for record in records}))
    return f"Cost: {len(records):,} trials, whose wall times add up to {hours:.1f} hours, on {devices}."


if __name__ == "__main__":
    gc.disable()  # as `denoiselab report` does
    here = Path(__file__).parent
    rebuild(here, here.parent / "README.md")
    print(f"Our results: {here / 'index.html'}")
    if Workspace.open().manifests():
        sys.exit(main(["report"]))
