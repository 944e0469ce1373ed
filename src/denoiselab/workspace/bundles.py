"""A bundle is all that a report needs, without weights: a zip file, or a folder with the same content.

A bundle may come from anyone. Its files are read by name and never unpacked, and every row is checked.
"""

import csv
import gzip
import io
import json
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, Literal

from pydantic import BaseModel

from denoiselab.errors import UserError
from denoiselab.settings.manifest import Manifest
from denoiselab.workspace import contents, old_outputs, table
from denoiselab.workspace.outputs import output_file, output_folder
from denoiselab.workspace.privacy import shareable
from denoiselab.workspace.record import TRIAL_ID, Record, parse, parse_manifest
from denoiselab.workspace.results import Results
from denoiselab.workspace.unended import Unended

_INDEX, _TRIALS, _MANIFESTS, _DETAILS = "bundle.json", "trials.csv", "manifests.json.gz", "details"
_LARGEST_FILE = 256 * 2**20  # unpacked; 100,000 trials need about a third of it
_LARGEST_DETAIL = 16 * 2**20


class _Index(BaseModel):
    format: Literal[1] = 1
    text_columns: list[str]
    deleted: list[str]
    unended: dict[str, Literal["queued", "running", "failed", "interrupted"]]


@dataclass(frozen=True)
class _File:
    name: str
    open: Callable[[], IO[bytes] | gzip.GzipFile]
    limit: int = _LARGEST_FILE

    def __str__(self) -> str:
        return self.name

    def read_bytes(self) -> bytes:
        try:
            with self.open() as file:
                stored = file.read(self.limit + 1)
        except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError) as error:
            raise UserError(f"{self} is damaged ({error}). Copy or export the bundle again.") from None
        if len(stored) > self.limit:
            raise UserError(f"{self} is refused: it holds more than {self.limit // 2**20} MB.")
        return stored


def write_bundle(
    results: Results, path: Path, details_for: set[str] | None = None, force: bool = False
) -> None:
    """Per-row results, curves and pictures go in for the trials in `details_for`, or else for all.

    The same results give the same bytes, so a bundle under version control changes only with them.
    """
    files = _contents(results, details_for)
    if path.suffix.lower() == ".zip":
        with output_file(path, "bundle", force, old_outputs.is_zipped_bundle) as draft:
            _write_zip(draft, files)
    else:
        with output_folder(path, "bundle", force) as folder:
            for name, stored in files:
                folder.write(name, stored)


def _contents(results: Results, details_for: set[str] | None) -> Iterator[tuple[str, bytes]]:
    rows = results.rows()
    unended = {id: trial.status for id, trial in sorted(results.unended.items())}
    index = _Index(text_columns=table.text_columns(rows), deleted=sorted(results.deleted), unended=unended)
    manifests = [shareable(manifest.model_dump(mode="json")) for manifest in results.manifests]
    yield _INDEX, index.model_dump_json(indent=1).encode() + b"\n"
    yield _TRIALS, table.csv_bytes(rows)
    yield _MANIFESTS, gzip.compress(json.dumps(manifests).encode(), mtime=0)
    detailed = results.records.keys() if details_for is None else results.records.keys() & details_for
    for trial in sorted(detailed):
        for name, file in sorted(results.files(trial).items()):
            if _is_detail(name) and name != contents.PROGRESS:
                yield f"{_DETAILS}/{trial}/{name}", file.read_bytes()
        if points := results.curves(trial):
            yield f"{_DETAILS}/{trial}/{contents.PROGRESS}", contents.curves_bytes(points)


def _is_detail(name: str) -> bool:
    return name in (contents.CORRECT, contents.CONFUSION, contents.PROGRESS) or contents.is_picture(name)


def _write_zip(path: Path, files: Iterator[tuple[str, bytes]]) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, stored in files:
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o644 << 16
            archive.writestr(member, stored, zipfile.ZIP_DEFLATED)


def read_bundle(path: Path) -> Results:
    files = _list(path)
    index = parse(_Index, files[_INDEX].read_bytes(), files[_INDEX])
    manifests = _read_manifests(files[_MANIFESTS])
    records, messages = _read_trials(files[_TRIALS], index)
    planned = {trial.id: trial for manifest in manifests for trial in manifest.trials}
    unended = {
        id: Unended(planned[id], status, messages.get(id, ""))
        for id, status in index.unended.items()
        if id in planned and id not in records
    }
    details: dict[str, dict[str, _File]] = defaultdict(dict)
    for name, file in files.items():
        match name.split("/"):
            case [folder, trial, detail] if folder == _DETAILS and _is_detail(detail):
                details[trial][detail] = _File(file.name, file.open, _LARGEST_DETAIL)
    deleted = set(filter(TRIAL_ID.fullmatch, index.deleted))
    return Results(records, manifests, lambda trial: details.get(trial, {}), unended, deleted)


def _list(path: Path) -> dict[str, _File]:
    """The bundle's files by their names inside it."""
    if not path.exists():
        raise UserError(
            f"{path} does not exist. Name a bundle: a zip file or folder from `denoiselab export`."
        )
    openers: dict[str, Callable[[], Any]] = {}
    if path.is_dir():
        root = path.resolve()
        for file in [*root.glob("*"), *root.glob(f"{_DETAILS}/*/*")]:
            if file.is_file() and file.resolve() == file:  # a link may point anywhere
                openers[file.relative_to(root).as_posix()] = partial(open, file, "rb")
    elif zipfile.is_zipfile(path):
        try:
            archive = zipfile.ZipFile(path)  # open for as long as the results live
        except zipfile.BadZipFile as error:
            raise UserError(f"{path} is damaged ({error}). Copy or export the bundle again.") from None
        # Zipping a bundle's folder by hand puts everything under that folder's name.
        indexes = [name for name in archive.namelist() if name.rpartition("/")[2] == _INDEX]
        top = min(indexes, key=len, default=_INDEX).removesuffix(_INDEX)
        names = [name for name in archive.namelist() if name.startswith(top)]
        openers = {name.removeprefix(top): partial(archive.open, name) for name in names}
    files = {name: _File(f"{path}/{name}", opener) for name, opener in openers.items()}
    if _INDEX in files:
        parse(_Index, files[_INDEX].read_bytes(), path)  # a newer format may name its files otherwise
    for name in (_INDEX, _TRIALS, _MANIFESTS):
        if name not in files:
            raise UserError(
                f"{path} is not a whole bundle: it has no {name}."
                " `denoiselab export --out bundle.zip` makes one."
            )
    return files


def _read_manifests(file: _File) -> list[Manifest]:
    packed = io.BytesIO(file.read_bytes())
    unpacked = _File(file.name, partial(gzip.GzipFile, fileobj=packed)).read_bytes()
    try:
        stored: list[Any] = list(json.loads(unpacked))
    except (ValueError, TypeError, RecursionError):
        raise UserError(f"{file} is damaged. Copy or export the bundle again.") from None
    return [parse_manifest(manifest, file) for manifest in stored]


def _read_trials(file: _File, index: _Index) -> tuple[dict[str, Record], dict[str, str]]:
    """The ended trials, and why the failed ones failed."""
    records, messages = {}, {}
    try:
        for number, row in enumerate(table.parse_csv(file.read_bytes(), set(index.text_columns)), 1):
            if row.get("status") == "failed":
                messages[str(row.get("trial"))] = str(row.get("message", ""))
                continue
            record = parse(Record, table.fields_of(row), f"{file}, row {number},")
            if record.trial in records:
                raise ValueError(f"it has trial {record.trial} twice")
            records[record.trial] = record
    except (ValueError, csv.Error, RecursionError) as error:
        raise UserError(
            f"{file} is damaged ({error}). Export the bundle again, and do not edit it."
        ) from None
    return dict(sorted(records.items())), messages
