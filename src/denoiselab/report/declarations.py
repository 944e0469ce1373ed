"""What YAML may say about tables, figures and claims. It is checked before training, so it imports little."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

import yaml
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from denoiselab.errors import UserError
from denoiselab.report import published
from denoiselab.settings.checks import explained, unknown
from denoiselab.sweep.sweep_file import SweepFile


class Declaration(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Range(Declaration):
    above: float = float("-inf")
    at_least: float = float("-inf")


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | dict) else [value]


def _a_key(key: str) -> str:
    named = ("data", "model", "network", "precision", "sweep")
    if key not in named and not key.startswith(("model.", "data.")):
        raise ValueError(f"{key} is not data, model, network or a dotted setting such as model.width")
    return key


def _a_validation_measure(measure: str) -> str:
    if not measure.startswith("valid_"):
        raise ValueError(f"settings are chosen on a validation measure such as valid_error, not {measure}")
    return measure


def _a_published_item(item: str) -> str:
    if item not in published.by_item():
        raise ValueError(f"'{item}' is none of {'; '.join(published.by_item())}")
    return item


Key = Annotated[str, AfterValidator(_a_key)]
Keys = Annotated[list[Key], BeforeValidator(_as_list)]
Names = Annotated[list[str], BeforeValidator(_as_list), Field(min_length=1)]
Where = dict[Key, Annotated[list[Any] | Range, BeforeValidator(_as_list)]]


class Spec(Declaration):
    """What tables and figures have in common: the trials they draw on, and how they choose among them."""

    shows_winners: ClassVar[bool] = True  # False for an overview of a whole grid

    number: str = ""  # in the paper, such as "Table 1"
    title: str = ""
    note: str = ""
    where: Where = {}
    select: Annotated[str, AfterValidator(_a_validation_measure)] = "valid_error"
    measures: Names = ["test_error"]
    published: Annotated[
        list[Annotated[str, AfterValidator(_a_published_item)]], BeforeValidator(_as_list)
    ] = []

    @property
    def keys(self) -> list[str]:
        """The settings that tell its cells apart."""
        raise NotImplementedError


class Table(Spec):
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


class Plot(Spec):
    x: Key
    panels: Key = "data"
    lines: Keys = ["network"]

    @property
    def keys(self) -> list[str]:
        return [self.panels, *self.lines, self.x]


class Gallery(Spec):
    """Pictures that the selected trial of each panel saved."""

    pictures: Names
    panels: Keys = ["data"]
    measures: Names = []  # written under the pictures

    @property
    def keys(self) -> list[str]:
        return self.panels


class Contrast(Declaration):
    """On each data set, the cells that match `of` against the others that match `than`."""

    data: Names = []  # by default, every set that the table has
    of: Where
    relation: Literal["lower", "equal"] = Field("lower", alias="is")
    than: Where = Field({})
    margin: float = Field(0, ge=0)  # lower: less than this much higher; equal: within this much
    each: Keys = Field([])  # compare separately at each value of these
    across: Key | None = None  # average over this setting
    excepted: Where | None = Field(None, alias="except")

    @model_validator(mode="after")
    def _equality_needs_a_margin(self) -> Self:
        if self.relation == "equal" and not self.margin:
            raise ValueError("a claim of no difference needs a margin")
        return self


class Bound(Declaration):
    """A measure of the cells that match `of` against a number, or against another of their measures."""

    data: Names = []
    of: Where = {}
    measure: str
    relation: Literal["lower", "higher"] = Field(alias="is")
    than: float | str
    share_of: str | None = None  # the measure that counts the items; otherwise MEASURE_se is its error


class Claim(Declaration):
    title: str = ""  # a few words, for the summary
    says: str
    sweep: str
    shown_in: str = "best"  # the sweep's table or figure
    contrasts: list[Contrast] = Field([])
    bounds: list[Bound] = Field([])

    @model_validator(mode="after")
    def _it_can_be_judged(self) -> Self:
        if not self.contrasts and not self.bounds:
            raise ValueError("a claim needs `contrasts` or `bounds`")
        return self


class FullSize(Declaration):
    """A trial that matches `where` is at full size only if it also matches `requires`."""

    where: Where = {}
    requires: Where


class Paper(Declaration):
    """A file in claims/, or the claims of one sweep file."""

    name: str
    citation: str = ""
    sweeps: list[str] = []  # in the paper's order
    full_size: list[FullSize] = []  # a trial of those sweeps that misses one of these is reduced
    claims: dict[str, Claim] = {}


D = TypeVar("D", bound=Declaration)


def parse(kind: type[D], raw: Any, place: str) -> D:
    with explained(where=f"{place}: "):
        return kind.model_validate(raw)


def parse_specs(tables: Mapping[str, Any], figures: Mapping[str, Any]) -> dict[str, Spec]:
    """By name, tables first."""
    specs: dict[str, Spec] = {}
    for section, entries in (("tables", tables), ("figures", figures)):
        for name, raw in entries.items():
            if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", name) or name in specs:
                raise UserError(
                    f"{section}.{name} names files: use lower-case letters, digits and hyphens,"
                    " and a name that no other table or figure of the sweep has."
                )
            has_pictures = isinstance(raw, Mapping) and "pictures" in raw
            kind: type[Spec] = Table if section == "tables" else Gallery if has_pictures else Plot
            specs[name] = parse(kind, raw or {}, f"{section}.{name}")
    return specs


def read_papers(config_dir: Path) -> list[Paper]:
    papers = []
    for file in sorted(config_dir.glob("claims/*.y*ml")):
        try:
            papers.append(parse(Paper, yaml.safe_load(file.read_bytes()), file.name))
        except yaml.YAMLError as error:
            raise UserError(f"{file} is not valid YAML: {' '.join(str(error).split())}") from None
    return papers


def check_declarations(sweeps: Sequence[SweepFile], config_dir: Path | None) -> list[dict[str, Any]]:
    """Raises any mistake now, before training. Returns the user's claims, as a manifest stores them."""
    papers, specs = read_papers(config_dir) if config_dir else [], {}
    for sweep in sweeps:
        try:
            specs[sweep.name] = list(parse_specs(sweep.tables, sweep.figures)) or ["best"]
        except UserError as error:
            raise UserError(f"{sweep.name}: {error}") from None
        usual = {"sweep": sweep.name, "shown_in": specs[sweep.name][0]}
        claims = {name: usual | raw if isinstance(raw, dict) else raw for name, raw in sweep.claims.items()}
        if claims:
            papers.append(parse(Paper, {"name": sweep.name, "claims": claims}, sweep.name))
    for name, claim in (item for paper in papers for item in paper.claims.items()):
        if claim.shown_in not in specs.get(claim.sweep, [claim.shown_in]):
            raise UserError(f"The claim {name}: {unknown(claim.shown_in, specs[claim.sweep])}")
    return [paper.model_dump(mode="json", by_alias=True, exclude_unset=True) for paper in papers]
