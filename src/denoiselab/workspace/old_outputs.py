"""Recognises the outputs of version 0.1.0, which kept no checksums of them."""

import csv
import io
import json
import re
import zipfile
from pathlib import Path

_REPORT_FILE = re.compile(r"index\.html|claims\.(md|csv)|(tables|figures)/([\w-]+/)?[\w-]+\.\w+")
_BUNDLE_FILE = re.compile(
    r"bundle\.json|trials\.csv|manifests\.json\.gz"
    r"|details/[0-9a-f]{14}-[0-9a-f]{8}/(correct\.bits|progress\.csv|[\w-]+\.png)"
)
_BUNDLE_KEYS = {"format", "text_columns", "deleted", "unended"}
_EXPORT_COLUMNS = {"trial", "status", "test_error", "ended", "code", "data_checksum", "arithmetic"}
_WRITING_SECONDS = 600  # a file that is this much newer than its folder's index was edited by the user


def in_folder(root: Path, kind: str) -> set[str]:
    """The names of the files of a report or a bundle in this folder."""
    index = root / (".report.json" if kind == "report" else "bundle.json")
    try:
        listed = dict(json.loads(index.read_bytes()))
    except (OSError, ValueError, TypeError):
        return set()
    if kind == "report":
        names = [index.name, *filter(_REPORT_FILE.fullmatch, listed)]
    elif kind == "bundle" and listed.keys() == _BUNDLE_KEYS:
        found = (path.relative_to(root).as_posix() for path in [*root.glob("*"), *root.glob("details/*/*")])
        names = list(filter(_BUNDLE_FILE.fullmatch, found))
    else:
        return set()
    latest = index.stat().st_mtime + _WRITING_SECONDS
    return {name for name in names if (root / name).is_file() and (root / name).stat().st_mtime < latest}


def is_zipped_bundle(path: Path) -> bool:
    """denoiselab gives the members no date, so one that was added or edited by hand stands out."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
    except zipfile.BadZipFile:
        return False
    ours = all(_BUNDLE_FILE.fullmatch(member.filename) and member.date_time[0] == 1980 for member in members)
    return ours and "bundle.json" in (member.filename for member in members)


def is_earlier_export(path: Path, export: bytes) -> bool:
    """Whether `export`, the CSV of all trials, has every value of this file, so that none would be lost."""
    now = {row["trial"]: row for row in csv.DictReader(io.StringIO(export.decode(), newline=""))}
    try:
        with path.open(encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file))
    except (ValueError, csv.Error):
        return False
    for row in rows:
        current = now.get(row.get("trial", ""))
        if current is None or not _EXPORT_COLUMNS <= row.keys() <= current.keys():
            return False
        # A trial that had failed may have ended since.
        if row.get("status") != "failed" and any(cell and cell != current[key] for key, cell in row.items()):
            return False
    return bool(rows)
