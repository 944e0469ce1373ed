"""Which of a user's rows go to which split, and to which fold."""

from collections.abc import Mapping
from hashlib import blake2b

import numpy as np

from denoiselab.data.rows import Rows

ALIKE = 0.7  # the correlation of neighbouring rows above which they are a series, not a sample


def repeats(rows: Rows) -> np.ndarray:
    """For each row, the first one with the same features.

    Where the columns allow fewer combinations than there are rows, equal rows are no copies: new rows will
    equal them too. Each then counts as its own.
    """
    combinations = 1
    for column in rows.x.T:
        combinations *= len(np.unique(column))
        if combinations > len(rows.x):
            break
    else:
        return np.arange(len(rows.x))
    first: dict[bytes, int] = {}
    hashes = (blake2b((row + 0).tobytes(), digest_size=16).digest() for row in rows.x)  # + 0: -0.0 is 0.0
    return np.array([first.setdefault(found, at) for at, found in enumerate(hashes)])


def joined(first: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A number for each set of rows that are linked by being repeats, or by their group."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    named = np.flatnonzero(~np.isnan(groups))
    _, starts, group = np.unique(groups[named], return_index=True, return_inverse=True)
    links = np.r_[np.arange(len(first)), named], np.r_[first, named[starts][group]]
    return connected_components(coo_array((np.ones(len(links[0])), links), (len(first),) * 2), False)[1]


def split(
    y: np.ndarray, groups: np.ndarray, shares: Mapping[str, float], seed: int, ordered: bool = False
) -> dict[str, np.ndarray]:
    """Shuffled row numbers for `train` and each share. The rows of a group stay together.

    `groups` rises with each group's first row. An ordered split takes the shares from the end.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    strata = _rarest_class(y, groups)
    order = np.random.RandomState(seed).permutation(len(strata))
    if ordered:
        starts = np.round(len(order) * (1 - np.cumsum([*shares.values()][::-1])[::-1]))
        part = np.searchsorted(starts, order, side="right")
        taken = {name: order[part == at] for at, name in enumerate(["train", *shares])}
    else:
        taken = _stratify(strata, order, shares)
    return {name: _rows_of(chosen, groups) for name, chosen in taken.items()}


def deal(y: np.ndarray, groups: np.ndarray, folds: int) -> np.ndarray:
    """Each row's part. Groups are dealt like cards, class by class, so that the parts are alike."""
    parts = folds * max(2, round(10 / folds))  # about ten, and at least two in each fold
    groups = np.unique(groups, return_inverse=True)[1]
    strata = _rarest_class(y, groups)
    order = np.lexsort([np.random.RandomState(0).permutation(len(strata)), strata])
    return (np.argsort(order) % parts)[groups]


def in_time_order(rows: Rows, y: np.ndarray) -> bool:
    """Whether in most numeric columns a row is close to the one before it, of the same class.

    Sorting by class or by one column does not do that.
    """
    numeric = [at for at in range(rows.x.shape[1]) if at not in rows.categories][:1000]
    x, y = rows.x[:5000, numeric].astype(np.float64), y[:5000]
    if len(x) < 50:
        return False
    with np.errstate(all="ignore"):
        for label in np.unique(y):
            own = x[y == label]
            x[y == label] = np.nan_to_num(own - np.nansum(own, 0) / np.isfinite(own).sum(0))
        steps = np.diff(x, axis=0)[y[1:] == y[:-1]]
        steps = steps[steps.any(1)]  # not between repeats
        correlations = 1 - (steps**2).sum(0) / len(steps) / (2 * x.var(0))
    correlations = correlations[np.isfinite(correlations)]
    return len(steps) >= 30 and (correlations > ALIKE).sum() > max(1, len(correlations) / 2)


def _rarest_class(y: np.ndarray, groups: np.ndarray) -> np.ndarray:
    order = np.lexsort([np.bincount(y)[y], groups])
    return y[order][np.unique(groups[order], return_index=True)[1]]


def _rows_of(chosen: np.ndarray, groups: np.ndarray) -> np.ndarray:
    rank = np.full(groups.max() + 1, -1)
    rank[chosen] = np.arange(len(chosen))
    rows = np.flatnonzero(rank[groups] >= 0)
    return rows[np.argsort(rank[groups[rows]], kind="stable")]


def _stratify(y: np.ndarray, order: np.ndarray, shares: Mapping[str, float]) -> dict[str, np.ndarray]:
    """Every class keeps a member for training.

    scikit-learn's splitter refuses small classes, and does not promise the same split in every release.
    """
    shuffled, sizes = y[order], np.bincount(y)
    rank = np.empty_like(order)  # of each shuffled row within its class
    rank[np.argsort(shuffled, kind="stable")] = np.arange(len(y)) - np.repeat(sizes.cumsum() - sizes, sizes)
    taken, start = {}, np.zeros_like(sizes)
    for name, share in shares.items():
        end = np.minimum(start + np.floor(sizes * share + 0.5).astype(int), sizes - 1)
        taken[name] = order[(start[shuffled] <= rank) & (rank < end[shuffled])]
        start = end
    return {"train": order[rank >= start[shuffled]], **taken}
