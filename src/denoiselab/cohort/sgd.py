"""Stochastic gradient descent with a rate for each member."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn

from denoiselab.cohort.matrix import Matrix
from denoiselab.cohort.members import precise

# A matrix holds back as many rows of factors as a tenth of its shorter side, if that is enough to gain.
HOLDS_IN = torch.bfloat16  # in the weights' own precision, a write in place costs less than holding back
HOLDS_FROM_SIDE, SIDE_PER_HELD_ROW = 512, 10
FEWEST_HELD_STEPS, MOST_HELD_STEPS = 3, 16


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

    def tensors(self) -> list[Tensor]:
        """The settings and the velocities."""
        settings = [value for value in vars(self).values() if isinstance(value, Tensor)]
        return settings + [velocity for state in self.state.values() for velocity in state.values()]

    def hold_updates(self, batch_size: int) -> int:
        """Given the gradients of one row, choose the matrices that hold back their updates.

        Returns the steps after which `write_held` is due, or 0. Momentum and L1 need every step's write.
        """
        if self.momentum is not None or self.l1 is not None:
            return 0
        room = {}
        for parameter, matrix in self._parameters:
            if matrix and matrix.factored and parameter.grad is None and _is_only_used_in(matrix, HOLDS_IN):
                side, rows = min(parameter.shape[1:]), batch_size * len(matrix.uses)
                if side >= HOLDS_FROM_SIDE and side // SIDE_PER_HELD_ROW // rows >= FEWEST_HELD_STEPS:
                    room[matrix] = min(MOST_HELD_STEPS, side // SIDE_PER_HELD_ROW // rows)
        steps = min(room.values(), default=0)
        for matrix in room:
            matrix.make_room_to_hold(steps * batch_size * len(matrix.uses))
        return steps

    @torch.no_grad()
    def write_held(self) -> None:
        for _, matrix in self._parameters:
            if matrix:
                matrix.write_held()

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """One step as Lightning counts them. The closure may `update` after each of its minibatches."""
        result = closure() if closure else None
        self.update()
        return result

    @torch.no_grad()
    def update(self, rows: int = 1) -> None:
        """Apply and clear the gradients. L1 decay, like the rate, is per row of the minibatch."""
        for parameter, matrix in self._parameters:
            if parameter.grad is None and not (matrix and matrix.uses):
                continue
            weight = parameter.detach()
            velocity = None if self.momentum is None else self.state[parameter]["velocity"]
            if matrix is None:
                self._descend(weight, velocity, _take(parameter, None))
                continue
            if matrix.A is not None:
                matrix.hold(self.rate)
                continue
            threshold = None if self.l1 is None else self.rate * self.l1 * rows
            if parameter.grad is None and matrix.factored and matrix.rounded is None:
                self._descend_in_place(weight, velocity, *matrix.factors())
            else:
                self._descend(weight, velocity, _take(parameter, matrix))
            if threshold is not None:
                _shrink(weight, threshold, may_be_fused=matrix.rounded is not None)
            matrix.round_again()

    def _descend(self, weight: Tensor, velocity: Tensor | None, gradient: Any) -> None:
        if velocity is not None and self.momentum is not None:
            gradient = velocity.mul_(self.momentum).add_(gradient)
        weight.addcmul_(gradient, self.rate, value=-1)

    def _descend_in_place(self, weight: Tensor, velocity: Tensor | None, a: Tensor, b: Tensor) -> None:
        """The gradient aᵀb never exists: its product adds straight into the weights or the velocity."""
        if velocity is None or self.momentum is None:
            weight.baddbmm_(a.mT, b * self.rate, alpha=-1)
        else:
            velocity.mul_(self.momentum).baddbmm_(a.mT, b)
            weight.addcmul_(velocity, self.rate, value=-1)


class ClippedSGD(CohortSGD):
    """Where a member's whole gradient is longer than its `limit`, it is shortened to that. 0 is no limit."""

    def __init__(self, model: nn.Module, rate: Tensor, momentum: Tensor, limit: Tensor) -> None:
        super().__init__(model, rate, momentum)
        self.limit = limit.masked_fill(limit == 0, torch.inf)

    @torch.no_grad()
    def update(self, rows: int = 1) -> None:
        taken = [(parameter, matrix, _take(parameter, matrix)) for parameter, matrix in self._parameters]
        found = [
            (parameter, matrix, gradient) for parameter, matrix, gradient in taken if gradient is not None
        ]
        if not found:
            return
        # Not a stack's sum: from 8 terms on, the compiler for CPUs fails when it fuses that with the update.
        length = reduce(torch.add, [_squared_length(gradient) for *_, gradient in found]).sqrt()
        factor = (self.limit / length.view_as(self.limit)).clamp(max=1)
        for parameter, matrix, gradient in found:
            gradient.mul_(factor.to(gradient.dtype))
            self._descend(parameter.detach(), self.state[parameter]["velocity"], gradient)
            if matrix:
                matrix.round_again()


def _shrink(weight: Tensor, threshold: Tensor, may_be_fused: bool) -> None:
    """The soft threshold. A CPU is 8 times as quick with a number, which a compiled step would freeze."""
    if may_be_fused or not weight.is_cpu:
        weight.sub_(weight.clamp(-threshold, threshold))
        return
    for member, amount in zip(weight, threshold.flatten().tolist()):
        torch.ops.aten.softshrink.out(member, amount, out=member)


def _is_only_used_in(matrix: Matrix, products: torch.dtype) -> bool:
    return {a.dtype for a, _ in matrix.uses} == {products}


def _take(parameter: Tensor, matrix: Matrix | None) -> Tensor | None:
    """Autograd's part of the gradient plus the matrix's own, which are both cleared."""
    gradient, parameter.grad = parameter.grad, None
    if matrix is None or not matrix.uses:
        return gradient
    return matrix.gradient() if gradient is None else gradient + matrix.gradient()


def _squared_length(gradient: Tensor) -> Tensor:  # -> (members,)
    """In the gradient's precision: a limit needs no more, and a CPU is spared a copy in fp32."""
    return precise(gradient.square().sum((1, 2)))
