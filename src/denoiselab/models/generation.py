"""The models as models of their inputs: denoising, filling gaps, and the chains that sample.

Rows are (members, rows, inputs), in [0, 1]. Nothing here takes part in training.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from denoiselab.cohort import Noise
from denoiselab.models.autoencoders import DenoisingAutoencoder
from denoiselab.models.base import GreedyModule
from denoiselab.models.dgsn import DGSN
from denoiselab.models.dgsn_plus import DGSNPlus
from denoiselab.models.rbm import sample

FILLING_ROUNDS = 6
VISIBLE_NOISE = 0.25  # a reconstruction is a mean: without noise around it, a dGSN's chain stops moving
HELD_CLASS = 2.0  # a class unit is trained to 1, at which many chains stay in the nearest class


class FreshNoise(Noise):
    """Drawn when it is asked for, since a chain is never replayed."""

    def __init__(self, rows: int, seed: int, dtype: torch.dtype) -> None:
        self.rows, self.dtype, self.generator = rows, dtype, torch.Generator().manual_seed(seed)

    def _take(self, kind: str, units: int) -> Tensor:
        draw = torch.randn if kind == "gaussian" else torch.rand
        drawn = draw(1, self.rows, units, generator=self.generator, dtype=self.dtype)
        return drawn.argsort(2) if kind == "permutation" else drawn


def denoise(model: DGSN | GreedyModule, x: Tensor) -> Tensor:
    """One pass up to the first hidden layer and down again. Deeper passes lose more of the row."""
    if isinstance(model, DGSN):
        return next(model.walk(x))[0].clamp(max=1)
    if isinstance(model, DenoisingAutoencoder) and type(model).corrupt is DenoisingAutoencoder.corrupt:
        x = x * (1 - model.alpha)  # the mean of the masked inputs that it was trained on
    return model.decode(model.encode(x)).sigmoid()


def fill_gaps(model: DGSN | GreedyModule, x: Tensor, gaps: Tensor) -> Tensor:
    """The gaps take their reconstruction, again and again. In `x` they hold a first guess.

    A reconstruction leans towards the mean row, so the known values are pushed as far the other way.
    """
    if isinstance(model, DGSNPlus) and model.members.shared("centred"):
        x = torch.where(gaps, model.input_mean, x)
    seen = x
    for _ in range(FILLING_ROUNDS):
        reconstruction = denoise(model, seen)
        seen = torch.where(gaps, reconstruction, 2 * x - reconstruction)
    return torch.where(gaps, seen, x)


def walkback_chain(network: DGSN, classes: Tensor, steps: int, noise: Noise) -> Tensor:
    """The dGSN's noisy walkbacks, with the class layer held at `classes` (rows,).

    Left free, most chains end in one class, or at the mean row.
    """
    d, W = network.depth, network.W
    top = HELD_CLASS * torch.eye(network.classes, dtype=network.b[0].dtype)[classes][None]
    visible = network.b[0].expand(1, len(classes), -1)
    h: dict[int, Tensor] = {}
    for step in range(steps):
        afresh = step % network.walkbacks == 0  # the hidden layers are not trained to stay bounded for longer
        if afresh:
            h = {d: top}
        h[0] = network.sense(visible + VISIBLE_NOISE * noise.gaussian(network.inputs), noise)
        for layer in [*range(1, d)] * (2 if afresh else 1):
            above = W[layer].T(h[layer + 1]) if layer + 1 in h else None
            below = network.with_laterals(layer, W[layer - 1](h[layer - 1]), h.get(layer))
            h[layer] = network.hidden(layer, below, above, noise)
        visible = (W[0].T(h[1]) + network.b[0]).clamp(0, 1)
    return visible


def gibbs_chain(rbms: Sequence[GreedyModule], steps: int, noise: Noise) -> Tensor:
    """A DBN's sample: Gibbs steps in its top RBM, and one pass down. It gives the inputs' probabilities."""
    *lower, top = rbms
    v = noise.uniform(top.c.shape[2])
    for _ in range(steps):
        v = top.decode(sample(top.encode(sample(v, noise)), noise)).sigmoid()
    for rbm in reversed(lower):
        v = rbm.decode(sample(v, noise)).sigmoid()
    return v
