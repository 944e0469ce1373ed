"""Support vector machines. scikit-learn fits them; a grid shares its dot products and kernel matrices."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from sklearn.svm import SVC
from torch import Tensor
from torch.nn.functional import softsign

ROWS = 1024  # of a kernel matrix at a time
DECISIONS = 2**20  # between two classes for a row, at a time


class Kernel(NamedTuple):
    kernel: str
    gamma: float
    degree: int
    coef0: float

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        return cls(*(settings[name] for name in cls._fields))

    def __call__(self, dots: Tensor, x: Tensor, basis: Tensor) -> Tensor:
        """In fp64, from `dots` = x basisᵀ."""
        values = dots.to(torch.float64, copy=True)
        if self.kernel == "poly":
            return values.mul_(self.gamma).add_(self.coef0).pow_(self.degree)
        values.mul_(2).sub_(x.square().sum(1, True)).sub_(basis.square().sum(1))
        return values.mul_(self.gamma).exp_()


@dataclass
class KernelMachine:
    """A classifier for each pair of classes. A support vector speaks for its own class against each other."""

    kernel: Kernel
    support: Tensor  # (vectors,): rows of the basis, sorted by class
    classes: Tensor  # (classes,): those that the training rows had
    counts: Tensor  # (classes,): of support vectors
    alphas: Tensor  # (vectors, classes): 0 against a vector's own class
    intercepts: Tensor  # (classes, classes): for the row's class against the column's, above the diagonal

    def votes(self, kernel_rows: Tensor) -> Tensor:  # (rows, basis) -> (rows, classes)
        """Of the pair i < j, i gets the vote if the decision is positive, and else j.

        The one vote between two classes is shared by the decision's size, so that it ranks the rows.
        """
        counts = self.counts.tolist()
        by_class = zip(kernel_rows[:, self.support].split(counts, 1), self.alphas.split(counts))
        pulls = torch.stack([similarity @ alphas for similarity, alphas in by_class], 1)
        decisions = pulls - pulls.mT + self.intercepts
        if len(counts) == 2:
            # The nudge keeps a close decision on its side in fp32.
            lead = softsign(decisions[:, 0, 1] + torch.where(decisions[:, 0, 1] > 0, 1e-6, -1e-6))
            return torch.stack([1 + lead, 1 - lead], 1) / 2
        wins = (decisions > 0).triu_(1)
        return wins.sum(2, dtype=torch.int32) + torch.arange(len(counts)) - wins.sum(1, dtype=torch.int32)

    def weights(self, basis: Tensor) -> dict[str, np.ndarray]:
        arrays = {name: getattr(self, name) for name in ("classes", "counts", "alphas", "intercepts")}
        return {name: array.numpy() for name, array in (arrays | {"basis": basis[self.support]}).items()}

    @classmethod
    def from_weights(cls, kernel: Kernel, weights: Mapping[str, np.ndarray]) -> tuple[Self, Tensor]:
        """The machine, and its basis."""
        if "pairs" in weights:
            weights = _from_columns_of_pairs(**weights)
        arrays = {name: torch.tensor(array) for name, array in weights.items()}
        basis = arrays.pop("basis")
        return cls(kernel, torch.arange(len(basis)), **arrays), basis


def fit_machines(settings: Sequence[Mapping[str, Any]], x: Tensor, y: Tensor) -> list[KernelMachine]:
    dots, matrix = x @ x.T, torch.empty(len(x), len(x), dtype=torch.float64)
    machines = {}
    for kernel, members in _by_kernel([Kernel.of(member) for member in settings]).items():
        for out, dot_rows, rows in zip(matrix.split(ROWS), dots.split(ROWS), x.split(ROWS)):
            out.copy_(kernel(dot_rows, rows, x))
        for member in members:
            fitted = SVC(C=settings[member]["C"], kernel="precomputed").fit(matrix.numpy(), y.numpy())
            machines[member] = _from_libsvm(fitted, kernel)
    return [machines[member] for member in range(len(settings))]


def count_votes(machines: Sequence[KernelMachine], basis: Tensor, x: Tensor, classes: int) -> Tensor:
    """(machines, rows, classes)"""
    votes = torch.zeros(len(machines), len(x), classes)
    groups = _by_kernel([machine.kernel for machine in machines])
    step = max(16, min(ROWS, DECISIONS // classes**2))
    for out, rows in zip(votes.split(step, 1), x.split(step)):
        dots = rows @ basis.T
        for kernel, members in groups.items():
            kernel_rows = kernel(dots, rows, basis)
            for member in members:
                machine = machines[member]
                out[member, :, machine.classes] = machine.votes(kernel_rows).float()
    return votes


def _by_kernel(kernels: Sequence[Kernel]) -> dict[Kernel, list[int]]:
    groups = defaultdict(list)
    for member, kernel in enumerate(kernels):
        groups[kernel].append(member)
    return groups


def _from_libsvm(fitted: SVC, kernel: Kernel) -> KernelMachine:
    """libsvm keeps, for each support vector, a signed coefficient against each class but its own."""
    counts, classes = fitted.n_support_, len(fitted.classes_)
    others = np.arange(classes) != np.arange(classes).repeat(counts)[:, None]
    alphas, intercepts = np.zeros(others.shape), np.zeros((classes, classes))
    alphas[others] = np.abs(fitted.dual_coef_.T).ravel()
    sign = -1 if classes == 2 else 1  # for two classes, scikit-learn flips libsvm's signs
    intercepts[np.triu_indices(classes, 1)] = sign * fitted.intercept_
    arrays = fitted.support_, fitted.classes_, counts, alphas, intercepts
    return KernelMachine(kernel, *map(torch.tensor, arrays))


def _from_columns_of_pairs(
    basis: np.ndarray, coefficients: np.ndarray, intercepts: np.ndarray, pairs: np.ndarray
) -> dict[str, np.ndarray]:
    """Weights stored by version 0.1: a column for each pair, positive for the vectors of its first class."""
    classes = np.unique(pairs)
    first, second = np.searchsorted(classes, pairs).T
    vector, pair = coefficients.nonzero()
    of_first = coefficients[vector, pair] > 0
    own, alphas = np.zeros(len(basis), int), np.zeros((len(basis), len(classes)))
    own[vector] = np.where(of_first, first[pair], second[pair])
    alphas[vector, np.where(of_first, second[pair], first[pair])] = np.abs(coefficients[vector, pair])
    square = np.zeros((len(classes), len(classes)))
    square[first, second] = intercepts
    order, counts = own.argsort(kind="stable"), np.bincount(own, minlength=len(classes))
    by_class = {"basis": basis[order], "alphas": alphas[order], "counts": counts}
    return by_class | {"classes": classes, "intercepts": square}
