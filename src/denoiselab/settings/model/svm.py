"""The support vector machines that both papers compare with."""

from typing import ClassVar, Literal

from denoiselab.settings.model.auto import Rule
from denoiselab.settings.model.base import Count, ModelSettings, NonNegative, Positive

MOST_SVM_ROWS = 10_000  # for `data.train_rows=auto`. The kernel matrix of so many takes 1.2 GB


class SVMSettings(ModelSettings):
    also_per_member = frozenset({"degree"})
    is_network = False
    rules: ClassVar[dict[str, Rule]] = {"gamma": lambda s: 10 / s.features}

    family: Literal["svm"]
    kernel: Literal["rbf", "poly"]
    C: Positive
    gamma: Positive
    degree: Count
    coef0: NonNegative
    refit: bool

    def classes(self) -> list[str]:
        return ["denoiselab.models.svm.KernelMachine"]

    def advice(self) -> str:
        return "Try another model.gamma or a larger model.C."

    def without_effect(self) -> set[str]:
        return {"degree", "coef0"} if self.kernel == "rbf" else set()
