"""The words that the papers use for models, settings and measures, and the order they come in."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from denoiselab.launch.wording import counted as counted
from denoiselab.settings.data import REBUILDABLE

_MODELS = {
    "svm-rbf": "SVM-rbf",
    "svm-poly": "SVM-poly",
    "mlp": "NNet",
    "dbn": "DBN",
    "saa": "SAA",
    "sda": "SDA",
    "sdaic": "SDAIC",
    "dgsn": "dGSN",
    "dgsn-plus": "dGSN-plus",
}
MODULES = {"rbm": "RBM", "srbm": "SRBM", "da": "DA", "da-settling": "DA-settling", "daic": "DA-IC"}
_USUAL_MODULE = {"mlp": "da", "dbn": "rbm", "saa": "da", "sda": "da", "sdaic": "daic"}
_NETWORKS = [*_MODELS.values(), *MODULES.values()]
_DATA = ["digits", "mnist", "mnist-basic", *REBUILDABLE]

# The settings that a network's name spells out.
IN_NETWORK = ("model.depth", "model.module", "model.variant", "model.global_epochs")
POOLED = "ocr-letters"

_AXES = {
    "model.width": "Hidden units",
    "model.depth": "Layers",
    "model.sigma": "Noise σ",
    "model.alpha": "Masked share α",
    "model.walkbacks": "Walkbacks K",
    "model.lambda_end": "Final λ",
    "model.lr": "Learning rate",
    "model.pretrain_lr": "Pre-training rate",
    "model.pretrain_epochs": "Pre-training epochs",
}
_MEASURES = {
    "test_error": "test error (%)",
    "valid_error": "validation error (%)",
    "train_error": "training error (%)",
    "valid_loss": "validation loss",
    "test_correlation": "mean absolute correlation",
    "valid_correlation": "validation correlation",
    "v_diagonal_positive": "share of units with a positive diagonal weight",
    "v_diagonal_dominant": "share whose diagonal weight dominates",
    "inhibition_first_before": "first unit before V",
    "inhibition_first_after": "first unit after V",
    "inhibition_second_before": "second unit before V",
    "inhibition_second_after": "second unit after V",
    "linked_positive_similarity": "filter cosine, positively linked pairs",
    "linked_negative_similarity": "filter cosine, negatively linked pairs",
    "linked_all_similarity": "filter cosine, all pairs",
    "linked_positive_coactivity": "code correlation, positively linked pairs",
    "linked_negative_coactivity": "code correlation, negatively linked pairs",
    "linked_all_coactivity": "code correlation, all pairs",
}


def network(model: str, settings: Mapping[str, Any]) -> str:
    """A model as a paper's column heads it: SDAIC-3, SDA-6 global, DA-IC, or SDA-3 (MyModule)."""
    module, variant = settings.get("model.module"), settings.get("model.variant")
    module_name = MODULES.get(str(module), str(module).rpartition(".")[2])
    if model == "probe":
        return module_name
    name, depth = _MODELS.get(model, model), settings.get("model.depth")
    if depth is not None and (model, depth) != ("mlp", 1):
        name += f"-{depth}"
    if settings.get("model.global_epochs"):
        name += " global"
    if module != _USUAL_MODULE.get(model, module):
        name += f" ({module_name})"
    if model in _MODELS and "." in str(variant) and not str(variant).startswith("denoiselab."):
        name += f" ({str(variant).rpartition('.')[2]})"
    return name


def short(key: str) -> str:
    return key.removeprefix("model.").removeprefix("data.")


def axis(key: str) -> str:
    return _AXES.get(key, key)


def measure(name: str) -> str:
    return _MEASURES.get(name, name)


def value(setting: Any) -> str:
    if isinstance(setting, bool):
        return str(setting).lower()
    return f"{setting:.12g}" if isinstance(setting, float) else str(setting)


def overrides(facts: Mapping[str, Any], keys: Iterable[str]) -> str:
    """Such as `alpha=0.25 width=500`."""
    return " ".join(f"{short(key)}={value(facts[key])}" for key in keys if key in facts)


def number(figure: float, measure: str, sign: str = "") -> str:
    """Errors to a hundredth of a point, as in the papers; other measures are mostly below 1."""
    return f"{figure:{sign}.{2 if measure.endswith('_error') else 4}f}"


def label(place: Mapping[str, Any]) -> str:
    """Such as `mnist-rot, width 500`. A setting without effect is left out."""
    words = []
    for key, setting in place.items():
        if key == "model":
            words.append(_MODELS.get(setting, setting))
        elif isinstance(setting, str):
            words.append(f"{setting}, pooled" if (key, setting) == ("data", POOLED) else setting)
        elif setting is not None:
            words.append(f"{short(key)} {value(setting)}")
    return ", ".join(words)


def order(place: Mapping[str, Any]) -> list[tuple[int, float, str]]:
    """Sorts rows and columns the same way, whichever launches filled them."""
    return [_rank(key, setting) for key, setting in place.items()]


def _rank(key: str, setting: Any) -> tuple[int, float, str]:
    if not isinstance(setting, str):
        numeric = isinstance(setting, int | float)
        return (1, setting, "") if numeric else (0, 0, str(setting))
    if key == "data":
        return 2, _DATA.index(setting) if setting in _DATA else len(_DATA) + (setting == POOLED), setting
    name = _MODELS.get(setting, setting) if key == "model" else setting
    padded = re.sub(r"\d+", lambda digits: digits[0].zfill(9), setting)  # SDA-2 before SDA-10
    known = [index for index, start in enumerate(_NETWORKS) if name.startswith(start)]
    return 2, known[-1] if known and key in ("model", "network") else len(_NETWORKS), padded


def printable(text: str) -> str:
    """Line breaks and escape codes in a user's names would break a table or steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)
