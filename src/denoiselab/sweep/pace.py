"""How fast a device trains, to estimate durations."""

import time
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from denoiselab.settings.trial import Trial

if TYPE_CHECKING:
    import torch

_CORE_FP32, _CORE_BF16 = 115e9, 440e9  # FLOP/s of the core on which the other costs were profiled
_H100_PROCESSORS = 132


@dataclass(frozen=True)
class Pace:
    products: float  # FLOP/s in training
    scoring: float  # FLOP/s in the weights' own precision
    weight: float  # seconds in each step: to update one weight,
    weight_use: float  # to read it, for each matrix in the forward pass,
    unit: float  # for the pointwise work on one activity,
    layer: float  # and for the calls around one use of a matrix, whatever the number of members


def typical_pace(device: str, threads: int, trial: Trial) -> Pace:
    """A recent core's or an H100's. It needs no torch, and is the same on every machine."""
    bf16 = trial.precision in ("auto", "bf16")
    if device != "cpu" and trial.model.is_network:
        return _gpu(bf16, 1)
    return _cpu(_CORE_BF16 if bf16 else _CORE_FP32, _CORE_FP32, _CORE_FP32, threads)


def measured_pace(device: str, threads: int, trial: Trial) -> Pace:
    """This machine's: a CPU's products are timed on the spot, and a GPU is scaled from an H100."""
    import torch

    from denoiselab.training.build import members_of
    from denoiselab.training.precision import products_dtype, weights_dtype

    if not trial.model.is_network:
        fp32 = _flops(torch.float32)
        return _cpu(fp32, fp32, fp32, threads)
    products = products_dtype(trial.precision, members_of([trial.model], [0]), torch.device(device))
    if device == "cpu":
        return _cpu(_flops(products), _flops(weights_dtype(trial.precision)), _flops(torch.float32), threads)
    gpu = torch.cuda.get_device_properties(device)
    return _gpu(products == torch.bfloat16 and gpu.major >= 8, gpu.multi_processor_count / _H100_PROCESSORS)


def _gpu(bf16: bool, share: float) -> Pace:
    """From an H100's data sheet, for this share of its multiprocessors."""
    return Pace((4e14 if bf16 else 4e13) * share, 4e13 * share, 8e-12 / share, 5e-13 / share, 1e-11, 1e-5)


def _cpu(products: float, scoring: float, fp32: float, threads: int) -> Pace:
    """From one core's FLOP/s. Further threads help the products much, and the pointwise work less."""
    slowness = max(1, _CORE_FP32 / fp32) ** 0.5
    gain, pointwise = 0.8 * threads**0.8, 1e-9 * slowness / threads**0.5
    weight = 0.25 if products == scoring else 0.33
    return Pace(gain * products, gain * scoring, weight * pointwise, 0, pointwise, 4e-5 * slowness)


@cache
def _flops(dtype: "torch.dtype") -> float:
    """One thread, by the time that it had a core, so that other programs do not count."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    x, w = torch.ones(100, 784, dtype=dtype), torch.ones(784, 512, dtype=dtype)
    fastest, until = float("inf"), time.thread_time() + 0.1
    while (started := time.thread_time()) < until:
        x @ w
        fastest = min(fastest, time.thread_time() - started)
    torch.set_num_threads(threads)
    return 2 * x.numel() * 512 / fastest
