"""A weight matrix that is used many times in a step, and differentiated once.

The gradient of `x @ W` is `xᵀ g`. Autograd would form that product for each use, and add them up. Here the
backward pass only keeps the two factors; stacked, those of all uses give the gradient in one product.
"""

from typing import Any

import torch
from torch import Tensor, nn


class Matrix(nn.Module):
    """`W(x)` goes up, from (members, batch, below) to (members, batch, above); `W.T(h)` goes down.

    Products take the precision of the activities, so bf16 inputs give bf16 products over fp32 weights.
    """

    factored = True  # whether `factors` alone gives the gradient

    def __init__(self, initial: Tensor) -> None:
        super().__init__()
        self.weight = nn.Parameter(initial)  # (members, below, above)
        self.rounded: Tensor | None = None  # while training in bf16: a copy that the optimiser keeps fresh
        self.uses: list[tuple[Tensor, Tensor]] = []

    def forward(self, below: Tensor) -> Tensor:
        return self._product(below, down=False)

    def T(self, above: Tensor) -> Tensor:
        return self._product(above, down=True)

    def factors(self) -> tuple[Tensor, Tensor]:
        """Take the factors `a`, `b` of this step's gradient `aᵀ b`."""
        uses, self.uses[:] = self.uses[:], []
        if len(uses) == 1:
            return uses[0]
        return torch.cat([a for a, _ in uses], 1), torch.cat([b for _, b in uses], 1)

    def gradient(self) -> Tensor:
        a, b = self.factors()
        return torch.bmm(a.mT, b)

    def _product(self, activity: Tensor, down: bool) -> Tensor:
        weight, rounded = self.weight, self.rounded
        if rounded is None or rounded.dtype != activity.dtype:
            rounded = weight.detach().to(activity.dtype)
        if len(activity) != len(rounded):
            activity = activity.expand(len(rounded), -1, -1)
        operand = rounded.mT if down else rounded
        if not torch.is_grad_enabled():
            return torch.bmm(activity, operand)
        return _TiedProduct.apply(activity, weight, operand, down, self.uses)


class SymmetricMatrix(Matrix):
    """Lateral weights with V = Vᵀ and a zero diagonal: a pair of units has one weight."""

    factored = False

    def gradient(self) -> Tensor:
        one_way = super().gradient()
        both_ways = one_way + one_way.mT
        both_ways.diagonal(dim1=1, dim2=2).zero_()
        return both_ways


class _TiedProduct(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, operand: Tensor, down: bool, uses: list[tuple[Tensor, Tensor]]
    ) -> Tensor:
        # `weight` is an argument only so that autograd comes back here even when x needs no gradient.
        ctx.save_for_backward(x)
        ctx.operand, ctx.down, ctx.uses = operand, down, uses
        return torch.bmm(x, operand)

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> tuple[Tensor | None, ...]:
        x = ctx.saved_tensors[0].detach()
        ctx.uses.append((g, x) if ctx.down else (x, g))
        return torch.bmm(g, ctx.operand.mT) if ctx.needs_input_grad[0] else None, None, None, None, None
