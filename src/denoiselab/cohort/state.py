"""Every tensor that a training step reads or changes, so that it can be put back, or cut to some members."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn


def member_tensors(module: nn.Module, members: int, also: Iterable[Tensor] = ()) -> list[Tensor]:
    """The parameters, buffers and plain attributes that have the member axis, each once."""
    attributes = [value for part in module.modules() for value in vars(part).values()]
    found = [*module.parameters(), *module.buffers(), *attributes, *also]
    tensors = {id(value): value for value in found if isinstance(value, Tensor)}.values()
    return [tensor for tensor in tensors if tensor.ndim == 3 and len(tensor) == members]


@contextmanager
def restoring(tensors: Sequence[Tensor]) -> Iterator[None]:
    """Whatever the block does to these tensors is undone."""
    before = [tensor.detach().clone() for tensor in tensors]
    try:
        yield
    finally:
        for tensor, value in zip(tensors, before):
            tensor.data.copy_(value)


class Subset:
    """Some of a cohort's members. Inside `alone`, the tensors hold only them, so the others cost nothing."""

    def __init__(self, tensors: Sequence[Tensor], members: Sequence[int]) -> None:
        self.index = torch.tensor(members, device=tensors[0].device)
        self.whole = len(members) == len(tensors[0])
        # The same memory every time, since a captured graph holds its address.
        self._parts = [] if self.whole else [(tensor, tensor.data[self.index]) for tensor in tensors]

    @contextmanager
    def alone(self) -> Iterator[None]:
        wholes = [tensor.data for tensor, _ in self._parts]
        for tensor, part in self._parts:
            tensor.data = torch.index_select(tensor.data, 0, self.index, out=part)
        try:
            yield
        finally:
            for (tensor, part), whole in zip(self._parts, wholes):
                tensor.data = whole.index_copy_(0, self.index, part)
