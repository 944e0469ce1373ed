"""The words that the report uses for settings and measures, and the order they come in."""

import re
from collections.abc import Iterable, Mapping
from math import inf
from typing import Any

from denoiselab.launch.wording import counted as counted
from denoiselab.launch.wording import duration as duration
from denoiselab.settings.catalogue import MODELS, MODULES
from denoiselab.settings.data import REBUILDABLE

_MODELS = {name: model.label for name, model in MODELS.items()}
_NETWORKS = [*_MODELS.values(), *(module.label for module in MODULES.values())]
_DATA = ["digits", "mnist", "mnist-basic", *REBUILDABLE]  # in the order of the tables

# The settings that a network's name spells out.
IN_NETWORK = ("model.depth", "model.module", "model.variant", "model.global_epochs")
POOLED = "ocr-letters"  # the data set whose folds are also averaged into one cell

_AXES = {
    "data.labelled_rows": "Labels",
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
    "test_rank_error": "test 1 − AUC (%)",
    "valid_rank_error": "validation 1 − AUC (%)",
    "test_balanced_error": "balanced test error (%)",
    "valid_balanced_error": "balanced validation error (%)",
    "valid_loss": "validation loss",
    "valid_fill_error": "validation error in filling gaps (% of the means')",
    "test_correlation": "mean absolute correlation",
    "valid_correlation": "validation correlation",
    "v_live_diagonal_positive": "share of live units with a positive diagonal",
    "v_live_diagonal_dominant": "share whose diagonal weight dominates",
    "inhibition_first_before": "first unit before V",
    "inhibition_first_after": "first unit after V",
    "inhibition_second_before": "second unit before V",
    "inhibition_second_after": "second unit after V",
    "linked_positive_similarity": "filter cosine, positively linked pairs",
    "linked_negative_similarity": "filter cosine, negatively linked pairs",
    "linked_all_similarity": "filter cosine, all pairs",
    "linked_live_similarity": "filter cosine, all live pairs",
    "linked_positive_coactivity": "code correlation, positively linked pairs",
    "linked_negative_coactivity": "code correlation, negatively linked pairs",
    "linked_all_coactivity": "code correlation, all pairs",
    "linked_live_coactivity": "code correlation, all live pairs",
}


def short(key: str) -> str:
    return key.removeprefix("model.").removeprefix("data.")


def axis(key: str) -> str:
    return _AXES.get(key, capital(short(key).replace("_", " ")))


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def measure(name: str) -> str:
    return _MEASURES.get(name, name)


def value(setting: Any) -> str:
    if isinstance(setting, bool):
        return str(setting).lower()
    return f"{setting:.12g}" if isinstance(setting, float) else str(setting)


def overrides(facts: Mapping[str, Any], keys: Iterable[str]) -> str:
    """Such as `alpha=0.25 width=500`."""
    return " ".join(f"{short(key)}={value(facts[key])}" for key in keys if key in facts)


def number(amount: float, measure: str, sign: str = "") -> str:
    """Errors to a hundredth of a point, as in the papers; other measures are mostly below 1."""
    return f"{amount:{sign}.{2 if measure.endswith('_error') else 4}f}"


def claimed(least: float, most: float) -> str:
    """The range in which a claim puts an effect."""
    return f"below {most:g}" if least == -inf else f"above {least:g}" if most == inf else f"within ±{most:g}"


def label(row: Mapping[str, Any], keys: Iterable[str] | None = None) -> str:
    """Such as `mnist-rot, width 500`. A setting without effect is left out."""
    words = []
    for key in row if keys is None else keys:
        setting = row.get(key)
        if key == "model":
            words.append(_MODELS.get(row[key], row[key]))
        elif isinstance(setting, str):
            words.append(f"{setting}, pooled" if (key, setting) == ("data", POOLED) else setting)
        elif setting is not None:
            words.append(f"{short(key)} {value(setting)}")
    return ", ".join(words)


def with_remarks(text: str, *remarks: str) -> str:
    """Such as `mnist-rot (reduced size, rebuilt data)`. Empty remarks are left out."""
    return f"{text} ({', '.join(filter(None, remarks))})" if any(remarks) else text


def caveats(cells: Iterable[Mapping[str, Any]], partial: bool = True) -> str:
    """How the runs of these cells differ from the paper's. `partial` also names an incomplete grid."""
    found: dict[str, bool] = {}
    for cell in cells:
        applies = {
            "reduced size": cell["reduced"],
            "rebuilt data": cell["rebuilt"],
            "older code": cell["old_code"],
            "part of the grid": partial and cell.get("covered", 0) < cell.get("grid", 0),
            "trials still to run": partial and cell.get("waiting", False),
        }
        found |= {caveat: True for caveat in applies if applies[caveat]}
    return ", ".join(found)


def tally(counts: Mapping[str, int]) -> str:
    """Such as `12 finished, 1 diverged, 3 missing`."""
    statuses = sorted(counts, key=lambda status: (status != "finished", status))
    return ", ".join(f"{counts[status]:,} {status}" for status in statuses if counts[status])


def order(place: Mapping[str, Any]) -> list[tuple[int, float, str]]:
    """Sorts rows and columns the same way, whichever launches filled them."""
    return [_sort_key(key, setting) for key, setting in place.items()]


def _sort_key(key: str, setting: Any) -> tuple[int, float, str]:
    """Absent values come first, then numbers, then names: known ones in the papers' order."""
    if not isinstance(setting, str):
        numeric = isinstance(setting, int | float)
        return (1, setting, "") if numeric else (0, 0, str(setting))
    if key == "data":
        name = setting.partition(",")[0]
        if name == POOLED:  # after its folds
            return 2, inf, setting
        return 2, _DATA.index(name) if name in _DATA else len(_DATA), setting
    name = _MODELS.get(setting, setting) if key == "model" else setting
    padded = re.sub(r"\d+", lambda digits: digits[0].zfill(9), setting)  # SDA-2 before SDA-10
    known = [index for index, start in enumerate(_NETWORKS) if name.startswith(start)]
    return 2, known[-1] if known and key in ("model", "network") else len(_NETWORKS), padded


def printable(text: str) -> str:
    """Line breaks and escape codes in a user's names would break a table or steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)
