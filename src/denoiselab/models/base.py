"""What training asks of a model: a greedy module learns a code, and a classifier scores classes."""

from torch import Tensor

from denoiselab.cohort import Matrix, Members, Model, Noise
from denoiselab.models.units import logistic


def uniform_matrix(members: Members, below: int, above: int) -> Matrix:
    """Paper A's initial weights."""
    return Matrix(members.uniform(below, above) * members.each("init_gain") / max(below, above) ** 0.5)


class GreedyModule(Model):
    """One layer of paper A, with weights W, code biases b and input biases c."""

    def __init__(self, members: Members, inputs: int) -> None:
        super().__init__(members)
        self.width: int = members.shared("width")
        self.W = uniform_matrix(members, inputs, self.width)
        self.b = members.bias(self.width)
        self.c = members.bias(inputs)

    def encode(self, x: Tensor) -> Tensor:  # (members, batch, inputs) -> (members, batch, width)
        """h = s(b + W x)"""
        return logistic(self.W(x), self.b)

    def decode(self, h: Tensor) -> Tensor:
        """c + Wᵀ h, the logits of the reconstruction."""
        return self.W.T(h) + self.c

    def cost(self, x: Tensor, noise: Noise) -> Tensor:  # -> (members, batch)
        raise NotImplementedError


class Classifier(Model):
    def __init__(self, members: Members, inputs: int, classes: int) -> None:
        super().__init__(members)
        self.inputs, self.classes = inputs, classes

    def scores(self, x: Tensor) -> Tensor:  # (members, batch, inputs) -> (members, batch, classes)
        """Without noise. The prediction is the class with the highest score."""
        raise NotImplementedError

    def loss(self, scores: Tensor, y: Tensor) -> Tensor:  # -> (members, batch)
        """Breaks ties in validation error."""
        raise NotImplementedError

    def first_weights(self) -> Tensor:  # -> (members, inputs, units)
        """The filters."""
        return next(module for module in self.modules() if isinstance(module, Matrix)).weight
