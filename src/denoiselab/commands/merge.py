"""`denoiselab merge`: take in the trials of a bundle or of another workspace."""

import sys
from argparse import Namespace
from pathlib import Path

from denoiselab.launch.status import unended
from denoiselab.tracking import mirror
from denoiselab.tracking.merging import merge
from denoiselab.workspace import Workspace


def run(args: Namespace) -> int:
    workspace = Workspace.open()
    merged = merge(workspace, Path(args.source))
    print(
        f"Trials: {merged.added:,} added, {merged.completed:,} completed, {merged.known:,} here already."
        f" Manifests: {merged.manifests:,} added."
    )
    try:
        mirror.record(workspace, unended(workspace))
    except mirror.TrackingError as error:
        print(f"Warning: {error}", file=sys.stderr)
    return 0
