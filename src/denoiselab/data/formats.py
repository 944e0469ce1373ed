"""Readers of the two formats that the papers' data comes in, IDX and .amat, and of gzip."""

import gzip
import hashlib
import io
import math
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

import numpy as np

from denoiselab.errors import UserError

DAMAGE = (OSError, EOFError, zlib.error, zipfile.BadZipFile)
IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


@contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    """A file's content, without its gzip wrapping if it has one."""
    try:
        with path.open("rb") as file:
            # By content, since web servers and browsers unpack files and keep the name.
            is_gzip = file.peek(2).startswith(b"\x1f\x8b")
            yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if is_gzip else file
    except DAMAGE as error:
        reason = getattr(error, "strerror", None) or f"it is corrupt ({error})"
        raise UserError(f"Cannot read {path}: {reason}.") from error


@contextmanager
def seekable(path: Path) -> Iterator[IO[bytes]]:
    """For formats that are read out of order, which gzip does by starting again each time."""
    with unpacked(path) as file:
        yield io.BytesIO(file.read()) if isinstance(file, gzip.GzipFile) else file


def content_hash(path: Path, algorithm: str) -> str:
    found = hashlib.new(algorithm, usedforsecurity=False)
    with unpacked(path) as file:
        while block := file.read(1 << 20):
            found.update(block)
    return found.hexdigest()


def suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def estimate_cells(path: Path) -> float:
    """Of a text file, from the separators in its first megabytes."""
    with unpacked(path) as file:
        start = file.read(4 << 20)
        consumed = getattr(file, "fileobj", file).tell()
    cells = len(start.split()) if suffix(path) == ".amat" else max(map(start.count, b",;\t|"))
    return cells * path.stat().st_size / max(consumed, 1)


def idx_header(file: IO[bytes], path: Path) -> tuple[np.dtype, tuple[int, ...]]:
    magic = file.read(4)
    if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in IDX_TYPES or not magic[3]:
        raise UserError(f"{path} is not an IDX file.")
    shape = tuple(int.from_bytes(file.read(4), "big") for _ in range(magic[3]))
    return np.dtype(IDX_TYPES[magic[2]]), shape


def read_idx(path: Path) -> np.ndarray:
    with unpacked(path) as file:
        dtype, shape = idx_header(file, path)
        size = math.prod(shape) * dtype.itemsize
        content = file.read(size + 1)
    if len(content) != size or not size:
        raise UserError(f"{path} is damaged: it does not hold the {shape} values that it declares.")
    return np.frombuffer(content, dtype).reshape(shape)


def read_amat(file: IO[bytes], name: object, dtype: type = np.float64) -> np.ndarray:
    """Rows of numbers separated by white space."""
    try:
        with warnings.catch_warnings(action="error", category=UserWarning):  # an empty file
            return np.loadtxt(file, dtype, ndmin=2, encoding="utf-8")
    except (ValueError, UserWarning) as error:
        cause = str(error).split("; use `usecols`")[0].rstrip(".")
        raise UserError(f"{name} is not rows of numbers of equal length: {cause}.") from error


def transposed(images: np.ndarray) -> np.ndarray:
    """Turn square images that are stored column by column into row by row."""
    side = math.isqrt(images.shape[1])
    return images.reshape(-1, side, side).swapaxes(1, 2).reshape(len(images), -1)
