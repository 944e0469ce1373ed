"""Writes that are whole or absent, whenever the process is killed and however full the disk is."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from denoiselab.errors import UserError

DRAFT = ".draft-"  # starts the name of whatever is still being written


class WriteError(UserError):
    """The disk is full, the folder is read-only, or its file system has no locks."""


_NO_LOCKS = "Its file system gives no file locks: mount it with locks, or put DENOISELAB_HOME on another."
CURES = {
    **dict.fromkeys([errno.ENOSPC, errno.EDQUOT], "Free some space."),
    **dict.fromkeys([errno.EACCES, errno.EPERM, errno.EROFS], "Make it writable."),
    **dict.fromkeys([errno.ENOLCK, errno.ENOSYS], _NO_LOCKS),
}


@contextmanager
def writing_to(place: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cure = CURES.get(error.errno or 0, "Mend that.")
        raise WriteError(
            f"Cannot write to {place}: {error.strerror or error}. {cure} Then run the command again;"
            " what was saved before is intact."
        ) from error


@contextmanager
def draft(folder: Path) -> Iterator[Path]:
    """An unused name in this folder. Whatever still has that name afterwards is removed."""
    path = folder / f"{DRAFT}{uuid.uuid4().hex}"
    try:
        yield path
    finally:
        remove(path)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    elif path.exists():
        path.unlink(missing_ok=True)


def write_file(path: Path, content: bytes, drafts: Path | None = None) -> None:
    with draft(drafts or path.parent) as new:
        _write(new, content)
        new.replace(path)


def write_folder(path: Path, files: Mapping[str, bytes], drafts: Path, replace: bool = False) -> bool:
    """False when another writer was first."""
    with draft(drafts) as new, draft(drafts) as old:
        new.mkdir()
        for name, content in files.items():
            _write(new / name, content)
        if replace and path.exists():
            _swap(new, path, old)
            return True
        try:
            new.rename(path)
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise
            return False
        return True


def _swap(new: Path, path: Path, old: Path) -> None:
    """A rename cannot replace a folder, so the old one steps aside, and returns if the new one fails."""
    path.rename(old)
    try:
        new.rename(path)
    finally:
        if not path.exists():
            old.rename(path)


def _write(path: Path, content: bytes) -> None:
    with path.open("xb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())  # a network disk reports that it is full only now
