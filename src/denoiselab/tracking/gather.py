"""A workspace's results, less those that the user deleted in MLflow."""

import sys
from collections.abc import Sequence
from dataclasses import replace

from denoiselab.tracking import mirror
from denoiselab.workspace import Workspace, results
from denoiselab.workspace.results import Results
from denoiselab.workspace.unended import Unended


def gather(workspace: Workspace, tracking: bool = True, unended: Sequence[Unended] = ()) -> Results:
    """MLflow says which trials count and where their runs are; the folders give the figures."""
    urls = {}
    if tracking:
        try:
            urls = mirror.consult(workspace, unended)
        except mirror.TrackingError as error:
            print(f"Warning: {error}", file=sys.stderr)
    return replace(results.gather(workspace, unended), urls=urls)
