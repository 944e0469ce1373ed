"""Submits a Slurm array, and runs in its jobs. All use of submitit and of Hydra's plug-in for it is here."""

import io
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stderr
from functools import partial
from pathlib import Path
from typing import Any, cast

import submitit
from hydra.core.singleton import Singleton
from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf
from hydra_plugins.hydra_submitit_launcher.submitit_launcher import SlurmLauncher
from omegaconf import DictConfig, OmegaConf
from submitit.core.utils import FailedJobError

from denoiselab.errors import UserError
from denoiselab.launch import slurm
from denoiselab.launch.launchers import hydra_setup
from denoiselab.launch.queues import release
from denoiselab.launch.signals import stop
from denoiselab.launch.supervisor import supervise
from denoiselab.sweep.hardware import Hardware


def submit(config: DictConfig, hardware: Hardware, launch: Path, queues: int) -> str:
    """Returns the array's id. Hydra's own `launch` returns none, and waits through Slurm's accounting."""
    context, config = hydra_setup(config, launch)
    options = config.hydra.launcher
    options.signal_delay_s = min(options.signal_delay_s, options.timeout_min * 60 // 4)
    launcher = _Launcher(**options)
    task = partial(_on_node, launch, hardware, options.signal_delay_s)
    launcher.setup(hydra_context=context, task_function=task, config=config)
    state = Singleton.get_state()
    calls = [([f"worker={index}"], "hydra.sweep.dir", index, str(index), state) for index in range(queues)]
    try:
        # submitit echoes the errors that it also raises.
        with _outside_allocation(), redirect_stderr(io.StringIO()):
            jobs = _executor(launcher.params, launch).map_array(launcher, *zip(*calls))
    except FailedJobError as error:
        reason = " ".join(str(error).replace("sbatch: error:", "").split())
        raise UserError(f"Slurm refused the jobs: {reason}\nCheck the settings under cluster.") from None
    return jobs[0].job_id.partition("_")[0]


class _Launcher(SlurmLauncher):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return super().__call__(*arguments, **options).return_value  # so that Slurm sees an error as one


def _executor(settings: dict[str, Any], launch: Path) -> submitit.AutoExecutor:
    options = {key: value for key, value in settings.items() if value is not None}
    options["name"] = slurm.job_name(launch.name)
    options["additional_parameters"] = {"requeue": True} | options["additional_parameters"]
    options["gpus_per_node"] = options.get("gpus_per_node") or None  # Slurm refuses a count of 0
    if "cpus_per_task" in options:  # the srun of Slurm 22.05 does not inherit it
        options["srun_args"] = [f"--cpus-per-task={options['cpus_per_task']}"]
    del options["_target_"], options["submitit_folder"]
    executor = submitit.AutoExecutor(
        slurm.logs(launch), cluster="slurm", slurm_max_num_timeout=options.pop("max_num_timeout")
    )
    common = set(OmegaConf.structured(BaseQueueConf))
    executor.update_parameters(
        **{key if key in common else f"slurm_{key}": value for key, value in options.items()}
    )
    return executor


@contextmanager
def _outside_allocation() -> Iterator[None]:
    """New jobs would inherit the variables that describe the allocation from which they were submitted.

    submitit's `clean_env` also drops SLURM_CONF and the user's own SBATCH_ settings, so these are put back.
    """
    kept = {name: value for name, value in os.environ.items() if name.startswith(("SLURM_CONF", "SBATCH_"))}
    with submitit.helpers.clean_env() if "SLURM_JOB_ID" in os.environ else nullcontext():
        os.environ.update(kept)
        yield


def _on_node(launch: Path, hardware: Hardware, warning_seconds: int, config: DictConfig) -> None:
    requeue = cast(Callable[[int, None], None], signal.getsignal(signal.SIGUSR2))  # submitit's handler
    queue = launch / str(config.worker)
    with stop.listening():
        release(queue)  # this Slurm job may have been killed and requeued
        ended = supervise(queue, hardware.devices[0], hardware.threads, patience=warning_seconds * 0.75)
        if not ended and slurm.still_runs(submitit.JobEnvironment().job_id):
            requeue(signal.SIGUSR2, None)
