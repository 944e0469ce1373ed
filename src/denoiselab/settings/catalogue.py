"""The built-in models by name: what defines each one, and how tables label it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from denoiselab.settings.model import undotted
from denoiselab.settings.model.greedy import MODULES


@dataclass(frozen=True)
class BuiltInModel:
    label: str
    definition: dict[str, Any]  # with another value for one of these, it would be another model
    needs: tuple[str, ...] = ()  # settings that are free, but that the label shows when they are 0


def _stack(label: str, *needs: str, **definition: Any) -> BuiltInModel:
    return BuiltInModel(label, {"family": "stack"} | definition, needs)


MODELS = {  # in the order of the papers' tables
    "majority": BuiltInModel("Majority", {"family": "baseline", "method": "majority"}),
    "logistic": BuiltInModel("Logistic", {"family": "baseline", "method": "logistic"}),
    "boosting": BuiltInModel("Boosting", {"family": "baseline", "method": "boosting"}),
    "svm-rbf": BuiltInModel("SVM-rbf", {"family": "svm", "kernel": "rbf"}),
    "svm-poly": BuiltInModel("SVM-poly", {"family": "svm", "kernel": "poly"}),
    "mlp": _stack("NNet", module="da", pretrain_epochs=0, global_epochs=0),
    "dbn": _stack("DBN", "pretrain_epochs", module="rbm"),
    "saa": _stack("SAA", "pretrain_epochs", module="da", alpha=0),
    "sda": _stack("SDA", "pretrain_epochs", "alpha", module="da"),
    "sdaic": _stack("SDAIC", "pretrain_epochs", "alpha", module="daic"),
    "stack": _stack("Stack", "pretrain_epochs"),
    "dgsn": BuiltInModel("dGSN", {"family": "dgsn", "variant": "dgsn"}),
    "dgsn-plus": BuiltInModel("dGSN-plus", {"family": "dgsn", "variant": "dgsn-plus"}),
    "probe": BuiltInModel("Probe", {"family": "probe"}, ("pretrain_epochs",)),
}
_CLASS_SETTINGS = ("module", "variant")


def contradicts(name: str, key: str, value: Any) -> bool:
    """Whether this value would make `model=NAME` another model. A user's class may: the label names it."""
    if name not in MODELS or (key in _CLASS_SETTINGS and _is_users_class(value)):
        return False
    definition = MODELS[name].definition
    return key in definition and value != definition[key]


def why_fixed(name: str, key: str) -> str:
    way_out = "Choose another model=, or give yours another model.name."
    if key == "module":
        way_out = "model=stack and model=probe take any module."
    return f"model={name} is defined by model.{key}={MODELS[name].definition[key]}.\n{way_out}"


def label(name: str, settings: Mapping[str, Any]) -> str:
    """From a trial's dotted settings: SDAIC-3, SDA-6 global, DA-IC, SDA-3 (MyModule) or SDA-3 (alpha=0)."""
    model = undotted(settings)
    text = MODELS[name].label if name in MODELS else name
    if name == "probe":
        text = _class_label(model.pop("module"))
    if "depth" in model and (name, model["depth"]) != ("mlp", 1):
        text += f"-{model['depth']}"
    if model.get("global_epochs"):
        text += " global"
    remarks = _departures(MODELS[name], model) if name in MODELS else []
    return f"{text} ({', '.join(remarks)})" if remarks else text


def _departures(built_in: BuiltInModel, model: Mapping[str, Any]) -> list[str]:
    """Stored trials may be older than the check of their definition."""
    found = []
    for key, value in sorted(model.items()):
        if key in _CLASS_SETTINGS:
            if value != built_in.definition.get(key):
                found.append(_class_label(value))
        elif value != built_in.definition.get(key, value):
            found.append(f"{key}={value}")
        elif key in built_in.needs and value == 0:
            found.append(f"{key}=0")
    return found


def _class_label(name: str) -> str:
    return MODULES[name].label if name in MODULES else name.rpartition(".")[2]


def _is_users_class(value: Any) -> bool:
    return isinstance(value, str) and "." in value and not value.startswith("denoiselab.")
