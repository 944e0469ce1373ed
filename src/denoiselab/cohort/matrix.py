"""A weight matrix that is used many times in a step, and differentiated once.

The gradient of `x @ W` is `xᵀ g`. Autograd would form that product for each use, and add them up. Here the
backward pass only keeps the two factors; stacked, those of all uses give the gradient in one product.

Writing a large matrix costs more than a small batch's products. So it can hold back a few steps' updates as
factors A and G, and stay exact: x (W - AᵀG) = x W - (x Aᵀ) G.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

PADS_ON = "cuda"
ALIGNMENT = 8  # a GPU's fast bf16 products need rows of a multiple of 16 bytes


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
        self.A: Tensor | None = None  # (members, rows, below), while updates are held back
        self.G: Tensor | None = None  # (members, rows, above), with the rate in it

    def forward(self, below: Tensor) -> Tensor:
        return self._product(below, down=False)

    def T(self, above: Tensor) -> Tensor:
        return self._product(above, down=True)

    def use_precision(self, products: torch.dtype) -> None:
        """For the products of training. With the weights' own precision, no copy is kept."""
        self.uses.clear()
        self.rounded = self.A = self.G = None
        if products != self.weight.dtype:
            multiple = ALIGNMENT if self.weight.device.type == PADS_ON else 1
            members, *sizes = self.weight.shape
            padded = [size + -size % multiple for size in sizes]
            self.rounded = self.weight.new_zeros(members, *padded, dtype=products)
            self.round_again()

    def round_again(self) -> None:
        if self.rounded is not None:
            self.rounded.copy_(_resized(self.weight.detach(), *self.rounded.shape[1:]))

    def factors(self) -> tuple[Tensor, Tensor]:
        """Take the factors `a`, `b` of this step's gradient `aᵀ b`."""
        uses, self.uses[:] = self.uses[:], []
        if len(uses) == 1:
            return uses[0]
        return torch.cat([a for a, _ in uses], 1), torch.cat([b for _, b in uses], 1)

    def gradient(self) -> Tensor:
        a, b = self.factors()
        return _resized(torch.bmm(a.mT, b), *self.weight.shape[1:])

    def make_room_to_hold(self, rows: int) -> None:
        like = self.weight.detach() if self.rounded is None else self.rounded
        self.A, self.G = (like.new_zeros(len(like), rows, size) for size in like.shape[1:])

    def hold(self, rate: Tensor) -> None:
        """Take this step's update. The rows that it pushes out are zeros, if `write_held` comes in time."""
        assert self.A is not None
        assert self.G is not None
        a, b = self.factors()
        for held, new in ((self.A, a), (self.G, (b * rate).to(b.dtype))):
            held.copy_(torch.cat([held[:, new.shape[1] :], new], 1))

    def write_held(self) -> None:
        if self.A is not None and self.G is not None:
            self.weight.detach().sub_(_resized(torch.bmm(self.A.mT, self.G), *self.weight.shape[1:]))
            self.round_again()
            self.A.zero_()
            self.G.zero_()

    def _product(self, activity: Tensor, down: bool) -> Tensor:
        weight, rounded = self.weight, self.rounded
        if rounded is None or rounded.dtype != activity.dtype:  # padded alike, since the factors are stacked
            sizes = (weight if rounded is None else rounded).shape[1:]
            rounded = _resized(weight.detach().to(activity.dtype), *sizes)
        if len(activity) != len(rounded):
            activity = activity.expand(len(rounded), -1, -1)

        def multiply(x: Tensor, down: bool) -> Tensor:
            product = torch.bmm(x, rounded.mT if down else rounded)
            if self.A is None or self.G is None:
                return product
            first, second = (self.G, self.A) if down else (self.A, self.G)
            return product - torch.bmm(torch.bmm(x, first.mT.to(x.dtype)), second.to(x.dtype))

        rows, padded = activity.shape[1], rounded.shape != weight.shape
        if padded:
            activity = _resized(activity, rows, rounded.shape[2 if down else 1])
        if torch.is_grad_enabled():
            product = _TiedProduct.apply(activity, weight, multiply, down, self.uses)
        else:
            product = multiply(activity, down)
        return _resized(product, rows, weight.shape[1 if down else 2]) if padded else product


class SymmetricMatrix(Matrix):
    """Lateral weights with V = Vᵀ and a zero diagonal: a pair of units has one weight."""

    factored = False

    def gradient(self) -> Tensor:
        one_way = super().gradient()
        both_ways = one_way + one_way.mT
        both_ways.diagonal(dim1=1, dim2=2).zero_()
        return both_ways


def _resized(matrices: Tensor, rows: int, columns: int) -> Tensor:
    """Padded with zeros, or cut."""
    more_rows, more_columns = rows - matrices.shape[1], columns - matrices.shape[2]
    return F.pad(matrices, (0, more_columns, 0, more_rows)) if more_rows or more_columns else matrices


class _TiedProduct(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        weight: Tensor,
        multiply: Callable[[Tensor, bool], Tensor],
        down: bool,
        uses: list[tuple[Tensor, Tensor]],
    ) -> Tensor:
        # `weight` is an argument only so that autograd comes back here even when x needs no gradient.
        ctx.save_for_backward(x)
        ctx.multiply, ctx.down, ctx.uses = multiply, down, uses
        return multiply(x, down)

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> tuple[Tensor | None, ...]:
        x = ctx.saved_tensors[0].detach()
        ctx.uses.append((g, x) if ctx.down else (x, g))
        return ctx.multiply(g, not ctx.down) if ctx.needs_input_grad[0] else None, None, None, None, None
