"""Settings that follow the data's size and the model's width.

The papers' settings are for tens of thousands of images and wide networks. On a few hundred rows they give
too few updates, and on a few features or units too faint a signal. So a setting may be:

    auto          what its rule gives; `auto*3` is three times that
    0.1 or auto   the paper's value at the paper's size, and elsewhere what its rule gives
"""

import json
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from denoiselab.errors import UserError

MOST_EPOCHS = 300  # on a handful of rows an epoch is one update, and costs Lightning far more than that
MOST_SVM_ROWS = 10_000  # the kernel matrix grows with the square of the rows: here it takes 1.2 GB

_AUTO = re.compile(r"(?:(?P<paper>\S+) or )?auto(?:\*(?P<factor>\d*\.?\d+))?")


class DataSize(NamedTuple):
    rows: int  # for training
    features: int
    classes: int
    named: bool = False  # one of the built-in sets of images
    of_a_paper: bool = False  # and one of the papers', with all of its training rows


@dataclass(frozen=True)
class Sizing:
    """The data's size, and the model's settings as far as they are known. A rule reads only earlier ones."""

    rows: int
    features: int
    classes: int
    named: bool
    of_a_paper: bool
    settings: Mapping[str, Any]
    stated: set[str]  # the settings that are not left to their defaults

    def __getitem__(self, key: str) -> float:
        value = self.settings[key]
        valid = isinstance(value, int | float) and 0 < value < math.inf
        return value if valid else 1  # the check of the settings will name it

    def width(self) -> int:
        """More units than the features can feed only weaken each one's signal."""
        wanted = max(min(3 * self.rows**0.5, 4 * self.features), 4 * self.classes)
        return 2 ** min(9, max(6, round(math.log2(wanted))))

    def batch_size(self) -> int:
        return 32 if self.rows < 20_000 else 100

    def epochs(self, share: float = 1) -> int:
        updates = share * max(1000, 60 * self.rows**0.5) * max(1, self.classes / 10) ** 0.5
        return min(math.ceil(updates / math.ceil(self.rows / self["batch_size"])), round(share * MOST_EPOCHS))

    def patience(self) -> int:
        """A stack may sit at chance for its first epochs, so the default is never below the papers' 30."""
        half = math.ceil(self["epochs"] / 2)
        return half if "patience" in self.stated else max(30, half)

    def dgsn_rate(self) -> float:
        """The cost is a mean over the class units, and its curvature grows with the features."""
        tens = min(self.classes, 30) / 10
        base = 0.3 if self["depth"] > 1 else 0.1
        return base * max(tens**0.75, tens**0.5) * min(1, 64 / self.features) ** 0.5

    def dgsn_init_scale(self) -> float:
        """The largest singular value of any matrix starts just below 1: walks neither blow up nor fade."""
        if self["depth"] == 1:  # the class units are also the code, and must not start as a random one
            return 0.03 / self.features**0.5
        return 0.8 / (max(self.features, self["width"]) ** 0.5 + self["width"] ** 0.5)

    def per_example(self, per_batch: float, batch: str = "batch_size") -> float:
        return per_batch / max(16, min(self[batch if self.settings.get(batch) else "batch_size"], self.rows))


Rule = Callable[[Sizing], Any]

_GREEDY: dict[str, Rule] = {
    "width": Sizing.width,
    "batch_size": Sizing.batch_size,
    "pretrain_epochs": lambda s: s.epochs(1 / 3),
    # An RBM takes features for probabilities of bits; trained hard, it forgets how they vary.
    "pretrain_lr": lambda s: s.per_example(0.01 if s.settings["module"] in ("rbm", "srbm") else 0.04),
    # The papers' gain of 1 leaves a narrow stack all but linear, and too faint to fine-tune.
    "init_gain": lambda s: max(8.0, 20 / s.features**0.5),
    # From 0, sparse inputs make the code units saturate to stand in for the bias.
    "input_bias": lambda s: "zero" if "init_gain" in s.stated else "mean",
}
RULES: dict[str, dict[str, Rule]] = {
    # Least squares on nearly as many codes as rows would fit their noise.
    "probe": _GREEDY | {"width": lambda s: min(s.width(), max(s.rows // 4, 2 * s.classes))},
    "stack": _GREEDY
    | {
        "lr": lambda s: s.per_example(0.8, "finetune_batch_size"),
        "epochs": lambda s: s.epochs(2),
        "validate_every": lambda s: math.ceil(s["epochs"] / 50),
        "patience": Sizing.patience,
    },
    "dgsn": {
        "width": Sizing.width,
        "batch_size": Sizing.batch_size,
        "epochs": Sizing.epochs,
        "validate_every": lambda s: math.ceil(s["epochs"] / 25),
        "init_scale": Sizing.dgsn_init_scale,
        "lr": Sizing.dgsn_rate,
        "lr_decay": lambda s: round(0.2 ** (1 / s["epochs"]), 4),
        "sigma": lambda s: 0.05,
        "class_sigma": lambda s: min(0.1, 1 / s.classes),  # above a unit's mean target, noise drowns it
        "class_gradient": lambda s: "rectified" if "class_sigma" in s.stated else "straight-through",
        # A table's noisy columns cannot be reconstructed, and feeding that back drowns the others.
        "visible": lambda s: "fed-back" if s.named else "clamped",
        "corruption_level": lambda s: min(0.3, max(0.1, 0.02 * s.features**0.5)),  # of dgsn-plus
    },
    "svm": {"gamma": lambda s: 10 / s.features},
}


def _has_a_papers_width(model: Mapping[str, Any]) -> bool:
    width = model.get("width")
    if not isinstance(width, int):
        return True
    if model["family"] == "dgsn":
        return model.get("depth") == 1 or 1000 <= width <= 3000
    return width >= 250


def resolve_auto(model: Mapping[str, Any], size: DataSize | None) -> dict[str, Any]:
    """These model settings, with a plain value for each `auto`. Without data, the papers' values stand."""
    settings = dict(model)
    preset = settings.pop("preset", "auto")
    if preset not in ("auto", "paper"):
        raise UserError(f"model.preset={preset} is unknown: use auto or paper.")
    stated = {key for key, value in settings.items() if " or auto" not in str(value)}
    for key, rule in RULES.get(str(model.get("family")), {}).items():
        found = _AUTO.fullmatch(str(settings.get(key)))
        if not found:
            continue
        as_published = not size or preset == "paper" or (size.of_a_paper and _has_a_papers_width(settings))
        if as_published and found["paper"] not in (None, "auto"):
            settings[key] = json.loads(found["paper"]) if found["paper"][0].isdigit() else found["paper"]
        elif size:
            settings[key] = _times(rule(Sizing(*size, settings, stated)), float(found["factor"] or 1), key)
    return settings


def _times(value: Any, factor: float, key: str) -> Any:
    if isinstance(value, str):
        return value
    if isinstance(value, int):
        return math.ceil(value * factor)
    # Few digits: they are read in tables, and must not depend on the machine.
    return float(f"{value * factor:.{4 if key == 'lr_decay' else 2}g}")
