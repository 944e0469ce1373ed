"""How fast a device trains, to estimate a sweep's duration. A CPU's products are timed on the spot."""

import time
from dataclasses import dataclass
from functools import cache

import torch

from denoiselab.settings.trial import Trial
from denoiselab.training.build import members_of
from denoiselab.training.precision import products_dtype, weights_dtype


@dataclass(frozen=True)
class Pace:
    products: float  # FLOP/s in training
    scoring: float  # FLOP/s in the weights' own precision
    weight: float  # seconds in each step: to update one weight,
    weight_use: float  # to read it, for each matrix in the forward pass,
    unit: float  # for the pointwise work on one activity,
    layer: float  # and for the calls around one use of a matrix, whatever the number of members


def pace_of(trial: Trial, device: str) -> Pace:
    if trial.model.family == "svm":
        return _cpu(torch.float32, torch.float32)
    if device != "cpu":
        return _gpu(trial.precision in ("auto", "bf16"))
    products = products_dtype(trial.precision, members_of([trial.model], [0]), torch.device("cpu"))
    return _cpu(products, weights_dtype(trial.precision))


@cache
def _gpu(bf16: bool) -> Pace:
    """From an H100's data sheet, as a cluster's GPUs cannot be timed from its login node."""
    share = 1.0
    if torch.cuda.is_available():
        share = torch.cuda.get_device_properties(0).multi_processor_count / 132
    return Pace((4e14 if bf16 else 4e13) * share, 4e13 * share, 8e-12 / share, 5e-13 / share, 1e-11, 1e-5)


@cache
def _cpu(products: torch.dtype, weights: torch.dtype) -> Pace:
    """The rest was profiled on a core whose fp32 products run at 115 GFLOP/s, and is scaled by that."""
    threads = torch.get_num_threads()
    slowness = max(1, 115e9 * threads / _flops(torch.float32)) ** 0.5
    spread = 1e-9 * slowness / threads**0.5
    weight = 0.25 if products == weights else 0.45
    return Pace(
        0.8 * _flops(products), 0.8 * _flops(weights), weight * spread, 0, 2 * spread, 4e-5 * slowness
    )


@cache
def _flops(dtype: torch.dtype) -> float:
    members = torch.get_num_threads()
    x, w = torch.ones(members, 100, 784, dtype=dtype), torch.ones(members, 784, 256, dtype=dtype)
    fastest, until = float("inf"), time.perf_counter() + 0.1
    while (started := time.perf_counter()) < until:
        torch.bmm(x, w)
        fastest = min(fastest, time.perf_counter() - started)
    return 2 * x.numel() * 256 / fastest
