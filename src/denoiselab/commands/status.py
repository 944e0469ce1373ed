"""`denoiselab status`: what became of each sweep's trials, read from the workspace's folders."""

import sys
from argparse import Namespace
from collections import Counter

from denoiselab.errors import UserError
from denoiselab.launch.liveness import ScannedJob, scan
from denoiselab.launch.status import deletion_lines, failure_lines, statuses, unended_in
from denoiselab.settings.manifest import Manifest, standing
from denoiselab.tracking import mirror
from denoiselab.workspace import Workspace

_ENDED = ("finished", "diverged", "collapsed")
_COLUMNS = ("finished", "running", "queued", "diverged", "collapsed", "failed", "interrupted", "missing")


def run(args: Namespace) -> int:
    workspace = Workspace.open()
    manifests = _chosen(workspace.manifests(), args.sweep)
    if not manifests:
        print(f"Nothing has been launched in {workspace.root}. Try `denoiselab sweep quick`.")
        return 0
    jobs = scan(workspace)
    trials = {planned.id for manifest in manifests for planned in manifest.trials}
    known = statuses(jobs)
    for trial in trials & workspace.ended():
        if known.get(trial) not in ("queued", "running"):  # an ended trial may be training again
            known[trial] = workspace.read_trial(trial).status
    counts = [Counter(known.get(trial.id, "missing") for trial in manifest.trials) for manifest in manifests]
    for manifest, count in zip(manifests, counts):
        count["missing"] += manifest.undrawn
    _print_table(manifests, counts)
    notes = failure_lines(jobs, {trial for trial in trials if known.get(trial) not in _ENDED})
    notes += deletion_lines(workspace, trials)
    stalled = [m for m, c in zip(manifests, counts) if c["failed"] or c["interrupted"] or c["missing"]]
    if stalled:
        commands = dict.fromkeys(manifest.command for manifest in stalled)
        notes.append("\n  ".join(["To finish the rest:", *commands]))
    if notes:
        print("", *notes, sep="\n")
    _close_dead_runs(workspace, jobs)
    return 0


def _chosen(manifests: list[Manifest], sweep: str | None) -> list[Manifest]:
    latest = [manifests[position] for position in standing(manifests)]
    chosen = [manifest for manifest in latest if sweep in (None, manifest.name, manifest.launch)]
    if manifests and not chosen:
        names = sorted({name for manifest in manifests for name in (manifest.name, manifest.launch)})
        raise UserError(f"No sweep named {sweep} was launched here. There are: {', '.join(names)}.")
    return chosen


def _print_table(manifests: list[Manifest], counts: list[Counter[str]]) -> None:
    """The label comes last, so that a long list of overrides moves no column."""
    print("  ".join([*_COLUMNS, "sweep"]))
    for manifest, count in zip(manifests, counts):
        name = manifest.name if manifest.launch == manifest.name else f"{manifest.name} ({manifest.launch})"
        label = " ".join([name, *manifest.filters, *manifest.changes])
        print("  ".join([*(f"{count[column]:>{len(column)}}" for column in _COLUMNS), label]))


def _close_dead_runs(workspace: Workspace, jobs: list[ScannedJob]) -> None:
    """A launch that was killed could not tell MLflow so."""
    if any(not job.alive and job.last_state.started and job.spec.tracking for job in jobs):
        sys.stdout.flush()
        try:
            mirror.record(workspace, unended_in(workspace, jobs), wait=False)
        except UserError as error:
            print(error, file=sys.stderr)
