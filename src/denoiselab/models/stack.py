"""SDA, SDAIC and DBN: greedy modules on top of each other, under a softmax."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from torch import Tensor, nn

from denoiselab.cohort import Members, Model, Noise
from denoiselab.models.base import Classifier, GreedyModule, uniform_matrix
from denoiselab.models.units import cross_entropy

PRETRAINED = "pretrained."  # a trial's weights also have layers as they were before fine-tuning, under this


class Encoder(Model):
    """The stack without its softmax. Global unsupervised fine-tuning trains it as one autoencoder."""

    def __init__(self, members: Members, inputs: int, module: type[GreedyModule]) -> None:
        super().__init__(members)
        sizes = [inputs] + [members.shared("width")] * (members.shared("depth") - 1)
        self.layers: Any = nn.ModuleList(module(members, size) for size in sizes)

    def encode(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            x = layer.encode(x)
        return x

    def cost(self, x: Tensor, noise: Noise) -> Tensor:
        """The reconstruction error after a full pass up and down. Only the input is corrupted."""
        bottom, *upper = self.layers
        h = self.encode(bottom.corrupt(x, noise))
        for layer in reversed(upper):
            h = layer.decode(h).sigmoid().to(x.dtype)
        return cross_entropy(bottom.decode(h), x)


class Stack(Classifier):
    def __init__(self, members: Members, inputs: int, classes: int, module: type[GreedyModule]) -> None:
        super().__init__(members, inputs, classes)
        self.encoder = Encoder(members, inputs, module)
        self.U = uniform_matrix(members, members.shared("width"), classes)
        self.e = members.bias(classes)

    @property
    def layers(self) -> list[GreedyModule]:
        return list(self.encoder.layers)

    def load_weights(self, weights: Sequence[Mapping[str, np.ndarray]]) -> None:
        super().load_weights(
            [{k: w for k, w in own.items() if not k.startswith(PRETRAINED)} for own in weights]
        )

    def scores(self, x: Tensor) -> Tensor:
        """log softmax(e + U h)"""
        return (self.U(self.encoder.encode(x)) + self.e).log_softmax(2)

    def loss(self, scores: Tensor, y: Tensor) -> Tensor:
        """The negative log-likelihood."""
        return -scores.gather(2, y.expand(len(scores), -1)[:, :, None])[:, :, 0]
