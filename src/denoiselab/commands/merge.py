"""`denoiselab merge`: take in the trials of a bundle, another workspace or an MLflow store."""

import sys
from argparse import Namespace
from pathlib import Path

from denoiselab.commands.sources import opened
from denoiselab.errors import UserError
from denoiselab.launch.status import unended
from denoiselab.tracking import mirror
from denoiselab.workspace import Workspace
from denoiselab.workspace.merging import merge


def run(args: Namespace) -> int:
    workspace = Workspace.open()
    if Path(args.source).resolve() == workspace.root:
        raise UserError(f"{args.source} is this workspace. Name another workspace or a bundle.")
    with opened(args.source) as results:
        merged = merge(workspace, results)
    print(
        f"Trials: {merged.added:,} added, {merged.completed:,} completed, {merged.known:,} here already."
        f" Manifests: {merged.manifests:,} added."
    )
    try:
        mirror.record(workspace, unended(workspace))
    except mirror.TrackingError as error:
        print(f"Warning: {error}", file=sys.stderr)
    return 0
