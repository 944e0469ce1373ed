"""The members of a cohort: their settings, their seeds, and the parameters that a model makes for them."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


def precise(activity: Tensor) -> Tensor:
    """At least fp32, for costs and sums, whatever the precision of the products."""
    return activity.to(torch.promote_types(activity.dtype, torch.float32))


class Members:
    """Everything random about a member comes from its seed and the phase, never from its neighbours."""

    def __init__(
        self,
        settings: Sequence[Mapping[str, Any]],
        seeds: Sequence[int],
        phase: str = "train",
        dtype: torch.dtype = torch.float32,
    ) -> None:
        self.settings, self.seeds, self.phase, self.dtype = list(settings), list(seeds), phase, dtype
        self.distinct_seeds = list(dict.fromkeys(seeds))
        self.seed_index = [self.distinct_seeds.index(seed) for seed in seeds]
        self._draws = 0

    def __len__(self) -> int:
        return len(self.seeds)

    def shared(self, name: str) -> Any:
        """A setting that is part of the cohort's shape, such as the width."""
        first, *others = (settings[name] for settings in self.settings)
        if any(other != first for other in others):
            raise ValueError(f"The members of a cohort must agree on {name}.")
        return first

    def each(self, name: str) -> Tensor:
        """A setting in which members may differ, as (members, 1, 1). On a model, it follows the device."""
        return self.vector([settings[name] for settings in self.settings])

    def vector(self, values: Sequence[float]) -> Tensor:
        return nn.Buffer(torch.tensor(values, dtype=self.dtype).view(-1, 1, 1), persistent=False)

    def bias(self, units: int) -> nn.Parameter:
        return nn.Parameter(torch.zeros(len(self), 1, units, dtype=self.dtype))

    def uniform(self, *shape: int) -> Tensor:
        """(members, *shape), uniform in ±1."""
        return self._draw(torch.rand, shape).mul_(2).sub_(1)

    def normal(self, *shape: int) -> Tensor:
        return self._draw(torch.randn, shape)

    def generator(self, seed: int, *key: str | int, device: torch.device | str = "cpu") -> torch.Generator:
        words = [zlib.crc32(part.encode()) if isinstance(part, str) else part for part in (self.phase, *key)]
        state = np.random.SeedSequence(seed, spawn_key=words).generate_state(1, np.uint64)
        return torch.Generator(device).manual_seed(int(state[0]))

    def _draw(self, draw: Callable[..., Tensor], shape: tuple[int, ...]) -> Tensor:
        self._draws += 1
        generators = [self.generator(seed, "weights", self._draws) for seed in self.distinct_seeds]
        drawn = [draw(shape, generator=generator, dtype=torch.float32) for generator in generators]
        return torch.stack([drawn[index] for index in self.seed_index]).to(self.dtype)


class Model(nn.Module):
    """A module whose parameters all have the member axis."""

    def __init__(self, members: Members) -> None:
        super().__init__()
        self.members = members

    def weights_of(self, member: int) -> dict[str, np.ndarray]:
        return {name: value[member].cpu().numpy().copy() for name, value in self.state_dict().items()}

    def load_weights(self, weights: Sequence[Mapping[str, np.ndarray]]) -> None:
        """The reverse of `weights_of`, for all members."""
        stacked = {name: np.stack([member[name] for member in weights]) for name in weights[0]}
        self.load_state_dict({name: torch.from_numpy(value) for name, value in stacked.items()})
