"""What a trial folder says about its trial, and the checks on whatever is read from disk."""

import json
import re
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from denoiselab.errors import UserError
from denoiselab.settings.manifest import Manifest
from denoiselab.settings.model import ModelSettings, parse_stored

FORMAT = 1

TRIAL_ID = re.compile(r"[0-9a-f]{14}-[0-9a-f]{8}")
FILE_NAME = re.compile(r"[^./\\\x00-\x1f][^/\\\x00-\x1f]{0,150}")


def is_setting(name: str) -> bool:
    return "." in name or name in ("seed", "precision")


def _setting(name: str) -> str:
    if not is_setting(name):
        raise ValueError("is no setting")
    return name


def _measure(name: str) -> str:
    if is_setting(name) or name in Record.model_fields:
        raise ValueError("cannot name a measure")
    return name


def _utc_time(text: str) -> str:
    if datetime.fromisoformat(text).replace(tzinfo=UTC).isoformat(timespec="microseconds") != text:
        raise ValueError("is not a time in UTC, to the microsecond")
    return text


class Record(BaseModel):
    """An ended trial's trial.json, and its row in an export."""

    model_config = ConfigDict(allow_inf_nan=False)

    format: Literal[1] = 1
    trial: Annotated[str, Field(pattern=f"^{TRIAL_ID.pattern}$")]
    model: str
    data: str
    seed: int
    status: Literal["finished", "diverged", "collapsed"]
    measures: dict[Annotated[str, AfterValidator(_measure)], float]
    best_epoch: Annotated[int, Field(ge=0, lt=2**31)] | None = None
    seconds: Annotated[float, Field(ge=0, lt=1e9)]
    message: str = ""
    test_rows: Annotated[int, Field(ge=0)]
    # It also tells one training of a trial from another.
    ended: Annotated[str, AfterValidator(_utc_time)]
    version: str
    commit: str = ""
    code: str  # the revision of the code that trained it
    data_checksum: str
    data_source: str = ""
    device: str
    arithmetic: str  # what `precision=auto` came to
    settings: dict[Annotated[str, AfterValidator(_setting)], Any]


class ModelInfo(BaseModel):
    """model.json: what it takes to use a trial's weights. It may hold paths, so it is never exported."""

    format: Literal[1] = 1
    trial: dict[str, Any]  # Trial.to_json()
    classes: list[str]
    image_shape: list[int] | None
    data_schema: dict[str, Any]  # Dataset.schema
    merged: bool = False  # trained in another workspace: the classes that `trial` names are not trusted

    def model(self) -> ModelSettings:
        return parse_stored(self.trial["model"])


Stored = TypeVar("Stored", bound=BaseModel)


def parse(kind: type[Stored], stored: bytes | dict[str, Any], where: object) -> Stored:
    try:
        raw = json.loads(stored) if isinstance(stored, bytes) else stored
        version = raw.get("format") if isinstance(raw, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise UserError(
                f"{where} has format {version}, and this denoiselab reads up to format {FORMAT}."
                " Upgrade denoiselab to open it."
            )
        return kind.model_validate(raw)
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except (ValueError, RecursionError) as error:
        cause = str(error)
    raise UserError(f"{where} is damaged ({cause}). Restore it from a copy, or remove it.")


def parse_manifest(stored: bytes | dict[str, Any], where: object) -> Manifest:
    """A manifest may come from anyone, and its ids and names become file names."""
    manifest = parse(Manifest, stored, where)
    names = [manifest.name, *manifest.tables, *manifest.figures]
    wrong = [name for name in names if not FILE_NAME.fullmatch(name)]
    wrong += [trial.id for trial in manifest.trials if not TRIAL_ID.fullmatch(trial.id)]
    if wrong:
        raise UserError(f"{where} is refused: {wrong[0]!r} is not a plain name or a trial's id.")
    return manifest
