"""The restricted Boltzmann machine, trained by one step of contrastive divergence."""

import torch
from torch import Tensor

from denoiselab.cohort import Noise, precise
from denoiselab.models.base import GreedyModule
from denoiselab.models.units import cross_entropy, logistic


class RBM(GreedyModule):
    def encode(self, x: Tensor) -> Tensor:
        return self.infer(self.W(x))

    def infer(self, drive: Tensor) -> Tensor:
        """The probabilities of the hidden units, given W v."""
        return logistic(drive, self.b)

    def energy(self, v: Tensor, h: Tensor, drive: Tensor) -> Tensor:
        """-hᵀ(b + W v) - cᵀv"""
        return -(h * (self.b + drive)).sum(2) - (self.c * v).sum(2)

    def cost(self, x: Tensor, noise: Noise) -> Tensor:
        """The gradient is CD-1's: that of E(x, h⁺) - E(v⁻, h⁻) with the chain held fixed.

        That difference says nothing about progress, so the value is the reconstruction's cross-entropy.
        """
        drive_plus = self.W(x)
        with torch.no_grad():
            h_plus = self.infer(drive_plus)
            logits = self.decode(sample(h_plus, noise))
            v_minus = sample(logits.sigmoid(), noise).to(x.dtype)
        drive_minus = self.W(v_minus)
        with torch.no_grad():
            h_minus = self.infer(drive_minus)
        contrast = self.energy(x, h_plus, drive_plus) - self.energy(v_minus, h_minus, drive_minus)
        return cross_entropy(logits, x) + (contrast - contrast.detach())


def sample(probabilities: Tensor, noise: Noise) -> Tensor:
    return (noise.uniform(probabilities.shape[2]) < precise(probabilities)).to(probabilities.dtype)
