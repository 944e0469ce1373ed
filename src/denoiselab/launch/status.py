"""The truth about trials that have no folder yet, for `status`, MLflow and the report."""

from collections.abc import Collection

from denoiselab.launch import slurm
from denoiselab.launch.liveness import JobStatus, Scanner
from denoiselab.launch.wording import counted
from denoiselab.workspace import Workspace
from denoiselab.workspace.unended import Unended


def unended(workspace: Workspace) -> list[Unended]:
    return unended_in(workspace, Scanner(workspace).scan())


def unended_in(workspace: Workspace, jobs: list[JobStatus]) -> list[Unended]:
    ended, found = workspace.ended(), {}
    for seen in filter(_is_news, jobs):
        job, state = seen.job, seen.state
        curves, log = (job.curves(), job.log) if state.started else ({}, None)
        for planned in (member.planned for member in job.spec.members if member.planned.id not in ended):
            points = curves.get(planned.id, [])
            found[planned.id] = Unended(planned, seen.status, state.message, log, points, state.started)
    return list(found.values())


def _is_news(seen: JobStatus) -> bool:
    """A dead job that never started leaves its trials missing, like those that were never launched."""
    return seen.status != "interrupted" or seen.state.started is not None


def statuses(jobs: list[JobStatus]) -> dict[str, str]:
    return {trial: seen.status for seen in filter(_is_news, jobs) for trial in seen.job.ids}


def failure_lines(jobs: list[JobStatus], trials: Collection[str]) -> list[str]:
    """Lines on the failed jobs that hold any of these trials, and on those that Slurm ended."""
    lines = []
    for seen in jobs:
        members = [member.planned for member in seen.job.spec.members if member.planned.id in trials]
        slurm_logs = slurm.logs(seen.job.folder.parents[1])
        if members and seen.status == "failed":
            what = f"{counted(len(members), 'trial')} of {members[0].model} on {members[0].data}"
            lines.append(f"{what} failed: {seen.state.message}\n  Log: {seen.job.log}")
        elif members and seen.on_slurm == slurm.NO_SQUEUE:
            lines.append(
                "This host has no squeue, so some Slurm jobs may still be running. Use a host that has it;"
                f" or, if they have ended, remove {seen.job.folder.parents[1]}."
            )
        elif members and seen.status == "interrupted" and slurm_logs.is_dir() and not seen.job.spec.deadline:
            lines.append(f"Some Slurm jobs were cancelled, refused or lost.\n  Logs: {slurm_logs}")
    return list(dict.fromkeys(lines))


def deletion_lines(workspace: Workspace, trials: set[str]) -> list[str]:
    """A line on those of these trials that count as ended, but in no report."""
    deleted = counted(count := len(trials & workspace.deleted()), "trial")
    line = f"Reports leave out {deleted} whose run you deleted in MLflow. retrain=true trains a trial again."
    return [line] if count else []
