"""The dGSN with a few changes of our own. Like it, this one is blind to the order of the pixels."""

from typing import Any

import torch
from torch import Tensor, nn

from denoiselab.cohort import Matrix, Members, Noise, precise
from denoiselab.models.dgsn import DGSN
from denoiselab.models.units import one_hot


class DGSNPlus(DGSN):
    """With each change switched off, it is paper B's model. `DGSNPlusTraining` clips and averages."""

    has_laterals = False  # for a network that was pickled without this setting

    def __init__(self, members: Members, inputs: int, classes: int) -> None:
        super().__init__(members, inputs, classes)
        self.input_mean = nn.Buffer(torch.zeros_like(self.b[0]))
        self.corruption: str = members.shared("corruption")
        self.softmax = members.shared("class_layer") == "softmax"
        self.level = members.each("corruption_level")
        self.generative_weight = members.each("generative_weight")
        self.class_weight = members.each("class_weight")
        self.has_laterals = members.shared("laterals")
        if self.has_laterals:
            shape = len(members), members.shared("width"), members.shared("width")
            self.V: Any = nn.ModuleList(Matrix(self.b[0].new_zeros(shape)) for _ in range(self.depth - 1))

    @torch.no_grad()
    def centre_on(self, x: Tensor) -> None:  # (1, rows, inputs)
        """Layer 1 will see the input less this mean, and reconstructions start from it."""
        if self.members.shared("centred"):
            self.input_mean.copy_(x.mean(1, keepdim=True, dtype=self.input_mean.dtype))
            self.b[0].copy_(self.input_mean)

    def sense(self, visible: Tensor, noise: Noise | None) -> Tensor:
        """Centred, and in training corrupted."""
        centred = visible - self.input_mean.to(visible.dtype)
        if noise is None or self.corruption == "none":
            return centred
        if self.corruption == "mask":
            return masked(centred, self.level, noise.uniform(self.inputs))
        return centred.addcmul(self.level.to(centred.dtype), noise.gaussian(self.inputs))

    def with_laterals(self, layer: int, below: Tensor, previous: Tensor | None) -> Tensor:
        """As in paper A, hidden units excite and inhibit each other through V. They settle by walkbacks."""
        if not self.has_laterals or previous is None or layer == self.depth:
            return below
        return below + self.V[layer - 1](previous)

    def hidden(self, layer: int, below: Tensor, above: Tensor | None, noise: Noise | None) -> Tensor:
        """A rectified class unit that falls silent stays so. Under a softmax none can."""
        if self.softmax and layer == self.depth:
            return softmax(below, self.b[layer])
        return super().hidden(layer, below, above, noise)

    def loss(self, scores: Tensor, y: Tensor) -> Tensor:
        return surprise(scores, one_hot(y, scores)) if self.softmax else super().loss(scores, y)

    def hybrid(self, generative: Tensor, discriminative: Tensor, lambda_: Tensor) -> Tensor:
        weighted = self.generative_weight[:, 0] * generative, self.class_weight[:, 0] * discriminative
        return super().hybrid(*weighted, lambda_)

    def averaging_steps(self, epoch: int) -> list[float]:
        """How far the average moves to this epoch's weights. It spans an `averaging` share of the past."""
        return [1 / (1 + member["averaging"] * epoch) for member in self.members.settings]


def masked(x: Tensor, share: Tensor, uniform: Tensor) -> Tensor:
    """The survivors are rescaled, so that the mean stays."""
    return x * (uniform >= share).to(x.dtype) / (1 - share).to(x.dtype)


def softmax(drive: Tensor, bias: Tensor) -> Tensor:
    return (drive + bias).softmax(2).to(drive.dtype)


def surprise(probabilities: Tensor, target: Tensor) -> Tensor:
    """-log p(label), kept finite where p rounds to 0."""
    return -(precise(probabilities * target).sum(2) + 1e-30).log()
