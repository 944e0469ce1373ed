"""The models that a network has to beat on a table."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from denoiselab.settings.model.auto import Rule
from denoiselab.settings.model.base import Count, ModelSettings, Positive

_OWN_SETTINGS = {"majority": set(), "logistic": {"C"}, "boosting": {"lr", "trees", "leaves"}}


class BaselineSettings(ModelSettings):
    also_per_member = frozenset({"method", "trees", "leaves"})
    is_network = False
    scores_are_logs = True
    rules: ClassVar[dict[str, Rule]] = {}

    family: Literal["baseline"]
    method: Literal["majority", "logistic", "boosting"]
    C: Positive
    lr: Positive
    trees: Count
    leaves: Annotated[Count, Field(ge=2)]

    def classes(self) -> list[str]:
        return ["denoiselab.models.baselines.Baseline"]

    def without_effect(self) -> set[str]:
        return set().union(*_OWN_SETTINGS.values()) - _OWN_SETTINGS[self.method]

    def cost(self, rows: int, features: int, classes: int) -> tuple[float, int]:
        """Seconds of one core for a fit, roughly, and the bytes of its weights."""
        outputs = 1 if classes == 2 else classes
        if self.method == "boosting":
            trees = self.trees * outputs
            each = self.leaves * (4e-5 + 1e-6 * features) + 3e-9 * rows * features
            return trees * each, 66 * trees * self.leaves
        fitted = features * outputs if self.method == "logistic" else 0
        return 3e-8 * rows * fitted, 8 * fitted
