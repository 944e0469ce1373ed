"""Hands a launch's chains to Hydra's basic, joblib or submitit launcher: one Hydra job for each chain."""

import copy
import io
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, suppress
from functools import partial
from pathlib import Path
from typing import Any, cast

import psutil
from filelock import FileLock, Timeout
from hydra._internal.callbacks import Callbacks
from hydra.core.plugins import Plugins
from hydra.core.singleton import Singleton
from hydra.types import HydraContext
from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf
from hydra_plugins.hydra_submitit_launcher.submitit_launcher import SlurmLauncher
from omegaconf import DictConfig, OmegaConf, open_dict, read_write

from denoiselab.errors import UserError
from denoiselab.launch import slurm
from denoiselab.launch.signals import stop
from denoiselab.launch.supervisor import STOP_NOTICE, supervise
from denoiselab.sweep.hardware import Hardware

_POOL_ATTEMPTS = 3


def run_chains(config: DictConfig, hardware: Hardware, launch: Path, chains: int) -> str | None:
    """Returns when the chains have run or, on Slurm, with the array's id once they are queued."""
    config = _for_launcher(config, launch)
    context = HydraContext(cast(Any, _FrozenLoader()), Callbacks(config))
    overrides = [[f"chain={chain}"] for chain in range(chains)]
    if hardware.kind == "slurm":
        options = config.hydra.launcher
        options.signal_delay_s = min(options.signal_delay_s, options.timeout_min * 60 // 4)
        submitter = _Submitter(**options)
        task = partial(_on_node, launch, hardware, options.signal_delay_s)
        submitter.setup(hydra_context=context, task_function=task, config=config)
        return submitter.submit(overrides, launch)
    task = partial(_in_process if hardware.kind == "local" else _in_pool, launch, hardware)
    launcher: Any = Plugins.instance().instantiate_launcher(context, task, config)
    if hardware.kind == "local":
        results = launcher.launch(overrides, initial_job_idx=0)
    else:
        stop.notice = launch / STOP_NOTICE
        results = _launch_pool(launcher, overrides, min(chains, hardware.workers))
    for result in results:
        _ = result.return_value  # raises what the job raised
    return None


class _FrozenLoader:
    """Stands in for Hydra's config loader, which would compose the YAML files again for every job."""

    def load_sweep_config(self, config: DictConfig, overrides: list[str]) -> DictConfig:
        config = copy.deepcopy(config)
        with open_dict(config):
            config.merge_with_dotlist(overrides)
        return config


def _for_launcher(config: DictConfig, launch: Path) -> DictConfig:
    config = copy.deepcopy(config)
    with read_write(config.hydra), open_dict(config.hydra):
        config.hydra.sweep.dir, config.hydra.sweep.subdir = str(launch).replace("${", r"\${"), "."
        config.hydra.hydra_logging = config.hydra.job_logging = {"root": None}
        config.hydra.output_subdir, config.hydra.job.chdir = None, False
    return config


def _in_process(launch: Path, hardware: Hardware, config: DictConfig) -> None:
    from denoiselab.launch.worker import train_chain

    train_chain(launch / str(config.chain), hardware.devices[0])


def _launch_pool(launcher: Any, overrides: list[list[str]], workers: int) -> Sequence[Any]:
    from joblib.externals.loky import BrokenProcessPool

    launcher.joblib |= {"n_jobs": workers, "batch_size": 1}
    launcher.joblib |= {"initializer": _follow_launcher, "initargs": (os.getpid(),)}
    for _ in range(_POOL_ATTEMPTS):
        # When one of joblib's own processes dies, it ends all. The chains resume from their checkpoints.
        with suppress(BrokenProcessPool):
            return launcher.launch(overrides, initial_job_idx=0)
    return []


def _follow_launcher(launcher: int) -> None:
    """Left to themselves, joblib's processes would train on after their launcher was killed."""

    def exit_when_orphaned() -> None:
        while psutil.Process().ppid() == launcher:
            threading.Event().wait(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # while idle; the launcher gets Ctrl-C too
    threading.Thread(target=exit_when_orphaned, daemon=True).start()


def _in_pool(launch: Path, hardware: Hardware, config: DictConfig) -> None:
    with stop.listening(), _free_device(launch, hardware) as device:
        supervise(launch / str(config.chain), device, hardware.threads)


@contextmanager
def _free_device(launch: Path, hardware: Hardware) -> Iterator[str]:
    """joblib assigns no GPUs. It runs no more jobs at once than there are workers, so one is free."""
    for worker, device in enumerate(hardware.devices):
        with suppress(Timeout), FileLock(launch / f"worker{worker}.lock", blocking=False):
            yield device
            return


def _on_node(launch: Path, hardware: Hardware, warning_seconds: int, config: DictConfig) -> None:
    import submitit

    requeue = cast(Callable[[int, None], None], signal.getsignal(signal.SIGUSR2))  # submitit's handler
    with stop.listening():
        chain = launch / str(config.chain)
        ended = supervise(chain, hardware.devices[0], hardware.threads, patience=warning_seconds * 0.75)
        if not ended and slurm.still_runs(submitit.JobEnvironment().job_id):
            requeue(signal.SIGUSR2, None)


class _Submitter(SlurmLauncher):
    """Hydra's `launch` blocks on the results through Slurm's accounting, and returns no job ids."""

    def submit(self, overrides: list[list[str]], launch: Path) -> str:
        import submitit

        options = {key: value for key, value in self.params.items() if value is not None}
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
        state = Singleton.get_state()
        calls = [
            (chain, "hydra.sweep.dir", index, str(index), state) for index, chain in enumerate(overrides)
        ]
        try:
            with redirect_stderr(io.StringIO()):  # submitit echoes the errors that it also raises
                jobs = executor.map_array(self, *zip(*calls))
        except submitit.core.utils.FailedJobError as error:
            reason = " ".join(str(error).replace("sbatch: error:", "").split())
            raise UserError(f"Slurm refused the jobs: {reason}\nCheck the settings under cluster.") from None
        return jobs[0].job_id.partition("_")[0]

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return super().__call__(*arguments, **options).return_value  # so that Slurm sees an error as one
