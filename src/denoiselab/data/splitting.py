"""From a user's rows to a `Dataset`: classes, a stratified split, and the scaling."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from denoiselab.data.dataset import SCHEMA_FORMAT, SPLITS, Dataset, Split
from denoiselab.data.files import check_width
from denoiselab.data.rows import NUMBER, Rows
from denoiselab.data.scaling import Scaling
from denoiselab.errors import UserError
from denoiselab.settings.data import OwnData

MOST_FRACTIONAL_CLASSES = 20  # room for ratings in half stars


def assemble(given: Mapping[str, Rows], settings: OwnData, checksum: str, **schema: Any) -> Dataset:
    """`given` has the `train` rows, from which any split that it lacks is taken."""
    main = given["train"]
    features = main.x.shape[1]
    for rows in given.values():
        check_width(rows, features)
    image_shape = settings.image_shape or main.image_shape
    if image_shape and image_shape[0] * image_shape[1] != features:
        raise UserError(
            f"data.image_shape={list(image_shape)} does not fit the {features} features of {main.origin}."
        )

    names = {split: rows.class_names() for split, rows in given.items()}
    classes = _classes(main, names["train"])
    y = {split: _encode(given[split], names[split], classes) for split in given}
    shares = {"valid": settings.valid_share, "test": settings.test_share}
    taken = _stratify(
        y["train"], {s: share for s, share in shares.items() if s not in given}, settings.split_seed
    )
    for split, positions in taken.items():
        if not len(positions):
            raise UserError(
                f"{main.origin} has too few rows in each class to fill the {split} split.\n"
                f"Add rows, or raise data.{split}_share."
            )

    limits = dict(zip(SPLITS, settings.row_limits))
    scaling = Scaling.fit(main.x[taken["train"][: limits["train"]]], shared=image_shape is not None)
    scaled = {split: scaling.apply(rows.x) for split, rows in given.items()}

    def make(split: str) -> Split:
        if split not in taken:
            return Split(scaled[split], y[split]).first(limits[split])
        positions = taken[split][: limits[split]]
        return Split(scaled["train"][positions], y["train"][positions])

    schema |= {
        "format": SCHEMA_FORMAT,
        "features": features,
        "feature_names": main.names,
        "label": main.label,
        "header": main.header,
        "scaling": scaling.to_json(),
    }
    return Dataset(make("train"), make("valid"), make("test"), classes, image_shape, checksum, schema)


def _classes(rows: Rows, names: list[str]) -> tuple[str, ...]:
    counts = Counter(names)
    column = f"column {rows.label!r}" if rows.label else "the label"
    hint = " If the classes are in another column, set data.label=NAME." if rows.label else ""
    if len(counts) < 2:
        raise UserError(
            f"{rows.origin}: {column} has a single class, {names[0]!r}; at least two are needed.{hint}"
        )
    numeric = all(NUMBER.fullmatch(name) and "," not in name for name in counts)
    alone = [name for name, count in counts.items() if count == 1]
    fractional = numeric and not all(float(name).is_integer() for name in counts)
    if 2 * len(counts) > len(names) or (
        fractional and (len(alone) > 1 or len(counts) > MOST_FRACTIONAL_CLASSES)
    ):
        raise UserError(
            f"{rows.origin}: {column} has {len(counts)} different values in {len(names)} rows, so it is "
            f"{'continuous' if numeric else 'an identifier'} rather than a class.\n"
            f"These models only classify: group its values into classes.{hint}"
        )
    if alone:  # nearly always a typing error, or a row of totals
        raise UserError(
            f"{rows.place(names.index(alone[0]))} is the only row of class {alone[0]!r} in {column}.\n"
            "A class needs at least two rows: mend the label, or remove the row."
        )
    return tuple(sorted(counts, key=lambda name: (float(name) if numeric else 0, name)))


def doubt_about_minus_one(counts: Mapping[str, int]) -> str | None:
    """-1 is scikit-learn's mark for no label, or a class. Only where it is common is that in doubt."""
    others = [count for name, count in counts.items() if name != "-1"]
    negative = [name for name in counts if name.startswith("-")]
    if negative != ["-1"] or len(others) < 2 or counts["-1"] <= 2 * np.mean(others):
        return None
    share = counts["-1"] / sum(counts.values())
    return f"{share:.0%} of the labels are -1. Is that a class, or does it mark rows without a label?"


def _encode(rows: Rows, names: list[str], classes: tuple[str, ...]) -> np.ndarray:
    positions = {name: at for at, name in enumerate(classes)}
    y = np.array([positions.get(name, -1) for name in names], np.int64)
    if y.min() < 0:
        row = int(y.argmin())
        raise UserError(f"{rows.place(row)} has the class {names[row]!r}, which no training row has.")
    return y


def _stratify(y: np.ndarray, shares: Mapping[str, float], seed: int) -> dict[str, np.ndarray]:
    """Shuffled row numbers for `train` and each share. Every class keeps a training row.

    scikit-learn's splitter refuses small classes, and does not promise the same split in every release.
    """
    order = np.random.RandomState(seed).permutation(len(y))
    shuffled, sizes = y[order], np.bincount(y)
    rank = np.empty_like(order)  # of each shuffled row within its class
    rank[np.argsort(shuffled, kind="stable")] = np.arange(len(y)) - np.repeat(sizes.cumsum() - sizes, sizes)
    taken, start = {}, np.zeros_like(sizes)
    for split, share in shares.items():
        end = np.minimum(start + np.floor(sizes * share + 0.5).astype(int), sizes - 1)
        taken[split] = order[(start[shuffled] <= rank) & (rank < end[shuffled])]
        start = end
    return {"train": order[rank >= start[shuffled]], **taken}
