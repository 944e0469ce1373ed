"""Equations that the families share. Activities are (members, batch, units), costs (members, batch)."""

import torch.nn.functional as F
from torch import Tensor

from denoiselab.cohort import precise


def logistic(drive: Tensor, bias: Tensor) -> Tensor:
    """s(bias + drive)"""
    return (drive + bias.to(drive.dtype)).sigmoid()


def cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    """-Σ x log s(a) + (1 - x) log(1 - s(a)), summed over the units."""
    logits = precise(logits)
    return (F.softplus(logits, threshold=40) - target * logits).sum(2)


def squared_error(output: Tensor, target: Tensor) -> Tensor:
    """The mean over the units."""
    return precise(F.mse_loss(output, target.expand_as(output), reduction="none").mean(2))


def one_hot(labels: Tensor, like: Tensor) -> Tensor:
    """(members, batch) labels, with the classes and the precision of `like`."""
    return like.new_zeros(*labels.shape, like.shape[2]).scatter_(2, labels[:, :, None], 1)
