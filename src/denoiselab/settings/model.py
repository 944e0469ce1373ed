"""What may be set under `model.`, family by family. The defaults and their meanings are in conf/model/."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from denoiselab.errors import UserError


class BuiltInModule(NamedTuple):
    label: str
    path: str  # the dotted name of its class


MODULES = {
    "rbm": BuiltInModule("RBM", "denoiselab.models.rbm.RBM"),
    "srbm": BuiltInModule("SRBM", "denoiselab.models.settling.SemiRestrictedRBM"),
    "da": BuiltInModule("DA", "denoiselab.models.autoencoders.DenoisingAutoencoder"),
    "da-settling": BuiltInModule("DA-settling", "denoiselab.models.settling.SettlingAutoencoder"),
    "daic": BuiltInModule("DA-IC", "denoiselab.models.autoencoders.InterdependentAutoencoder"),
}
MODULE_CLASSES = {name: module.path for name, module in MODULES.items()}
VARIANTS = {"dgsn": "denoiselab.models.dgsn.DGSN", "dgsn-plus": "denoiselab.models.dgsn_plus.DGSNPlus"}


def _not_a_truth_value(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


_NUMBER = BeforeValidator(_not_a_truth_value)
Count = Annotated[int, Field(ge=1), _NUMBER]
Epochs = Annotated[int, Field(ge=0), _NUMBER]
Positive = Annotated[float, Field(gt=0), _NUMBER]
NonNegative = Annotated[float, Field(ge=0), _NUMBER]
Share = Annotated[float, Field(ge=0, le=1), _NUMBER]
ProperShare = Annotated[float, Field(ge=0, lt=1), _NUMBER]


def rounded(value: Any) -> Any:
    """Twelve digits, so that Hydra's 0.15000000000000002 is the 0.15 that a user types."""
    return float(f"{value:.12g}") + 0.0 if isinstance(value, float) else value


class ModelSettings(BaseModel):
    """Members of a cohort may differ in their float settings; all other settings make its shape.

    A field has a default here only if it is newer than some stored trials. That default is the value that
    gives the earlier behaviour: it stays out of the id, and is filled in when such a trial is read.
    """

    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False)

    also_per_member: ClassVar[frozenset[str]] = frozenset()

    name: str
    family: str

    def classes(self) -> list[str]:
        """Dotted names of the code that holds this model's equations."""
        raise NotImplementedError

    def without_effect(self) -> set[str]:
        return set()

    def effective(self) -> dict[str, Any]:
        """The settings that affect the result."""
        idle = self.without_effect()
        return {key: value for key, value in self if key not in idle}

    @classmethod
    def earlier_values(cls) -> dict[str, Any]:
        return {key: field.default for key, field in cls.model_fields.items() if not field.is_required()}

    def in_id(self) -> dict[str, Any]:
        earlier = self.earlier_values()
        return {key: value for key, value in self.effective().items() if (key, value) not in earlier.items()}

    def __setstate__(self, state: dict[Any, Any]) -> None:
        super().__setstate__(state | {"__dict__": self.earlier_values() | state["__dict__"]})

    def shape(self) -> dict[str, Any]:
        """The settings that the members of a cohort have in common."""
        return {
            key: value
            for key, value in self.effective().items()
            if not isinstance(value, float) and key != "name" and key not in self.also_per_member
        }

    @model_validator(mode="before")
    @classmethod
    def _round_floats(cls, raw: Mapping[str, Any]) -> dict[str, Any]:
        return {key: rounded(value) for key, value in raw.items()}

    @model_validator(mode="after")
    def _only_a_users_class_adds_settings(self) -> Self:
        if all(name.startswith("denoiselab.") for name in self.classes()) and self.model_extra:
            raise ValueError(f"model={self.name} has no setting model.{next(iter(self.model_extra))}")
        return self


def _class_named(value: str, known: Mapping[str, str], key: str) -> str:
    if value not in known and "." not in value:
        raise ValueError(f"model.{key}={value} is unknown: use {', '.join(known)} or a class's dotted name")
    return known.get(value, value)


class GreedySettings(ModelSettings):
    """The pre-training of greedy modules, which stacks and probes share."""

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
        return _class_named(self.module, MODULE_CLASSES, "module")

    def without_effect(self) -> set[str]:
        idle = set()
        if self.module in ("da", "daic", "rbm"):
            idle |= {"iterations"}
        if self.module in ("rbm", "srbm"):
            idle |= {"alpha", "masking"}
        return idle if self.pretrain_epochs else idle | {"pretrain_lr", "l1", "input_bias"}

    def of_layer(self, layer: int) -> dict[str, Any]:
        """The settings that affect the pre-training of a layer, counted from 1."""
        later = set(type(self).model_fields) - set(GreedySettings.model_fields) | {"name", "family"}
        if layer > 1:
            later -= {"decoder_bias"}
        return {key: value for key, value in self.in_id().items() if key not in later}


class StackSettings(GreedySettings):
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

    @model_validator(mode="after")
    def _global_fine_tuning_needs_autoencoders(self) -> Self:
        if self.global_epochs and self.module_class() in (MODULE_CLASSES["rbm"], MODULE_CLASSES["srbm"]):
            raise ValueError("model.global_epochs is for stacks of autoencoders: leave it at 0 for RBMs")
        return self


class ProbeSettings(GreedySettings):
    family: Literal["probe"]

    def classes(self) -> list[str]:
        return [self.module_class(), "denoiselab.models.probe.Probe"]

    def without_effect(self) -> set[str]:
        idle = super().without_effect()
        return idle if self.pretrain_epochs else idle | {"alpha", "masking", "batch_size"}


class DGSNSettings(ModelSettings):
    also_per_member = frozenset({"lambda_schedule"})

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
        return [_class_named(self.variant, VARIANTS, "variant")]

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
    class_layer: Literal["softmax", "rectifier"]
    centred: bool
    corruption: Literal["gaussian", "mask", "none"]
    corruption_level: ProperShare
    generative_weight: NonNegative
    class_weight: Positive
    clip: NonNegative
    warm_up: ProperShare
    averaging: Share

    def without_effect(self) -> set[str]:
        idle = super().without_effect()
        if self.class_layer == "softmax":
            idle |= {"class_sigma", "class_gradient"}
        return idle | {"corruption_level"} if self.corruption == "none" else idle

    @model_validator(mode="after")
    def _the_papers_model_would_ignore_them(self) -> Self:
        if self.classes() == [VARIANTS["dgsn"]]:
            raise ValueError("model.variant=dgsn has none of the settings of dgsn-plus: use model=dgsn")
        return self


class SVMSettings(ModelSettings):
    also_per_member = frozenset({"degree"})

    family: Literal["svm"]
    kernel: Literal["rbf", "poly"]
    C: Positive
    gamma: Positive
    degree: Count
    coef0: NonNegative
    refit: bool

    def classes(self) -> list[str]:
        return ["denoiselab.models.svm.KernelMachine"]

    def without_effect(self) -> set[str]:
        return {"degree", "coef0"} if self.kernel == "rbf" else set()


FAMILIES: dict[str, type[ModelSettings]] = {
    "stack": StackSettings,
    "probe": ProbeSettings,
    "dgsn": DGSNSettings,
    "svm": SVMSettings,
}


def parse_model(raw: Mapping[str, Any]) -> ModelSettings:
    return _schema(raw).model_validate(raw)


def filled(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A stored trial's dotted settings, with the earlier values that stay out of them."""
    model = {key.removeprefix("model."): value for key, value in settings.items() if key.startswith("model.")}
    earlier = _schema(model).earlier_values() if model.get("family") in FAMILIES else {}
    return {f"model.{key}": value for key, value in earlier.items()} | dict(settings)


def _schema(raw: Mapping[str, Any]) -> type[ModelSettings]:
    if str(raw.get("family")) not in FAMILIES:
        raise UserError(f"model.family must be one of {', '.join(FAMILIES)}, not {raw.get('family')}.")
    # A user's subclass of dgsn-plus is known by its settings.
    added = DGSNPlusSettings.model_fields.keys() - DGSNSettings.model_fields.keys()
    plus = raw["family"] == "dgsn" and (raw.get("variant") == "dgsn-plus" or added <= raw.keys())
    return DGSNPlusSettings if plus else FAMILIES[raw["family"]]
