"""The baselines' networks: one model at a time, written the way a PyTorch user would write it."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode


class Dgsn(nn.Module):
    """inputs-N-N-10, six walkback sweeps, hybrid loss."""

    momentum = 0.9

    def __init__(self, width: int, inputs: int = 784, scale: float = 0.01, sigma: float = 0.1) -> None:
        super().__init__()
        sizes = [inputs, width, width, 10]
        self.w = nn.ParameterList(scale * torch.randn(a, b) for a, b in pairwise(sizes))
        self.b = nn.ParameterList(torch.zeros(n) for n in sizes)
        self.sigma, self.lambda_ = sigma, 0.5

    def unit(self, layer: int, below: Tensor, above: Tensor | None) -> Tensor:
        a = below @ self.w[layer - 1] + self.b[layer]
        if above is not None:
            a = a + above @ self.w[layer].T
        if layer == 3 or not self.training:
            return a.relu()
        return (a + self.sigma * torch.randn_like(a)).relu() + self.sigma * torch.randn_like(a)

    def walk(self, visible: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        h2, h3, reconstructions, tops = None, None, [], []
        for sweep in range(1, 7):
            h1 = self.unit(1, visible, h2)
            if h2 is not None:
                h3 = self.unit(3, h2, None)
                tops.append(h3)
            visible = (h1 @ self.w[0].T + self.b[0]).relu()
            reconstructions.append(visible)
            if sweep < 6:
                h2 = self.unit(2, h1, h3)
        return reconstructions, tops[1:]

    def scores(self, x: Tensor) -> Tensor:
        return torch.stack(self.walk(x)[1]).mean(0)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        reconstructions, tops = self.walk(x)
        target = F.one_hot(y, 10).float()
        generative = sum(F.mse_loss(reconstruction, x) for reconstruction in reconstructions) / 6
        discriminative = sum(F.mse_loss(top, target) for top in tops) / 4
        return self.lambda_ * generative + (1 - self.lambda_) * discriminative


class Da(nn.Module):
    """Pre-training of one denoising autoencoder."""

    momentum = 0.0

    def __init__(self, width: int, inputs: int = 784, alpha: float = 0.25) -> None:
        super().__init__()
        self.linear, self.c, self.alpha = nn.Linear(inputs, width), nn.Parameter(torch.zeros(inputs)), alpha

    def encode(self, x: Tensor) -> Tensor:
        return self.linear(x).sigmoid()

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        logits = self.encode(x * (torch.rand_like(x) >= self.alpha)) @ self.linear.weight + self.c
        return F.binary_cross_entropy_with_logits(logits, x, reduction="sum") / len(x)


class DaIc(Da):
    """The same with interdependent codes."""

    def __init__(self, width: int, inputs: int = 784, alpha: float = 0.25) -> None:
        super().__init__(width, inputs, alpha)
        self.lateral = nn.Linear(width, width)

    def encode(self, x: Tensor) -> Tensor:
        return self.lateral(super().encode(x)).sigmoid()


class Rbm(Da):
    """CD-1, as the gradient of a difference of free energies."""

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        plus = self.linear(x)
        with torch.no_grad():
            h = (torch.rand_like(plus) < plus.sigmoid()).to(plus.dtype)
            v = (torch.rand_like(x) < (h @ self.linear.weight + self.c).sigmoid()).to(x.dtype)
        return ((F.softplus(self.linear(v)) - F.softplus(plus)).sum() + ((v - x) * self.c).sum()) / len(x)


class DaSettling(DaIc):
    """The same with a code that settles in ten iterations."""

    def settle(self, drive: Tensor) -> Tensor:
        h = drive.sigmoid()
        for _ in range(10):
            h = (drive + self.lateral(h)).sigmoid()
        return h

    def encode(self, x: Tensor) -> Tensor:
        return self.settle(self.linear(x))


class Srbm(DaSettling):
    """CD-1 with settled codes, as the gradient of a difference of energies."""

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        plus, h = self.energy(x)
        with torch.no_grad():
            v = (h.bernoulli() @ self.linear.weight + self.c).sigmoid().bernoulli()
        return (plus - self.energy(v)[0]) / len(x)

    def energy(self, v: Tensor) -> tuple[Tensor, Tensor]:
        drive = self.linear(v)
        with torch.no_grad():
            h = self.settle(drive)
        return -(h * (drive + self.lateral(h) / 2)).sum() - (v * self.c).sum(), h


class SdaicFinetune(nn.Module):
    """Supervised fine-tuning of three stacked DA-IC encoders."""

    momentum = 0.0

    def __init__(self, width: int, alpha: float = 0.25) -> None:
        super().__init__()
        self.layers = nn.ModuleList(DaIc(width, inputs, alpha) for inputs in (784, width, width))
        self.output = nn.Linear(width, 10)

    def scores(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            x = layer.encode(x)
        return self.output(x)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return F.cross_entropy(self.scores(x), y)


NETWORKS = {
    "dgsn": Dgsn,
    "dgsn-plus": Dgsn,  # it has the same products, and is timed against no baseline
    "da": Da,
    "daic": DaIc,
    "rbm": Rbm,
    "da-settling": DaSettling,
    "srbm": Srbm,
    "sdaic-finetune": SdaicFinetune,
}


def flops(work: str, width: int, rows: int, scoring: bool = False) -> int:
    """Of the matrix products in one training step, or in scoring these rows, as PyTorch counts them."""
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        network, x = NETWORKS[work](width), torch.zeros(rows, 784)
        if scoring:
            network.scores(x)
        else:
            network(x, torch.zeros(rows, dtype=torch.long)).backward()
    return counter.get_total_flops()
