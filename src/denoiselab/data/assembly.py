"""From a user's rows to a `Dataset`: classes, splits and the encoding."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from denoiselab.data import labels, splitting
from denoiselab.data.columns import listing
from denoiselab.data.dataset import SCHEMA_FORMAT, SPLITS, Dataset, Split
from denoiselab.data.encoding import Encoding
from denoiselab.data.rows import Rows, refuse, stacked
from denoiselab.errors import UserError
from denoiselab.settings.data import OwnData

Selection = tuple[Rows, np.ndarray]  # the rows at these positions


def assemble(
    given: Mapping[str, Rows],
    settings: OwnData,
    groups: np.ndarray | None = None,
    more: Rows | None = None,
    **schema: Any,
) -> Dataset:
    """`given` has the `train` rows, from which any split that it lacks is taken. The checksum is left empty.

    `groups` has a number for each of those rows, or NaN for a row that is in no group. `more` has no labels.
    """
    main = given["train"]
    for rows in filter(None, [*given.values(), more]):
        rows.check_columns(main.x.shape[1], main.categories)
    image_shape = _image_shape(main, settings)
    names = {split: labels.class_names(rows) for split, rows in given.items()}
    if settings.minus_one == "unlabelled":
        names = {split: ["" if name == "-1" else name for name in found] for split, found in names.items()}
    classes = labels.find_classes(main, names["train"])
    y = {split: labels.class_numbers(given[split], names[split], classes) for split in given}
    refuse([fault for rows in filter(None, [*given.values(), more]) for fault in rows.all_faults()])

    labelled = {split: np.flatnonzero(y[split] != labels.NO_LABEL) for split in given}
    first = splitting.repeats(main)
    together = first if groups is None else splitting.joined(first, groups)
    taken = _split(given, settings, y["train"], together, labelled["train"], classes)
    parts = np.zeros(0, np.int64)
    fitted = taken["train"][: settings.train_rows]
    if settings.folds:  # every row but the test rows is a training row of most folds
        fitted = np.concatenate([taken["train"], taken["valid"]])
        parts = splitting.deal(y["train"][fitted], together[fitted], settings.folds)
        if parts.max() < settings.folds:
            raise UserError(f"{main.origin} has too few rows for data.folds={settings.folds}.")

    chosen = {}  # for each split, the rows that it comes from, and its positions in them
    for split, limit in zip(SPLITS, settings.row_limits):
        source = "train" if split in taken else split
        chosen[split] = source, (taken if split in taken else labelled)[split][:limit]
        if not len(chosen[split][1]):
            raise UserError(f"{given[source].origin} has no row with a label.")
    blank = _for_training(np.flatnonzero(y["train"] == labels.NO_LABEL), taken, together, settings)
    without_label = [(main, blank), (more, np.arange(len(more.x)))] if more else [(main, blank)]
    tested = given[chosen["test"][0]], chosen["test"][1]
    encoding, unlabelled = _fit_encoding((main, fitted), without_label, tested, image_shape is not None)
    encoded = {split: encoding.apply(rows) for split, rows in given.items()}
    train, valid, test = (Split(encoded[source][at], y[source][at]) for source, at in chosen.values())

    schema |= {"feature_names": main.names, "label": main.label, "header": main.header} | encoding.to_json()
    schema["left_out"] = main.left_out
    schema["format"] = 1 if encoding.only_scales else SCHEMA_FORMAT
    schema["noticed"] = {
        "repeats": int((first != np.arange(len(first))).sum()),
        "without_label": sum(len(y[split]) - len(labelled[split]) for split in given),
        "rare_class": labels.has_rare_class(y["train"][labelled["train"]]),
        "time_order": not (settings.split or groups is not None or "test" in given or image_shape)
        and bool(splitting.in_time_order(main, y["train"])),
    }
    dataset = Dataset(train, valid, test, classes, image_shape, "", schema, unlabelled, parts)
    return dataset.fold(0, settings.folds) if settings.folds else dataset


def is_only_scaled(dataset: Dataset) -> bool:
    """Whether its rows were split one by one, mapped linearly into [0, 1], and are judged by their errors."""
    noticed = dataset.schema["noticed"]
    special = noticed["repeats"] or noticed["rare_class"] or len(dataset.parts) or len(dataset.unlabelled)
    return dataset.schema["format"] == 1 and not special


def _fit_encoding(
    training: Selection, without_label: list[Selection], tested: Selection, image: bool
) -> tuple[Encoding, np.ndarray]:
    """The encoding, and the unlabelled rows encoded by it, but for copies of test rows.

    Where those rows outnumber the labelled ones, they are needed to show the columns' ranges and categories.
    A few have no say, since a row of totals has no label either.
    """
    if not any(len(positions) for _, positions in without_label):
        encoding = Encoding.fit(*training, image)
        return encoding, np.zeros((0, encoding.features), np.float32)
    rows, ends = stacked([tested, training, *without_label]), np.cumsum([len(tested[1]), len(training[1])])
    _, labelled, unlabelled = np.split(np.arange(len(rows.x)), ends)
    unlabelled = unlabelled[splitting.repeats(rows)[unlabelled] >= ends[0]]
    fitted = np.concatenate([labelled, unlabelled]) if len(unlabelled) > len(labelled) else labelled
    encoding = Encoding.fit(rows, fitted, image)
    return encoding, encoding.apply(rows)[unlabelled]


def _for_training(
    rows: np.ndarray, taken: Mapping[str, np.ndarray], together: np.ndarray, settings: OwnData
) -> np.ndarray:
    """Of these unlabelled rows, those that are not in a test row's group, nor in the time that is tested."""
    tested = taken.get("test", np.zeros(0, np.int64))
    if settings.split == "ordered" and len(tested):
        rows = rows[rows < tested.min()]
    return rows[~np.isin(together[rows], together[tested])]


def _image_shape(main: Rows, settings: OwnData) -> tuple[int, int] | None:
    columns = main.x.shape[1]
    shape = settings.image_shape or main.image_shape
    if shape and (shape[0] * shape[1] != columns or main.categories):
        raise UserError(
            f"data.image_shape={list(shape)} does not fit the {columns - len(main.categories)} features"
            f" of {main.origin} that are numbers."
        )
    return shape


def _split(
    given: Mapping[str, Rows],
    settings: OwnData,
    y: np.ndarray,
    together: np.ndarray,
    labelled: np.ndarray,
    classes: tuple[str, ...],
) -> dict[str, np.ndarray]:
    origin, ordered = given["train"].origin, settings.split == "ordered"
    shares = {"valid": settings.valid_share, "test": settings.test_share}
    shares = {split: share for split, share in shares.items() if split not in given}
    taken = splitting.split(y[labelled], together[labelled], shares, settings.split_seed, ordered)
    taken = {split: labelled[positions] for split, positions in taken.items()}
    for split, positions in taken.items():
        if not len(positions):
            raise UserError(
                f"{origin} has too few rows, or groups of rows, in each class to fill the {split} split.\n"
                f"Add rows, or raise data.{split}_share."
            )
    if absent := [classes[at] for at in np.setdiff1d(y[labelled], y[taken["train"]])]:
        cure = "Rows that are sorted by class need data.split=random." if ordered else "Add rows of it."
        raise UserError(f"{origin}: this split leaves no training row of class {listing(absent)}.\n{cure}")
    return taken
