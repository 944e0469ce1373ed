"""The papers' claims as conf/claims/ declares them."""

from functools import cache
from typing import Literal, Self

import yaml
from pydantic import Field, model_validator

from denoiselab.report.declarations import Declaration, Key, Keys, Names, Where, parse
from denoiselab.settings.shipped import CONF


class Contrast(Declaration):
    """On each data set, the cell that matches `of` against each other cell that matches `than`."""

    data: Names
    of: Where
    relation: Literal["lower", "equal"] = Field("lower", alias="is")
    than: Where = Field({})
    margin: float = Field(0, ge=0)  # lower: less than this much higher; equal: within this much
    each: Keys = Field([])  # compare separately at each value of these
    across: Key | None = None  # average over this setting, for a measure with no per-example results
    excepted: Where | None = Field(None, alias="except")

    @model_validator(mode="after")
    def _equality_needs_a_margin(self) -> Self:
        if self.relation == "equal" and not self.margin:
            raise ValueError("a claim of no difference needs a margin")
        return self


class Bound(Declaration):
    """A measure of one trial against a number, or against another of its measures."""

    data: Names
    measure: str
    relation: Literal["lower", "higher"] = Field(alias="is")
    than: float | str
    share_of: str | None = None  # the measure that counts the items; otherwise MEASURE_se is its error


class Claim(Declaration):
    says: str
    sweep: str
    shown_in: str  # the sweep's table or figure
    contrasts: list[Contrast] = Field([])
    bounds: list[Bound] = Field([])

    @property
    def data(self) -> set[str]:
        return {name for checks in (self.contrasts, self.bounds) for check in checks for name in check.data}


class Paper(Declaration):
    name: str
    citation: str
    claims: dict[str, Claim]


@cache
def papers() -> list[Paper]:
    files = sorted((CONF / "claims").glob("*.yaml"))
    return [parse(Paper, yaml.safe_load(file.read_bytes()), file.name) for file in files]
