"""Sweep files: a union of grids, with the tables and figures that they fill."""

from pathlib import Path
from typing import Any, Literal

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import BaseModel, ConfigDict, Field

from denoiselab.errors import UserError
from denoiselab.settings.checks import explained, unknown
from denoiselab.settings.shipped import SWEEPS


class Change(BaseModel):
    """How a sweep alters those that it includes."""

    model_config = ConfigDict(extra="forbid")

    # By sweep, model, data, or a setting that a grid names. Of a list, one value must match.
    where: dict[str, Any] = {}
    values: dict[str, Any] = Field(alias="set")


class Part(BaseModel):
    """Another sweep's tables, filled from these grids and not from its own."""

    model_config = ConfigDict(extra="forbid")

    sweep: str
    grids: list[dict[str, Any]] = Field(min_length=1)


class SweepFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str
    title: str = ""
    scale: Literal["paper", "reduced", "custom"] = "custom"
    fixed: dict[str, Any] = {}
    grids: list[dict[str, Any]] = []
    search: dict[str, Any] = {}  # as in conf/config.yaml, for every grid that the sweep has or includes
    tables: dict[str, Any] = {}
    figures: dict[str, Any] = {}
    claims: dict[str, Any] = {}
    extends: str | None = None  # another sweep, to whose grids and tables this one adds
    include: list[str | Part] = []  # other sweeps, each with its own tables
    changes: list[Change] = []
    _extended: list["SweepFile"] = []

    def with_extended(self) -> list["SweepFile"]:
        """The files whose grids this sweep has. Each one's `fixed` applies to its own."""
        return [*self._extended, self]


def read_sweeps(name: str, beside: Path = Path(), within: tuple[Path, ...] = ()) -> list[SweepFile]:
    """The sweep, then those that it includes, each with the scale and the changes of what included it."""
    path = _find(name, beside)
    if path in within:
        raise UserError(f"{path.name} includes itself.")
    sweep = _read(path)
    base, included = None, []
    if sweep.extends:
        base, *included = read_sweeps(sweep.extends, path.parent, (*within, path))
    included += [part for other in sweep.include for part in _included(other, path.parent, (*within, path))]
    if not (sweep.grids or base or included):
        raise UserError(f"{path.name} has no trials: give it `grids` or `include`.")
    for part in included:
        # Only a sweep at the papers' scale that changes nothing leaves another one at that scale.
        if sweep.scale == "reduced" or (sweep.changes and part.scale == "paper"):
            part.scale = "reduced" if sweep.scale == "reduced" else "custom"
        part.changes, part.search = part.changes + sweep.changes, part.search | sweep.search
    if base:
        _extend(sweep, base)
    return [sweep, *included]


def _included(entry: str | Part, beside: Path, within: tuple[Path, ...]) -> list[SweepFile]:
    if isinstance(entry, str):
        return read_sweeps(entry, beside, within)
    sweep, *others = read_sweeps(entry.sweep, beside, within)
    if others:
        raise UserError(f"{entry.sweep} includes other sweeps, so it cannot take grids. Name one of those.")
    sweep.fixed, sweep.grids, sweep.changes, sweep._extended = {}, entry.grids, [], []
    sweep.search = {}
    return [sweep]


def _extend(sweep: SweepFile, base: SweepFile) -> None:
    sweep._extended = base.with_extended()
    sweep.changes = base.changes + sweep.changes
    sweep.tables, sweep.figures = base.tables | sweep.tables, base.figures | sweep.figures
    sweep.claims, sweep.search = base.claims | sweep.claims, base.search | sweep.search
    if base.fixed.get("data") == "file":  # a sweep for any data set, which all grids share
        shared = {k: v for k, v in (base.fixed | sweep.fixed).items() if k.partition(".")[0] == "data"}
        for file in sweep.with_extended():
            file.fixed |= shared


def _find(name: str, beside: Path) -> Path:
    if name.endswith((".yaml", ".yml")):
        path = beside / Path(name).expanduser()
        if not path.is_file():
            raise UserError(f"There is no sweep file {path}.")
        return path.resolve()
    if not (SWEEPS / f"{name}.yaml").is_file():
        raise UserError(
            unknown(name, [path.stem for path in SWEEPS.glob("*.yaml")]) + " Or give a file's path."
        )
    return SWEEPS / f"{name}.yaml"


def _read(path: Path) -> SweepFile:
    try:
        raw = OmegaConf.to_container(OmegaConf.load(path))
    except (yaml.YAMLError, OmegaConfBaseException, UnicodeDecodeError) as error:
        raise UserError(f"{path.name} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(raw, dict):
        raise UserError(f"{path.name} must hold keys such as `grids`, not a list.")
    with explained(where=f"{path.name}: "):
        return SweepFile.model_validate({**raw, "name": path.stem})
