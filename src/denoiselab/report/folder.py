"""The report's folder. An index of what was written lets it skip unchanged figures and drop stale files."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from denoiselab.errors import UserError
from denoiselab.workspace import atomic

_INDEX = ".report.json"
_OURS = re.compile(r"(tables|figures)/([\w-]+/)?[\w-]+\.(md|csv|tex|png|pdf)")


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._written: dict[str, str] = {}
        self._before: dict[str, str] = {}
        with suppress(FileNotFoundError, ValueError, TypeError):  # without it everything is written anew
            self._before = dict(json.loads((root / _INDEX).read_bytes()))

    def kept(self, name: str, stamp: str) -> bytes | None:
        """The file, if it was last made from what has this stamp."""
        if self._before.get(name) != stamp or not (self.root / name).is_file():
            return None
        self._written[name] = stamp
        return (self.root / name).read_bytes()

    def write(self, name: str, content: str | bytes, stamp: str = "") -> None:
        stored, path = content.encode() if isinstance(content, str) else content, self.root / name
        self._written[name] = stamp
        if not path.is_file() or path.read_bytes() != stored:
            path.parent.mkdir(parents=True, exist_ok=True)
            atomic.write_file(path, stored)

    def close(self) -> None:
        for name in filter(_OURS.fullmatch, self._before.keys() - self._written.keys()):
            (self.root / name).unlink(missing_ok=True)
            with suppress(OSError):  # not empty
                (self.root / name).parent.rmdir()
        self.write(_INDEX, json.dumps(self._written, indent=0, sort_keys=True) + "\n")


@contextmanager
def opened(root: Path) -> Iterator[Folder]:
    """Under a lock, since overlapping sweeps may end together."""
    if root.exists() and not root.is_dir():
        raise UserError(f"{root} is a file. A report is a folder: name one with --out.")
    if (root / "index.html").exists() and not (root / _INDEX).exists():
        raise UserError(f"{root} has an index.html that is no report's. Name another folder with --out.")
    with atomic.writing_to(root):
        root.mkdir(parents=True, exist_ok=True)
        with FileLock(root / ".lock"):
            (root / _INDEX).touch()
            folder = Folder(root)
            yield folder
            folder.close()


def stamp(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]
