"""The table of trials, with the columns that say which of them may be compared."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from denoiselab.data.named import SETS
from denoiselab.report import names
from denoiselab.report.declarations import Paper, Range, Where
from denoiselab.settings import catalogue, revisions
from denoiselab.settings.manifest import standing
from denoiselab.workspace.results import Results

Row = dict[str, Any]  # of a DataFrame, without the values that it lacks

FAILED_TRAINING = ("collapsed", "diverged")
ENDED = ("finished", *FAILED_TRAINING)  # with a record. The status `failed` is a crash, which leaves none
SETTLED = (*ENDED, "deleted")  # a trial with any other status is still to run
ROW_LIMITS = ("data.train_rows", "data.valid_rows", "data.test_rows")


def rows(frame: pd.DataFrame) -> list[Row]:
    columns = list(frame)
    return [{key: value for key, value in zip(columns, row) if value is not None} for row in _values(frame)]


def tuples(frame: pd.DataFrame, keys: Sequence[str]) -> pd.Series:
    """Each row's values of these keys, to group by. A setting that a trial lacks is None."""
    return pd.Series(list(map(tuple, _values(frame.reindex(columns=keys)))), frame.index, object)


def _values(frame: pd.DataFrame) -> Iterable[list]:
    values = frame.to_numpy(object, copy=True)
    values[pd.isna(values)] = None
    return values.tolist()


def group_ids(frame: pd.DataFrame, keys: Sequence[str]) -> pd.Series:
    """A number for each row, which rows with the same values of these keys share."""
    return pd.Series(pd.factorize(tuples(frame, keys))[0], frame.index)


def setting_keys(keys: Iterable[str]) -> list[str]:
    return sorted(key for key in keys if "." in key or key == "precision")


def varied(settings: Sequence[Row]) -> list[str]:
    """The settings that take several values."""
    keys = setting_keys({key for setting in settings for key in setting} - {"model.name", "model.family"})
    return [key for key in keys if len({setting[key] for setting in settings if key in setting}) > 1]


def matches(where: Where, row: Mapping[str, Any]) -> bool:
    """A setting that a trial lacks has no effect on it, so any condition on that setting is met."""
    values = [(row.get("data_name" if key == "data" else key), wanted) for key, wanted in where.items()]
    return all(value is None or _meets(value, wanted) for value, wanted in values)


def _meets(value: Any, wanted: list[Any] | Range) -> bool:
    if isinstance(wanted, Range):
        return isinstance(value, int | float) and value > wanted.above and value >= wanted.at_least
    return value in wanted


def labelled(results: Results, papers: Sequence[Paper]) -> pd.DataFrame:
    """`results.planned()`, with these columns added.

    network     the model as a paper's column heads it
    data        the data's name, numbered where two files share it; `data_name` is the plain name
    subset      the limits that leave rows of the data out, as text
    rebuilt     whether the data is rebuilt
    reduced     whether it falls short of the size or schedule that the paper used
    old_code    its revision (the column `code`) if that is not today's, and else empty
    waiting     whether it is still to run, or is part of a search that has rounds left
    setting_id  shared by the seeds of one setting, on one version of the data and of the code
    """
    trials = results.planned()
    if trials.empty:
        return trials.assign(setting_id=0)
    trials["data_name"] = trials["data"]
    setting = group_ids(trials, ["model", "data", *setting_keys(trials)])
    # Labelling is slow, so it is done once for each kind of row.
    kind = group_ids(trials.assign(setting=setting), ["setting", "sweep", "scale"])
    labels = [_labels(row, papers) for row in rows(trials[~kind.duplicated()])]
    trials = trials.join(pd.DataFrame(labels).take(kind).set_axis(trials.index))

    # Only its trials tell the revision of a user's own class: the one launched last counts as today's.
    classes = group_ids(trials, ["model.family", "model.module", "model.variant"])
    today = trials.pop("today").fillna(trials["code"].groupby(classes).transform("last")).fillna("")
    trials["code"] = trials["code"].fillna(today)
    trials["old_code"] = trials["code"].where(trials["code"] != today, "")
    trials["data"] = _numbered_data(trials)
    trials["setting_id"] = group_ids(trials.assign(setting=setting), ["setting", "data", "code"])

    # No command will train what an edited sweep file no longer has, or a trial of an earlier revision.
    withdrawn = ~trials["launch"].isin(standing(results.manifests)) | (trials["old_code"] != "")
    searching = [launch for launch, manifest in enumerate(results.manifests) if manifest.undrawn]
    trials["waiting"] = ~trials["status"].isin(SETTLED) | (trials["launch"].isin(searching) & ~withdrawn)
    return trials[~withdrawn | trials["status"].isin([*ENDED, "running", "queued"])]


def _labels(trial: Row, papers: Sequence[Paper]) -> Row:
    known = SETS.get(trial.get("data.name", ""))
    sizes = known.rows if known else [float("inf")] * 3
    limits = {key: trial[key] for key, size in zip(ROW_LIMITS, sizes) if trial.get(key, size) < size}
    network = catalogue.label(trial["model"], trial)
    trial = trial | {"network": network}
    rules = next((paper.full_size for paper in papers if trial["sweep"] in paper.sweeps), [])
    missed = [rule for rule in rules if matches(rule.where, trial) and not matches(rule.requires, trial)]
    return {
        "network": network,
        "subset": names.label(limits),
        "rebuilt": trial.get("data.source") == "rebuilt",
        "reduced": bool(missed or limits) if rules else trial["scale"] == "reduced",
        "today": revisions.current(trial),
    }


def _numbered_data(trials: pd.DataFrame) -> pd.Series:
    """The second file of a name, or the second version of a file, is `NAME (2)`."""
    keys = ["data", *(key for key in trials if key.startswith("data."))]
    same_settings = group_ids(trials, keys)
    # An old manifest does not say which data a missing trial was planned on, but its neighbours do.
    neighbours = trials["data_checksum"].groupby([trials["launch"], same_settings]).transform("first")
    checksums = trials["data_checksum"].fillna(neighbours)
    number = checksums.groupby(same_settings).transform(lambda seen: pd.factorize(seen)[0] + 1).astype(int)
    # A subset has a checksum of its own, so it takes the number of the whole file in its launch.
    same_file = group_ids(trials, ["launch", *(key for key in keys if key not in ROW_LIMITS)])
    whole = number.where(trials["subset"] == "").groupby(same_file).transform("max")
    number = number.where((trials["subset"] == "") | whole.isna(), whole).astype(int)
    return trials["data"].where(number <= 1, trials["data"] + " (" + number.astype(str).astype(object) + ")")
