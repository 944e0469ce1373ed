"""Trains a chain's jobs, one after another, and saves their trials. It never imports MLflow."""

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
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import cast

import torch

from denoiselab import data
from denoiselab.errors import UserError
from denoiselab.launch.checkpoints import JobContext
from denoiselab.launch.jobs import Job, waiting_in
from denoiselab.launch.liveness import launches_sharing_this_host
from denoiselab.launch.signals import Stopped, stop
from denoiselab.settings.revisions import revision
from denoiselab.settings.trial import Trial
from denoiselab.training.assessment import train_cohort
from denoiselab.workspace import Provenance, Workspace, atomic


def train_chain(chain: Path, device: str, on_job: Callable[[Job], None] = lambda job: None) -> None:
    """Returns when no job is left, or at a signal. Only a full or read-only disk raises."""
    workspace = Workspace.open(chain.parents[2])
    with _prepared(device):
        share_cores = partial(_share_cores, workspace, torch.get_num_threads())
        _load_model_code(chain)
        while not stop.signal and (job := next(waiting_in(chain), None)):
            on_job(job)
            with atomic.writing_to(workspace.root), _output_to(job.log):
                _attempt(workspace, job, device, share_cores)
            gc.collect()  # a trainer and its module refer to each other
            torch.cuda.empty_cache()


def _attempt(workspace: Workspace, job: Job, device: str, share_cores: Callable[[], None]) -> None:
    job.update(status="running", started=time.time())
    share_cores()
    where = f"{platform.node()}, process {os.getpid()}, {device}, {torch.get_num_threads()} threads"
    print(f"{time.strftime('%F %T')} on {where}: trials", *job.ids)
    try:
        _train(workspace, job, device, share_cores)
    except atomic.WriteError:
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, Stopped) or (stop.signal and isinstance(error, SystemExit)):
            job.update(status="queued")
            return
        traceback.print_exc()
        if not _is_out_of_memory(error):
            job.update(status="failed", message=_cause(error))
        elif len(job.ids) > 1:
            print("Out of memory: trying again as two cohorts")
            job.split()
        else:
            job.update(status="failed", message="Out of memory, even as a cohort of one.")
    else:
        print(f"{time.strftime('%F %T')} saved")
        job.remove()


def _train(workspace: Workspace, job: Job, device: str, share_cores: Callable[[], None]) -> None:
    trials = [Trial.from_json(member.trial) for member in job.spec.members]
    if [trial.id for trial in trials] != job.ids:
        raise UserError("The model's code changed after this trial was queued. Run the command again.")
    if not job.spec.retrain and all(workspace.folder(trial.id).is_dir() for trial in trials):
        return
    dataset = data.load(trials[0].data)
    if dataset.checksum != trials[0].data_checksum:
        raise UserError("The data changed after this trial was queued. Run the command again.")
    for message in job.drop_damaged_checkpoints():
        print(message)
    with stop.at_once() if trials[0].model.family == "svm" else nullcontext():
        outcomes = train_cohort(trials, dataset, JobContext(device, workspace, job, trials[0], share_cores))
    provenance = cast(Provenance, job.spec.provenance)
    for trial, outcome in zip(trials, outcomes, strict=True):
        workspace.save_trial(trial, outcome, dataset, provenance, replace=job.spec.retrain)


def _is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    phrases = ("DefaultCPUAllocator", "out of memory", "ALLOC_FAILED")
    return isinstance(error, RuntimeError) and any(phrase in str(error) for phrase in phrases)


def _cause(error: BaseException) -> str:
    if isinstance(error, UserError):
        return str(error)
    return f"{type(error).__name__}: {error}".partition("\n")[0][:300]


def _load_model_code(chain: Path) -> None:
    """Reads and imports it all at once, so that a file edited later cannot train under the old ids."""
    revision.cache_clear()
    for job in waiting_in(chain):
        sys.path += [folder for folder in job.spec.import_path if folder not in sys.path]
        with suppress(Exception):  # the job meets the same error, and reports it
            trial = Trial.from_json(job.spec.members[0].trial)
            if trial.id == job.ids[0]:
                _ = trial.stages  # which have a revision of their own
                for name in trial.model.classes():
                    import_module(name.rpartition(".")[0])


def _share_cores(workspace: Workspace, threads: int) -> None:
    """Two launches that each take every core of a machine run many times slower than with half each."""
    share = max(1, threads // max(1, launches_sharing_this_host(workspace)))
    if share != torch.get_num_threads():
        torch.set_num_threads(share)


@contextmanager
def _prepared(device: str) -> Iterator[None]:
    if device.startswith("cuda:"):
        torch.cuda.set_device(device)
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
        warnings.filterwarnings("ignore", module=name)  # advice on a Trainer that the user did not set up
    threads = torch.get_num_threads()
    torch.set_flush_denormal(True)  # before the first product: the threads that it starts inherit this
    gc.freeze()  # collecting after a job need not walk through the libraries
    try:
        yield
    finally:
        gc.unfreeze()
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)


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
