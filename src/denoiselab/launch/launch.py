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
from denoiselab.launch.liveness import LOCK, ScannedJob, idle_launches, new_launch, scan
from denoiselab.launch.monitor import Monitor
from denoiselab.launch.scheduler import Scheduler
from denoiselab.launch.signals import stop
from denoiselab.launch.wording import counted
from denoiselab.settings.trial import Trial
from denoiselab.sweep import estimate
from denoiselab.sweep.cohorts import refuse_too_big
from denoiselab.sweep.hardware import Hardware, find_hardware
from denoiselab.sweep.plan import Plan
from denoiselab.sweep.search import error_to_minimise
from denoiselab.workspace import Workspace


def launch(plan: Plan, dry_run: bool, started: float | None = None) -> int:
    """Returns the exit status. A budget counts from `started`, in seconds since 1970, or from now."""
    workspace, config = Workspace.open(), plan.config
    options = Options(retrain=config.retrain, tracking=config.tracking != "none")
    if budget := parse_budget(config.get("budget")):
        options.deadline = (started or time.time()) + budget
    jobs, ended = scan(workspace), workspace.ended()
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
    current = _prepare(plan, pending, monitor, options)  # it may download, so signals still end it at once
    summary.print_why_again(pending, ended)
    with stop.listening():
        while current:
            current.run()
            trained += len(current.pending)
            if stop.signal or options.time_left() <= 0:
                break
            current = _prepare(plan, _next_round(plan, workspace), monitor, options)
        jobs = scan(workspace)
        monitor.record(jobs, wait=True)
    status = summary.print_outcome(workspace, plan, jobs, len(plan.trials) - trained, options)
    return 128 + stop.signal if stop.signal else status


def _next_round(plan: Plan, workspace: Workspace) -> list[Trial]:
    """Replays the plan's searches until they draw trials that have not ended, and returns those."""
    ended, known = workspace.ended(), {trial.id for trial in plan.trials}

    def error_of(trial: str) -> float | None:
        if trial not in ended:
            return None
        record = workspace.read_trial(trial)
        return error_to_minimise(record.status, record.measures)

    while drawn := plan.draw(error_of):
        if pending := [trial for trial in drawn if trial.id not in ended and trial.id not in known]:
            return pending
    return []


def _estimate(
    workspace: Workspace, plan: Plan, pending: list[Trial], jobs: list[ScannedJob], options: Options
) -> None:
    """A search's later rounds are drawn as if all errors were equal, and stand in for the real ones."""
    ended, certain = workspace.ended(), len(plan.trials)
    while plan.draw(lambda trial: 0):
        pass
    guessed = [trial for trial in plan.trials[certain:] if trial.id not in ended] if pending else []
    hardware = _hardware(plan, pending, jobs) if pending else None
    options.small_disk = _disk_is_small(workspace, pending + guessed)
    summary.print_estimate(workspace, plan, pending + guessed, hardware, options)
    if guessed:
        print(f"Later rounds depend on results, so {counted(len(guessed), 'trial')} had to be guessed.")
    summary.print_why_again(pending, ended)


def _prepare(plan: Plan, pending: list[Trial], monitor: Monitor, options: Options) -> "_Round | None":
    """None when nothing is left to train. A launch that is refused saves no manifest."""
    prepared = _Round(plan, pending, monitor, options) if pending else None
    for manifest in plan.manifests:
        monitor.workspace.save_manifest(manifest)
    return prepared


def _disk_is_small(workspace: Workspace, pending: list[Trial]) -> bool:
    new = [trial for trial in pending if not workspace.has_weights(trial.id)]
    return bool(new) and estimate.disk(new) > small_disk.usable_bytes(workspace)


def _to_retrain(
    workspace: Workspace, plan: Plan, jobs: list[ScannedJob], ended: set[str]
) -> tuple[float, list[Trial]]:
    """When retraining began, and the trials left. While it has jobs left, `retrain=true` goes on with it."""
    ids = {trial.id for trial in plan.trials}
    unfinished = [job for job in jobs if job.spec.retrain and job.holds_any(ids)]
    if not unfinished:
        return time.time(), plan.trials
    since = min(job.spec.retrain_since for job in unfinished)
    done = {
        id for id in ids & ended if datetime.fromisoformat(workspace.read_trial(id).ended).timestamp() > since
    }
    done.difference_update(*(job.ids for job in unfinished))
    return since, [trial for trial in plan.trials if trial.id not in done]


def _hardware(plan: Plan, pending: list[Trial], jobs: list[ScannedJob]) -> Hardware:
    """With the workers of the launch that left all of these trials unfinished, if one did."""
    workers = {trial: job.spec.workers for job in jobs for trial in job.ids}
    counts = {workers.get(trial.id, 0) for trial in pending}
    return find_hardware(plan.config, pending, counts.pop() if len(counts) == 1 else 0)


class _Round:
    """All that is left of a grid, or one round of a search.

    It gives each trial at most one job, and waits for a trial that another launch has, while that lives.
    """

    def __init__(self, plan: Plan, pending: list[Trial], monitor: Monitor, options: Options) -> None:
        """Refuses what is sure to fail."""
        self.config, self.options = plan.config, options
        self.monitor, self.workspace = monitor, monitor.workspace
        self.hardware = hardware = _hardware(plan, pending, scan(self.workspace))
        refuse_too_big(pending, hardware)
        most_queues = min(hardware.workers, slurm.array_limit()) if hardware.kind == "slurm" else 1
        for settings in {trial.data_checksum: trial.data for trial in pending}.values():
            data.prepare(settings)  # here, since compute nodes may be offline
        options.small_disk = _disk_is_small(self.workspace, pending)
        self.scheduler = Scheduler(plan.trials, hardware, options, most_queues)
        self.untried = {trial.id: trial for trial in pending}
        self.pending = set(self.untried)
        self.retraining = set(self.pending) if options.retrain else set()
        self.arrays: list[str] = []  # on Slurm
        monitor.follow(self.pending)
        summary.print_start(self.workspace, pending, hardware, options, plan.undrawn())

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
                    jobs = scan(self.workspace)
                    ended = self.workspace.ended()  # second, or a job that ends now would be in neither
                    if free := self._free_trials(jobs, ended):
                        folder.mkdir()
                        launching.enter_context(FileLock(folder / LOCK))
                        queues = self.scheduler.write_jobs(folder, free, jobs, ended)
                    self._tidy(jobs, ended)
            if free and self.hardware.kind == "slurm":
                from denoiselab.launch.submit import submit

                self.arrays.append(array := submit(self.config, self.hardware, folder, queues))
                said = f"Submitted {counted(len(free), 'trial')} to Slurm as job {array}."
                if self.hardware.wait:
                    said += " Ctrl-C stops waiting and leaves it running;"
                self.monitor.say(f"{said} `scancel {array}` ends it.")
                return 0 if self.hardware.wait else None
            if free:
                from denoiselab.launch.launchers import run_here

                if not self.hardware.in_process:
                    monitoring.enter_context(self.monitor.in_own_process())
                stop.message = "Stopping when the epoch ends and is saved. Ctrl-C again stops at once.\n"
                run_here(self.config, self.hardware, folder, self.monitor.tick)
                stop.message = ""
                return 0
        awaited = any(job.can_be_awaited and job.holds_any(self.pending) for job in jobs)
        return self.monitor.pause(jobs) if awaited and self.hardware.wait else None

    def _free_trials(self, jobs: list[ScannedJob], ended: set[str]) -> list[Trial]:
        alive = {trial: job for job in jobs if job.alive for trial in job.ids}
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

    def _tidy(self, jobs: list[ScannedJob], ended: set[str]) -> None:
        """Removes the dead jobs whose trials have ended, and failures that other code or data has mended.

        A checkpoint of an unended trial always stays: its code or data may be used again.
        """
        mended = set(map(summary.settings_part, self.pending & ended))
        for job in (job for job in jobs if not job.alive and not job.spec.retrain):
            unended = set(map(summary.settings_part, set(job.ids) - ended))
            if not unended or (unended <= mended and not job.checkpoints()):
                job.remove()
        for folder in idle_launches(self.workspace):
            shutil.rmtree(folder, ignore_errors=True)
