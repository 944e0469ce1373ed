"""The workspace's folders, from which every result is read. docs/workspace.md has the layout."""

import os
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from denoiselab.errors import UserError
from denoiselab.settings.fingerprint import digest
from denoiselab.settings.manifest import Manifest
from denoiselab.settings.trial import Trial
from denoiselab.training.outcome import Outcome, Point, Stage
from denoiselab.workspace import atomic, contents
from denoiselab.workspace.privacy import shareable
from denoiselab.workspace.provenance import Provenance
from denoiselab.workspace.record import TRIAL_ID, ModelInfo, Record, parse, parse_manifest

if TYPE_CHECKING:
    from denoiselab.data import Dataset

_MARKER = "workspace.json"
_FOLDERS = ("trials", "stages", "manifests", "drafts", "jobs", "mlflow")
_OF_A_STAGE = (contents.WEIGHTS, contents.CURVES)
_ABANDONED_AFTER = 3600  # seconds; a younger draft may belong to a live worker


class _Marker(BaseModel):
    format: Literal[1] = 1
    id: str  # random; tells this workspace's runs from others' on a team's server


class Deletion(NamedTuple):
    """The user deleted the run of this training of this trial."""

    trial: str
    ended: str


class _Deletions(BaseModel):
    format: Literal[1] = 1
    runs: dict[str, Deletion]


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def open(cls, root: Path | str | None = None) -> Self:
        """Creates nothing: the first write does."""
        workspace = cls(Path(root or os.environ.get("DENOISELAB_HOME") or "runs").expanduser().resolve())
        if workspace.root.is_file():
            raise UserError(f"The workspace {workspace.root} is a file. Set DENOISELAB_HOME to a folder.")
        if workspace.exists():
            workspace.id()  # refuses a newer format
        return workspace

    def exists(self) -> bool:
        return (self.root / _MARKER).is_file()

    def id(self) -> str:
        return parse(_Marker, (self.root / _MARKER).read_bytes(), self.root / _MARKER).id

    @property
    def jobs(self) -> Path:
        return self.root / "jobs"

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yields the folder for drafts. A full or read-only disk inside this block becomes a clear error."""
        with atomic.writing_to(self.root):
            if not self.exists():
                self._create()
            for name in ("drafts", "trials", "stages", "manifests"):
                (self.root / name).mkdir(exist_ok=True)
            yield self.root / "drafts"

    def _create(self) -> None:
        """The folder may hold the user's files, but none under a name that a workspace writes or deletes."""
        from filelock import FileLock

        ours = ("lock", atomic.DRAFT)  # of a process that is creating this workspace, or died at it
        taken = [folder for folder in _FOLDERS if any(not n.startswith(ours) for n in self._names(folder))]
        # Trial folders show a workspace that has lost its marker. Another process may have been first, too.
        if taken and not self.ended() and not self.exists():
            raise UserError(
                f"{self.root} is not a workspace, and its {taken[0]}/ is not denoiselab's."
                " Set DENOISELAB_HOME to another folder."
            )
        drafts = self.root / "drafts"
        drafts.mkdir(parents=True, exist_ok=True)
        with FileLock(drafts / "lock"):
            if not self.exists():
                marker = _Marker(id=uuid.uuid4().hex).model_dump_json().encode()
                atomic.write_file(self.root / _MARKER, marker, drafts)

    # Trials

    def folder(self, trial: str) -> Path:
        if not TRIAL_ID.fullmatch(trial):
            raise UserError(f"{trial!r} is not a trial's id. `denoiselab export` lists them.")
        return self.root / "trials" / trial

    def ended(self) -> set[str]:
        return {name for name in self._names("trials") if TRIAL_ID.fullmatch(name)}

    def save_trial(
        self,
        trial: Trial,
        outcome: Outcome,
        dataset: "Dataset",
        provenance: Provenance,
        replace: bool = False,
    ) -> bool:
        """False when the trial had ended already: the first writer wins, unless asked to replace."""
        return self.save_files(trial.id, contents.trial_files(trial, outcome, dataset, provenance), replace)

    def save_files(self, trial: str, files: Mapping[str, bytes], replace: bool = False) -> bool:
        with self.writing() as drafts:
            return atomic.write_folder(self.folder(trial), files, drafts, replace)

    def files(self, trial: str) -> dict[str, Path]:
        """A trial's files by name. Links are left out: another person's may point anywhere."""
        with os.scandir(self.folder(trial)) as entries:
            return {entry.name: Path(entry) for entry in entries if entry.is_file(follow_symlinks=False)}

    def read_trial(self, trial: str) -> Record:
        stored = self._read(trial, contents.RECORD, f"record: remove {self.folder(trial)} to train it again")
        record = parse(Record, stored, self.folder(trial))
        if record.trial != trial:
            raise UserError(f"{self.folder(trial)} holds trial {record.trial}. Give it that name again.")
        return record

    def curves(self, trial: str) -> list[Point]:
        path = self.folder(trial) / contents.CURVES
        return contents.parsed(path.name, path.read_bytes(), path) if path.exists() else []

    def has_weights(self, trial: str) -> bool:
        return (self.folder(trial) / contents.WEIGHTS).is_file()

    def was_trained_here(self, trial: str) -> bool:
        return (self.folder(trial) / contents.MODEL_INFO).is_file() and not self.model_info(trial).merged

    def weights(self, trial: str) -> dict[str, np.ndarray]:
        return self._read(trial, contents.WEIGHTS, _NO_WEIGHTS)

    def model_info(self, trial: str) -> ModelInfo:
        stored = self._read(trial, contents.MODEL_INFO, _NO_WEIGHTS)
        return parse(ModelInfo, stored, self.folder(trial) / contents.MODEL_INFO)

    def predictions(self, trial: str) -> np.ndarray:
        """The class index for each test row."""
        arrays = self._read(trial, contents.PREDICTIONS, "predictions: it diverged, or came from a bundle")
        return arrays["predictions"].astype(np.int64)

    def _read(self, trial: str, name: str, missing: str) -> Any:
        path = self.folder(trial) / name
        if path.exists():
            return contents.parsed(name, path.read_bytes(), path)
        if path.parent.is_dir():
            raise UserError(f"Trial {trial} has no {missing}.")
        raise UserError(f"{self.root} has no trial {trial}. `denoiselab export` lists them.")

    # Runs deleted in MLflow, remembered for when the server is down or the store is lost

    def deletions(self) -> dict[str, Deletion]:
        path = self.root / "deleted.json"
        return parse(_Deletions, path.read_bytes(), path).runs if path.exists() else {}

    def save_deletions(self, deletions: dict[str, Deletion]) -> None:
        with self.writing() as drafts:
            stored = _Deletions(runs=deletions).model_dump_json().encode()
            atomic.write_file(self.root / "deleted.json", stored, drafts)

    def deleted(self, deletions: dict[str, Deletion] | None = None) -> set[str]:
        """The ended trials that no longer count: by default, as of the last recording."""
        here = self.ended()
        return {
            trial
            for trial, ended in (self.deletions() if deletions is None else deletions).values()
            if trial in here and self.read_trial(trial).ended == ended
        }

    # Stages

    def stage_folder(self, name: str) -> Path:
        return self.root / "stages" / name

    def save_stage(self, name: str, stage: Stage, replace: bool = False) -> None:
        weights, curves = contents.arrays_bytes(stage.weights), contents.curves_bytes(stage.curves)
        files = {contents.WEIGHTS: weights, contents.CURVES: curves}
        with self.writing() as drafts:
            atomic.write_folder(self.stage_folder(name), files, drafts, replace)

    def load_stage(self, name: str) -> Stage:
        folder = self.stage_folder(name)
        try:
            return Stage(
                *(contents.parsed(name, (folder / name).read_bytes(), folder) for name in _OF_A_STAGE)
            )
        except (FileNotFoundError, UserError):
            raise UserError(f"The stage {folder} is damaged. Remove it, and it is trained again.") from None

    # Manifests

    def manifest_files(self) -> list[Path]:
        return [self.root / "manifests" / name for name in self._names("manifests") if name.endswith(".json")]

    def manifests(self) -> list[Manifest]:
        """Oldest first."""
        found = [manifest for _, manifest in self._read_manifests(self.manifest_files())]
        return sorted(found, key=lambda manifest: (manifest.created.timestamp(), manifest.name))

    def save_manifest(self, manifest: Manifest) -> None:
        """Replaces only the very same request, or a search's earlier rounds: no result loses its manifest."""
        path = self._write_manifest(manifest)
        others = [other for other in self.manifest_files() if other.name.startswith(f"{manifest.name}-")]
        for other, earlier in self._read_manifests(others):
            # Version 0.1.0 gave the same request another file name.
            if other != path and replaces(manifest, earlier):
                other.unlink(missing_ok=True)

    def merge_manifests(self, manifests: Sequence[Manifest]) -> int:
        """Adds those that ask for anything new, and counts them."""
        known = set(map(request_of, self.manifests()))
        new = {request_of(manifest): manifest for manifest in manifests}
        for request in new.keys() - known:
            self._write_manifest(new[request])
        return len(new.keys() - known)

    def _write_manifest(self, manifest: Manifest) -> Path:
        path = self.root / "manifests" / f"{manifest.name}-{request_of(manifest)}.json"
        stored = manifest.model_dump_json().encode()
        parse_manifest(stored, f"The sweep {manifest.name}")  # what could not be read again is not written
        with self.writing() as drafts:
            atomic.write_file(path, stored, drafts)
        return path

    @staticmethod
    def _read_manifests(paths: list[Path]) -> Iterator[tuple[Path, Manifest]]:
        for path in paths:
            with suppress(FileNotFoundError):  # another launch has just replaced it
                yield path, parse_manifest(path.read_bytes(), path)

    # Disk

    def prune(self, keep_weights: set[str], dry_run: bool = False, checkpoints: Sequence[Path] = ()) -> int:
        """Deletes stages, old drafts, other trials' weights and the checkpoints. Returns the bytes freed."""
        drafts = self.root.glob(f"drafts/{atomic.DRAFT}*")
        unwanted = [path for path in drafts if path.exists() and _age(path) > _ABANDONED_AFTER]
        unwanted += filter(_is_stage, self.root.glob("stages/*"))
        unwanted += [self.folder(trial) / contents.WEIGHTS for trial in self.ended() - keep_weights]
        unwanted = [path for path in [*unwanted, *checkpoints] if path.exists()]
        freed = sum(
            file.stat().st_size for path in unwanted for file in [path, *path.glob("*")] if file.is_file()
        )
        if unwanted and not dry_run:
            with self.writing() as folder:
                for path in sorted(unwanted, key=Path.is_dir):  # files first: removing them needs no space
                    if path.is_file():
                        path.unlink()
                        continue
                    with atomic.draft(folder) as aside:  # half a stage must never look like a whole one
                        path.rename(aside)
        return freed

    def _names(self, folder: str) -> list[str]:
        try:
            return sorted(os.listdir(self.root / folder))
        except FileNotFoundError:
            return []


_NO_WEIGHTS = "weights: it diverged, was pruned or came from a bundle. Train it again with retrain=true"


def request_of(manifest: Manifest) -> str:
    """A hash of what a launch asked for. It is the same for the manifest's copy in a bundle."""
    fields = {"name", "launch", "scale", "changes", "tables", "figures"}
    trials = sorted(trial.id for trial in manifest.trials)
    return digest([shareable(manifest.model_dump(mode="json", include=fields)), trials])[:16]


def replaces(manifest: Manifest, earlier: Manifest) -> bool:
    """Whether it is the same request, or the same search with further rounds."""
    if earlier.searched and manifest.searched:
        ids = {trial.id for trial in earlier.trials}
        manifest = manifest.model_copy(update={"trials": [t for t in manifest.trials if t.id in ids]})
    return request_of(earlier) == request_of(manifest)


def _is_stage(path: Path) -> bool:
    """False for anything that the user put among the stages, or into one."""
    names = {file.name for file in path.glob("*")}
    return bool(names) and names <= set(_OF_A_STAGE) and not path.is_symlink()


def _age(path: Path) -> float:
    return time.time() - path.stat().st_mtime
