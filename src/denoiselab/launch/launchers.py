"""Starts a launch's workers on this machine, through Hydra's basic or joblib launcher."""

import copy
import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig, open_dict, read_write

from denoiselab.garbage import not_collecting
from denoiselab.launch.queues import release
from denoiselab.launch.signals import stop
from denoiselab.launch.supervisor import STOP_NOTICE, supervise
from denoiselab.settings.hydra_internals import launcher_context
from denoiselab.sweep.hardware import Hardware

_POOL_ATTEMPTS = 3


def run_here(config: DictConfig, hardware: Hardware, launch: Path, on_progress: Callable[[], None]) -> None:
    """Returns when the workers have ended."""
    context, config = hydra_setup(config, launch)
    queue = launch / "0"
    if hardware.in_process:
        task = partial(_in_process, queue, hardware, on_progress)
    else:
        task = partial(_supervised, queue, hardware)
        stop.notice = launch / STOP_NOTICE
    launcher: Any = Plugins.instance().instantiate_launcher(context, task, config)
    overrides = [[f"worker={worker}"] for worker in range(hardware.workers)]
    if hardware.kind == "local":
        results = launcher.launch(overrides, initial_job_idx=0)
    else:
        results = _launch_pool(launcher, overrides, queue)
    for result in results:
        _ = result.return_value  # raises what the job raised


class _FrozenLoader:
    """Stands in for Hydra's config loader, which would compose the YAML files again for every job."""

    def load_sweep_config(self, config: DictConfig, overrides: list[str]) -> DictConfig:
        config = copy.deepcopy(config)
        with open_dict(config):
            config.merge_with_dotlist(overrides)
        return config


def hydra_setup(config: DictConfig, launch: Path) -> tuple[HydraContext, DictConfig]:
    """With these, Hydra's launcher writes no files, sets up no logging and changes no directory."""
    config = copy.deepcopy(config)
    with read_write(config.hydra), open_dict(config.hydra):
        config.hydra.sweep.dir, config.hydra.sweep.subdir = str(launch).replace("${", r"\${"), "."
        config.hydra.hydra_logging = config.hydra.job_logging = {"root": None}
        config.hydra.output_subdir, config.hydra.job.chdir = None, False
    return launcher_context(_FrozenLoader(), config), config


def _in_process(queue: Path, hardware: Hardware, on_progress: Callable[[], None], config: DictConfig) -> None:
    with not_collecting():  # during these imports it takes a second, and finds nothing
        from denoiselab.launch.worker import Worker

    Worker(queue, hardware.devices[0], hardware.threads, on_progress=on_progress).run()


def _supervised(queue: Path, hardware: Hardware, config: DictConfig) -> None:
    with stop.listening():
        supervise(queue, hardware.devices[config.worker], hardware.threads)


def _launch_pool(launcher: Any, overrides: list[list[str]], queue: Path) -> Sequence[Any]:
    """joblib runs a single job in this process."""
    from joblib.externals.loky import BrokenProcessPool

    launcher.joblib |= {"n_jobs": len(overrides), "batch_size": 1}
    launcher.joblib |= {"initializer": _follow_launcher, "initargs": (os.getpid(),)}
    for _ in range(_POOL_ATTEMPTS):
        # When one of joblib's own processes dies, it ends all. The jobs resume from their checkpoints.
        with suppress(BrokenProcessPool):
            return launcher.launch(overrides, initial_job_idx=0)
        release(queue)
    return []


def _follow_launcher(launcher: int) -> None:
    """Left to themselves, joblib's processes would train on after their launcher was killed."""

    def exit_when_orphaned() -> None:
        while os.getppid() == launcher:
            time.sleep(0.2)
        os._exit(1)

    for number in (signal.SIGINT, signal.SIGHUP):  # the launcher gets these too, and passes them on
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=exit_when_orphaned, daemon=True).start()
