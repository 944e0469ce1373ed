"""What the settings of every family have in common."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, NamedTuple, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from denoiselab.settings.model.auto import Rule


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


class Cost(NamedTuple):
    """Of one member in one phase of training."""

    epochs: int
    weights: int  # numbers in its matrices
    products: int  # multiply-adds for each row, forward and backward together
    units: int  # activities for each row
    layers: int  # times that a matrix is used in a forward pass
    forward: int = 0  # multiply-adds to score a row


class ModelSettings(BaseModel):
    """Members of a cohort may differ in their float settings; all other settings make its shape.

    A field has a default here only if it is newer than some stored trials. That default is the value that
    gives the earlier behaviour: it stays out of the id, and is filled in when such a trial is read.
    """

    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False)

    rules: ClassVar[dict[str, Rule]]  # for `auto`, in the order in which they are applied
    also_per_member: ClassVar[frozenset[str]] = frozenset()
    is_network: ClassVar[bool] = True  # else it has no seed, precision or checkpoints, and uses no GPU
    scores_are_logs: ClassVar[bool] = False
    base_class: ClassVar[str]  # of the first of `classes()`
    lightning_module: ClassVar[str]  # of the supervised phase, in training/phases.py
    copies_of_weights: ClassVar[int] = 4  # with the best epoch's, those handed back, and the gradient

    name: str
    family: str

    def classes(self) -> list[str]:
        """Dotted names of the code that holds this model's equations."""
        raise NotImplementedError

    def takes_more_settings(self) -> bool:
        """Whether its class may have settings that this schema does not know."""
        return False

    def costs(self, features: int, classes: int) -> dict[str, Cost]:
        """For each phase of a network, in order: pretrain1, pretrain2, ..., global and train."""
        raise NotImplementedError

    def advice(self) -> str:
        """What to try after a collapse."""
        raise NotImplementedError

    @staticmethod
    def has_a_papers_width(raw: Mapping[str, Any]) -> bool:
        return True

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
    def _no_unknown_setting(self) -> Self:
        if not self.takes_more_settings() and self.model_extra:
            raise ValueError(f"model={self.name} has no setting model.{next(iter(self.model_extra))}")
        return self


def class_named(value: str, known: Mapping[str, str], key: str) -> str:
    if value not in known and "." not in value:
        raise ValueError(f"model.{key}={value} is unknown: use {', '.join(known)} or a class's dotted name")
    return known.get(value, value)
