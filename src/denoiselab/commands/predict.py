"""`denoiselab predict`: a trained trial's labels and class scores, codes or reconstructions for a file."""

import re
import sys
from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from denoiselab.commands import applying
from denoiselab.data import Encoding, read_new_rows
from denoiselab.data.rows import Rows
from denoiselab.errors import UserError
from denoiselab.estimators.best import summary
from denoiselab.estimators.saved_trial import SavedTrial, predictions
from denoiselab.estimators.uses import CODES, PREDICT, RECONSTRUCT
from denoiselab.settings.data import Layout


def run(args: Namespace) -> int:
    applying.check_suffix(args.out, applying.TABLES)
    applying.refuse_to_overwrite(args.out, args.file, "the file to predict")
    trial = applying.named_trial(args, RECONSTRUCT if args.reconstruct else CODES if args.codes else PREDICT)
    schema = trial.info.data_schema
    rows, encoding = _read(args, schema), Encoding.of(schema)
    if args.reconstruct:
        table = _reconstructions(trial, rows, encoding)
    elif args.codes:
        table = pd.DataFrame(trial.predictor.codes(encoding.apply(rows)), copy=False).add_prefix("code_")
    else:
        table = predictions(trial.predictor, trial.info.classes, encoding.apply(rows))
    print(f"Trial {summary(trial.record)}.", file=sys.stderr)
    applying.write_table(table, args, "predictions")
    return 0


def _read(args: Namespace, schema: dict[str, Any]) -> Rows:
    """The readers name their cures as `train` takes them, and here they are flags."""
    layout = {key: getattr(args, key) for key in Layout.model_fields}
    try:
        return read_new_rows(args.file, schema, applying.say, **layout)
    except UserError as error:
        setting = rf"\bdata\.({'|'.join(layout)})="
        raise UserError(re.sub(setting, lambda key: f"--{key[1].replace('_', '-')}=", str(error))) from None


def _reconstructions(trial: SavedTrial, rows: Rows, encoding: Encoding) -> pd.DataFrame:
    """A row's error is the mean squared one over its known features, as the model's scale has them."""
    if encoding.fills is None:  # any first guess will do
        encoding = replace(encoding, fills=encoding.scaling.low)
    x, gaps, values = encoding.apply(rows), encoding.gaps(rows), len(encoding.sources)
    x[:, values:] = 0  # where a gap is marked, the model has learnt to give back its stand-in
    clean = trial.predictor.reconstructed(x, gaps)

    misses = np.where(gaps, 0, x - clean)[:, :values].astype(np.float64)
    numbers, low, high = encoding.numbers(rows), encoding.scaling.low, encoding.scaling.high
    clipped_off = np.nan_to_num(numbers - numbers.clip(low, high))  # or a wild value would look ordinary
    misses[:, : len(low)] += clipped_off / np.where(high > low, high - low, 1)
    with np.errstate(all="ignore"):  # a row of nothing but gaps has no error
        errors = np.square(misses).sum(1) / (~gaps[:, :values]).sum(1)

    table, name = applying.in_own_units(trial, clean), "reconstruction_error"
    while name in table:
        name += "_"
    table[name] = errors
    return table
