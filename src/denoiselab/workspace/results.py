"""All that a report reads, whether it comes from a workspace or from a bundle."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np

from denoiselab.errors import UserError
from denoiselab.settings.manifest import Manifest
from denoiselab.workspace import contents, table
from denoiselab.workspace.record import Record
from denoiselab.workspace.unended import Unended

if TYPE_CHECKING:
    import pandas as pd


class File(Protocol):
    def read_bytes(self) -> bytes: ...


@dataclass
class Results:
    records: dict[str, Record]  # the ended trials that count, by id
    manifests: list[Manifest]  # oldest first
    files: Callable[[str], Mapping[str, File]]  # a trial's files by name
    unended: dict[str, Unended] = field(default_factory=dict)
    deleted: set[str] = field(default_factory=set)  # ended, but the user deleted their runs in MLflow
    urls: dict[str, str] = field(default_factory=dict)

    @cached_property
    def trials(self) -> "pd.DataFrame":
        """One row per ended trial, ordered by id, with the CSV export's columns. What is absent is NaN."""
        import pandas as pd

        rows = [table.row_of(self.records[trial]) for trial in sorted(self.records)]
        frame = pd.DataFrame(rows, columns=table.columns(rows))
        return frame.astype(dict.fromkeys([*table.ERRORS, "best_epoch", "seconds"], float))

    def rows(self) -> list[table.Row]:
        """The CSV export: the ended trials and the failed ones."""
        rows = [table.row_of(record) for record in self.records.values()]
        rows += [table.row_of_unended(trial) for trial in self.unended.values() if trial.status == "failed"]
        return sorted(rows, key=lambda row: row["trial"])

    def correct(self, trial: str) -> np.ndarray | None:
        """Which test rows the trial got right."""
        file = self.files(trial).get(contents.CORRECT) if trial in self.records else None
        if file is None:
            return None
        bits, rows = np.frombuffer(file.read_bytes(), np.uint8), self.records[trial].test_rows
        if len(bits) != (rows + 7) // 8:
            raise UserError(f"{file} is damaged: it does not cover {rows} test rows. Restore or remove it.")
        return np.unpackbits(bits, count=rows).astype(bool)

    def pictures(self, trial: str) -> dict[str, bytes]:
        """PNG files by name, such as `filters`."""
        files = self.files(trial) if trial in self.records else {}
        pictures = {name: files[name].read_bytes() for name in sorted(files) if contents.is_picture(name)}
        for name, stored in pictures.items():
            if not stored.startswith(b"\x89PNG\r\n\x1a\n"):
                raise UserError(f"{files[name]} is not a PNG picture. Restore or remove it.")
        return {name.removesuffix(".png"): stored for name, stored in pictures.items()}

    def run_url(self, trial: str) -> str | None:
        return self.urls.get(trial)
