"""`_target_`: a data set from a user's function, known by the arrays that it returns."""

import dataclasses
import hashlib
import inspect
import pkgutil
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from denoiselab.data.assembly import assemble, is_only_scaled
from denoiselab.data.columns import useless_columns
from denoiselab.data.dataset import SPLITS, Dataset, DataShape, digest
from denoiselab.data.rows import Rows, from_arrays
from denoiselab.errors import UserError
from denoiselab.settings.data import UserData

# The planner asks once for every trial, and should not call the function each time.
_seen: dict[tuple[Callable[..., Any], str], tuple[str, DataShape]] = {}


def load(settings: UserData) -> Dataset:
    given = _call(settings)
    text = {at: why for at, why in useless_columns(given["train"]).items() if at in given["train"].categories}
    left_out = {(given["train"].names or [])[at]: reason for at, reason in text.items()}
    dataset = assemble(
        {split: rows.without(text) for split, rows in given.items()}, settings, left_out=left_out
    )
    arrays = [array for split in dataset.splits for array in split]
    arrays += filter(len, [dataset.unlabelled, dataset.parts])
    hashes = [hashlib.sha256(np.ascontiguousarray(array).data).hexdigest() for array in arrays]
    idle = ("encoding", "noticed", "left_out") if is_only_scaled(dataset) else ()
    schema = {key: value for key, value in dataset.schema.items() if key not in idle}
    found = digest(hashes, dataset.classes, dataset.image_shape, schema)
    if _seen.setdefault(_key(settings), (found, dataset.shape))[0] != found:
        del _seen[_key(settings)]
        raise UserError(
            f"{settings.function} returned different rows when called again, so its trials could be "
            "neither compared nor resumed.\nGive its random numbers a fixed seed."
        )
    return dataclasses.replace(dataset, checksum=found)


def checksum(settings: UserData) -> str:
    return _facts(settings)[0]


def describe(settings: UserData) -> DataShape:
    return _facts(settings)[1]


def _facts(settings: UserData) -> tuple[str, DataShape]:
    if _key(settings) not in _seen:
        load(settings)
    return _seen[_key(settings)]


def _key(settings: UserData) -> tuple[Callable[..., Any], str]:
    return _resolve(settings.function), digest(settings.effective())


def _resolve(name: str) -> Callable[..., Any]:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"Cannot import data._target_ {name}: {error}.\n"
            "Write it as module.function, and put the module's folder on PYTHONPATH."
        ) from error


def _call(settings: UserData) -> dict[str, Rows]:
    name, function = settings.function, _resolve(settings.function)
    try:
        inspect.signature(function).bind(**settings.arguments)
    except TypeError as error:
        raise UserError(f"The keys under `data` do not fit {name}: {error}.") from error
    returned = function(**settings.arguments)
    pairs = returned if isinstance(returned, Mapping) else {"train": returned}
    is_pair = [
        isinstance(pair, tuple | list) and len(pair) == 2 and pair[1] is not None for pair in pairs.values()
    ]
    if not (all(is_pair) and {"train"} <= set(pairs) <= set(SPLITS)):
        raise UserError(
            f"{name} must return (X, y), or a dict of such pairs with the key 'train' "
            "and, if it has them, 'valid' and 'test'."
        )
    train = from_arrays(f"{name} (train)", *pairs["train"])
    others = {split: pair for split, pair in pairs.items() if split != "train"}
    return {"train": train} | {
        split: from_arrays(f"{name} ({split})", x, y, train.categories) for split, (x, y) in others.items()
    }
