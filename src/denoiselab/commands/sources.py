"""What `merge` and `report --from` read: a bundle, another workspace, or an MLflow store."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from denoiselab.errors import UserError
from denoiselab.launch.wording import counted
from denoiselab.sweep.recovered import recover_manifests
from denoiselab.tracking import mirror
from denoiselab.tracking.reading import Stored, read_store
from denoiselab.tracking.store import without_login
from denoiselab.workspace import Workspace
from denoiselab.workspace.bundles import read_bundle
from denoiselab.workspace.results import Results, gather


@contextmanager
def opened(source: str) -> Iterator[Results]:
    if "://" in source:
        with read_store(source) as stored:
            if not (stored.results.records or stored.results.unended):
                raise UserError(f"{without_login(source)} has no runs of denoiselab, or only deleted ones.")
            yield _completed(stored)
    elif (Path(source) / "trials").is_dir():
        other = Workspace.open(source)
        results = gather(other)
        results.deleted |= mirror.deleted_trials(other)
        for trial in results.deleted:
            results.records.pop(trial, None)
        yield results
    else:
        yield read_bundle(Path(source))


def _completed(stored: Stored) -> Results:
    results, gaps = stored.results, []
    if stored.damaged:
        count = counted(len(stored.damaged), "damaged run")
        print(f"Warning: left out {count}, such as {stored.damaged[0]}.", file=sys.stderr)
    if stored.without_manifest:
        results.manifests[:0] = recover_manifests(results, stored.without_manifest)
        count = counted(len(stored.without_manifest), "trial")
        gaps.append(f"the manifests of {count}, so tables follow today's sweep files")
    if stored.without_rows:
        count = counted(stored.without_rows, "trial")
        gaps.append(f"which test rows {count} got right, so comparisons are unpaired")
    if gaps:
        print(
            f"Warning: the store lacks {'; and '.join(gaps)}."
            " `denoiselab report` in their workspace adds what is missing.",
            file=sys.stderr,
        )
    return results
