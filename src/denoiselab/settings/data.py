"""What `data=...` may say: a named set, a user's files, or a user's function.

Parsing opens no file and imports no user code, so stored settings are safe to read anywhere.
"""

import codecs
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_validator,
)

from denoiselab.errors import UserError

ONE_FORM = ("digits", "mnist", "mnist-basic", "ocr-letters")
REBUILDABLE = (
    "mnist-rot",
    "mnist-back-rand",
    "mnist-back-image",
    "mnist-rot-back-image",
    "rectangles",
    "rectangles-image",
)
NAMED_SETS = ONE_FORM + REBUILDABLE
OWN_SOURCES = ("file", "user")
MARKS = {"comma": ",", "point": ".", "semicolon": ";", "tab": "\t", r"\t": "\t"}

AbsolutePath = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
Share = Annotated[float, Field(gt=0, lt=1)]


class _Settings(BaseModel):
    # Hydra hands over `data.label=3` as a number, although it names a column.
    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, serialize_by_alias=True
    )


class _Data(_Settings):
    name: str
    train_rows: PositiveInt | None = None
    valid_rows: PositiveInt | None = None
    test_rows: PositiveInt | None = None
    labelled_rows: PositiveInt | None = None  # a trial's seed draws the training rows that keep their labels
    unlabelled: Literal["use", "ignore"] = "use"

    @property
    def row_limits(self) -> tuple[int | None, int | None, int | None]:
        return self.train_rows, self.valid_rows, self.test_rows

    @property
    def label_in_tables(self) -> str:
        return self.name

    @property
    def of_a_paper(self) -> bool:
        """Whether the papers' settings were chosen for these training rows."""
        return (
            self.name in NAMED_SETS and self.name != "digits" and not (self.train_rows or self.labelled_rows)
        )

    def effective(self) -> dict[str, Any]:
        """The settings that affect a result. Files count by their content, not by their paths."""
        return self.model_dump(mode="json", exclude_none=True, exclude=self._without_effect())

    def of_the_rows(self) -> dict[str, Any]:
        """Those that make the data set, before a trial takes labels or unlabelled rows out of it."""
        return self.model_copy(update={"labelled_rows": None, "unlabelled": "use"}).effective()

    def _without_effect(self) -> set[str]:
        return {"unlabelled"} if self.unlabelled == "use" and not self.labelled_rows else set()


class NamedData(_Data):
    """One of the papers' data sets."""

    source: Literal["original", "rebuilt"] = "original"
    fold: Annotated[int, Field(ge=1, le=5)] | None = None
    folds: ClassVar[None] = None  # only a user's data is cross-validated over seeds

    @model_validator(mode="before")
    @classmethod
    def _normalise(cls, raw: Any) -> Any:
        raw = dict(raw)
        # A whole sweep may be given data.source=rebuilt; sets with one form keep their trials.
        if raw.get("name") in ONE_FORM and raw.get("source") == "rebuilt":
            raw["source"] = "original"
        if raw.get("name") == "ocr-letters" and raw.get("fold") is None:
            raw["fold"] = 1
        return raw

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.fold is not None and self.name != "ocr-letters":
            raise ValueError(f"only ocr-letters has folds, {self.name} has none")
        return self

    @property
    def label_in_tables(self) -> str:
        return self.name if self.fold is None else f"{self.name}/{self.fold}"


class Layout(_Settings):
    """How a table was saved. `predict` starts from the training file's layout."""

    separator: str | None = None  # None: a tab for .tsv, else the one that the first lines show
    decimal: Literal[".", ","] | None = None  # None: the one that the first rows show
    encoding: str = "utf-8-sig"
    skip_rows: NonNegativeInt = 0
    header: bool | None = None  # None: there is one, but refuse a header that looks like data

    @field_validator("separator", "decimal", mode="before")
    @classmethod
    def _accept_a_word(cls, mark: Any) -> Any:
        """Commas and semicolons need two layers of quotes to get past the shell and Hydra."""
        return MARKS.get(mark, mark) if isinstance(mark, str) else mark

    @field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
            raise ValueError("must be one ASCII character or one of the words comma, semicolon and tab")
        return separator

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            name = codecs.lookup(encoding).name
        except LookupError:
            raise ValueError(f"unknown encoding {encoding!r}; try cp1252 or utf-16") from None
        return "utf-8-sig" if name == "utf-8" else name


class OwnData(_Data):
    """What a user's files and a user's function share: we split and encode their rows."""

    valid_share: Share = 0.15
    test_share: Share = 0.15
    split_seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    split: Literal["random", "ordered"] | None = None  # None: random, with a warning for rows in time order
    folds: Annotated[int, Field(ge=2, le=20)] | None = None  # a trial validates on fold seed % folds
    image_shape: tuple[PositiveInt, PositiveInt] | None = None
    minus_one: Literal["class", "unlabelled"] | None = None  # None: a class, unless that is in doubt

    @model_validator(mode="before")
    @classmethod
    def _ignore_source_of_sweep(cls, raw: Any) -> Any:
        raw = dict(raw)
        if raw.get("source") in ("original", "rebuilt"):
            del raw["source"]
        return raw

    @model_validator(mode="after")
    def _leave_training_rows(self) -> Self:
        if self.valid_share + self.test_share >= 1:
            raise ValueError("valid_share and test_share together must be below 1")
        if self.folds and not self.can_have_folds:
            raise ValueError("folds cannot go with split=ordered, valid_path or a limit on the rows")
        return self

    @property
    def can_have_folds(self) -> bool:
        stated = self.train_rows or self.valid_rows or self.labelled_rows or getattr(self, "valid_path", None)
        return self.split != "ordered" and not stated

    def _without_effect(self) -> set[str]:
        idle = super()._without_effect()
        if self.split == "random":
            idle.add("split")
        if self.minus_one == "class":  # it only answers a check before training
            idle.add("minus_one")
        return idle


class FileData(OwnData, Layout):
    """`data=file`: a table, arrays or IDX files, with optional validation and test files."""

    name: Literal["file"] = "file"
    source: Literal["file"] = "file"
    path: AbsolutePath
    valid_path: AbsolutePath | None = None
    test_path: AbsolutePath | None = None
    unlabelled_path: AbsolutePath | None = None
    label: str | None = None  # None: the column named label or target, else the last
    drop: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()  # columns whose numbers are codes
    group: str | None = None  # a column: rows with one value in it stay in one split

    @field_validator("drop", "categories", mode="before")
    @classmethod
    def _accept_one_name(cls, drop: Any) -> Any:
        return [drop] if isinstance(drop, str | int) else drop

    @property
    def label_in_tables(self) -> str:
        return Path(self.path.name.removesuffix(".gz")).stem

    @property
    def paths(self) -> dict[str, Path]:
        given = {"train": self.path, "valid": self.valid_path, "test": self.test_path}
        given["unlabelled"] = self.unlabelled_path
        return {split: path for split, path in given.items() if path}

    def effective(self) -> dict[str, Any]:
        """A mark that is not stated counts as a point: the file's content tells the cases apart."""
        return super().effective() | {"decimal": self.decimal or "."}

    def _without_effect(self) -> set[str]:
        idle = {"path", "valid_path", "test_path", "unlabelled_path"}
        idle |= {f"{split}_share" for split in self.paths}
        return super()._without_effect() | idle | (set() if self.categories else {"categories"})


class UserData(OwnData):
    """A function named by `_target_`. Every key that is not ours is passed to it."""

    model_config = ConfigDict(extra="allow")

    source: Literal["user"] = "user"
    function: str = Field(alias="_target_")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.name in (*NAMED_SETS, "file"):
            raise ValueError(f"the name {self.name!r} belongs to a built-in data set")
        try:
            json.dumps(self.model_extra, allow_nan=False)
        except (TypeError, ValueError):
            raise ValueError("the function's arguments must be plain, finite values") from None
        return self


DataSettings = NamedData | FileData | UserData


def parse_data(raw: Mapping[str, Any]) -> DataSettings:
    """Check the resolved `data` node of a configuration."""
    if "_target_" in raw:
        return UserData.model_validate({"name": str(raw["_target_"]).rpartition(".")[2], **raw})
    name = raw.get("name")
    if name == "file":
        if raw.get("path") in (None, "", "???"):
            raise UserError("data=file needs a file: add data.path=FILE.")
        return FileData.model_validate(raw)
    if name not in NAMED_SETS:
        raise UserError(f"Unknown data set {name!r}. Choose from {', '.join(NAMED_SETS)}, file.")
    return NamedData.model_validate(raw)
