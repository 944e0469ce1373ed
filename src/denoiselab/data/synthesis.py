"""The ingredients of the 2007 benchmark: rotation, photograph patches and rectangles.

Every machine must draw the same sets. So randomness comes from `RandomState`, whose stream numpy
has frozen (that of `Generator` may change), and all but the rotation is integer arithmetic.
"""

import functools
import importlib.resources
import zlib
from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import RandomState

from denoiselab.errors import UserError

SIDE = 28
PIXELS = SIDE * SIDE
BLUR = 0.3  # sigma of the rotation's Gaussian
TAPS = 4  # source pixels per axis; any further one would weigh less than 1e-9

# Lossless files inside scikit-image's wheel: JPEG decoders differ, and its others need a download.
PHOTOS = "astronaut brick camera chelsea coffee coins grass gravel ihc motorcycle_left"
PHOTOS_CRC = 0x8D0C3EE6


def rotate(images: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Each pixel becomes a Gaussian-weighted mean of the source pixels about its rotated place."""
    rotated = np.zeros(images.shape, np.float32)
    for start in range(0, len(images), 100):  # blocks that stay in the processor's cache
        block = slice(start, start + 100)
        _rotate_block(images[block].reshape(-1, SIDE, SIDE), angles[block, None], rotated[block])
    return rotated


def _rotate_block(images: np.ndarray, angles: np.ndarray, out: np.ndarray) -> None:
    centre = (SIDE - 1) / 2
    row, column = np.indices((SIDE, SIDE)).reshape(2, PIXELS) - centre
    cos, sin = np.cos(angles), np.sin(angles)
    place = np.stack([cos * row + sin * column, cos * column - sin * row]) + centre  # (2, n, 784)
    corner = np.clip(np.floor(place).astype(int) - 1, 0, SIDE - TAPS)

    # Most of a digit's image is black, and a black window stays black.
    inked = images != 0
    for axis in (1, 2):
        shifted = np.moveaxis(sliding_window_view(inked, TAPS, axis), -1, 0)
        inked = functools.reduce(np.logical_or, shifted)
    image, pixel = np.nonzero(inked[np.arange(len(images))[:, None], *corner])
    place, corner = place[:, image, pixel], corner[:, image, pixel]  # (2, m)

    distance = (place - corner)[:, None] - np.arange(TAPS)[:, None]  # (2, taps, m)
    weights = np.exp(-(distance**2) / (2 * BLUR**2))
    weights /= weights.sum(1, keepdims=True)
    windows = sliding_window_view(images, (TAPS, TAPS), (1, 2))[image, *corner]  # (m, taps, taps)
    mean = np.einsum("im,mij,jm->m", weights[0], windows.astype(np.float64), weights[1])
    # Rounding hides the last bits, in which machines' exp and cos differ. It also leaves no
    # denormal numbers, which would slow down every product on a CPU.
    out[image, pixel] = np.round(mean * 2**22) / 2**22


def photographs() -> list[np.ndarray]:
    """Grey uint8 images."""
    from PIL import Image

    folder = importlib.resources.files("skimage") / "data"
    photos, crc = [], 0
    for name in PHOTOS.split():
        if (path := folder / f"{name}.png").is_file():
            with path.open("rb") as file:
                photos.append(np.asarray(Image.open(file).convert("L")))
            crc = zlib.crc32(photos[-1].tobytes(), crc)
    if crc != PHOTOS_CRC:
        raise UserError(
            "This scikit-image does not ship the photographs that the rebuilt sets are made of.\n"
            "Install scikit-image==0.26.0, or use data.source=original."
        )
    return photos


def patches(count: int, variance_floor: float, rng: RandomState) -> np.ndarray:
    """Random patches of photographs in [0, 1], without the flat ones: (count, 784)."""
    photos = [sliding_window_view(photo, (SIDE, SIDE)) for photo in photographs()]
    kept: list[np.ndarray] = []
    while sum(map(len, kept)) < count:
        for windows in photos:
            top, left = (rng.randint(size, size=200) for size in windows.shape[:2])
            drawn = windows[top, left].reshape(-1, PIXELS)
            wide = drawn.astype(np.int64)
            spread = PIXELS * np.einsum("ij,ij->i", wide, wide) - wide.sum(1) ** 2
            kept.append(drawn[spread >= variance_floor * (255 * PIXELS) ** 2])
    pool = np.concatenate(kept)
    return pool[rng.permutation(len(pool))[:count]] / np.float32(255)


def boxes(
    count: int, allowed: Callable[[int, int], bool], rng: RandomState
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rectangles of any allowed height and width: their area, their outline, and which are tall."""
    lengths = range(1, SIDE + 1)
    sizes = np.array([(h, w) for h in lengths for w in lengths if allowed(h, w)])
    size = sizes[rng.randint(len(sizes), size=count)]  # (count, 2)
    first = rng.randint(SIDE + 1 - size)[..., None]
    last = first + size[..., None] - 1

    def filled(inset: int) -> np.ndarray:
        span = (first + inset <= np.arange(SIDE)) & (np.arange(SIDE) <= last - inset)
        return (span[:, 0, :, None] & span[:, 1, None, :]).reshape(count, PIXELS)

    area = filled(0)
    return area, area & ~filled(1), size[:, 0] > size[:, 1]
