"""`denoiselab merge`: take in the trials of a bundle or of another workspace."""

import sys
from argparse import Namespace
from pathlib import Path

from denoiselab.errors import UserError
from denoiselab.launch.status import unended
from denoiselab.tracking import mirror
from denoiselab.workspace import Workspace
from denoiselab.workspace.bundles import read_bundle
from denoiselab.workspace.merging import merge
from denoiselab.workspace.results import Results, gather


def run(args: Namespace) -> int:
    workspace = Workspace.open()
    if args.source.resolve() == workspace.root:
        raise UserError(f"{args.source} is this workspace. Name another workspace or a bundle.")
    merged = merge(workspace, read_source(args.source))
    print(
        f"Trials: {merged.added:,} added, {merged.completed:,} completed, {merged.known:,} here already."
        f" Manifests: {merged.manifests:,} added."
    )
    try:
        mirror.record(workspace, unended(workspace))
    except mirror.TrackingError as error:
        print(f"Warning: {error}", file=sys.stderr)
    return 0


def read_source(source: Path) -> Results:
    if not (source / "trials").is_dir():
        return read_bundle(source)
    other = Workspace.open(source)
    results = gather(other)
    for trial in mirror.deleted_trials(other):
        results.records.pop(trial, None)
    return results
