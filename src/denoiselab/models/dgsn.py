"""Paper B's discriminative generative stochastic network."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from torch import Tensor, nn

from denoiselab.cohort import Matrix, Members, Noise, precise
from denoiselab.models.base import Classifier
from denoiselab.models.units import one_hot, squared_error


class DGSN(Classifier):
    """Layers h⁰ (visible) to h^d (one unit per class) share each matrix between the ways up and down."""

    def __init__(self, members: Members, inputs: int, classes: int) -> None:
        super().__init__(members, inputs, classes)
        self.depth: int = members.shared("depth")
        self.walkbacks: int = members.shared("walkbacks")
        self.clamped = members.shared("visible") == "clamped"
        self.two_paths = members.shared("unit") == "two-path"
        self.straight_through = members.shared("class_gradient") == "straight-through"
        self.sigma, self.class_sigma = members.each("sigma"), members.each("class_sigma")
        sizes = [inputs, *[members.shared("width")] * (self.depth - 1), classes]
        scale = members.each("init_scale")
        self.W: Any = nn.ModuleList(Matrix(scale * members.normal(*shape)) for shape in pairwise(sizes))
        self.b = nn.ParameterList(members.bias(size) for size in sizes)

    def sense(self, visible: Tensor, noise: Noise | None) -> Tensor:
        """What layer 1 sees of the visible layer."""
        return visible

    def with_laterals(self, layer: int, below: Tensor, previous: Tensor | None) -> Tensor:
        """The input from below, plus what a layer gets from its own last state. The paper's gets nothing."""
        return below

    def hidden(self, layer: int, below: Tensor, above: Tensor | None, noise: Noise | None) -> Tensor:
        """Layer 1 to d, given its inputs W·below and W'ᵀ·above."""
        if self.two_paths and above is not None:
            return self.hidden(layer, below, None, noise) + self.hidden(layer, above, None, noise)
        drive = below if above is None else below + above
        if noise is None:
            return rectifier(drive, self.b[layer])
        sigma, units = self.class_sigma if layer == self.depth else self.sigma, drive.shape[2]
        h = noisy_rectifier(drive, self.b[layer], sigma, noise.gaussian(units), noise.gaussian(units))
        if self.straight_through and layer == self.depth:
            return with_linear_gradient(h.detach(), drive, self.b[layer])
        return h

    def walk(self, x: Tensor, noise: Noise | None = None) -> Iterator[tuple[Tensor, Tensor | None]]:
        """The reconstruction after each of the K walkbacks, and from walkback d on, the class layer."""
        d, W = self.depth, self.W
        h: dict[int, Tensor] = {}  # a layer is first computed when the signal reaches it
        seen = W[0](self.sense(x, noise))  # what layer 1 gets from the visible layer

        def update(layer: int) -> None:
            if layer == 1 or layer - 1 in h:
                below = seen if layer == 1 else W[layer - 1](h[layer - 1])
                above = W[layer].T(h[layer + 1]) if layer + 1 in h else None
                h[layer] = self.hidden(layer, self.with_laterals(layer, below, h.get(layer)), above, noise)

        for k in range(1, self.walkbacks + 1):
            last = k == self.walkbacks
            for odd in range(1, d + 1, 2):
                update(odd)
            reconstruction = rectifier(W[0].T(h[1]), self.b[0])
            for even in range(2, d + 1, 2):
                if not last or even == d:  # nothing would read the others
                    update(even)
            yield reconstruction, h[d] if k >= d else None
            if not last and not self.clamped:
                seen = W[0](self.sense(reconstruction, noise))

    def costs(self, x: Tensor, y: Tensor, noise: Noise) -> tuple[Tensor, Tensor]:
        """The generative and the discriminative cost, which lambda mixes: each a mean over its walkbacks."""
        walkbacks = list(self.walk(x, noise))
        generative = mean([squared_error(reconstruction, x) for reconstruction, _ in walkbacks])
        return generative, mean([self.loss(top, y) for _, top in walkbacks if top is not None])

    def hybrid(self, generative: Tensor, discriminative: Tensor, lambda_: Tensor) -> Tensor:
        """λ·generative + (1 - λ)·discriminative"""
        return discriminative.lerp(generative, lambda_)

    def lambdas(self, epoch: int) -> list[float]:
        """For each member; epochs count from 0. Annealing goes from 1 to `lambda_end` by one factor."""
        last = self.members.shared("epochs") - 1
        progress = min(1, epoch / last) if last else 1
        return [
            member["lambda_end"] ** (progress if member["lambda_schedule"] == "annealed" else 1)
            for member in self.members.settings
        ]

    def rates(self, epoch: int) -> list[float]:
        return [member["lr"] * member["lr_decay"] ** epoch for member in self.members.settings]

    def scores(self, x: Tensor) -> Tensor:
        """h^d, averaged over walkbacks d to K."""
        return mean([precise(top) for _, top in self.walk(x) if top is not None])

    def loss(self, scores: Tensor, y: Tensor) -> Tensor:
        return squared_error(scores, one_hot(y, scores))


def mean(terms: list[Tensor]) -> Tensor:
    return sum(terms[1:], terms[0]) / len(terms)


def rectifier(drive: Tensor, bias: Tensor) -> Tensor:
    return (drive + bias.to(drive.dtype)).relu()


def noisy_rectifier(drive: Tensor, bias: Tensor, sigma: Tensor, before: Tensor, after: Tensor) -> Tensor:
    """noise + relu(noise + b + drive)"""
    sigma = sigma.to(drive.dtype)
    return (drive + bias.to(drive.dtype)).addcmul(sigma, before).relu().addcmul(sigma, after)


def with_linear_gradient(h: Tensor, drive: Tensor, bias: Tensor) -> Tensor:
    """h, with the gradient of b + drive. A rectifier that is off has none, and would stay off for good."""
    linear = drive + bias.to(drive.dtype)
    return h + (linear - linear.detach())
