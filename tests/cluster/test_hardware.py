"""How a machine is divided among workers. The GPUs are mocks."""

from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import torch
from omegaconf import OmegaConf

from denoiselab.launch.launchers import _free_device
from denoiselab.sweep.hardware import GB, find_hardware


@pytest.fixture(autouse=True)
def _eight_cores_and_two_gpus(monkeypatch):
    sizes = [SimpleNamespace(total_memory=size * GB) for size in (80, 40)]
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setattr("joblib.cpu_count", lambda: 16)
    monkeypatch.setattr("psutil.cpu_count", lambda logical: 8)
    monkeypatch.setattr("shutil.which", lambda program: program)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_properties", sizes.__getitem__)


def parallel(device="auto", workers=None):
    hydra = {"launcher": {"_target_": "JoblibLauncher", "n_jobs": -1}}
    return find_hardware(
        OmegaConf.create({"device": device, "cluster": {"workers": workers}, "hydra": hydra})
    )


@pytest.mark.parametrize(
    ("device", "workers", "devices", "threads", "gpu_gb"),
    [
        ("auto", None, ("cuda:0", "cuda:1"), 4, 40),
        ("auto", 4, ("cuda:0", "cuda:1") * 2, 2, 20),
        ("cuda:0", None, ("cuda:0",), 8, 80),
        ("cpu", None, ("cpu",) * 8, 1, 0),
        ("cpu", 3, ("cpu",) * 3, 2, 0),
    ],
)
def test_workers_divide_the_gpus_their_memory_and_the_cores(device, workers, devices, threads, gpu_gb):
    hardware = parallel(device, workers)
    assert (hardware.devices, hardware.threads, hardware.gpu_memory) == (devices, threads, gpu_gb * GB)


def test_a_limit_on_threads_holds_for_each_worker(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert (parallel("cpu").workers, parallel("cpu").threads, parallel().threads) == (4, 2, 2)


def test_a_job_takes_the_gpu_that_no_other_job_holds(tmp_path):
    hardware = parallel()
    with ExitStack() as first:
        assert first.enter_context(_free_device(tmp_path, hardware)) == "cuda:0"
        with _free_device(tmp_path, hardware) as second:
            first.close()
            with _free_device(tmp_path, hardware) as third:
                assert (second, third) == ("cuda:1", "cuda:0")
