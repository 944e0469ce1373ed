"""How well a trial fills gaps: the measure by which `best` reconstructs and samples."""

from typing import Any

import numpy as np
import torch

from denoiselab.data import Dataset, Encoding
from denoiselab.models.generation import fill_gaps

ROWS = 200  # of the validation rows
HIDDEN_SHARE = 0.25


def fill_errors(model: Any, dataset: Dataset, device: torch.device) -> list[float]:
    """Each member's squared error on hidden columns, in percent of that of the training means."""
    x, sources = dataset.valid.x[:ROWS], Encoding.of(dataset.schema).sources
    hidden = np.random.default_rng(0).random((len(x), max(sources) + 1)) < HIDDEN_SHARE
    hidden = np.pad(hidden[:, sources], ((0, 0), (0, x.shape[1] - len(sources))))  # never the marks of gaps
    truth, means = (
        torch.tensor(a[None]).to(device, model.members.dtype) for a in (x, dataset.train.x.mean(0))
    )
    gaps = torch.tensor(hidden[None], device=device)
    guess = torch.where(gaps, means, truth)
    errors = (fill_gaps(model, guess, gaps) - truth).square().sum((1, 2))
    return (100 * errors / (guess - truth).square().sum()).tolist()
