"""One trained model as plain settings and arrays, applied on the CPU to rows in [0, 1]."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from denoiselab.models.baselines import Baseline
from denoiselab.settings.model import ModelSettings
from denoiselab.training.build import classifier, members_of
from denoiselab.training.rare_classes import shares

ROWS = 500  # at a time, as when a trial is tested


@dataclass(frozen=True, eq=False)
class Predictor:
    settings: ModelSettings
    weights: Mapping[str, np.ndarray]
    precision: str
    features: int
    classes: int

    def scores(self, x: np.ndarray) -> np.ndarray:
        """(rows, classes), as the model gives them. The prediction is the first of the highest."""
        if self.settings.family == "baseline":
            return Baseline(self.weights).scores(x, self.classes)
        if self.settings.family == "svm":
            return self._votes(x)
        network = self._network()
        return _in_slices(network.scores, x, network.members.dtype)

    def shares(self, scores: np.ndarray) -> np.ndarray:
        """Scores in the same order, that sum to 1. Only logarithms were trained to be probabilities."""
        return shares(self.settings, scores)

    def codes(self, x: np.ndarray) -> np.ndarray:
        """(rows, width): the activities of the top hidden layer."""
        network = self._network()
        for layer in network.layers:
            x = _in_slices(layer.encode, x, network.members.dtype)
        return x

    def _network(self) -> Any:
        members = members_of([self.settings], [0], precision=self.precision)
        network = classifier(self.settings, members, self.features, self.classes)
        network.load_weights([self.weights])
        return network

    def _votes(self, x: np.ndarray) -> np.ndarray:
        from denoiselab.models.svm import Kernel, KernelMachine, count_votes  # scikit-learn is slow to import

        machine, basis = KernelMachine.from_weights(Kernel.of(dict(self.settings)), self.weights)
        return count_votes([machine], basis, torch.tensor(x, dtype=basis.dtype), self.classes)[0].numpy()


@torch.no_grad()
def _in_slices(function: Callable[[Tensor], Tensor], x: np.ndarray, dtype: torch.dtype) -> np.ndarray:
    slices = (torch.tensor(x[None, start : start + ROWS], dtype=dtype) for start in range(0, len(x), ROWS))
    return np.concatenate([function(rows)[0].numpy() for rows in slices])
