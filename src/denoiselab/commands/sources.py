"""What `merge` and `report --from` read: a bundle, another workspace, or an MLflow store."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from denoiselab.errors import UserError
from denoiselab.launch.wording import counted
from denoiselab.sweep.recovered import recover_manifests
from denoiselab.tracking import mirror
from denoiselab.tracking.reading import Orphans, read_store
from denoiselab.tracking.store import without_login
from denoiselab.workspace import Workspace, contents
from denoiselab.workspace.bundles import read_bundle
from denoiselab.workspace.results import Results, gather


@contextmanager
def opened(source: str) -> Iterator[Results]:
    if "://" in source:
        with read_store(source) as (results, orphans):
            if not (results.records or results.unended):
                raise UserError(f"{without_login(source)} has no runs of denoiselab, or only deleted ones.")
            _make_up_for_old_runs(results, orphans)
            yield results
    elif (Path(source) / "trials").is_dir():
        other = Workspace.open(source)
        results = gather(other)
        results.deleted |= mirror.deleted_trials(other)
        for trial in results.deleted:
            results.records.pop(trial, None)
        yield results
    else:
        yield read_bundle(Path(source))


def _make_up_for_old_runs(results: Results, orphans: Orphans) -> None:
    """Version 0.1.0 recorded neither manifests nor which test rows a trial got right."""
    gaps, finished = [], [id for id, record in results.records.items() if record.status == "finished"]
    if orphans:
        results.manifests[:0] = recover_manifests(results, orphans)
        gaps.append(f"the manifests of {counted(len(orphans), 'trial')}, so today's sweep files are used")
    if count := sum(contents.CORRECT not in results.files(id) for id in finished):
        gaps.append(f"which test rows {counted(count, 'trial')} got right, so comparisons are unpaired")
    if gaps:
        print(
            f"Warning: the store lacks {'; and '.join(gaps)}."
            " `denoiselab report` in their workspace adds what is missing.",
            file=sys.stderr,
        )
