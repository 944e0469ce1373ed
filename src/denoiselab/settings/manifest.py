"""What a launch asked for. Tables, `status` and the counts of missing trials come from manifests."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel

from denoiselab.settings.revisions import STORED_LENGTH
from denoiselab.settings.trial import Trial


class Planned(BaseModel):
    """A trial as its manifest knows it, which is enough to place it in a table before it has run."""

    id: str
    model: str  # the name in conf/model/
    data: str  # the data set's label in tables, such as ocr-letters/3
    seed: int
    settings: dict[str, Any]  # Trial.settings
    # As in the trial's record. Manifests of version 0.1.0 have neither.
    data_checksum: str | None = None
    code: str | None = None  # the revision

    @classmethod
    def of(cls, trial: Trial) -> Self:
        return cls(
            id=trial.id,
            model=trial.model.name,
            data=trial.data.label_in_tables,
            seed=trial.seed,
            settings=trial.settings,
            data_checksum=trial.data_checksum,
            code=trial.code[:STORED_LENGTH],
        )


class Manifest(BaseModel):
    """A launch writes one for each sweep that it includes. Manifests of one launch share `created`."""

    format: Literal[1] = 1
    name: str  # the sweep whose tables this fills; "train" for a grid on the command line
    launch: str  # the sweep that the user named, such as papers
    title: str
    command: str  # shell-quoted; running it finishes the missing trials
    created: datetime
    scale: Literal["paper", "reduced", "custom"]
    filters: list[str]  # overrides that only pick among the sweep's cells, such as data=rectangles
    changes: list[str]  # overrides that changed its settings
    tables: dict[str, Any]  # as declared in the sweep's file; the report reads them
    figures: dict[str, Any]
    claims: list[dict[str, Any]] = []  # the user's own, each item like a file in conf/claims/
    experiment: str | None = None  # in MLflow
    tags: dict[str, str] = {}  # the user's, for the runs
    searched: list[str] = []  # the settings whose values a search drew
    undrawn: int = 0  # trials that its later rounds will add
    trials: list[Planned]


def standing(manifests: Sequence[Manifest]) -> list[int]:
    """The positions of those from each command's last launch. Its files may have changed since the others."""

    def recency(manifest: Manifest) -> tuple[float, int]:
        return manifest.created.timestamp(), -manifest.undrawn  # a search's rounds share `created`

    last = {(m.name, m.command): recency(m) for m in sorted(manifests, key=recency)}
    return [position for position, m in enumerate(manifests) if recency(m) == last[m.name, m.command]]
