"""`_target_`: a data set from a user's function, known by the arrays that it returns."""

import hashlib
import inspect
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from denoiselab.data.assembly import assemble, is_only_scaled
from denoiselab.data.columns import useless_columns
from denoiselab.data.dataset import SPLITS, Dataset, digest
from denoiselab.data.rows import Rows, from_arrays
from denoiselab.errors import UserError
from denoiselab.settings.data import UserData


def load(settings: UserData) -> Dataset:
    given = _call(settings)
    text = {at: why for at, why in useless_columns(given["train"]).items() if at in given["train"].categories}
    dataset = assemble({split: rows.without(text) for split, rows in given.items()}, settings)
    arrays = [array for split in dataset.splits for array in split]
    arrays += filter(len, [dataset.unlabelled, dataset.parts])
    hashes = [hashlib.sha256(np.ascontiguousarray(array).data).hexdigest() for array in arrays]
    idle = ("encoding", "noticed", "left_out") if is_only_scaled(dataset) else ()
    schema = {key: value for key, value in dataset.schema.items() if key not in idle}
    return replace(dataset, checksum=digest(hashes, dataset.classes, dataset.image_shape, schema))


def cache_key(settings: UserData) -> object:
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
    name, function, arguments = settings.function, _resolve(settings.function), settings.model_extra or {}
    try:
        inspect.signature(function).bind(**arguments)
    except TypeError as error:
        raise UserError(f"The keys under `data` do not fit {name}: {error}.") from error
    returned = function(**arguments)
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
