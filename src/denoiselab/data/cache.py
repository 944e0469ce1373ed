"""Built data sets, kept as .npy files that every process maps instead of reading."""

import json
import os
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from denoiselab.data.dataset import SPLITS, Dataset, Split, digest
from denoiselab.errors import UserError

_ALWAYS = [f"{split}-{field}" for split in SPLITS for field in Split._fields]
_OPTIONAL = ("unlabelled", "parts")  # arrays that only have a file where a data set has them


def cache_folder() -> Path:
    given = os.environ.get("DENOISELAB_CACHE")
    return Path(given or platformdirs.user_cache_dir("denoiselab")).expanduser().absolute()


@contextmanager
def exclusively(path: Path) -> Iterator[None]:
    """Be the only process that writes `path`, a place in the cache folder."""
    from filelock import FileLock

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f"{path.name}.lock")):
            yield
    except OSError as error:
        raise UserError(
            f"Cannot write {path}: {error.strerror or error}.\n"
            "Set DENOISELAB_CACHE to a writable folder with enough room."
        ) from error


def entry(name: str, checksum: str) -> Path:
    return cache_folder() / "sets" / f"{name}-{checksum}"


def cached(folder: Path, build: Callable[[], Dataset], private: bool = False) -> Dataset:
    """The data set in `folder`, built first if it is missing or damaged."""
    if dataset := _open(folder):
        return dataset
    with exclusively(folder):
        if not _open(folder):  # or another process built it while this one waited
            _save(build(), folder, private)
        if dataset := _open(folder):
            return dataset
        raise OSError("it reads back damaged")


def _seal(facts: dict[str, object], arrays: Iterable[np.ndarray]) -> str:
    """A checksum of a cached set. CRC-32 is enough against accidents, and fast enough for every load."""
    return digest(facts, [(a.dtype.str, a.shape, zlib.crc32(a.data)) for a in arrays])


def _save(dataset: Dataset, folder: Path, private: bool) -> None:
    partial = folder.with_name(f"{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(mode=0o700 if private else 0o777)
    arrays = dict(zip(_ALWAYS, (array for split in dataset.splits for array in split)))
    arrays |= {name: array for name in _OPTIONAL if len(array := getattr(dataset, name))}
    for name in arrays:
        arrays[name] = np.ascontiguousarray(arrays[name])
        np.save(partial / f"{name}.npy", arrays[name])
    facts = {key: value for key, value in vars(dataset).items() if key not in (*SPLITS, *_OPTIONAL)}
    (partial / "facts.json").write_text(json.dumps({**facts, "seal": _seal(facts, arrays.values())}))
    shutil.rmtree(folder, ignore_errors=True)
    partial.rename(folder)


def _open(folder: Path) -> Dataset | None:
    try:
        facts = json.loads((folder / "facts.json").read_bytes())
        names = _ALWAYS + [name for name in _OPTIONAL if (folder / f"{name}.npy").exists()]
        # Copy-on-write: torch wants writable arrays, and no write may reach the file.
        arrays = {name: np.asarray(np.load(folder / f"{name}.npy", mmap_mode="c")) for name in names}
        if facts.pop("seal") != _seal(facts, arrays.values()):
            return None
    except Exception:  # damage takes many forms: a broken .npy header raises tokenize's errors
        return None
    splits = {split: Split(arrays.pop(f"{split}-x"), arrays.pop(f"{split}-y")) for split in SPLITS}
    facts = {key: tuple(value) if isinstance(value, list) else value for key, value in facts.items()}
    fields: dict[str, Any] = {**facts, **splits, **arrays}
    return Dataset(**fields)
