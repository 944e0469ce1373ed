"""What may be set under `cluster.`, and the workers that it comes to."""

import os
import shutil
from dataclasses import dataclass
from typing import Annotated, Literal

import psutil
from omegaconf import DictConfig, OmegaConf
from pydantic import BaseModel, ConfigDict, Field

from denoiselab.data.rows import memory_limit
from denoiselab.errors import UserError
from denoiselab.settings.checks import explained
from denoiselab.settings.model import Count, NonNegative, Positive
from denoiselab.settings.trial import Trial

GB = 2**30
Kind = Literal["local", "parallel", "slurm"]
_KINDS: dict[str, Kind] = {"BasicLauncher": "local", "JoblibLauncher": "parallel", "SlurmLauncher": "slurm"}


class Cluster(BaseModel):
    """conf/cluster/ explains each. The defaults serve a user who names Hydra's launcher directly."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    checkpoint_seconds: NonNegative = 120
    memory_gb: Positive | None = None
    gpu_memory_gb: Positive | None = None
    workers: Count | None = None
    partition: str | None = None
    account: str | None = None
    gpus: Annotated[int, Field(ge=0, le=1)] = 0  # a cohort never spans GPUs
    cpus: Count = 1
    minutes: Count = 60
    jobs_at_once: Count = 1


@dataclass(frozen=True)
class Hardware:
    kind: Kind
    devices: tuple[str, ...]  # one for each worker
    threads: int  # this and the bytes below are one worker's share
    memory: int
    gpu_memory: int
    checkpoint_seconds: float

    @property
    def workers(self) -> int:
        return len(self.devices)

    def on_gpu(self, trial: Trial) -> bool:
        return self.devices[0] != "cpu" and trial.model.family != "svm"

    def memory_for(self, trial: Trial) -> int:
        return self.gpu_memory if self.on_gpu(trial) else self.memory


def find_hardware(config: DictConfig) -> Hardware:
    with explained("cluster"):
        cluster = Cluster.model_validate(OmegaConf.to_container(config.cluster, resolve=True))
    kind = _KINDS.get(config.hydra.launcher._target_.rpartition(".")[2])
    if kind is None:
        raise UserError("This hydra/launcher is not supported: use cluster=local, parallel or slurm.")
    if kind == "slurm":
        return _on_slurm(cluster, config.device, config.hydra.launcher)
    if kind == "parallel" and config.hydra.launcher.n_jobs > 0:
        cluster.workers = cluster.workers or config.hydra.launcher.n_jobs
    return _on_this_machine(cluster, config.device, kind)


def _on_slurm(cluster: Cluster, device: str, launcher: DictConfig) -> Hardware:
    if cluster.memory_gb and cluster.memory_gb % 1:
        raise UserError(f"cluster.memory_gb={cluster.memory_gb}: on Slurm it must be a whole number.")
    if launcher.array_parallelism < 1:
        raise UserError("hydra.launcher.array_parallelism must be at least 1.")
    gpu = launcher.gpus_per_node or launcher.gpus_per_task or "gpu" in (launcher.gres or "")
    if device == "auto":
        device = "cuda" if gpu else "cpu"
    return Hardware(
        "slurm",
        (device,) * launcher.array_parallelism,
        launcher.cpus_per_task or cluster.cpus,
        int((launcher.mem_gb or cluster.memory_gb or 16) * GB),
        int((cluster.gpu_memory_gb or 16) * GB),
        cluster.checkpoint_seconds,
    )


def _on_this_machine(cluster: Cluster, device: str, kind: Kind) -> Hardware:
    from joblib import cpu_count

    gpus, usable = _gpus(device), cpu_count()  # within the affinity and a container's quota
    cores = min(usable, psutil.cpu_count(logical=False) or usable)
    asked = os.environ.get("OMP_NUM_THREADS", "")
    most_threads = int(asked) if asked.isdigit() else 0
    workers = 1 if kind == "local" else cluster.workers or len(gpus) or max(1, cores // (most_threads or 1))
    names = list(gpus) or ["cpu"]
    memory = cluster.memory_gb * GB if cluster.memory_gb else memory_limit()
    gpu_memory = cluster.gpu_memory_gb * GB if cluster.gpu_memory_gb else min(gpus.values(), default=0)
    devices = tuple(names[worker % len(names)] for worker in range(workers))
    return Hardware(
        kind,
        devices,
        max(1, min(cores // workers, most_threads or cores)),
        int(memory / workers),
        int(gpu_memory / devices.count(devices[0])),
        cluster.checkpoint_seconds,
    )


def _gpus(device: str) -> dict[str, int]:
    """Each GPU to use, with its memory. Importing torch takes seconds, so a driver is looked for first."""
    if device == "cpu" or (device == "auto" and not any(map(shutil.which, ("nvidia-smi", "rocm-smi")))):
        return {}
    import torch

    found = {
        f"cuda:{index}": torch.cuda.get_device_properties(index).total_memory
        for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
    }
    chosen = {name: size for name, size in found.items() if device in ("auto", "cuda", name)}
    if not chosen and device != "auto":
        raise UserError(f"device={device}, but torch sees {', '.join(found) or 'no GPU'}. Use device=auto.")
    return chosen
