"""Which trial `best` means. Only validation measures count, and only those on one data set compete."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import chain

from denoiselab.errors import UserError
from denoiselab.estimators.uses import PREDICT, USES, Use
from denoiselab.report.names import printable
from denoiselab.report.select import best_first
from denoiselab.settings.catalogue import label
from denoiselab.settings.data import parse_data
from denoiselab.settings.fingerprint import digest
from denoiselab.settings.revisions import is_built_in, revision
from denoiselab.workspace import Record, Workspace

MOST_LISTED = 8


def best_trial(workspace: Workspace, use: Use = PREDICT) -> tuple[Record, list[str]]:
    """The trial, and notes on what was passed over. Only those that are fit for this `use` compete."""
    rankings = _rankings(workspace, use)
    is_usable = partial(_is_usable, workspace)
    if not (winners := _first_of_each(rankings, is_usable)):
        lack = f"{workspace.root} has no finished trial with weights"
        raise UserError(
            (f"{use.who_can}\n{lack} that can." if use.who_can else f"{lack}.")
            + " Train one, with retrain=true if it was pruned or came from a bundle, or set DENOISELAB_HOME."
        )
    ranking = rankings[_data_set(workspace, rankings, winners)]
    usable = filter(is_usable, ranking)
    winner = next(usable)
    # Weights are applied with today's code, so an error that other code measured promises less.
    winner = next((r for r in chain([winner], usable) if _is_current(workspace, r)), winner)
    notes = []
    if len(rankings) > 1:
        notes.append(
            f"The workspace has trials on {len(rankings)} data sets or versions of one. `best` is among"
            f" those on {_data_name(workspace, winner)}."
        )
    if winner is not ranking[0]:
        reason = "was trained by other code" if is_usable(ranking[0]) else "has no usable weights"
        notes.append(f"Trial {ranking[0].trial} ranks first but {reason}, so `best` passes over it.")
    return winner, notes


def possible_best(workspace: Workspace) -> set[str]:
    """Every trial that `best` may mean: the best with weights of each data set and revision."""
    found = {}
    for use in USES:
        for data, ranking in _rankings(workspace, use).items():
            for record in ranking:
                if (use, data, record.code) not in found and _is_usable(workspace, record):
                    found[use, data, record.code] = record.trial
    return set(found.values())


def summary(record: Record) -> str:
    figures = f"validation error {record.measures['valid_error']:.2f}%"
    if "valid_rank_error" in record.measures:
        figures += f" and AUC {1 - record.measures['valid_rank_error'] / 100:.3f}"
    if folds := record.settings.get("data.folds"):
        figures += f" on one of {folds} folds"
    return printable(
        f"{record.trial}: {label(record.model, record.settings)} on {record.data},"
        f" {figures}, trained {record.ended[:16].replace('T', ' ')} UTC"
    )


def _rankings(workspace: Workspace, use: Use) -> dict[str, list[Record]]:
    """For each data set's checksum, its finished trials: the best setting first, from its best seed on."""
    records = {trial: workspace.read_trial(trial) for trial in workspace.ended() - workspace.deleted()}
    checksums = _checksums(workspace, records)
    competing = [record for record in records.values() if use.is_possible(record.settings)]
    rankings = defaultdict(list)
    for trial in best_first(competing, checksums):
        rankings[checksums[trial]].append(records[trial])
    if use.needs_decoder:
        for ranking in rankings.values():
            ranking.sort(key=lambda record: record.measures.get("valid_fill_error", math.inf))
    return rankings


def _data_set(
    workspace: Workspace, rankings: Mapping[str, list[Record]], winners: Mapping[str, Record]
) -> str:
    """Data that was trained on here before merged data, and of one file's versions the last launched."""
    usable = {data: rankings[data] for data in winners}
    examples = _first_of_each(usable, lambda record: workspace.was_trained_here(record.trial)) or winners
    if len({_origin(workspace, record, data) for data, record in examples.items()}) > 1:
        newest = sorted(winners.values(), key=lambda record: record.ended, reverse=True)[:MOST_LISTED]
        raise UserError(
            f"`best` is ambiguous: the workspace has trials on {len(winners)} data sets or versions of one."
            " Give the id of the best on yours:"
            + "".join(f"\n  {summary(record)}; {_data_name(workspace, record)}" for record in newest)
        )
    manifests = enumerate(workspace.manifests())
    launched = {trial.id: order for order, manifest in manifests for trial in manifest.trials}
    return max(examples, key=lambda data: max((launched.get(r.trial, -1), r.ended) for r in rankings[data]))


def _first_of_each(rankings: Mapping[str, list[Record]], fits: Callable[[Record], bool]) -> dict[str, Record]:
    firsts = {data: next(filter(fits, ranking), None) for data, ranking in rankings.items()}
    return {data: record for data, record in firsts.items() if record}


def _origin(workspace: Workspace, record: Record, checksum: str) -> str:
    """Where the data is read from and how it is split. It stays the same when a file is edited."""
    stored = parse_data(workspace.model_info(record.trial).trial["data"])
    settings = stored.model_dump(mode="json", exclude={"folds", "decimal", "labelled_rows", "unlabelled"})
    return digest(settings if record.data_checksum == checksum else settings | {"train_rows": None})


def _data_name(workspace: Workspace, record: Record) -> str:
    name = workspace.model_info(record.trial).trial["data"].get("path") or record.data
    return printable(f"{name} (checksum {record.data_checksum[:8]})")


def _is_usable(workspace: Workspace, record: Record) -> bool:
    """A class that another workspace's trial names is never imported."""
    if not workspace.has_weights(record.trial):
        return False
    return not workspace.model_info(record.trial).merged or all(map(is_built_in, _classes(workspace, record)))


def _is_current(workspace: Workspace, record: Record) -> bool:
    return revision(*_classes(workspace, record)).startswith(record.code)


def _classes(workspace: Workspace, record: Record) -> Iterable[str]:
    return workspace.model_info(record.trial).model().classes()


def _checksums(workspace: Workspace, records: Mapping[str, Record]) -> dict[str, str]:
    """By trial. One that its launch gave fewer training rows still has the others' validation rows."""
    checksums = {trial: record.data_checksum for trial, record in records.items()}
    for manifest in workspace.manifests():
        here = [records[planned.id] for planned in manifest.trials if planned.id in records]
        whole = {_split(r): r.data_checksum for r in here if "data.train_rows" not in r.settings}
        for record in here:
            if "data.train_rows" in record.settings:
                checksums[record.trial] = whole.get(_split(record), checksums[record.trial])
    return checksums


def _split(record: Record) -> str:
    data = {key: value for key, value in record.settings.items() if key.startswith("data.")}
    return digest([record.data, data | {"data.train_rows": None}])
