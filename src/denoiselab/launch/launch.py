"""Runs a plan: trains the trials that have not ended, waits for those that others train, and sums up."""

import shutil
import sys
import time
from collections import Counter
from contextlib import ExitStack

from filelock import FileLock

from denoiselab import data
from denoiselab.errors import UserError
from denoiselab.launch import slurm
from denoiselab.launch.liveness import LOCK, JobStatus, Scanner, idle_launches, new_launch
from denoiselab.launch.monitor import Monitor
from denoiselab.launch.scheduler import Scheduler
from denoiselab.launch.signals import stop
from denoiselab.launch.status import deletion_lines, failure_lines, statuses
from denoiselab.launch.wording import counted, duration
from denoiselab.settings.trial import Trial
from denoiselab.sweep import estimate
from denoiselab.sweep.cohorts import form_cohorts, refuse_too_big
from denoiselab.sweep.hardware import Hardware, find_hardware
from denoiselab.sweep.plan import Plan
from denoiselab.workspace import Record, Workspace

_MOST_FAILURES = 5


def launch(plan: Plan, dry_run: bool) -> int:
    """Returns the exit status: 0 when every trial has ended and at least one finished."""
    workspace = Workspace.open()
    ended = workspace.ended()
    pending = [trial for trial in plan.trials if plan.config.retrain or trial.id not in ended]
    hardware = find_hardware(plan.config) if pending else None
    if dry_run:
        _describe(plan, pending, hardware)
        _say_why_again(pending, ended)
        return 0
    most_chains = _check(pending, hardware) if hardware else 0
    _say_why_again(pending, ended)
    for manifest in plan.manifests:
        workspace.save_manifest(manifest)
    monitor = Monitor(workspace, {trial.id for trial in pending}, tracking=plan.config.tracking != "none")
    with stop.listening():
        if hardware:
            _Launch(monitor, Scheduler(plan, hardware, most_chains, monitor.say), pending).run()
        jobs = Scanner(workspace).scan()
        monitor.record(jobs, wait=True)
    complete = _sum_up(workspace, plan, jobs, len(plan.trials) - len(pending))
    return 128 + stop.signal if stop.signal else int(not complete)


def _check(pending: list[Trial], hardware: Hardware) -> int:
    """Finds what can be found before training, and returns the most chains that one launch may have."""
    refuse_too_big(pending, hardware)
    most_chains = slurm.array_limit() if hardware.kind == "slurm" else len(pending)
    for settings in {trial.data_checksum: trial.data for trial in pending}.values():
        data.prepare(settings)  # here, since compute nodes may be offline
    return most_chains


class _Launch:
    """Gives each trial at most one job. It waits for a trial that another launch has, while that lives."""

    def __init__(self, monitor: Monitor, scheduler: Scheduler, pending: list[Trial]) -> None:
        self.monitor, self.scheduler = monitor, scheduler
        self.workspace, self.plan, self.hardware = monitor.workspace, scheduler.plan, scheduler.hardware
        self.pending = monitor.trials
        self.untried = {trial.id: trial for trial in pending}
        self.retraining = set(self.pending) if self.plan.config.retrain else set()
        self.scanner = Scanner(self.workspace)

    def run(self) -> None:
        with self.monitor.watching():
            while not stop.signal and (pause := self._round()) is not None:
                until = time.monotonic() + pause
                while not stop.signal and time.monotonic() < until:
                    time.sleep(0.1)

    def _round(self) -> float | None:
        """Launches what nobody else has. Returns the seconds until the next round, or None at the end."""
        folder = new_launch(self.workspace, on_slurm=self.hardware.kind == "slurm")
        with ExitStack() as while_launching:
            with self.workspace.writing():
                (self.workspace.jobs / "logs").mkdir(parents=True, exist_ok=True)
                with FileLock(self.workspace.jobs / LOCK):
                    jobs = self.scanner.scan()
                    ended = self.workspace.ended()  # second, or a job that ends now would be in neither
                    if free := self._free_trials(jobs, ended):
                        folder.mkdir()
                        while_launching.enter_context(FileLock(folder / LOCK))
                        chains = self.scheduler.claim(folder, free, jobs, ended)
                    self._tidy(jobs, ended)
            if free:
                from denoiselab.launch.launchers import run_chains

                if array := run_chains(self.plan.config, self.hardware, folder, chains):
                    self.monitor.say(
                        f"Submitted {counted(len(free), 'trial')} to Slurm as job {array}. Ctrl-C stops"
                        f" waiting and leaves it running; `scancel {array}` ends it."
                    )
                return 0
        if any(seen.alive and not self.pending.isdisjoint(seen.job.ids) for seen in jobs):
            return self.monitor.pause(jobs)
        return None

    def _free_trials(self, jobs: list[JobStatus], ended: set[str]) -> list[Trial]:
        alive = {trial: seen for seen in jobs if seen.alive for trial in seen.job.ids}
        if not alive.keys().isdisjoint(self.untried):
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
        """Removes the dead jobs whose trials have ended, or have been trained here with newer code."""
        settled = set(map(_settings_of, self.pending & ended))
        for job in (seen.job for seen in jobs if not seen.alive and not seen.job.spec.retrain):
            if all(trial in ended or _settings_of(trial) in settled for trial in job.ids):
                job.remove()
        for folder in idle_launches(self.workspace):
            shutil.rmtree(folder, ignore_errors=True)


def _settings_of(trial: str) -> str:
    return trial.partition("-")[0]


def _say_why_again(pending: list[Trial], ended: set[str]) -> None:
    known = set(map(_settings_of, ended))
    if again := sum(trial.id not in ended and _settings_of(trial.id) in known for trial in pending):
        print(
            f"{counted(again, 'trial')} will be trained again: the model's code, the data's content or"
            " the engine changed since these settings last ran."
        )


def _describe(plan: Plan, pending: list[Trial], hardware: Hardware | None) -> None:
    cohorts = form_cohorts(pending, hardware) if hardware else []
    print(f"{len(plan.trials)} trials, {len(plan.trials) - len(pending)} done, {len(cohorts)} cohorts")
    if hardware is None:
        return
    device, workers = hardware.devices[0], min(hardware.workers, len(cohorts))
    seconds = estimate.seconds(cohorts, device)
    if device != "cpu" or hardware.kind == "slurm":  # workers on one machine's CPU only divide its cores
        seconds /= min(workers, len(set(hardware.devices)) if hardware.kind == "parallel" else workers)
    print(f"Work: {estimate.work(pending) / 1e12:,.2f} TFLOP")
    print(f"Time: about {duration(seconds)} on {device.partition(':')[0]}, with {counted(workers, 'worker')}")
    disk = estimate.disk(pending)
    size = f"{disk / 1e9:,.1f} GB" if disk >= 1e9 else f"{disk / 1e6:.1f} MB"
    print(f"Disk: about {size}; `denoiselab prune` gives most of it back")
    try:
        refuse_too_big(pending, hardware)
    except UserError as error:
        print(f"It would be refused: {error}")


def _sum_up(workspace: Workspace, plan: Plan, jobs: list[JobStatus], before: int) -> bool:
    """Prints what became of the trials. True when all have ended and at least one finished."""
    ids, ended = {trial.id for trial in plan.trials}, workspace.ended()
    if plan.config.retrain:  # an earlier result does not make up for a job that is still there
        ended -= {trial for seen in jobs if seen.job.spec.retrain for trial in seen.job.ids}
    records = [workspace.read_trial(trial) for trial in ids & ended]
    others = statuses(jobs)
    counts = Counter(record.status for record in records) + Counter(
        others.get(trial, "missing") for trial in ids - ended
    )
    if len(ids) == 1 and records:
        print(_one_trial(records[0]) + " It had ended before: retrain=true trains it again." * before)
    else:
        parts = ", ".join(f"{count:,} {status}" for status, count in counts.most_common())
        print(f"{counted(len(ids), 'trial')}: {parts}" + f" ({before:,} had ended before)" * bool(before))
    lines = failure_lines(jobs, ids - ended)
    if len(lines) > _MOST_FAILURES:
        lines[_MOST_FAILURES:] = ["`denoiselab status` lists the other failures."]
    if ids - ended:
        lines.append("The same command finishes the rest.")
    elif not counts["finished"]:
        lines.append("No trial finished. Try a lower learning rate, or more epochs.")
    for line in lines + deletion_lines(workspace, ids):
        print(line, file=sys.stderr)
    return ids <= ended and counts["finished"] > 0


def _one_trial(record: Record) -> str:
    names = {"train_error": "training", "valid_error": "validation", "test_error": "test"}
    errors = [f"{name} {record.measures[key]:.2f} %" for key, name in names.items() if key in record.measures]
    why = f" ({record.message.rstrip('.')})" if record.message else ""
    return f"Trial {record.trial} {record.status}{why}." + f" Errors: {', '.join(errors)}." * bool(errors)
