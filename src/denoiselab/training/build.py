"""From settings to models."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any

from denoiselab.cohort import Members
from denoiselab.errors import UserError
from denoiselab.models.base import Classifier
from denoiselab.settings.model import ModelSettings
from denoiselab.settings.model.greedy import GreedySettings
from denoiselab.training.precision import weights_dtype


def members_of(
    settings: Sequence[ModelSettings], seeds: Sequence[int], phase: str = "train", precision: str = "auto"
) -> Members:
    """Members of one shape. Where they differ in a setting without effect, the first one's value stands."""
    first = dict(settings[0])
    phases_own = {}
    if phase == "train" and first.get("finetune_batch_size"):
        phases_own["batch_size"] = first["finetune_batch_size"]
    return Members(
        [first | member.effective() | phases_own for member in settings],
        seeds,
        phase,
        weights_dtype(precision),
    )


def model_class(settings: ModelSettings) -> Any:
    """The greedy module's class, or the dGSN variant's."""
    name, base = settings.classes()[0], resolve_name(settings.base_class)
    try:
        found = resolve_name(name)
    except AttributeError:
        raise UserError(f"There is no class {name}.") from None
    if not (isinstance(found, type) and issubclass(found, base)):
        raise UserError(f"{name} must be a subclass of {base.__module__}.{base.__name__}.")
    if getattr(settings, "global_epochs", 0) and not hasattr(found, "corrupt"):
        raise UserError(f"model.global_epochs is for autoencoders, and {name} has no method `corrupt`.")
    return found


def classifier(settings: ModelSettings, members: Members, inputs: int, classes: int) -> Classifier:
    """With its initial weights."""
    if isinstance(settings, GreedySettings):
        return resolve_name(settings.classes()[-1])(members, inputs, classes, model_class(settings))
    return model_class(settings)(members, inputs, classes)
