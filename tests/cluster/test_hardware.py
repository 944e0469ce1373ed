"""How a machine is divided among workers. The machine and its GPUs are mocks."""

import os
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

from denoiselab.cli import parse
from denoiselab.commands.train import make_plan
from denoiselab.errors import UserError
from denoiselab.launch.worker import _is_out_of_memory
from denoiselab.sweep import gpus, pace
from denoiselab.sweep.hardware import GB, find_hardware

LONG = ["model=dgsn", "data=mnist", "model.width=700", "model.epochs=500"]
MANY = [*LONG, "seed=range(40)"]


@pytest.fixture(autouse=True)
def _eight_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setattr("joblib.cpu_count", lambda: 16)
    monkeypatch.setattr("psutil.cpu_count", lambda logical: 8)
    monkeypatch.setattr("denoiselab.sweep.hardware.memory_limit", lambda: 64 * GB)
    gpus.check_gpu.cache_clear()
    yield
    gpus.check_gpu.cache_clear()


@pytest.fixture
def driver(tmp_path, monkeypatch):
    """An nvidia-smi that lists one GPU."""
    program = tmp_path / "nvidia-smi"
    program.write_text("#!/bin/sh\necho 'Tesla V100, 535.10'\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.fixture
def two_gpus(driver, monkeypatch):
    sizes = [SimpleNamespace(total_memory=size * GB) for size in (80, 40)]
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_properties", sizes.__getitem__)
    monkeypatch.setattr(torch.cuda, "set_device", lambda index: None)
    monkeypatch.setattr(torch, "ones", lambda size, device: torch.zeros(size))


def hardware(*overrides, workers_before=0):
    plan = make_plan(parse(["train", "-m", *overrides]))
    return find_hardware(plan.config, plan.trials, workers_before)


def division(*overrides, **options):
    found = hardware("device=cpu", *overrides, **options)
    return found.workers, found.threads, found.in_process


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        (MANY, (8, 1, False)),
        ([*LONG, "seed=0,1"], (2, 4, False)),
        (LONG, (1, 8, True)),
        ([*LONG, "cluster=parallel"], (1, 8, False)),
        ([*MANY, "cluster=local"], (1, 8, True)),
        ([*MANY, "cluster.workers=3"], (3, 2, False)),
        ([*LONG, "budget=1h"], (1, 8, False)),
        (["model=mlp", "model.width=8", "model.epochs=2", "seed=range(12)"], (1, 8, True)),
    ],
)
def test_each_core_gets_a_worker_as_far_as_the_trials_keep_them_busy(overrides, expected):
    assert division(*overrides) == expected


def test_trials_that_wait_for_one_long_stage_share_a_worker_with_every_core():
    shared = [
        "model=sda",
        "data=mnist",
        "model.pretrain_epochs=900",
        "model.epochs=2",
        "model.lr=0.1,0.2,0.3",
    ]
    assert division(*shared) == (1, 8, True)


def test_large_trials_get_fewer_workers_instead_of_a_refusal():
    workers, _, _ = division(*MANY, "cluster.memory_gb=4")
    assert 1 < workers < 4


def test_the_last_trial_of_an_interrupted_grid_keeps_its_threads():
    assert division(*LONG, workers_before=8) == (8, 1, False)


def test_a_limit_on_threads_holds_for_the_command_or_under_parallel_for_each_worker(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert (division(*MANY), division(*MANY, "cluster=parallel")) == ((2, 1, False), (4, 2, False))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert division(*MANY) == (1, 1, True)


def test_slurm_gets_one_job_for_tiny_trials_and_many_for_long_ones():
    assert hardware("model=mlp", "model.width=20,30,40", "seed=0,1,2", "cluster=slurm").workers == 1
    assert hardware(*MANY, "model.width=3000", "cluster=slurm", "cluster.jobs_at_once=5").workers == 5


@pytest.mark.parametrize(
    ("overrides", "devices", "threads", "gpu_gb"),
    [
        ([], ("cuda:0",), 8, 80),
        (["cluster=parallel"], ("cuda:0", "cuda:1"), 4, 40),
        (["cluster.workers=4"], ("cuda:0", "cuda:1") * 2, 2, 20),
        (["cluster=parallel", "device=cuda:0"], ("cuda:0",), 8, 80),
    ],
)
def test_workers_divide_the_gpus_their_memory_and_the_cores(two_gpus, overrides, devices, threads, gpu_gb):
    found = hardware(*MANY, *overrides)
    assert (found.devices, found.threads, found.gpu_memory) == (devices, threads, gpu_gb * GB)


def test_a_gpu_that_torch_does_not_find_is_refused_unless_it_was_hidden(driver, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(UserError, match=r"(?s)Tesla V100, driver 535\.10.*pip install.*device=cpu"):
        hardware(*LONG)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert hardware(*LONG).devices == ("cpu",)


def test_a_gpu_that_runs_no_kernel_is_refused(two_gpus, monkeypatch):
    def fail(size, device):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore.")

    monkeypatch.setattr(torch, "ones", fail)
    with pytest.raises(UserError, match=r"no kernel image .* device\.\nWheels"):
        hardware(*LONG)


def test_running_out_of_memory_on_a_mig_slice_is_recognised():
    assert _is_out_of_memory(RuntimeError('NVML_SUCCESS == r INTERNAL ASSERT FAILED at "Allocator.cpp":1'))
    assert not _is_out_of_memory(RuntimeError("CUDA error: an illegal memory access was encountered"))


def test_a_gpu_without_bf16_is_estimated_at_its_fp32_rate(monkeypatch):
    (trial,) = make_plan(parse(["train", *LONG])).trials

    def products(major, precision):
        gpu = SimpleNamespace(major=major, multi_processor_count=40)
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device: gpu)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (major, 0))
        return pace.measured_pace("cuda:0", 1, replace(trial, precision=precision)).products

    assert products(7, "auto") == products(7, "fp32") < products(8, "auto") / 5


def test_time_in_which_another_program_has_the_core_does_not_enter_the_estimate(monkeypatch):
    """Each product takes a millisecond of the thread's own time, whatever the wall clock says."""
    ticks = iter(range(10**6))
    monkeypatch.setattr(pace, "time", SimpleNamespace(thread_time=lambda: next(ticks) / 1000))
    assert pace._flops.__wrapped__(torch.float32) == pytest.approx(2 * 100 * 784 * 512 / 0.001)
