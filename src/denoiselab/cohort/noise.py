"""Noise is an input to the step. It is drawn ahead, once for each distinct seed, and handed out in order.

A model just asks for what it needs. One rehearsal of its cost tells how much that is.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

from denoiselab.cohort.members import Members


class Noise:
    """The noise of one minibatch. Each request gives a fresh (members, batch, units)."""

    def __init__(self, drawn: Mapping[str, Tensor]) -> None:
        self._drawn = drawn
        self._taken = dict.fromkeys(drawn, 0)

    def gaussian(self, units: int) -> Tensor:
        return self._take("gaussian", units)

    def uniform(self, units: int) -> Tensor:
        """In [0, 1), and at least fp32."""
        return self._take("uniform", units)

    def permutation(self, units: int) -> Tensor:
        """Each row holds 0 .. units - 1 in a random order."""
        return self._take("permutation", units)

    def _take(self, kind: str, units: int) -> Tensor:
        start = self._taken[kind]
        self._taken[kind] += units
        return self._drawn[kind][:, :, start : start + units]


class _Rehearsal(Noise):
    def __init__(self, like: Tensor, requests: dict[str, list[int]]) -> None:
        self._like, self._requests = like, requests

    def _take(self, kind: str, units: int) -> Tensor:
        self._requests.setdefault(kind, []).append(units)
        return self._like.new_zeros(1, self._like.shape[1], units)


class NoiseSource:
    def __init__(self, members: Members, like: Tensor, seeds: Sequence[int] = ()) -> None:
        """`like` is a minibatch, with the products' device and precision. `seeds` are all by default."""
        self.seeds = list(dict.fromkeys(seeds or members.seeds))
        self.members, self.device, self.dtype = members, like.device, like.dtype
        self.requests: dict[str, list[int]] = {}
        self.rehearsal: Noise = _Rehearsal(like, self.requests)

    @property
    def per_row(self) -> int:
        return sum(map(sum, self.requests.values()))

    def draw(self, key: Sequence[int], steps: int, rows: int) -> list[Tensor]:
        """For each kind in `requests`, (steps, seeds, rows, units), from seed and key alone."""
        drawn = []
        for kind, sizes in self.requests.items():
            generators = [self.members.generator(seed, kind, *key, device=self.device) for seed in self.seeds]
            by_seed = [self._draw(kind, (steps, rows), sizes, generator) for generator in generators]
            drawn.append(by_seed[0][:, None] if len(by_seed) == 1 else torch.stack(by_seed, 1))
        return drawn

    def _draw(self, kind: str, rows: tuple[int, int], sizes: list[int], generator: torch.Generator) -> Tensor:
        if kind == "permutation":
            return torch.cat([_permutations((*rows, units), generator) for units in sizes], 2)
        shape = (*rows, sum(sizes))
        if kind == "gaussian" and self.dtype == torch.bfloat16:
            return _rounded_gaussian(shape, generator)
        empty = torch.empty(shape, dtype=torch.float32, device=self.device)  # the same noise in fp32 and fp64
        if kind == "uniform":
            return empty.uniform_(generator=generator)
        return empty.normal_(generator=generator).to(self.dtype)


def _rounded_gaussian(shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
    """On a CPU, 16 random bits choose a quantile: finer than bf16's 8 bits, and a third of the cost."""
    if generator.device.type != "cpu":
        return torch.randn(shape, generator=generator, dtype=torch.bfloat16, device=generator.device)
    count = math.prod(shape)
    bits = np.random.SFC64(generator.initial_seed()).random_raw(-(-count // 4)).view(np.uint16)[:count]
    return _quantiles().index_select(0, torch.from_numpy(bits).int()).view(shape)


@cache
def _quantiles() -> Tensor:
    return torch.special.ndtri((torch.arange(2**16, dtype=torch.float64) + 0.5) / 2**16).bfloat16()


def _permutations(shape: tuple[int, int, int], generator: torch.Generator) -> Tensor:
    """Sort random keys that carry their index in their low bits: far cheaper than an argsort."""
    low_bits = 2 ** shape[-1].bit_length() - 1
    keys = torch.empty(shape, dtype=torch.int32, device=generator.device).random_(generator=generator)
    keys.bitwise_and_(~low_bits).bitwise_or_(torch.arange(shape[-1], dtype=torch.int32, device=keys.device))
    if keys.is_cpu:
        keys.numpy().sort()  # vectorised, unlike PyTorch's
    else:
        keys = keys.sort().values
    return keys.bitwise_and_(low_bits)
