"""Paper A's other ways to make code units interact: lateral weights, iterated until the code settles."""

import torch
from torch import Tensor

from denoiselab.cohort import Members, SymmetricMatrix
from denoiselab.models.autoencoders import DenoisingAutoencoder
from denoiselab.models.base import GreedyModule
from denoiselab.models.rbm import RBM
from denoiselab.models.units import logistic


class Settling(GreedyModule):
    def __init__(self, members: Members, inputs: int) -> None:
        super().__init__(members, inputs)
        self.iterations: int = members.shared("iterations")
        self.V = SymmetricMatrix(torch.zeros(len(members), self.width, self.width, dtype=members.dtype))

    def settle(self, drive: Tensor) -> Tensor:
        """h <- s(b + W x + V h), all units in parallel, starting from s(b + W x)."""
        h = logistic(drive, self.b)
        for _ in range(self.iterations):
            h = logistic(drive + self.V(h), self.b)
        return h


class SettlingAutoencoder(Settling, DenoisingAutoencoder):
    """DA-settling: a DA whose gradient flows through the iterations."""

    def encode(self, x: Tensor) -> Tensor:
        return self.settle(self.W(x))


class SemiRestrictedRBM(Settling, RBM):
    """SRBM: an RBM with lateral weights among its hidden units, inferred by mean field."""

    def infer(self, drive: Tensor) -> Tensor:
        return self.settle(drive)

    def energy(self, v: Tensor, h: Tensor, drive: Tensor) -> Tensor:
        """The RBM's, less ½ hᵀV h."""
        return super().energy(v, h, drive + self.V(h) / 2)
