"""Paper A's models: stacks of greedy modules, and one module under a linear probe."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, NamedTuple

from denoiselab.settings.model.auto import Rule, Sizing
from denoiselab.settings.model.base import (
    Cost,
    Count,
    Epochs,
    ModelSettings,
    NonNegative,
    Positive,
    ProperShare,
    class_named,
)


class Module(NamedTuple):
    label: str
    path: str  # the dotted name of its class
    laterals: Literal["none", "once", "iterated"] = "once"  # how often a code passes through V
    autoencoder: bool = True


# The paper's, which have short names. Any other goes by the dotted name of its class.
MODULES = {
    "rbm": Module("RBM", "denoiselab.models.rbm.RBM", "none", autoencoder=False),
    "srbm": Module("SRBM", "denoiselab.models.settling.SemiRestrictedRBM", "iterated", autoencoder=False),
    "da": Module("DA", "denoiselab.models.autoencoders.DenoisingAutoencoder", "none"),
    "da-settling": Module("DA-settling", "denoiselab.models.settling.SettlingAutoencoder", "iterated"),
    "daic": Module("DA-IC", "denoiselab.models.autoencoders.InterdependentAutoencoder"),
}
MODULE_CLASSES = {name: module.path for name, module in MODULES.items()}


def _per_example(s: Sizing, per_batch: float, batch: str = "batch_size") -> float:
    rows = s[batch] if s.settings.get(batch) else s["batch_size"]
    return per_batch / max(16, min(rows, s.rows))


def _patience(s: Sizing) -> int:
    """A stack may sit at chance for its first epochs, so the default is never below the papers' 30."""
    half = math.ceil(s["epochs"] / 2)
    return half if "patience" in s.stated else max(30, half)


class GreedySettings(ModelSettings):
    """The pre-training of greedy modules, which stacks and probes share."""

    base_class = "denoiselab.models.base.GreedyModule"
    rules: ClassVar[dict[str, Rule]] = {
        "width": Sizing.width,
        "batch_size": Sizing.batch_size,
        "pretrain_epochs": lambda s: s.with_unlabelled.epochs(1 / 3),
        # An RBM takes features for probabilities of bits; trained hard, it forgets how they vary.
        "pretrain_lr": lambda s: _per_example(
            s.with_unlabelled, 0.01 if s.settings["module"] in ("rbm", "srbm") else 0.04
        ),
        # The papers' gain of 1 leaves a narrow stack all but linear, and too faint to fine-tune.
        "init_gain": lambda s: max(8.0, 20 / s.features**0.5),
        # Few features give faint codes. Masked hard, the layers above learn to ignore them.
        "alpha": lambda s: min(0.25, s.features / 100),
        # From 0, sparse inputs make the code units saturate to stand in for the bias.
        "input_bias": lambda s: "zero" if "init_gain" in s.stated else "mean",
    }

    module: str
    width: Count
    batch_size: Count
    pretrain_lr: Positive
    pretrain_epochs: Epochs
    alpha: ProperShare
    masking: Literal["exact", "independent"]
    l1: NonNegative
    iterations: Count
    init_gain: Positive
    input_bias: Literal["zero", "mean"] = "zero"

    def module_class(self) -> str:
        return class_named(self.module, MODULE_CLASSES, "module")

    def takes_more_settings(self) -> bool:
        return self.module_class() not in MODULE_CLASSES.values()

    @staticmethod
    def has_a_papers_width(raw: Mapping[str, Any]) -> bool:
        return not isinstance(raw.get("width"), int) or raw["width"] >= 250

    def advice(self) -> str:
        settings = dict(self)
        rate = "lr" if "lr" in settings else "pretrain_lr"
        batch = "finetune_batch_size" if settings.get("finetune_batch_size") else "batch_size"
        return (
            f"Rates are per example, and rate × batch (model.{rate} × model.{batch}) is"
            f" {settings[rate] * settings[batch]:g}: lower it if it is above 1, or else train for longer."
        )

    def costs(self, features: int, classes: int) -> dict[str, Cost]:
        laterals = MODULES[self.module].laterals if self.module in MODULES else "once"
        uses = {"none": 0, "once": 1, "iterated": self.iterations}[laterals]
        V = self.width**2 if uses else 0
        costs = {}
        weights = forward = units = layers = 0
        for layer in range(1, getattr(self, "depth", 1) + 1):
            inputs = features if layer == 1 else self.width
            W, active = inputs * self.width, (1 + uses) * self.width
            if self.pretrain_epochs:
                products, activities = 5 * W + 3 * uses * V, 2 * (inputs + active)
                costs[f"pretrain{layer}"] = Cost(self.pretrain_epochs, W + V, products, activities, 2 + uses)
            weights, forward = weights + W + V, forward + W + uses * V
            units, layers = units + active, layers + 1 + uses
        if global_epochs := getattr(self, "global_epochs", 0):
            costs["global"] = Cost(global_epochs, weights, 5 * forward, 2 * units, 2 * layers)
        weights += self.width * classes
        costs["train"] = Cost(getattr(self, "epochs", 0), weights, 3 * forward, units, layers + 1, forward)
        return costs

    def without_effect(self) -> set[str]:
        idle, module = set(), MODULES.get(self.module)
        if module and module.laterals != "iterated":
            idle |= {"iterations"}
        if module and not module.autoencoder:
            idle |= {"alpha", "masking"}
        return idle if self.pretrain_epochs else idle | {"pretrain_lr", "l1", "input_bias"}

    def of_layer(self, layer: int) -> dict[str, Any]:
        """The settings that affect the pre-training of a layer, counted from 1."""
        later = set(type(self).model_fields) - set(GreedySettings.model_fields) | {"name", "family"}
        if layer > 1:
            later -= {"decoder_bias"}
        return {key: value for key, value in self.in_id().items() if key not in later}


class StackSettings(GreedySettings):
    scores_are_logs = True
    lightning_module = "FineTuning"
    rules = GreedySettings.rules | {
        "lr": lambda s: _per_example(s, 0.8, "finetune_batch_size"),
        "epochs": lambda s: s.epochs(2),
        "validate_every": lambda s: math.ceil(s["epochs"] / 50),
        "patience": _patience,
    }

    family: Literal["stack"]
    depth: Count
    decoder_bias: Literal["copy", "zero"]
    global_epochs: Epochs
    global_lr: Positive
    finetune_batch_size: Count | None = None
    lr: Positive
    epochs: Count
    patience: Count
    validate_every: Count

    def classes(self) -> list[str]:
        return [self.module_class(), "denoiselab.models.stack.Stack"]

    def without_effect(self) -> set[str]:
        idle = super().without_effect()
        if not self.global_epochs:
            idle |= {"global_lr"}
        if not self.global_epochs and not self.pretrain_epochs:
            idle |= {"alpha", "masking"}
        if self.finetune_batch_size in (None, self.batch_size):
            idle |= {"finetune_batch_size"}
        elif not self.global_epochs and not self.pretrain_epochs:
            idle |= {"batch_size"}
        if self.depth == 1 or not self.pretrain_epochs:
            idle |= {"decoder_bias"}
        return idle


class ProbeSettings(GreedySettings):
    # Least squares on nearly as many codes as rows would fit their noise.
    rules = GreedySettings.rules | {"width": lambda s: min(s.width(), max(s.rows // 4, 2 * s.classes))}

    family: Literal["probe"]

    def classes(self) -> list[str]:
        return [self.module_class(), "denoiselab.models.probe.Probe"]

    def without_effect(self) -> set[str]:
        idle = super().without_effect()
        return idle if self.pretrain_epochs else idle | {"alpha", "masking", "batch_size"}
