"""The map of a user's features into [0, 1], which the models' sigmoid units expect."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Scaling:
    """Sends each feature's range on the training rows to [0, 1], and clips what lies beyond."""

    low: np.ndarray  # float64 (features,)
    high: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray, shared: bool = False) -> "Scaling":
        """With `shared`, one range serves all features, which keeps an image an image."""
        low, high = np.fmin.reduce(x).astype(np.float64), np.fmax.reduce(x).astype(np.float64)
        if shared:
            low[:], high[:] = np.fmin.reduce(low), np.fmax.reduce(high)
        return cls(np.nan_to_num(low), np.nan_to_num(high))  # NaN: it had only gaps

    def apply(self, x: np.ndarray) -> np.ndarray:
        """float32 (rows, features). A feature that was constant in training is always 0."""
        # Halved, so that no difference of finite numbers overflows.
        low = self.low / 2
        span = np.where(self.high / 2 > low, self.high / 2 - low, 1)
        scaled = np.empty(x.shape, np.float32)
        # In float64, or a large offset such as a timestamp's would swallow the differences;
        # in blocks, so that this needs no second copy of the data.
        step = max(1, 2**16 // max(1, x.shape[1]))
        for start in range(0, len(x), step):
            block = np.clip(x[start : start + step], self.low, self.high)
            scaled[start : start + step] = (block / 2 - low) / span
        return scaled

    def invert(self, scaled: np.ndarray) -> np.ndarray:
        shares = scaled.astype(np.float64).clip(0, 1)
        return (1 - shares) * self.low + shares * self.high

    def count_clipped(self, x: np.ndarray, margin: float = 0) -> int:
        """How many values lie beyond their feature's range, by more than `margin` times that range."""
        with np.errstate(over="ignore"):
            room = 2 * margin * (self.high / 2 - self.low / 2)
            beyond = (x < self.low - room) | (x > self.high + room)
        return int(np.count_nonzero(beyond[:, self.high > self.low] if margin else beyond))

    def describe_clipping(self, x: np.ndarray) -> str:
        return (
            f"{self.count_clipped(x):,} of {x.size:,} values lay outside the range of the training rows,"
            " and were clipped to it. If that is many, check their units."
        )
