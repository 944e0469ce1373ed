"""Paper A's denoising autoencoders, without and with interdependent codes."""

from torch import Tensor

from denoiselab.cohort import Members, Noise
from denoiselab.models.base import GreedyModule, uniform_matrix
from denoiselab.models.units import cross_entropy, logistic


class DenoisingAutoencoder(GreedyModule):
    """DA: reconstruct the clean input from the code of a corrupted one."""

    def __init__(self, members: Members, inputs: int) -> None:
        super().__init__(members, inputs)
        self.exact_masking = members.shared("masking") == "exact"
        self.alpha = members.each("alpha")
        self.masked_inputs = members.vector([round(member["alpha"] * inputs) for member in members.settings])

    def corrupt(self, x: Tensor, noise: Noise) -> Tensor:
        """x~: a random fraction alpha of the inputs is set to 0."""
        if self.exact_masking:
            return x * (noise.permutation(x.shape[2]) >= self.masked_inputs)
        return x * (noise.uniform(x.shape[2]) >= self.alpha)

    def cost(self, x: Tensor, noise: Noise) -> Tensor:
        return cross_entropy(self.decode(self.encode(self.corrupt(x, noise))), x)


class InterdependentAutoencoder(DenoisingAutoencoder):
    """DA-IC: lateral weights V let code units excite and inhibit each other. The decoder does not use V."""

    def __init__(self, members: Members, inputs: int) -> None:
        super().__init__(members, inputs)
        self.V = uniform_matrix(members, self.width, self.width)
        self.d = members.bias(self.width)

    def encode(self, x: Tensor) -> Tensor:
        """h = s(d + V s(b + W x))"""
        return logistic(self.V(super().encode(x)), self.d)
