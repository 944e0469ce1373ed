"""The rule for every command's output: replace or delete only what denoiselab wrote, unless forced.

A hidden index beside the outputs holds their checksums, so the files themselves stay plain. A file that
the user has changed since no longer matches, and counts as theirs.
"""

import fcntl
import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from denoiselab.errors import UserError
from denoiselab.workspace import atomic, old_outputs

INDEX = ".denoiselab-outputs.json"


class _Entry(BaseModel):
    kind: str  # such as report, bundle or predictions; one kind never replaces another
    sha256: list[str]  # two only while the file is being replaced
    stamp: str = ""  # see OutputFolder.write


_ENTRIES = TypeAdapter(dict[str, _Entry])


class OutputFolder:
    """Collects files as drafts. Nothing in the folder changes until all of them may take their places."""

    def __init__(self, root: Path, kind: str, drafts: Path) -> None:
        self.root, self.kind, self.drafts = root, kind, drafts
        self.index = _read_index(root)
        self.stamps: dict[str, str] = {}  # by name, for every file drafted so far

    def write(self, name: str, content: str | bytes, stamp: str = "") -> None:
        """`stamp` identifies what the content was made from, for `reuse`."""
        self.draft(name, stamp).write_bytes(content.encode() if isinstance(content, str) else content)

    def draft(self, name: str, stamp: str = "") -> Path:
        """Where to write this file."""
        self.stamps[name] = stamp
        (self.drafts / name).parent.mkdir(parents=True, exist_ok=True)
        return self.drafts / name

    def reuse(self, name: str, stamp: str) -> bytes | None:
        """Keeps and returns the file if it was last written with this stamp, and is unchanged."""
        if name not in self.index or self.index[name].stamp != stamp or not self._is_ours(name):
            return None
        content = (self.root / name).read_bytes()
        self.write(name, content, stamp)
        return content

    def commit(self, force: bool, unindexed: set[str], delete_stale: bool) -> None:
        """Moves the drafts into place. `unindexed` names files of ours that the index lacks."""
        self.index = _read_index(self.root)
        for name in unindexed - self.index.keys():
            self.index[name] = _Entry(kind=self.kind, sha256=[_sha256(self.root / name)])
        new = {name: _sha256(self.drafts / name) for name in self.stamps}
        changed = [name for name in new if _sha256(self.root / name) != new[name]]
        for name in changed:
            self._check(name, force)

        # Both versions are listed first, so that after a kill either one is still ours.
        for name in changed:
            earlier = [_sha256(self.root / name)] if self._is_ours(name) else []
            self.index[name] = _Entry(kind=self.kind, sha256=[*earlier, new[name]])
        self._save_index()
        for name in changed:
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.drafts / name).replace(self.root / name)
        for name, entry in list(self.index.items()):
            if delete_stale and entry.kind == self.kind and name not in new:
                self._delete(name)
        for name, stamp in self.stamps.items():
            self.index[name] = _Entry(kind=self.kind, sha256=[new[name]], stamp=stamp)
        self._save_index()

    def _is_ours(self, name: str) -> bool:
        entry = self.index.get(name)
        if entry is None or entry.kind != self.kind:
            return False
        checksum = _sha256(self.root / name)
        return bool(checksum) and checksum in entry.sha256

    def _check(self, name: str, force: bool) -> None:
        path = self.root / name
        if path.is_dir():
            raise UserError(f"{path} is a folder, where a file has to go. Move it, or give another --out.")
        for folder in Path(name).parents:
            _check_folder(self.root / folder)
        if force or not os.path.lexists(path) or self._is_ours(name):
            return
        if name not in self.index:
            reason = "is not known as a file that denoiselab wrote"
        elif self.index[name].kind != self.kind:
            reason = f"is another output ({self.index[name].kind})"
        else:
            reason = "was changed after denoiselab wrote it"
        raise UserError(f"{path} {reason}, so it stays. Give another --out, or --force to replace it.")

    def _delete(self, name: str) -> None:
        if self._is_ours(name):
            (self.root / name).unlink()
            with suppress(OSError):  # the first folder that is not empty
                for folder in Path(name).parents[:-1]:
                    (self.root / folder).rmdir()
        del self.index[name]

    def _save_index(self) -> None:
        entries = dict(sorted(self.index.items()))
        stored = _ENTRIES.dump_json(entries, indent=1, exclude_defaults=True) + b"\n"
        atomic.write_file(self.root / INDEX, stored)


@contextmanager
def output_folder(root: Path, kind: str, force: bool = False) -> Iterator[OutputFolder]:
    """Files of this kind that are not written again are deleted, unless the user has changed them."""
    with _drafting(root, kind) as folder:
        yield folder
        with _locked(root):
            indexed = any(entry.kind == kind for entry in folder.index.values())
            folder.commit(force, set() if indexed else old_outputs.in_folder(root, kind), delete_stale=True)


@contextmanager
def output_file(
    path: Path, kind: str, force: bool = False, recognise: Callable[[Path], bool] | None = None
) -> Iterator[Path]:
    """Yields a draft to write to. `recognise` tells whether a file that no index lists is ours."""
    with _drafting(path.parent, kind) as folder:
        yield folder.draft(path.name)
        with _locked(path.parent):
            unindexed = {path.name} if recognise and path.is_file() and recognise(path) else set()
            folder.commit(force, unindexed, delete_stale=False)


@contextmanager
def _drafting(root: Path, kind: str) -> Iterator[OutputFolder]:
    _check_folder(root)
    with atomic.writing_to(root), atomic.draft(root) as drafts:
        drafts.mkdir(parents=True)
        yield OutputFolder(root, kind, drafts)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Overlapping commands may end together. Locking the folder itself leaves no lock file in it."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _check_folder(path: Path) -> None:
    if os.path.lexists(path) and not path.is_dir():
        raise UserError(f"{path} is a file, where a folder has to go. Move it, or give another --out.")


def _read_index(root: Path) -> dict[str, _Entry]:
    """The folder may come from anyone, so names that lead out of it are dropped."""
    try:
        entries = _ENTRIES.validate_json((root / INDEX).read_bytes())
    except (FileNotFoundError, ValidationError):
        return {}
    return {name: entry for name, entry in entries.items() if not {"/", ".."} & set(Path(name).parts)}


def _sha256(path: Path) -> str:
    """Empty for anything but a plain file, such as a link that the user made."""
    if path.is_symlink() or not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
