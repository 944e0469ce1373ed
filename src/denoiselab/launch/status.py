"""The status of trials that have no folder yet, for `status`, MLflow and the report."""

from collections.abc import Collection

from denoiselab.launch import slurm
from denoiselab.launch.liveness import ScannedJob, scan
from denoiselab.launch.wording import counted
from denoiselab.workspace import Workspace
from denoiselab.workspace.unended import Unended


def unended(workspace: Workspace) -> list[Unended]:
    return unended_in(workspace, scan(workspace))


def unended_in(workspace: Workspace, jobs: list[ScannedJob]) -> list[Unended]:
    ended, found = workspace.ended(), {}
    for job in filter(_has_a_status, jobs):
        state = job.last_state
        curves, log = (job.curves(), job.log) if state.started else ({}, None)
        for planned in (member.planned for member in job.spec.members if member.planned.id not in ended):
            points = curves.get(planned.id, [])
            found[planned.id] = Unended(planned, job.status, state.message, log, points, state.started)
    return list(found.values())


def _has_a_status(job: ScannedJob) -> bool:
    """A dead job that never started leaves its trials missing, like those that were never launched."""
    return job.status != "interrupted" or job.last_state.started is not None


def statuses(jobs: list[ScannedJob]) -> dict[str, str]:
    return {trial: job.status for job in filter(_has_a_status, jobs) for trial in job.ids}


def failure_lines(jobs: list[ScannedJob], trials: Collection[str]) -> list[str]:
    """Lines on the failed jobs that hold any of these trials, and on those that Slurm ended."""
    lines = []
    for job in jobs:
        members = [member.planned for member in job.spec.members if member.planned.id in trials]
        slurm_logs = slurm.logs(job.launch)
        if members and job.status == "failed":
            what = f"{counted(len(members), 'trial')} of {members[0].model} on {members[0].data}"
            lines.append(f"{what} failed: {job.last_state.message}\n  Log: {job.log}")
        elif members and job.on_slurm == slurm.NO_SQUEUE:
            lines.append(
                "This host has no squeue, so some Slurm jobs may still be running. Use a host that has it;"
                f" or, if they have ended, remove {job.launch}."
            )
        elif members and job.status == "interrupted" and slurm_logs.is_dir() and not job.spec.deadline:
            lines.append(f"Some Slurm jobs were cancelled, refused or lost.\n  Logs: {slurm_logs}")
    return list(dict.fromkeys(lines))


def deletion_lines(workspace: Workspace, trials: set[str]) -> list[str]:
    """A line on those of these trials that count as ended, but in no report."""
    deleted = counted(count := len(trials & workspace.deleted()), "trial")
    line = f"Reports leave out {deleted} whose run you deleted in MLflow. retrain=true trains a trial again."
    return [line] if count else []
