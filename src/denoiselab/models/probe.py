"""Paper A's measure of a code: a linear least-squares classifier on it, and the correlation of its units."""

from collections.abc import Iterable

import torch
from torch import Tensor

from denoiselab.cohort import Matrix, Members
from denoiselab.models.base import Classifier, GreedyModule
from denoiselab.models.units import one_hot, squared_error


class Probe(Classifier):
    def __init__(self, members: Members, inputs: int, classes: int, module: type[GreedyModule]) -> None:
        super().__init__(members, inputs, classes)
        self.module = module(members, inputs)
        self.U = Matrix(torch.zeros(len(members), self.module.width, classes, dtype=members.dtype))
        self.e = members.bias(classes)

    @property
    def layers(self) -> list[GreedyModule]:
        return [self.module]

    def scores(self, x: Tensor) -> Tensor:
        return self.U(self.module.encode(x)) + self.e

    def loss(self, scores: Tensor, y: Tensor) -> Tensor:
        return squared_error(scores, one_hot(y, scores))

    @torch.no_grad()
    def fit_read_out(self, batches: Iterable[tuple[Tensor, Tensor]]) -> None:
        """Regress one-hot targets, with an intercept, on the clean codes."""
        width = self.module.width
        means, covariance = moments(
            torch.cat([self.module.encode(x), one_hot(y, self.e).expand(len(self.e), -1, -1)], 2)
            for x, y in batches
        )
        # Dead or duplicate units make the covariance singular: take the solution of least norm.
        inverse = torch.linalg.pinv(covariance[:, :width, :width].nan_to_num(), rtol=1e-12, hermitian=True)
        weights = inverse @ covariance[:, :width, width:]
        self.U.weight.copy_(weights)
        self.e.copy_(means[:, :, width:] - means[:, :, :width] @ weights)

    @torch.no_grad()
    def correlations(self, batches: Iterable[tuple[Tensor, Tensor]]) -> Tensor:  # -> (members, width, width)
        """Between the code units. A unit that never changes correlates with nothing."""
        _, covariance = moments(self.module.encode(x) for x, _ in batches)
        variance = covariance.diagonal(dim1=1, dim2=2)
        scale = torch.where(variance > 1e-14, variance.rsqrt(), 0)
        return covariance * scale[:, :, None] * scale[:, None, :]


def mean_off_diagonal(matrix: Tensor) -> Tensor:
    units = matrix.shape[-1]
    return (matrix.sum((-2, -1)) - matrix.diagonal(dim1=-2, dim2=-1).sum(-1)) / max(1, units * (units - 1))


def moments(batches: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
    """The means (members, 1, n) and the covariance (members, n, n), in fp64."""
    rows, total, products = 0, torch.zeros(()), torch.zeros(())
    for batch in map(Tensor.double, batches):
        rows, total, products = rows + batch.shape[1], total + batch.sum(1, True), products + batch.mT @ batch
    means = total / rows
    return means, products / rows - means.mT @ means
