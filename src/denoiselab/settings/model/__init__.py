"""All that is known about each family of models without torch: its settings, defaults, classes and cost.

The papers' values, and what each setting means, are in conf/model/.
"""

from collections.abc import Mapping
from typing import Any

from denoiselab.errors import UserError
from denoiselab.settings.model.auto import DataSize, resolve_auto
from denoiselab.settings.model.base import Count, ModelSettings, NonNegative, Positive
from denoiselab.settings.model.baseline import BaselineSettings
from denoiselab.settings.model.dgsn import VARIANTS, DGSNPlusSettings, DGSNSettings
from denoiselab.settings.model.greedy import ProbeSettings, StackSettings
from denoiselab.settings.model.svm import SVMSettings

__all__ = ["Count", "DataSize", "ModelSettings", "NonNegative", "Positive"]

FAMILIES: dict[str, type[ModelSettings]] = {
    "stack": StackSettings,
    "probe": ProbeSettings,
    "dgsn": DGSNSettings,
    "svm": SVMSettings,
    "baseline": BaselineSettings,
}


def parse_model(raw: Mapping[str, Any]) -> ModelSettings:
    return _schema(raw).model_validate(raw)


def parse_stored(stored: Mapping[str, Any]) -> ModelSettings:
    deleted = deleted_settings(stored.get("variant"))
    return parse_model({key: value for key, value in stored.items() if key not in deleted})


def with_defaults(raw: Mapping[str, Any], size: DataSize | None) -> dict[str, Any]:
    """These settings, with a plain value for each `auto`. Without data, the papers' values stand."""
    schema = _schema(raw)
    return resolve_auto(raw, size, schema.rules, schema.has_a_papers_width)


def undotted(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The model's part of a trial's dotted settings."""
    return {key.removeprefix("model."): value for key, value in settings.items() if key.startswith("model.")}


def filled(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A stored trial's dotted settings, with the earlier values that stay out of them."""
    model = undotted(settings)
    earlier = _schema(model).earlier_values() if model.get("family") in FAMILIES else {}
    return {f"model.{key}": value for key, value in earlier.items()} | dict(settings)


def deleted_settings(variant: Any) -> set[str]:
    """Those that stored trials of a built-in variant may have. They only shaped the training."""
    return {"warm_up"} if variant in ("dgsn-plus", VARIANTS["dgsn-plus"]) else set()


def stored_classes(settings: Mapping[str, Any]) -> list[str]:
    """`classes()` from a stored trial's dotted settings. Empty for a model that is unknown here."""
    model = undotted(settings)
    try:
        return _schema(model).model_construct(**model).classes()
    except (UserError, ValueError, AttributeError):
        return []


def _schema(raw: Mapping[str, Any]) -> type[ModelSettings]:
    if str(raw.get("family")) not in FAMILIES:
        raise UserError(f"model.family must be one of {', '.join(FAMILIES)}, not {raw.get('family')}.")
    # A user's subclass of dgsn-plus is known by its settings, of which a stored one lacks the newer.
    added = DGSNPlusSettings.model_fields.keys() - DGSNSettings.model_fields.keys()
    added -= DGSNPlusSettings.earlier_values().keys()
    plus = raw["family"] == "dgsn" and (raw.get("variant") == "dgsn-plus" or added <= raw.keys())
    return DGSNPlusSettings if plus else FAMILIES[raw["family"]]
