"""Which numbers the weights and the products use."""

import torch

from denoiselab.cohort import Members

_DTYPES = {"bf16": torch.bfloat16, "fp32": torch.float32, "fp64": torch.float64}


def weights_dtype(precision: str) -> torch.dtype:
    return torch.float64 if precision == "fp64" else torch.float32


def products_dtype(precision: str, members: Members, device: torch.device) -> torch.dtype:
    """`auto` is bf16 where the hardware has it and the products are large enough to gain from it."""
    if members.dtype == torch.float64 or precision != "auto":
        return members.dtype if precision == "auto" else _DTYPES[precision]
    if device.type == "cuda":
        gains = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        settings = members.settings[0]
        hidden = settings["family"] != "dgsn" or settings["depth"] > 1  # or else the width means nothing
        batch, width = settings["batch_size"], settings["width"]
        large = hidden and ((batch >= 32 and width >= 128) or (batch >= 8 and width >= 512))
        gains = large and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if gains else torch.float32


def precision_name(dtype: torch.dtype) -> str:
    return next(name for name, known in _DTYPES.items() if known == dtype)
