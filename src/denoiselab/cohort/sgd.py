"""Stochastic gradient descent with a rate for each member."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from denoiselab.cohort.graph import fused
from denoiselab.cohort.matrix import Matrix


class CohortSGD(torch.optim.Optimizer):
    """v = momentum·v + gradient, then w = w - rate·v, then a soft threshold on the matrices.

    The settings are (members, 1, 1) tensors, which a schedule changes in place so that a captured graph sees
    the change. The `lr` of the parameter group is there for loggers.
    """

    def __init__(
        self, model: nn.Module, rate: Tensor, momentum: Tensor | None = None, l1: Tensor | None = None
    ) -> None:
        super().__init__(model.parameters(), {"lr": rate.mean().item()})
        self.rate, self.momentum = rate, momentum
        self.l1 = l1 if l1 is not None and l1.any() else None
        matrices = {module.weight: module for module in model.modules() if isinstance(module, Matrix)}
        self._parameters = [(parameter, matrices.get(parameter)) for parameter in model.parameters()]
        if momentum is not None:
            for parameter in model.parameters():
                self.state[parameter]["velocity"] = torch.zeros_like(parameter)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """One step as Lightning counts them. The closure may `update` after each of its minibatches."""
        result = closure() if closure else None
        self.update()
        return result

    @torch.no_grad()
    def update(self, rows: int = 1) -> None:
        """Apply and clear the gradients. L1 decay, like the rate, is per row of the minibatch."""
        for parameter, matrix in self._parameters:
            gradient, parameter.grad = parameter.grad, None
            if gradient is None and not (matrix and matrix.uses):
                continue
            weight = parameter.detach()
            velocity = None if self.momentum is None else self.state[parameter]["velocity"]
            if matrix is None:
                _descend(weight, velocity, gradient, self.rate, self.momentum, None, None)
                continue
            threshold = None if self.l1 is None else self.rate * self.l1 * rows
            if gradient is None and matrix.factored and matrix.rounded is None:
                self._descend_in_place(weight, velocity, *matrix.factors())
                _shrink(weight, threshold)
                continue
            if matrix.uses:
                gradient = matrix.gradient() if gradient is None else gradient + matrix.gradient()
            _descend(weight, velocity, gradient, self.rate, self.momentum, threshold, matrix.rounded)

    def _descend_in_place(self, weight: Tensor, velocity: Tensor | None, a: Tensor, b: Tensor) -> None:
        """The gradient aᵀb never exists: its product adds straight into the weights or the velocity."""
        if velocity is None or self.momentum is None:
            weight.baddbmm_(a.mT, b * self.rate, alpha=-1)
        else:
            velocity.mul_(self.momentum).baddbmm_(a.mT, b)
            weight.addcmul_(velocity, self.rate, value=-1)


@fused
def _descend(
    weight: Tensor,
    velocity: Tensor | None,
    gradient: Tensor,
    rate: Tensor,
    momentum: Tensor,
    threshold: Tensor | None,
    rounded: Tensor | None,
) -> None:
    if velocity is not None:
        gradient = velocity.mul_(momentum).add_(gradient)
    weight.addcmul_(gradient, rate, value=-1)
    _shrink(weight, threshold)
    if rounded is not None:
        rounded.copy_(weight)


def _shrink(weight: Tensor, threshold: Tensor | None) -> None:
    if threshold is not None:
        weight.sub_(weight.clamp(-threshold, threshold))
