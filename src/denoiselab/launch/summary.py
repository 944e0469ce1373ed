"""What a launch prints before it starts and when it has ended."""

import sys
from collections import Counter
from functools import partial

from rich.filesize import decimal

from denoiselab.errors import UserError
from denoiselab.launch import small_disk
from denoiselab.launch.budget import OUT_OF_TIME
from denoiselab.launch.jobs import Options
from denoiselab.launch.liveness import ScannedJob
from denoiselab.launch.signals import stop
from denoiselab.launch.status import deletion_lines, failure_lines, statuses
from denoiselab.launch.supervisor import OVERRAN
from denoiselab.launch.wording import counted, duration
from denoiselab.settings.trial import Trial
from denoiselab.sweep import estimate
from denoiselab.sweep.cohorts import dgsn_steps, form_cohorts, refuse_too_big
from denoiselab.sweep.hardware import Hardware
from denoiselab.sweep.pace import measured_pace, typical_pace
from denoiselab.sweep.plan import Plan
from denoiselab.workspace import Record, Workspace

_MOST_FAILURES = 5


def settings_part(trial: str) -> str:
    """The half of an id that stays when the code or the data's content changes."""
    return trial.partition("-")[0]


def print_why_again(pending: list[Trial], ended: set[str]) -> None:
    known = set(map(settings_part, ended))
    if again := sum(trial.id not in ended and settings_part(trial.id) in known for trial in pending):
        print(
            f"{counted(again, 'trial')} will be trained again: the model's code, the data's content or"
            " the engine changed since these settings last ran."
        )


def print_estimate(
    workspace: Workspace, plan: Plan, pending: list[Trial], hardware: Hardware | None, options: Options
) -> None:
    """For --dry-run."""
    cohorts = form_cohorts(pending, hardware) if hardware else []
    print(f"{len(plan.trials)} trials, {len(plan.trials) - len(pending)} done, {len(cohorts)} cohorts")
    if hardware is None:
        return
    pace = typical_pace if hardware.kind == "slurm" else measured_pace
    each = estimate.seconds(cohorts, partial(pace, hardware.devices[0], hardware.threads))
    shares_gpus = hardware.kind != "slurm" and hardware.devices[0] != "cpu"
    at_once = len(set(hardware.devices)) if shares_gpus else hardware.workers
    seconds = estimate.START_UP + max(*each, sum(each) / at_once)
    print(f"Work: {estimate.work(pending) / 1e12:,.2f} TFLOP")
    print(f"Time: about {duration(seconds)} on {_where(hardware)}")
    print(f"Disk: about {decimal(estimate.disk(pending))}; `denoiselab prune` gives most of it back")
    steps, alone = dgsn_steps(cohorts, hardware)
    if steps and hardware.devices[0] != "cpu":
        print(
            f"dGSN steps: {steps:,}, {100 * (steps - alone) // steps} % in cohorts of several or side by side"
        )
    if options.small_disk:
        print(_small_disk(workspace, pending))
    try:
        refuse_too_big(pending, hardware)
    except UserError as error:
        print(f"It would be refused: {error}")


def print_start(
    workspace: Workspace, pending: list[Trial], hardware: Hardware, options: Options, undrawn: int
) -> None:
    later = f" The search will then draw {undrawn:,} more." if undrawn else ""
    print(f"Training {counted(len(pending), 'trial')} on {_where(hardware)}.{later}", file=sys.stderr)
    if options.small_disk:
        print(_small_disk(workspace, pending), file=sys.stderr)


def _where(hardware: Hardware) -> str:
    devices = ", ".join(dict.fromkeys(hardware.devices))
    if hardware.kind == "slurm":
        return f"{devices}, with at most {counted(hardware.workers, 'Slurm job')}"
    if devices == "cpu":
        return f"cpu, with {counted(hardware.workers, 'worker')} of {counted(hardware.threads, 'thread')}"
    import torch

    name = torch.cuda.get_device_properties(hardware.devices[0]).name
    return f"{devices} ({name}), with {counted(hardware.workers, 'worker')}"


def _small_disk(workspace: Workspace, pending: list[Trial]) -> str:
    return (
        f"These trials would take about {decimal(estimate.disk(pending))}, and the disk has room for"
        f" {decimal(small_disk.usable_bytes(workspace))}. So a trial keeps its weights only if it is the best"
        " so far of its network, data and seed, and stages go once they are used. Every result is kept."
    )


def print_outcome(
    workspace: Workspace, plan: Plan, jobs: list[ScannedJob], before: int, options: Options
) -> int:
    """Returns the exit status: 0 when every trial has ended and at least one finished.

    With cluster.wait=false, a launch has done its part when Slurm has all trials that have not ended.
    """
    ids, ended = {trial.id for trial in plan.trials}, workspace.ended()
    if options.retrain:  # an earlier result does not make up for a job that is still there
        ended -= {trial for job in jobs if job.spec.retrain for trial in job.ids}
    records, left = [workspace.read_trial(trial) for trial in ids & ended], ids - ended
    others = statuses(jobs)
    counts = Counter([record.status for record in records] + [others.get(trial, "missing") for trial in left])
    if len(ids) == 1 and records:
        note = " It had ended before: retrain=true trains it again." if before else ""
        print(_one_trial(records[0]) + note)
    else:
        parts = ", ".join(f"{count:,} {status}" for status, count in counts.most_common())
        note = f" ({before:,} had ended before)" if before else ""
        print(f"{counted(len(ids), 'trial')}: {parts}{note}")
    lines = failure_lines(jobs, left)
    if len(lines) > _MOST_FAILURES:
        lines[_MOST_FAILURES:] = ["`denoiselab status` lists the other failures."]
    waited = plan.config.cluster.get("wait", True)
    submitted = not waited and 0 < len(left) == counts["queued"] + counts["running"]
    out_of_time = options.deadline is not None and not submitted and not stop.signal
    out_of_time &= len(left) > counts["failed"] or bool(plan.undrawn() and options.time_left() <= 0)
    if out_of_time:
        lines += _left_by_budget([job for job in jobs if job.holds_any(left)], len(left))
    if plan.undrawn():
        lines.append(f"The search has yet to draw {counted(plan.undrawn(), 'trial')}.")
    if submitted:
        lines.append("`denoiselab status` follows the jobs, and `denoiselab report` makes their tables.")
        if plan.undrawn():
            lines.append("Once they have ended, the same command submits the next round.")
    elif left or plan.undrawn():
        lines.append("The same command finishes the rest.")
    elif not counts["finished"]:
        lines.append("No trial finished. Try a lower learning rate, or more epochs.")
    for line in lines + deletion_lines(workspace, ids):
        print(line, file=sys.stderr)
    if out_of_time and not counts["failed"]:
        return OUT_OF_TIME
    return 0 if submitted or (counts["finished"] and not left and not plan.undrawn()) else 1


def _left_by_budget(jobs: list[ScannedJob], trials: int) -> list[str]:
    if not trials:  # between two rounds of a search
        return ["Stopped for the budget."]
    each = [job.seconds_left() for job in jobs]
    workers = max((job.spec.workers for job in jobs), default=1) or 1
    seconds = max([sum(each) / workers, *each])
    lines = [
        f"Stopped for the budget. Left: {counted(trials, 'trial')}, about {duration(seconds)} of training."
    ]
    if any(job.last_state.message == OVERRAN for job in jobs):
        lines.append(f"{OVERRAN} That one starts again, so it needs a budget that is longer than it is.")
    return lines


def _one_trial(record: Record) -> str:
    names = {"train_error": "training", "valid_error": "validation", "test_error": "test"}
    errors = [f"{name} {record.measures[key]:.2f} %" for key, name in names.items() if key in record.measures]
    why = f" ({record.message.rstrip('.')})" if record.message else ""
    line = f"Trial {record.trial} {record.status}{why}."
    return f"{line} Errors: {', '.join(errors)}." if errors else line
