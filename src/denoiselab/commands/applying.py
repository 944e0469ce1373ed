"""What `predict` and `sample` share: opening the trial, guarding `--out`, and writing rows."""

import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from denoiselab.data import Encoding
from denoiselab.data.rows import NUMBER
from denoiselab.errors import UserError
from denoiselab.estimators.saved_trial import SavedTrial, TrialWarning, open_trial
from denoiselab.estimators.uses import Use
from denoiselab.launch.wording import counted
from denoiselab.settings.compose import Composer
from denoiselab.workspace import Workspace
from denoiselab.workspace.outputs import output_file

TABLES = (".csv", ".parquet")


def say(warning: str) -> None:
    print(f"denoiselab: {warning}", file=sys.stderr)


def check_suffix(out: Path | None, suffixes: Sequence[str]) -> None:
    if out and (out.suffix.lower() not in suffixes or out.is_dir()):
        raise UserError(f"Cannot write {out}: give --out a file that ends in {' or '.join(suffixes)}.")


def refuse_to_overwrite(out: Path | None, source: Path | str | None, role: str) -> None:
    if out and source and out.exists() and Path(source).exists() and out.samefile(source):
        raise UserError(f"{out} is {role}, and would be overwritten. Give --out another name.")


def named_trial(args: Namespace, use: Use) -> SavedTrial:
    Composer(args.config_dir).expose_users_code()
    with warnings.catch_warnings(record=True, action="always", category=TrialWarning) as caught:
        trial = open_trial(Workspace.open(), args.trial, use)
    for warning in caught:
        say(str(warning.message))
    for key in ("path", "valid_path", "test_path", "unlabelled_path"):
        refuse_to_overwrite(args.out, trial.info.trial["data"].get(key), "part of the trial's data")
    return trial


def in_own_units(trial: SavedTrial, x: np.ndarray) -> pd.DataFrame:
    """Features as the columns, units and categories of the trial's data."""
    names = trial.info.data_schema.get("feature_names")
    table = Encoding.of(trial.info.data_schema).invert(x, names)
    return table if names else table.add_prefix("x_")


def write_table(table: pd.DataFrame, args: Namespace, kind: str) -> None:
    out: Path | None = args.out
    parquet = out is not None and out.suffix.lower() == ".parquet"
    if not parquet:
        table = _for_spreadsheets(table)
    if out is None:
        table.to_csv(sys.stdout, index=False)
        return
    with output_file(out, kind, args.force) as draft:
        (table.to_parquet if parquet else table.to_csv)(draft, index=False)
    print(f"Wrote {counted(len(table), 'row')} to {out}.", file=sys.stderr)


def _for_spreadsheets(table: pd.DataFrame) -> pd.DataFrame:
    texts = table.select_dtypes(exclude=["number", "bool"])
    found = {*table.columns, *(text for name in texts for text in texts[name].unique())}
    quoted: dict[Any, str] = {text: f"'{text}" for text in found if _would_run(text)}
    if not quoted:
        return table
    note = "Texts that a spreadsheet would run start with an apostrophe. A .parquet file has them as is."
    print(note, file=sys.stderr)
    return table.replace(dict.fromkeys(texts, quoted)).rename(columns=quoted)


def _would_run(text: str) -> bool:
    """The classes -1 and +1, or - and +, are no formulas."""
    return text.startswith(("=", "+", "-", "@")) and bool(text.strip("+-")) and not NUMBER.fullmatch(text)
