"""Finding, downloading and verifying the files that the named sets are made from."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from denoiselab.data.cache import cache_folder, exclusively
from denoiselab.data.formats import content_hash
from denoiselab.errors import UserError


@dataclass(frozen=True)
class Source:
    folder: str
    name: str
    checksum: str  # "algorithm:digest" of the content without gzip, so any packing is accepted
    mirrors: tuple[str, ...]
    way_out: str = ""  # what a user can do who cannot get the file

    def locate(self) -> Path | None:
        """The first copy under DENOISELAB_DATA, or else in the cache folder."""
        copies = (
            root / self.folder / name
            for root in _roots()
            for name in (self.name, self.name.removesuffix(".gz"))
        )
        return next((path for path in copies if path.exists()), None)

    def verify(self, path: Path) -> Path:
        try:
            if self._matches(path):
                return path
            fault = f"{path} is corrupt: its checksum is not {self.checksum}."
        except UserError as unreadable:
            fault = str(unreadable)
        raise UserError(f"{fault}\nReplace it with a good copy, or delete it so that it is downloaded again.")

    def fetch(self) -> Path:
        """A verified copy, downloaded if there is none."""
        if path := self.locate():
            return self.verify(path)
        path = _roots()[-1] / self.folder / self.name
        with exclusively(path):
            if not path.exists():
                self._download(path)
        return path

    def _matches(self, path: Path) -> bool:
        algorithm, expected = self.checksum.split(":")
        return content_hash(path, algorithm) == expected

    def _download(self, path: Path) -> None:
        own_mirror = os.environ.get("DENOISELAB_MIRROR", "").rstrip("/")
        partial = path.with_name(f"{path.name}.partial")
        for mirror in [f"{own_mirror}/{self.folder}/"] if own_mirror else self.mirrors:
            failure = self._try_download(mirror + self.name, partial)
            if failure is None:
                partial.replace(path)
                return
            partial.unlink(missing_ok=True)
        place = _roots()[0] / self.folder / self.name
        raise UserError(
            f"{self.name} is missing, and downloading {mirror}{self.name} failed: {failure}.\n"
            f"Put the file at {place}{self.way_out}."
        )

    def _try_download(self, url: str, path: Path) -> str | None:
        """Return what went wrong, if anything did."""
        import pooch
        import requests

        download = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), chunk_size=1 << 16, timeout=20)
        try:
            download(url, str(path), None)
            return None if self._matches(path) else "wrong checksum"
        except requests.HTTPError as error:
            return str(error).partition(" for url")[0]
        except (requests.exceptions.ChunkedEncodingError, UserError):
            return "the download was truncated"
        except requests.RequestException:
            return "no connection"


def _roots() -> list[Path]:
    given = os.environ.get("DENOISELAB_DATA")
    return [*([Path(given).expanduser().absolute()] if given else []), cache_folder() / "sources"]
