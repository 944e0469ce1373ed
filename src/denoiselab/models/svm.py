"""Support vector machines. scikit-learn fits them; a grid shares its dot products and kernel matrices."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from sklearn.svm import SVC
from torch import Tensor

ROWS = 1024  # of a kernel matrix at a time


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
    """One-against-one classifiers, as coefficients on the first rows of a basis."""

    kernel: Kernel
    coefficients: Tensor  # (rows, pairs)
    intercepts: Tensor  # (pairs,)
    pairs: Tensor  # (pairs, 2): the class that a positive decision votes for, and the other

    def votes(self, kernel_rows: Tensor, classes: int) -> Tensor:
        decisions = kernel_rows[:, : len(self.coefficients)] @ self.coefficients + self.intercepts
        winners = torch.where(decisions > 0, self.pairs[:, 0], self.pairs[:, 1])
        return torch.zeros(len(winners), classes).scatter_add_(1, winners, torch.ones(winners.shape))

    def weights(self, basis: Tensor) -> dict[str, np.ndarray]:
        support = self.coefficients.any(1).nonzero()[:, 0]
        kept = {"basis": basis[support], "coefficients": self.coefficients[support]}
        return {
            name: t.numpy()
            for name, t in (kept | {"intercepts": self.intercepts, "pairs": self.pairs}).items()
        }


def fit_machines(settings: Sequence[Mapping[str, Any]], x: Tensor, y: Tensor) -> list[KernelMachine]:
    dots, matrix = x @ x.T, torch.empty(len(x), len(x), dtype=torch.float64)
    machines = {}
    for kernel, members in _by_kernel([Kernel.of(member) for member in settings]).items():
        for out, dot_rows, rows in zip(matrix.split(ROWS), dots.split(ROWS), x.split(ROWS)):
            out.copy_(kernel(dot_rows, rows, x))
        for member in members:
            fitted = SVC(C=settings[member]["C"], kernel="precomputed").fit(matrix.numpy(), y.numpy())
            machines[member] = _from_libsvm(fitted, kernel, len(x))
    return [machines[member] for member in range(len(settings))]


def count_votes(machines: Sequence[KernelMachine], basis: Tensor, x: Tensor, classes: int) -> Tensor:
    """(machines, rows, classes)"""
    votes = torch.empty(len(machines), len(x), classes)
    groups = _by_kernel([machine.kernel for machine in machines])
    for out, rows in zip(votes.split(ROWS, 1), x.split(ROWS)):
        dots = rows @ basis.T
        for kernel, members in groups.items():
            kernel_rows = kernel(dots, rows, basis)
            for member in members:
                out[member] = machines[member].votes(kernel_rows, classes)
    return votes


def _by_kernel(kernels: Sequence[Kernel]) -> dict[Kernel, list[int]]:
    groups = defaultdict(list)
    for member, kernel in enumerate(kernels):
        groups[kernel].append(member)
    return groups


def _from_libsvm(fitted: SVC, kernel: Kernel, rows: int) -> KernelMachine:
    """libsvm keeps, for each support vector, a coefficient against each class but its own."""
    pairs = list(combinations(range(len(fitted.classes_)), 2))
    of_class = np.split(np.arange(len(fitted.support_)), fitted.n_support_.cumsum())
    coefficients = np.zeros((rows, len(pairs)))
    for pair, (i, j) in enumerate(pairs):
        coefficients[fitted.support_[of_class[i]], pair] = fitted.dual_coef_[j - 1, of_class[i]]
        coefficients[fitted.support_[of_class[j]], pair] = fitted.dual_coef_[i, of_class[j]]
    sign = -1 if len(pairs) == 1 else 1  # for two classes, scikit-learn flips libsvm's signs
    arrays = sign * coefficients, sign * fitted.intercept_, fitted.classes_[np.array(pairs)]
    return KernelMachine(kernel, *map(torch.from_numpy, arrays))
