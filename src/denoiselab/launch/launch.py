"""Runs a plan: trains the trials that have not ended, waits for those that others train, and sums up."""

import shutil
import time
from contextlib import ExitStack
from datetime import datetime

from filelock import FileLock

from denoiselab import data
from denoiselab.launch import slurm, small_disk, summary
from denoiselab.launch.budget import GRACE_SECONDS, parse_budget
from denoiselab.launch.jobs import Options
from denoiselab.launch.liveness import LOCK, JobStatus, Scanner, idle_launches, new_launch
from denoiselab.launch.monitor import Monitor
from denoiselab.launch.scheduler import Scheduler
from denoiselab.launch.signals import stop
from denoiselab.launch.wording import counted
from denoiselab.settings.trial import Trial
from denoiselab.sweep import estimate
from denoiselab.sweep.cohorts import refuse_too_big
from denoiselab.sweep.hardware import Hardware, find_hardware
from denoiselab.sweep.plan import Plan
from denoiselab.workspace import Workspace


def launch(plan: Plan, dry_run: bool, started: float | None = None) -> int:
    """Returns the exit status. A budget counts from `started`, in seconds since 1970, or from now."""
    workspace, config = Workspace.open(), plan.config
    options = Options(retrain=config.retrain, tracking=config.tracking != "none")
    if budget := parse_budget(config.get("budget")):
        options.deadline = (started or time.time()) + budget
    jobs, ended = Scanner(workspace).scan(), workspace.ended()
    if config.retrain:
        while _next_round(plan, workspace):
            pass
        options.retrain_since, pending = _to_retrain(workspace, plan, jobs, ended)
    else:
        pending = [trial for trial in plan.trials if trial.id not in ended] or _next_round(plan, workspace)
    if dry_run:
        _estimate(workspace, plan, pending, jobs, options)
        return 0
    monitor, trained = Monitor(workspace, set(), options.tracking), 0
    current = _prepare(
        plan, pending, monitor, options
    )  # which may download, so a signal still ends it at once
    summary.print_why_again(pending, ended)
    waits = current is None or current.hardware.wait
    with stop.listening():
        while current:
            current.run()
            trained += len(current.pending)
            if stop.signal or options.time_left() <= 0:
                break
            current = _prepare(plan, _next_round(plan, workspace), monitor, options)
        jobs = Scanner(workspace).scan()
        monitor.record(jobs, wait=True)
    status = summary.print_outcome(workspace, plan, jobs, len(plan.trials) - trained, options, waits)
    return 128 + stop.signal if stop.signal else status


def _next_round(plan: Plan, workspace: Workspace) -> list[Trial]:
    """Replays the plan's searches until they draw trials that have not ended, and returns those."""
    ended, known = workspace.ended(), {trial.id for trial in plan.trials}

    def error_of(trial: str) -> float | None:
        if trial not in ended:
            return None
        record = workspace.read_trial(trial)
        if record.status != "finished":
            return 100
        # As the report chooses: only data with a rare class has the first.
        return record.measures.get("valid_rank_error", record.measures.get("valid_error", 100))

    while drawn := plan.draw(error_of):
        if pending := [trial for trial in drawn if trial.id not in ended and trial.id not in known]:
            return pending
    return []


def _estimate(
    workspace: Workspace, plan: Plan, pending: list[Trial], jobs: list[JobStatus], options: Options
) -> None:
    """A search's later rounds are drawn as if all errors were equal, and stand in for the real ones."""
    ended, certain = workspace.ended(), len(plan.trials)
    while plan.draw(lambda trial: 0):
        pass
    guessed = [trial for trial in plan.trials[certain:] if trial.id not in ended] if pending else []
    hardware = find_hardware(plan.config, pending, _workers_before(pending, jobs)) if pending else None
    options.small_disk = _disk_is_small(workspace, pending + guessed)
    summary.print_estimate(workspace, plan, pending + guessed, hardware, options)
    if guessed:
        print(f"Later rounds depend on results, so {counted(len(guessed), 'trial')} had to be guessed.")
    summary.print_why_again(pending, ended)


def _prepare(plan: Plan, pending: list[Trial], monitor: Monitor, options: Options) -> "_Launch | None":
    """For all that is left of a grid, or for one round of a search. None when nothing is left."""
    workspace, prepared = monitor.workspace, None
    if pending:
        hardware = find_hardware(plan.config, pending, _workers_before(pending, Scanner(workspace).scan()))
        options.small_disk = _disk_is_small(workspace, pending)
        scheduler = Scheduler(plan.trials, hardware, options, _check(pending, hardware), monitor.say)
        monitor.follow({trial.id for trial in pending})
        summary.print_start(workspace, pending, hardware, options, plan.undrawn())
        prepared = _Launch(plan, pending, scheduler, monitor)
    for manifest in plan.manifests:
        workspace.save_manifest(manifest)
    return prepared


def _disk_is_small(workspace: Workspace, pending: list[Trial]) -> bool:
    new = [trial for trial in pending if not workspace.has_weights(trial.id)]
    return bool(new) and estimate.disk(new) > small_disk.usable_bytes(workspace)


def _to_retrain(
    workspace: Workspace, plan: Plan, jobs: list[JobStatus], ended: set[str]
) -> tuple[float, list[Trial]]:
    """When retraining began, and the trials left. While it has jobs left, `retrain=true` goes on with it."""
    ids = {trial.id for trial in plan.trials}
    unfinished = [seen.job for seen in jobs if seen.job.spec.retrain and not ids.isdisjoint(seen.job.ids)]
    if not unfinished:
        return time.time(), plan.trials
    since = min(job.spec.retrain_since for job in unfinished)
    done = {
        id for id in ids & ended if datetime.fromisoformat(workspace.read_trial(id).ended).timestamp() > since
    }
    done.difference_update(*(job.ids for job in unfinished))
    return since, [trial for trial in plan.trials if trial.id not in done]


def _workers_before(pending: list[Trial], jobs: list[JobStatus]) -> int:
    """The workers of the launch that left all of these trials unfinished, or 0."""
    workers = {trial: seen.job.spec.workers for seen in jobs for trial in seen.job.ids}
    counts = {workers.get(trial.id, 0) for trial in pending}
    return counts.pop() if len(counts) == 1 else 0


def _check(pending: list[Trial], hardware: Hardware) -> int:
    """Finds what can be found before training, and returns the most queues that the launch may have."""
    refuse_too_big(pending, hardware)
    most_queues = min(hardware.workers, slurm.array_limit()) if hardware.kind == "slurm" else 1
    for settings in {trial.data_checksum: trial.data for trial in pending}.values():
        data.prepare(settings)  # here, since compute nodes may be offline
    return most_queues


class _Launch:
    """Gives each trial at most one job. It waits for a trial that another launch has, while that lives."""

    def __init__(self, plan: Plan, pending: list[Trial], scheduler: Scheduler, monitor: Monitor) -> None:
        self.config, self.scheduler, self.monitor = plan.config, scheduler, monitor
        self.workspace, self.hardware, self.options = monitor.workspace, scheduler.hardware, scheduler.options
        self.pending = monitor.trials
        self.untried = {trial.id: trial for trial in pending}
        self.retraining = set(self.pending) if self.options.retrain else set()
        self.scanner = Scanner(self.workspace)
        self.arrays: list[str] = []  # on Slurm

    def run(self) -> None:
        try:
            while not stop.signal and (pause := self._step()) is not None:
                until = time.monotonic() + min(pause, self.options.time_left() + GRACE_SECONDS)
                while not stop.signal and time.monotonic() < until:
                    self.monitor.tick()
                    time.sleep(0.1)
                if self.options.time_left() < -GRACE_SECONDS:
                    slurm.cancel(self.arrays)  # those that are still waiting for a node
                    break
        finally:
            self.monitor.hide_bar()

    def _step(self) -> float | None:
        """Launches what nobody else has. Returns the seconds until the next step, or None at the end."""
        folder = new_launch(self.workspace, on_slurm=self.hardware.kind == "slurm")
        # The monitor's process ends last, so that it sees what became of the jobs.
        with ExitStack() as monitoring, ExitStack() as launching:
            with self.workspace.writing():
                self.monitor.say_warnings()  # before their folders are tidied away
                (self.workspace.jobs / "logs").mkdir(parents=True, exist_ok=True)
                with FileLock(self.workspace.jobs / LOCK):
                    jobs = self.scanner.scan()
                    ended = self.workspace.ended()  # second, or a job that ends now would be in neither
                    if free := self._free_trials(jobs, ended):
                        folder.mkdir()
                        launching.enter_context(FileLock(folder / LOCK))
                        queues = self.scheduler.write_jobs(folder, free, jobs, ended)
                    self._tidy(jobs, ended)
            if free:
                from denoiselab.launch.launchers import run_here, submit_to_slurm

                if self.hardware.kind == "slurm":
                    self.arrays.append(array := submit_to_slurm(self.config, self.hardware, folder, queues))
                    said = f"Submitted {counted(len(free), 'trial')} to Slurm as job {array}."
                    if self.hardware.wait:
                        said += " Ctrl-C stops waiting and leaves it running;"
                    self.monitor.say(f"{said} `scancel {array}` ends it.")
                    return 0 if self.hardware.wait else None
                if not self.hardware.in_process:
                    monitoring.enter_context(self.monitor.in_own_process())
                stop.message = "Stopping when the epoch ends and is saved. Ctrl-C again stops at once.\n"
                run_here(self.config, self.hardware, folder, self.monitor.tick)
                stop.message = ""
                return 0
        awaited = any(seen.can_be_awaited and not self.pending.isdisjoint(seen.job.ids) for seen in jobs)
        return self.monitor.pause(jobs) if awaited and self.hardware.wait else None

    def _free_trials(self, jobs: list[JobStatus], ended: set[str]) -> list[Trial]:
        alive = {trial: seen for seen in jobs if seen.alive for trial in seen.job.ids}
        if self.hardware.wait and any(alive[trial].can_be_awaited for trial in alive.keys() & self.untried):
            self.monitor.say("Some of these trials belong to another launch that is alive: waiting for them.")
        self.retraining -= alive.keys()
        free = []
        for trial in list(self.untried.values()):
            if trial.id not in alive:
                del self.untried[trial.id]
                if trial.id not in ended or trial.id in self.retraining:
                    free.append(trial)
            elif alive[trial.id].on_slurm in ("PENDING", "RUNNING"):
                del self.untried[trial.id]  # if its job is cancelled while we wait, that was meant
        return free

    def _tidy(self, jobs: list[JobStatus], ended: set[str]) -> None:
        """Removes the dead jobs whose trials have ended, and failures that other code or data has mended.

        A checkpoint of an unended trial always stays: its code or data may be used again.
        """
        mended = set(map(summary.settings_part, self.pending & ended))
        for job in (seen.job for seen in jobs if not seen.alive and not seen.job.spec.retrain):
            unended = set(job.ids) - ended
            if not unended or (
                mended.issuperset(map(summary.settings_part, unended)) and not job.checkpoints()
            ):
                job.remove()
        for folder in idle_launches(self.workspace):
            shutil.rmtree(folder, ignore_errors=True)
