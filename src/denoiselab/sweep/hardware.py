"""What may be set under `cluster.`, and the workers that it comes to."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

import psutil
from omegaconf import DictConfig, OmegaConf
from pydantic import BaseModel, ConfigDict, Field, StrictBool

from denoiselab.data.rows import memory_limit
from denoiselab.errors import UserError
from denoiselab.settings.checks import explained
from denoiselab.settings.model import Count, NonNegative, Positive
from denoiselab.settings.trial import Trial
from denoiselab.sweep import estimate
from denoiselab.sweep.gpus import find_gpus
from denoiselab.sweep.pace import typical_pace

GB = 2**30
FILL = 0.6  # of a worker's memory: a cohort's peak may be 1.5 times its estimate
Kind = Literal["local", "parallel", "slurm"]
_KINDS: dict[str, Kind] = {"BasicLauncher": "local", "JoblibLauncher": "parallel", "SlurmLauncher": "slurm"}
_LIBRARIES = 0.8 * GB  # the memory of a worker that has only imported them, and the compiler
_WORTH_A_PROCESS, _WORTH_A_SLURM_JOB = 5, 120  # seconds of training


class Cluster(BaseModel):
    """conf/cluster/ explains each. The defaults serve a user who names Hydra's launcher directly."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    checkpoint_seconds: NonNegative = 120
    memory_gb: Positive | None = None
    gpu_memory_gb: Positive | None = None
    workers: Count | None = None
    streams: Annotated[int, Field(ge=1, le=8)] = 4
    partition: str | None = None
    account: str | None = None
    gpus: Annotated[int, Field(ge=0, le=1)] = 0  # a cohort never spans GPUs
    cpus: Count = 1
    minutes: Count = 60
    jobs_at_once: Count = 1
    wait: StrictBool = True


@dataclass(frozen=True)
class Hardware:
    kind: Kind  # of Hydra's launcher
    devices: tuple[str, ...]  # one for each worker
    threads: int  # this and the bytes below are one worker's share
    memory: int
    gpu_memory: int
    checkpoint_seconds: float
    streams: int = 1  # the most cohorts that a worker trains side by side on its GPU
    in_process: bool = False  # the only worker is the command itself
    wait: bool = True  # for Slurm's jobs

    @property
    def workers(self) -> int:
        return len(self.devices)

    def on_gpu(self, trial: Trial) -> bool:
        return self.devices[0] != "cpu" and trial.model.is_network

    def memory_for(self, trial: Trial) -> int:
        return self.gpu_memory if self.on_gpu(trial) else self.memory


def find_hardware(config: DictConfig, trials: Sequence[Trial], workers_before: int = 0) -> Hardware:
    """Resumed trials keep their `workers_before`, and so their threads, which can change how sums round."""
    with explained("cluster"):
        cluster = Cluster.model_validate(OmegaConf.to_container(config.cluster, resolve=True))
    kind = _KINDS.get(config.hydra.launcher._target_.rpartition(".")[2])
    if kind is None:
        raise UserError("This hydra/launcher is not supported: use cluster=auto, local, parallel or slurm.")
    if kind == "slurm":
        return _on_slurm(cluster, config, trials, workers_before)
    if kind == "local":
        cluster.workers = 1
    elif config.hydra.launcher.n_jobs > 0:
        cluster.workers = cluster.workers or config.hydra.launcher.n_jobs
    return _on_this_machine(cluster, config, kind, trials, workers_before)


def _on_slurm(cluster: Cluster, config: DictConfig, trials: Sequence[Trial], before: int) -> Hardware:
    launcher, device = config.hydra.launcher, config.device
    if cluster.memory_gb and cluster.memory_gb % 1:
        raise UserError(f"cluster.memory_gb={cluster.memory_gb}: on Slurm it must be a whole number.")
    if launcher.array_parallelism < 1:
        raise UserError("hydra.launcher.array_parallelism must be at least 1.")
    gpu = launcher.gpus_per_node or launcher.gpus_per_task or "gpu" in (launcher.gres or "")
    if device == "auto":
        device = "cuda" if gpu else "cpu"
    useful = max(before, _useful_workers(trials, device, _WORTH_A_SLURM_JOB))
    return Hardware(
        "slurm",
        (device,) * (cluster.workers or min(launcher.array_parallelism, useful)),
        launcher.cpus_per_task or cluster.cpus,
        int((launcher.mem_gb or cluster.memory_gb or 16) * GB),
        int((cluster.gpu_memory_gb or 16) * GB),
        cluster.checkpoint_seconds,
        cluster.streams,
        wait=cluster.wait,
    )


def _on_this_machine(
    cluster: Cluster, config: DictConfig, kind: Kind, trials: Sequence[Trial], before: int
) -> Hardware:
    from joblib import cpu_count

    automatic = config.hydra.runtime.choices.get("cluster") == "auto" and not cluster.workers
    only_svms = not any(trial.model.is_network for trial in trials)
    gpus = {} if only_svms and config.device == "auto" else find_gpus(config.device)
    names = list(gpus)[: 1 if automatic else None] or ["cpu"]
    usable = cpu_count()  # within the affinity and a container's quota
    cores = min(usable, psutil.cpu_count(logical=False) or usable)
    asked = os.environ.get("OMP_NUM_THREADS", "")
    most_threads = int(asked) if asked.isdigit() else 0
    if automatic:  # the limit is the whole command's, as for any other program
        cores, most_threads = min(cores, most_threads or cores), 0
    memory = int(cluster.memory_gb * GB) if cluster.memory_gb else memory_limit()
    if not (workers := cluster.workers):
        most = len(names) if gpus else min(cores // (most_threads or 1), _fitting_workers(trials, memory))
        workers = max(1, min(most, before or _useful_workers(trials, names[0], _WORTH_A_PROCESS)))
    gpu_memory = (
        cluster.gpu_memory_gb * GB if cluster.gpu_memory_gb else min(gpus.get(name, 0) for name in names)
    )
    devices = tuple(names[worker % len(names)] for worker in range(workers))
    return Hardware(
        kind,
        devices,
        max(1, min(cores // workers, most_threads or cores)),
        memory // workers,
        int(gpu_memory / devices.count(devices[0])),
        cluster.checkpoint_seconds,
        cluster.streams,
        # Under a budget the worker is a child process, which can be killed in the middle of a long step.
        in_process=workers == 1 and (automatic or kind == "local") and config.get("budget") is None,
    )


def _useful_workers(trials: Sequence[Trial], device: str, least_seconds: float) -> int:
    """Each must have enough to do, and none can be quicker than the longest trial with its stages."""
    pace, groups = partial(typical_pace, device, 1), estimate.by_shape(trials)
    total = sum(estimate.seconds(groups, pace))
    longest = max(estimate.seconds([group[:1]], pace)[0] for group in groups)
    return max(1, min(round(total / longest), int(total / least_seconds)))


def _fitting_workers(trials: Sequence[Trial], memory: int) -> int:
    largest = max(estimate.memory(group[:1]) for group in estimate.by_shape(trials))
    return int(memory / (largest / FILL + _LIBRARIES))
