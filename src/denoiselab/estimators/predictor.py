"""One trained model as plain settings and arrays, applied on the CPU to rows in [0, 1]."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from denoiselab.models import generation
from denoiselab.models.baselines import Baseline
from denoiselab.models.stack import PRETRAINED
from denoiselab.settings.model import ModelSettings
from denoiselab.training.build import classifier, members_of

ROWS = 500  # at a time, as when a trial is tested
WALKBACKS, GIBBS_STEPS = 30, 1000  # of a chain, unless the caller says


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
        return _in_slices(network.scores, network.members.dtype, x)

    def codes(self, x: np.ndarray) -> np.ndarray:
        """(rows, width): the activities of the top hidden layer."""
        network = self._network()
        for layer in network.layers:
            x = _in_slices(layer.encode, network.members.dtype, x)
        return x

    def decoded(self, codes: np.ndarray) -> np.ndarray:
        """The reverse of `codes`, for layers that were not fine-tuned."""
        network = self._network()

        def down(h: Tensor) -> Tensor:
            for layer in reversed(network.layers):
                h = layer.decode(h).sigmoid()
            return h

        return _in_slices(down, network.members.dtype, codes)

    def reconstructed(self, x: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        """The rows denoised, and filled where `gaps` is true. There, `x` has a first guess."""
        model = self._network() if self.settings.family == "dgsn" else self._pretrained()[0]

        def reconstruct(rows: Tensor, marks: Tensor) -> Tensor:
            missing = marks.bool()
            if missing.any():
                rows = generation.fill_gaps(model, rows, missing)
            return torch.where(missing, rows, generation.denoise(model, rows))

        return _in_slices(reconstruct, model.members.dtype, x, gaps)

    def samples(self, count: int, seed: int, steps: int | None) -> tuple[np.ndarray, np.ndarray | None]:
        """Each is the end of a chain of its own. A dGSN takes the classes in turn, and returns them too."""
        dgsn = self.settings.family == "dgsn"
        models = [self._network()] if dgsn else self._pretrained()
        noise = generation.FreshNoise(0, seed, models[0].members.dtype)

        def chains(held: Tensor) -> Tensor:
            noise.rows = held.shape[1]
            if dgsn:
                return generation.walkback_chain(models[0], held[0], steps or WALKBACKS, noise)
            return generation.gibbs_chain(models, steps or GIBBS_STEPS, noise)

        classes = np.arange(count) % self.classes
        return _in_slices(chains, torch.long, classes), classes if dgsn else None

    def _pretrained(self) -> list[Any]:
        """The layers whose decoders fit them: a probe's, or those that a stack kept from its stages."""
        layers = self._network().layers
        if self.settings.family == "probe":
            return layers
        kept = []
        for number, layer in enumerate(layers):
            start = f"{PRETRAINED}{number}."
            if own := {
                key.removeprefix(start): w for key, w in self.weights.items() if key.startswith(start)
            }:
                layer.load_weights([own])
                kept.append(layer)
        return kept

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
def _in_slices(function: Callable[..., Tensor], dtype: torch.dtype, *arrays: np.ndarray) -> np.ndarray:
    """Calls `function` on ROWS rows of each array at a time, as a cohort of one member."""
    results = []
    for start in range(0, len(arrays[0]), ROWS):
        results.append(function(*(torch.tensor(x[None, start : start + ROWS], dtype=dtype) for x in arrays)))
    return torch.cat(results, 1)[0].numpy()
