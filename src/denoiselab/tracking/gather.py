"""A workspace's results, less those that the user deleted in MLflow."""

import sys
from collections.abc import Sequence

from denoiselab.tracking import mirror
from denoiselab.workspace import Workspace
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
    ended, deleted = workspace.ended(), workspace.deleted()
    records = {trial: workspace.read_trial(trial) for trial in sorted(ended - deleted)}
    waiting = {trial.planned.id: trial for trial in unended if trial.planned.id not in ended}
    return Results(records, workspace.manifests(), workspace.files, waiting, deleted, urls)
