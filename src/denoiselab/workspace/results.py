"""All that a report reads, wherever it comes from: records, manifests, and a way to each trial's files."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from denoiselab.errors import UserError
from denoiselab.settings.manifest import Manifest, Planned
from denoiselab.settings.model import filled
from denoiselab.training.outcome import Point
from denoiselab.workspace import contents, table
from denoiselab.workspace.folders import Workspace
from denoiselab.workspace.record import Record
from denoiselab.workspace.unended import Unended

if TYPE_CHECKING:
    import pandas as pd

_PLAN_COLUMNS = ["launch", "sweep", "command", "scale", "trial", "model", "data", "seed"]
_RECORD_COLUMNS = [
    *("status", "code", "data_checksum", "test_rows"),
    *("seconds", "ended", "version", "commit", "device", "arithmetic"),
]


class File(Protocol):
    def read_bytes(self) -> bytes: ...


@dataclass
class Results:
    records: dict[str, Record]  # the ended trials that count, by id
    manifests: list[Manifest]  # oldest first
    files: Callable[[str], Mapping[str, File]]  # a trial's files by name
    unended: dict[str, Unended] = field(default_factory=dict)
    deleted: set[str] = field(default_factory=set)  # ended, but the user deleted their runs in MLflow
    urls: dict[str, str] = field(default_factory=dict)  # of each trial's run in MLflow's UI

    @cached_property
    def trials(self) -> "pd.DataFrame":
        """One row per ended trial, ordered by id, with the CSV export's columns. What is absent is NaN."""
        import pandas as pd

        rows = [table.row_of(self.records[trial]) for trial in sorted(self.records)]
        frame = pd.DataFrame(rows, columns=table.columns(rows))
        return frame.astype(dict.fromkeys([*table.ERRORS, "best_epoch", "seconds"], float))

    def planned(self) -> "pd.DataFrame":
        """The table that a report is made from: a row for each trial of each manifest, ended or not.

        Its columns are the launch (the manifest's position), sweep, command and scale, the trial's status,
        and what the CSV export has. Measures are floats. Settings keep their types, and are NaN where absent.
        """
        import pandas as pd

        rows, numbers = [], {"test_rows", "seconds"}
        earlier_values: dict[tuple, table.Row] = {}  # of the settings that are newer than a trial
        for launch, manifest in enumerate(self.manifests):
            origin = {"sweep": manifest.name, "command": manifest.command, "scale": manifest.scale}
            for trial in manifest.trials:
                if (kind := (trial.model, *trial.settings)) not in earlier_values:
                    earlier_values[kind] = filled(trial.settings)
                measures = self.records[trial.id].measures if trial.id in self.records else {}
                numbers.update(measures)
                rows.append(earlier_values[kind] | measures | self._row(trial) | origin | {"launch": launch})
        frame = pd.DataFrame(rows, dtype=object)
        frame = frame.reindex(columns=list(dict.fromkeys([*_PLAN_COLUMNS, *_RECORD_COLUMNS, *frame])))
        for key in [key for key in frame if {list, tuple, dict} & set(map(type, frame[key].to_numpy()))]:
            frame[key] = frame[key].map(_hashable)
        numeric = dict.fromkeys(numbers - {*_PLAN_COLUMNS}, float) | {"launch": int}
        return frame.astype(object).astype(numeric).copy()  # the copy joins its columns into few blocks

    def _row(self, trial: Planned) -> table.Row:
        row = table.row_of_planned(trial)
        if record := self.records.get(trial.id):
            return row | {name: getattr(record, name) for name in _RECORD_COLUMNS}
        status = "deleted" if trial.id in self.deleted else "missing"
        status = self.unended[trial.id].status if trial.id in self.unended else status
        return row | {"status": status, "code": trial.code, "data_checksum": trial.data_checksum}

    def rows(self) -> list[table.Row]:
        """The CSV export: the ended trials and the failed ones."""
        rows = [table.row_of(record) for record in self.records.values()]
        rows += [table.row_of_unended(trial) for trial in self.unended.values() if trial.status == "failed"]
        return sorted(rows, key=lambda row: row["trial"])

    def _read(self, trial: str, name: str) -> Any:
        """What this file of the trial holds, or None if it has no such file."""
        file = self.files(trial).get(name) if trial in self.records else None
        return contents.parsed(name, file.read_bytes(), file) if file else None

    def correct(self, trial: str) -> np.ndarray | None:
        """Which test rows the trial got right."""
        if (bits := self._read(trial, contents.CORRECT)) is None:
            return None
        if len(bits) != ((rows := self.records[trial].test_rows) + 7) // 8:
            file = self.files(trial)[contents.CORRECT]
            raise UserError(f"{file} is damaged: it does not cover {rows} test rows. Restore or remove it.")
        return np.unpackbits(np.frombuffer(bits, np.uint8), count=rows).astype(bool)

    def confusion(self, trial: str) -> dict[str, list[int]]:
        """For each true class, the test rows that were taken for each class. Empty for a named data set."""
        return self._read(trial, contents.CONFUSION) or {}

    def pictures(self, trial: str) -> dict[str, bytes]:
        """PNG files by name, such as `filters`."""
        names = filter(contents.is_picture, sorted(self.files(trial)) if trial in self.records else [])
        return {name.removesuffix(".png"): self._read(trial, name) for name in names}

    def curves(self, trial: str) -> list[Point]:
        """The last phase's loss and validation error, thinned to 50 points each: what the page draws."""
        points = self._read(trial, contents.CURVES) or self._read(trial, contents.PROGRESS) or []
        phase, thinned = points[-1].curve.partition("/")[0] if points else "", []
        for name in (f"{phase}/loss", f"{phase}/valid_error"):
            curve = [point for point in points if point.curve == name and math.isfinite(point.value)]
            step = max(1, math.ceil(len(curve) / 50))
            kept = curve[::-step][::-1]  # counted from the end, so that the last point stays
            thinned += [Point(name, point.epoch, float(f"{point.value:.4g}"), 0) for point in kept]
        return thinned


def gather(workspace: Workspace, unended: Sequence[Unended] = ()) -> Results:
    """A workspace's results, less those whose runs the user has deleted in MLflow."""
    ended, deleted = workspace.ended(), workspace.deleted()
    records = {trial: workspace.read_trial(trial) for trial in sorted(ended - deleted)}
    waiting = {trial.planned.id: trial for trial in unended if trial.planned.id not in ended}
    return Results(records, workspace.manifests(), workspace.files, waiting, deleted)


def _hashable(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(map(_hashable, value))
    return json.dumps(value, sort_keys=True) if isinstance(value, dict) else value
