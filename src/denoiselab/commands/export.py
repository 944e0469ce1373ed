"""`denoiselab export`: one row per trial as CSV, or a bundle."""

from argparse import Namespace
from pathlib import Path

from denoiselab.errors import UserError
from denoiselab.launch.status import unended
from denoiselab.launch.wording import counted
from denoiselab.tracking import mirror
from denoiselab.workspace import Workspace, old_outputs
from denoiselab.workspace.bundles import write_bundle
from denoiselab.workspace.outputs import output_file
from denoiselab.workspace.table import csv_bytes


def run(args: Namespace) -> int:
    out, workspace = Path(args.out), Workspace.open()
    kind = "" if out.is_dir() else out.suffix.lower()
    if kind not in (".csv", ".zip", ""):
        raise UserError(
            f"Cannot export as {kind}: name a .csv file, a .zip bundle, or a folder for a bundle."
        )
    results = mirror.results(workspace, unended(workspace))
    all_rows = results.rows()
    if args.lean:
        from denoiselab.report.keep import lean

        results = lean(results)
    rows = results.rows()
    if not rows:
        raise UserError(f"{workspace.root} has no trials to export. Train some, or set DENOISELAB_HOME.")
    selected = None
    if args.selected:
        from denoiselab.report.keep import selected_trials

        selected = selected_trials(results)
    if kind == ".csv":
        rows = [row for row in rows if selected is None or row["trial"] in selected]
        with output_file(
            out, "trials", args.force, lambda old: old_outputs.is_earlier_export(old, csv_bytes(all_rows))
        ) as draft:
            draft.write_bytes(csv_bytes(rows))
    else:
        write_bundle(results, out, selected, args.force)
    print(f"Wrote {counted(len(rows), 'trial')} to {out}.")
    if results.deleted:
        print(f"Left out {len(results.deleted):,} deleted in MLflow.")
    return 0
