"""What a sweep file may say under `tables:` and `figures:`. Light, since it is checked before training."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from denoiselab.errors import UserError
from denoiselab.report import published


class Declaration(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Above(Declaration):
    above: float


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | dict) else [value]


def _a_key(key: str) -> str:
    if key not in ("data", "model", "network", "precision") and not key.startswith(("model.", "data.")):
        raise ValueError(f"{key} is not data, model, network or a dotted setting such as model.width")
    return key


def _on_validation(measure: str) -> str:
    if not measure.startswith("valid_"):
        raise ValueError(f"settings are chosen on a validation measure such as valid_error, not {measure}")
    return measure


def _in_print(item: str) -> str:
    if item not in published.everything():
        raise ValueError(f"'{item}' is none of {'; '.join(published.everything())}")
    return item


Item = Annotated[str, AfterValidator(_in_print)]
Key = Annotated[str, AfterValidator(_a_key)]
Keys = Annotated[list[Key], BeforeValidator(_listed)]
Names = Annotated[list[str], BeforeValidator(_listed), Field(min_length=1)]
Where = dict[Key, Annotated[list[Any] | Above, BeforeValidator(_listed)]]


def matches(where: Where, settings: Mapping[str, Any]) -> bool:
    """A setting that a trial lacks has no effect on it, so any condition on that setting is met."""
    return all(_meets(settings[key], condition) for key, condition in where.items() if key in settings)


def _meets(value: Any, condition: list[Any] | Above) -> bool:
    if isinstance(condition, Above):
        return isinstance(value, int | float) and value > condition.above
    return value in condition


class View(Declaration):
    """What tables and figures have in common: the trials they draw on, and how they choose among them."""

    title: str = ""
    note: str = ""
    where: Where = {}
    select: Annotated[str, AfterValidator(_on_validation)] = "valid_error"
    measures: Names = ["test_error"]
    published: Annotated[list[Item], BeforeValidator(_listed)] = []  # the first that has a cell's value wins


class Table(View):
    rows: Keys = ["data"]
    columns: Keys = ["network"]
    quote: bool | list[str] = False  # also list published results of other models: all, or those named

    @property
    def keys(self) -> list[str]:
        return [*self.rows, *self.columns]

    @model_validator(mode="after")
    def _quotations_are_rows(self) -> Self:
        if self.quote and (self.rows, self.columns) != (["network"], ["data"]):
            raise ValueError("`quote` adds a row for each model, so it needs rows: network and columns: data")
        return self


class Plot(View):
    x: Key
    panels: Key = "data"
    lines: Keys = ["network"]

    @property
    def keys(self) -> list[str]:
        return [self.panels, *self.lines, self.x]


class Gallery(View):
    """Pictures that the selected trial of each panel saved."""

    pictures: Names
    panels: Keys = ["data"]
    measures: Names = []  # written under the pictures

    @property
    def keys(self) -> list[str]:
        return self.panels


Declared = Table | Plot | Gallery
D = TypeVar("D", bound=Declaration)


def check(tables: Any, figures: Any) -> dict[str, Declared]:
    """The declarations by name, tables first."""
    declared: dict[str, Declared] = {}
    for section, entries in (("tables", tables), ("figures", figures)):
        if not isinstance(entries or {}, Mapping):
            raise UserError(f"`{section}:` must map names to declarations, as in docs/sweeps.md.")
        for name, raw in (entries or {}).items():
            if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", str(name)) or str(name) in declared:
                raise UserError(
                    f"{section}.{name} names files: use lower-case letters, digits and hyphens,"
                    " and a name that no other table or figure of the sweep has."
                )
            has_pictures = isinstance(raw, Mapping) and "pictures" in raw
            kind: type[Declared] = Table if section == "tables" else Gallery if has_pictures else Plot
            declared[str(name)] = parse(kind, raw or {}, f"{section}.{name}")
    return declared


def parse(kind: type[D], raw: Any, place: str) -> D:
    try:
        return kind.model_validate(raw)
    except ValidationError as error:
        first = error.errors()[0]
        path = ".".join([place, *map(str, first["loc"][:1])])
        if first["type"] == "extra_forbidden" and len(first["loc"]) == 1:
            raise UserError(f"{path} is unknown: use {', '.join(kind.model_fields)}.") from None
        raise UserError(f"{path}: {first['msg'].removeprefix('Value error, ')}.") from None
