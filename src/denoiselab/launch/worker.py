"""Takes jobs from a queue, trains them and saves their trials. It never imports MLflow."""

import gc
import io
import logging
import os
import platform
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, cast

import torch

from denoiselab import data
from denoiselab.errors import UserError
from denoiselab.launch import small_disk
from denoiselab.launch.checkpoints import JobContext
from denoiselab.launch.jobs import WARNING, Job
from denoiselab.launch.queues import jobs_in, take_jobs
from denoiselab.launch.signals import Stopped, stop
from denoiselab.launch.streams import run_side_by_side
from denoiselab.settings.fingerprint import PACKAGE, digest
from denoiselab.settings.revisions import revision
from denoiselab.settings.trial import Trial
from denoiselab.sweep.gpus import check_gpu
from denoiselab.training.assessment import train_cohort
from denoiselab.workspace import Provenance, atomic

# On a MIG slice, torch's allocator fails an assertion about NVML while it writes its message.
_OUT_OF_MEMORY = ("DefaultCPUAllocator", "out of memory", "ALLOC_FAILED", "NVML_SUCCESS == r")


@dataclass
class Worker:
    queue: Path
    device: str
    threads: int
    on_job: Callable[[Job], None] = lambda job: None
    on_progress: Callable[[], None] = lambda: None

    def run(self) -> None:
        """Returns when no job is left, at a signal or at the deadline. Only trouble with the disk raises."""
        with (
            _torch_set_up(self.threads),
            _passing_on_warnings(self.queue.parent),
            atomic.writing_to(self.queue.parents[2]),
            suppress(Stopped),
        ):
            _load_model_code(self.queue)
            while jobs := take_jobs(self.queue):
                self.on_job(jobs[0])
                self.on_progress()
                if len(jobs) == 1:
                    self._attempt(jobs[0])
                else:
                    run_side_by_side([partial(self._attempt, job) for job in jobs], self.device)
                gc.collect()  # a trainer and its module refer to each other
                torch.cuda.empty_cache()

    def _attempt(self, job: Job, pass_turn: Callable[[], None] | None = None) -> None:
        """`pass_turn` is given when other jobs run beside this one."""
        with _output_to(job.log):
            where = f"{platform.node()}, process {os.getpid()}, {self.device}, {self.threads} threads"
            print(f"{time.strftime('%F %T')} on {where}: trials", *job.ids)
            try:
                self._train(job, pass_turn)
            except atomic.WriteError:
                raise
            except (Exception, SystemExit) as error:
                if isinstance(error, Stopped) or (stop.signal and isinstance(error, SystemExit)):
                    job.update(status="queued")
                    raise Stopped from None
                traceback.print_exc()
                _after_error(job, error, alone=pass_turn is None)
            else:
                print(f"{time.strftime('%F %T')} saved")
                job.remove()
                if job.spec.small_disk:
                    small_disk.drop_unneeded_stages(job)

    def _train(self, job: Job, pass_turn: Callable[[], None] | None) -> None:
        trials, workspace = [Trial.from_json(member.trial) for member in job.spec.members], job.workspace
        if [trial.id for trial in trials] != job.ids:
            raise UserError("The model's code changed after this trial was queued. Run the command again.")
        if not job.spec.retrain and all(workspace.folder(trial.id).is_dir() for trial in trials):
            return
        if self.device != "cpu":
            check_gpu(self.device)
        dataset = data.load(trials[0].data)
        if dataset.checksum != trials[0].data_checksum:
            raise UserError("The data changed after this trial was queued. Run the command again.")
        job.drop_damaged_checkpoints()
        context = JobContext(self.device, job, trials[0], self.on_progress, pass_turn)
        with nullcontext() if job.spec.has_checkpoints else stop.at_once():
            outcomes = train_cohort(trials, dataset, context)
        if job.spec.small_disk:
            small_disk.keep_only_best_weights(job, trials, outcomes)
        provenance = cast(Provenance, job.spec.provenance)
        for trial, outcome in zip(trials, outcomes, strict=True):
            workspace.save_trial(trial, outcome, dataset, provenance, replace=job.spec.retrain)


def _after_error(job: Job, error: BaseException, alone: bool) -> None:
    if not alone:
        print("Trying again with the GPU to itself")
        job.update(status="queued", failures=1)
    elif not _is_out_of_memory(error):
        cause = f"{type(error).__name__}: {error}".partition("\n")[0][:300]
        job.update(status="failed", message=str(error) if isinstance(error, UserError) else cause)
    elif len(job.ids) > 1:
        print("Out of memory: trying again as two cohorts")
        job.split()
    else:
        job.update(status="failed", message="Out of memory, even as a cohort of one.")


def _is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    return isinstance(error, RuntimeError) and any(phrase in str(error) for phrase in _OUT_OF_MEMORY)


def _load_model_code(queue: Path) -> None:
    """Reads and imports it all at once, so that a file edited later cannot train under the old ids."""
    revision.cache_clear()
    for job in jobs_in(queue, "queued", "running"):
        sys.path += [folder for folder in job.spec.import_path if folder not in sys.path]
        with suppress(Exception):  # the job meets the same error, and reports it
            trial = Trial.from_json(job.spec.members[0].trial)
            if trial.id == job.ids[0]:
                _ = trial.stages  # which have a revision of their own
                for name in trial.model.classes():
                    import_module(name.rpartition(".")[0])


@contextmanager
def _torch_set_up(threads: int) -> Iterator[None]:
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
        warnings.filterwarnings("ignore", module=name)  # advice on a Trainer that the user did not set up
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # before the first product: the threads that it starts inherit this
    gc.freeze()  # collecting after a job need not walk through the libraries
    try:
        yield
    finally:
        gc.unfreeze()
        torch.set_flush_denormal(False)
        torch.set_num_threads(before)


@contextmanager
def _passing_on_warnings(launch: Path) -> Iterator[None]:
    """Our own warnings are for the user. Those of libraries stay in the job's log."""
    show = warnings.showwarning

    def pass_on(message: Warning | str, category: type[Warning], filename: str, *place: Any) -> None:
        show(message, category, filename, *place)
        if category is UserWarning and Path(filename).is_relative_to(PACKAGE):
            atomic.write_file(launch / f"{WARNING}{digest(str(message))[:12]}", str(message).encode())

    with warnings.catch_warnings():
        warnings.showwarning = cast(Any, pass_on)
        yield


class _Log(io.TextIOBase):
    """Never closes, since a library may keep the stream that it found when it was imported."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def write(self, text: str) -> int:
        with atomic.writing_to(self.path), self.path.open("a", encoding="utf-8") as file:
            return file.write(text)


@contextmanager
def _output_to(path: Path) -> Iterator[None]:
    log = cast(io.StringIO, _Log(path))
    with redirect_stdout(log), redirect_stderr(log):
        yield
