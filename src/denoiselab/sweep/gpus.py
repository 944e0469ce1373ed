"""Finds this machine's GPUs. One that is there, but that torch cannot use, is an error."""

import os
import shutil
import subprocess
from functools import cache

from denoiselab.errors import UserError


def find_gpus(device: str) -> dict[str, int]:
    """Each GPU to use, with its memory. Importing torch takes seconds, so a driver is looked for first."""
    if device == "cpu" or (device == "auto" and not any(map(shutil.which, ("nvidia-smi", "rocm-smi")))):
        return {}
    import torch

    found = {
        f"cuda:{index}": torch.cuda.get_device_properties(index).total_memory
        for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
    }
    if not found and _nvidia_gpus():
        raise _unusable("torch finds no device")
    chosen = {name: size for name, size in found.items() if device in ("auto", "cuda", name)}
    if chosen:
        check_gpu(next(iter(chosen)))
    elif device != "auto":
        raise UserError(f"device={device}, but torch sees {', '.join(found) or 'no GPU'}. Use device=auto.")
    return chosen


@cache
def check_gpu(device: str) -> None:
    """Makes it the current device and runs one kernel, since torch also lists GPUs that it has none for."""
    import torch

    try:
        torch.cuda.set_device(torch.device(device).index or 0)
        torch.ones(2, device=device).sum().item()
    except (RuntimeError, AssertionError, AttributeError) as error:  # the last two from a build for CPUs
        raise _unusable(str(error).partition("\n")[0]) from None


def _nvidia_gpus() -> str:
    """What the driver says of its GPUs, or of its own fault. Empty if there are none, or they are hidden."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not shutil.which("nvidia-smi"):
        return ""
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True)
    if answer.returncode and "mismatch" not in answer.stdout:
        return ""
    return answer.stdout.partition("\n")[0].replace(", ", ", driver ")


def _unusable(cause: str) -> UserError:
    import torch

    return UserError(
        f"torch {torch.__version__} cannot use the GPU ({_nvidia_gpus() or 'none listed'}): {cause}.\n"
        "Wheels for CUDA 13 need driver 580 and compute capability 7.5. For older ones, run `pip install"
        " --force-reinstall torch --index-url https://download.pytorch.org/whl/cu126`. Or say device=cpu."
    )
