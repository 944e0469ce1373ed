"""Settings that suit the size of a data set. `auto` stands for one, and `auto*3` for three times as much.

The papers' settings are for tens of thousands of images. On a few hundred rows they give too few updates, and
on a few features too faint a signal. docs/predict.md lists these rules.
"""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from denoiselab.errors import UserError
from denoiselab.settings.compose import model_settings
from denoiselab.settings.model import ModelSettings

MOST_EPOCHS = 300  # on a handful of rows an epoch is one update, and costs Lightning far more than that
MOST_SVM_ROWS = 10_000  # the kernel matrix grows with the square of the rows: here it takes 1.2 GB

_AUTO = re.compile(r"auto(?:\*(\d*\.?\d+))?")


@dataclass(frozen=True)
class Sizing:
    """The data's size, and the model's settings as far as they are known. A rule reads only earlier ones."""

    rows: int
    features: int
    classes: int
    settings: Mapping[str, Any]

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

    def dgsn_rate(self) -> float:
        """The cost is a mean over the class units, and its curvature grows with the features."""
        tens = min(self.classes, 30) / 10
        return 0.3 * max(tens**0.75, tens**0.5) * min(1, 64 / self.features) ** 0.5

    def per_example(self, per_batch: float) -> float:
        return per_batch / max(16, min(self["batch_size"], self.rows))


Rule = Callable[[Sizing], Any]

_GREEDY: dict[str, Rule] = {
    "width": Sizing.width,
    "batch_size": Sizing.batch_size,
    "pretrain_epochs": lambda s: s.epochs(1 / 3),
    # An RBM takes features for probabilities of bits; trained hard, it forgets how they vary.
    "pretrain_lr": lambda s: s.per_example(0.01 if s.settings["module"] in ("rbm", "srbm") else 0.04),
    # The papers' gain of 1 leaves a narrow stack all but linear, and too faint to fine-tune.
    "init_gain": lambda s: max(8.0, 20 / s.features**0.5),
}
RULES: dict[str, dict[str, Rule]] = {
    "probe": _GREEDY,
    "stack": _GREEDY
    | {
        "lr": lambda s: s.per_example(0.8),
        "epochs": lambda s: s.epochs(2),
        "validate_every": lambda s: math.ceil(s["epochs"] / 50),
        "patience": lambda s: math.ceil(s["epochs"] / 2),
    },
    "dgsn": {
        "width": Sizing.width,
        "batch_size": Sizing.batch_size,
        "epochs": Sizing.epochs,
        "validate_every": lambda s: math.ceil(s["epochs"] / 25),
        # The largest singular value of any matrix starts just below 1: walkbacks neither blow up nor fade.
        "init_scale": lambda s: 0.8 / (max(s.features, s["width"]) ** 0.5 + s["width"] ** 0.5),
        "lr": Sizing.dgsn_rate,
        "lr_decay": lambda s: round(0.2 ** (1 / s["epochs"]), 4),
        "sigma": lambda s: 0.05,
        # Without noise, a class unit that falls silent stays so; above its mean target, noise drowns it.
        "class_sigma": lambda s: min(0.1, 1 / s.classes),
    },
    "svm": {"gamma": lambda s: 10 / s.features},
}


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and bool(_AUTO.fullmatch(value))


def suit(model: Mapping[str, Any], rows: int, features: int, classes: int) -> dict[str, Any]:
    """These model settings, with a plain value for each `auto`. `rows` counts the training rows."""
    settings = dict(model)
    sizing = Sizing(rows, features, classes, settings)
    for key, rule in RULES.get(str(model.get("family")), {}).items():
        if is_auto(settings.get(key)):
            value, factor = rule(sizing), float(settings[key].partition("*")[2] or 1)
            if isinstance(value, int):
                settings[key] = math.ceil(value * factor)
            else:  # few digits: they are read in tables, and must not depend on the machine
                settings[key] = float(f"{value * factor:.{4 if key == 'lr_decay' else 2}g}")
    return settings


def suited_settings(name: str, rows: int, features: int, classes: int, /, **given: Any) -> ModelSettings:
    """The settings of conf/model/NAME.yaml, with `auto` for all that has a rule and is not given."""
    defaults = model_settings(name)
    automatic = dict.fromkeys(RULES[defaults.family], "auto")
    if not getattr(defaults, "pretrain_epochs", True):  # what makes an mlp
        del automatic["pretrain_epochs"]
    if given.get("family", defaults.family) != defaults.family:
        raise UserError(f"model={name} is of the family {defaults.family}, which cannot be changed.")
    settings = suit(dict(defaults) | automatic | given, rows, features, classes)
    return model_settings(name, **{key: settings[key] for key in automatic | given})
