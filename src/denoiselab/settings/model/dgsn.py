"""Paper B's dGSN, and dGSN-plus."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from denoiselab.settings.model.auto import Rule, Sizing
from denoiselab.settings.model.base import (
    Cost,
    Count,
    ModelSettings,
    NonNegative,
    Positive,
    ProperShare,
    Share,
    class_named,
)

VARIANTS = {"dgsn": "denoiselab.models.dgsn.DGSN", "dgsn-plus": "denoiselab.models.dgsn_plus.DGSNPlus"}


def _rate(s: Sizing) -> float:
    """The cost is a mean over the class units, and its curvature grows with the features."""
    tens = min(s.classes, 30) / 10
    base = 0.3 if s["depth"] > 1 else 0.1
    return base * max(tens**0.75, tens**0.5) * min(1, 64 / s.features) ** 0.5


def _init_scale(s: Sizing) -> float:
    """The largest singular value of any matrix starts just below 1: walkbacks neither blow up nor fade."""
    if s["depth"] == 1:  # the class units are also the code, and must not start as a random one
        return 0.03 / s.features**0.5
    return 0.8 / (max(s.features, s["width"]) ** 0.5 + s["width"] ** 0.5)


class DGSNSettings(ModelSettings):
    also_per_member = frozenset({"lambda_schedule"})
    base_class = VARIANTS["dgsn"]
    lightning_module = "DGSNTraining"
    copies_of_weights = 5  # with the velocity
    rules: ClassVar[dict[str, Rule]] = {
        "width": Sizing.width,
        "batch_size": Sizing.batch_size,
        "epochs": lambda s: s.with_unlabelled.epochs(),
        "validate_every": lambda s: math.ceil(s["epochs"] / 25),
        "init_scale": _init_scale,
        "lr": _rate,
        "lr_decay": lambda s: round(0.2 ** (1 / s["epochs"]), 4),
        "sigma": lambda s: 0.05,
        "class_sigma": lambda s: min(0.1, 1 / s.classes),  # above a unit's mean target, noise drowns it
        "class_gradient": lambda s: "rectified" if "class_sigma" in s.stated else "straight-through",
        # A table's noisy columns cannot be reconstructed, and feeding that back drowns the others.
        "visible": lambda s: "fed-back" if s.named else "clamped",
    }

    family: Literal["dgsn"]
    variant: str
    width: Count
    depth: Count
    walkbacks: Count
    sigma: NonNegative
    class_sigma: NonNegative
    class_gradient: Literal["rectified", "straight-through"] = "rectified"
    visible: Literal["fed-back", "clamped"]
    unit: Literal["one-path", "two-path"]
    init_scale: Positive
    lambda_schedule: Literal["annealed", "static"]
    lambda_end: Share
    lr: Positive
    lr_decay: Annotated[Share, Field(gt=0)]
    momentum: ProperShare
    batch_size: Count
    epochs: Count
    validate_every: Count

    def classes(self) -> list[str]:
        return [class_named(self.variant, VARIANTS, "variant")]

    def takes_more_settings(self) -> bool:
        return self.classes()[0] not in VARIANTS.values()

    @staticmethod
    def has_a_papers_width(raw: Mapping[str, Any]) -> bool:
        return raw.get("depth") == 1 or not isinstance(raw.get("width"), int) or 1000 <= raw["width"] <= 3000

    def advice(self) -> str:
        return "Try another model.init_scale or model.lr, more epochs, or a lower model.lambda_end."

    def lateral_weights(self) -> int:
        return 0

    def costs(self, features: int, classes: int) -> dict[str, Cost]:
        sizes, K = [features, *[self.width] * (self.depth - 1), classes], self.walkbacks
        first, *upper = (below * above for below, above in pairwise(sizes))
        ways_up = 1 if self.visible == "clamped" else K
        forward = (K + ways_up) * first + 2 * (K - 1) * sum(upper) + (K - 1) * self.lateral_weights()
        weights, uses = first + sum(upper) + self.lateral_weights(), 2 * K * self.depth
        return {"train": Cost(self.epochs, weights, 3 * forward, K * sum(sizes), uses, forward)}

    def without_effect(self) -> set[str]:
        # At depth 1 the class layer is the only one above the input.
        return {"width", "sigma", "unit"} if self.depth == 1 and self.variant in VARIANTS else set()

    @model_validator(mode="after")
    def _the_signal_reaches_the_top(self) -> Self:
        if self.walkbacks < self.depth:
            raise ValueError(
                f"model.walkbacks={self.walkbacks} is below model.depth={self.depth}, so no walkback would be"
                f" scored on the class layer: use at least {self.depth}"
            )
        if self.lambda_schedule == "annealed" and self.lambda_end == 0:
            raise ValueError("annealing multiplies lambda, so it cannot reach model.lambda_end=0: try 0.01")
        return self


class DGSNPlusSettings(DGSNSettings):
    lightning_module = "DGSNPlusTraining"
    copies_of_weights = 6  # with the average
    rules = DGSNSettings.rules | {
        "corruption_level": lambda s: min(0.3, max(0.1, 0.02 * s.features**0.5)),
        "pseudo_label_weight": lambda s: 1.0 if s.unlabelled else 0.0,
        # Short runs need the class cost sooner, and their higher rates need a tighter limit.
        "class_weight": lambda s: 0.2,
        "lambda_end": lambda s: 0.1,
        "clip": lambda s: 0.25,
        "laterals": lambda s: False,  # untried on small data, and they double the weights
    }

    class_layer: Literal["softmax", "rectifier"]
    centred: bool
    corruption: Literal["gaussian", "mask", "none"]
    corruption_level: ProperShare
    generative_weight: NonNegative
    class_weight: Positive
    clip: NonNegative
    averaging: Share
    pseudo_label_weight: NonNegative = 0.0
    laterals: bool = False

    def lateral_weights(self) -> int:
        return self.laterals * (self.depth - 1) * self.width**2

    def without_effect(self) -> set[str]:
        idle = super().without_effect()
        if "width" in idle:
            idle |= {"laterals"}
        if self.class_layer == "softmax":
            idle |= {"class_sigma", "class_gradient"}
        return idle | {"corruption_level"} if self.corruption == "none" else idle

    @model_validator(mode="after")
    def _the_papers_model_would_ignore_them(self) -> Self:
        if self.classes() == [VARIANTS["dgsn"]]:
            raise ValueError("model.variant=dgsn has none of the settings of dgsn-plus: use model=dgsn")
        return self
