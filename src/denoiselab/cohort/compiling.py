"""A long phase's whole step, with its backward pass and its update, is compiled into fused kernels.

Only the matrix products stay as they are. Compiling takes seconds, so short phases do without it.
"""

import os
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor

from denoiselab.cohort.state import restoring
from denoiselab.errors import UserError

Step = Callable[..., None]

SWITCH = "DENOISELAB_COMPILE"
_LEAST_WORK = {"cpu": 1e13, "cuda": 5e14}  # FLOPs: about half a minute without compiling
_OPTIONS: dict[str, dict[str, Any]] = {
    # C++ around the kernels spares each a call from Python, and one file compiles faster than many.
    "cpu": {"cpp_wrapper": True, "compile_threads": 1},
    # Neither may choose by timing, or a resumed trial could round differently.
    "cuda": {"shape_padding": False, "deterministic": True},
}


def is_worth_compiling(flops: float, device: torch.device) -> bool:
    """`flops` are the whole phase's, and never what is left, so that a resumed phase decides as before."""
    choice = os.environ.get(SWITCH) or "auto"
    if choice not in ("auto", "always", "never"):
        raise UserError(f"{SWITCH}={choice} is unknown: use auto, always or never.")
    if choice == "never" or device.type not in _LEAST_WORK:
        return False
    return choice == "always" or flops >= _LEAST_WORK[device.type]


def compiled(step: Step, inputs: Sequence[Tensor], state: Sequence[Tensor]) -> Step:
    """`step`, for inputs of just these shapes. `state` is all that it changes, and is left as it was."""
    from torch.fx.experimental.proxy_tensor import make_fx

    try:
        with restoring(state):
            traced = make_fx(lambda *tensors: step(*tensors))(*inputs)  # it miscounts a method's arguments
            options = _OPTIONS[state[0].device.type]
            fused = torch.no_grad()(torch.compile(traced, fullgraph=True, dynamic=False, options=options))
            fused(*inputs)
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        _warn_once(str(error).strip().partition("\n")[0])
        return step
    return fused


@cache
def _warn_once(cause: str) -> None:
    needs = "a C++ compiler and Python's headers"
    warnings.warn(
        f"Training is slower, since its step cannot be compiled. That needs {needs}. {cause}", stacklevel=2
    )
