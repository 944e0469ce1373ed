"""Find a trained trial in a workspace, and read what it takes to apply it."""

import warnings
from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from denoiselab.errors import UserError
from denoiselab.report.names import network, printable
from denoiselab.report.selection import Validated, ranked
from denoiselab.settings.checks import explained
from denoiselab.settings.fingerprint import digest
from denoiselab.settings.model import ModelSettings, parse_model
from denoiselab.settings.revisions import is_built_in, revision
from denoiselab.workspace import Workspace
from denoiselab.workspace.record import Recipe, Record

if TYPE_CHECKING:
    from denoiselab.estimators.predictor import Predictor

MOST_LISTED = 8


class TrialWarning(UserWarning):
    """The trial can be applied, but its predictions may not be what its figures promise."""


class SavedTrial(NamedTuple):
    record: Record
    recipe: Recipe
    predictor: "Predictor"


def open_trial(workspace: Workspace, name: str, codes: bool = False) -> SavedTrial:
    """`name` is `best`, a trial's id, or the start of one. With `codes`, it must be a stack or a probe."""
    record = _best(workspace, codes) if name == "best" else workspace.read_trial(_completed(workspace, name))
    if codes and not _has_codes(record):
        raise UserError(f"Only stacks and probes have codes, and trial {record.trial} is of {record.model}.")
    weights, recipe = workspace.weights(record.trial), workspace.recipe(record.trial)
    with explained("model", f"Trial {record.trial}: "):
        settings = parse_model(recipe.trial["model"])
    _check_code(record, recipe, settings)
    if record.status != "finished":
        warnings.warn(f"Trial {record.trial} {record.status}. {record.message}", TrialWarning, stacklevel=3)

    from denoiselab.estimators.predictor import Predictor  # last, so that no mistake waits for PyTorch

    sizes = recipe.data_schema["features"], len(recipe.classes)
    return SavedTrial(record, recipe, Predictor(settings, weights, recipe.trial["precision"], *sizes))


def summary(record: Record) -> str:
    error = record.measures["valid_error"]
    return printable(
        f"{record.trial}: {network(record.model, record.settings)} on {record.data},"
        f" validation error {error:.2f}%, trained {record.ended[:16].replace('T', ' ')} UTC"
    )


def _completed(workspace: Workspace, start: str) -> str:
    found = sorted(trial for trial in workspace.ended() if start and trial.startswith(start))
    if len(found) > 1:
        raise UserError(f"{len(found)} trials' ids start with {start}, such as {found[0]}. Give more of one.")
    if not found:
        raise UserError(
            f"{workspace.root} has no trial {start}.\n"
            "Give `best`, or an id from `denoiselab export --out trials.csv`."
        )
    return found[0]


def _has_codes(record: Record) -> bool:
    return record.settings.get("model.family") in ("stack", "probe")


def _check_code(record: Record, recipe: Recipe, settings: ModelSettings) -> None:
    """Nothing is imported before this has passed."""
    foreign = [name for name in settings.classes() if not is_built_in(name)]
    if foreign and recipe.merged:
        raise UserError(
            f"Trial {record.trial} came from another workspace and names the class {printable(foreign[0])},"
            " which is not imported on its word.\nIf you trust that code, train it here with retrain=true."
        )
    today = revision(*settings.classes())
    if today.startswith(record.code):
        return
    their_files, has_two_parts, _ = record.code.partition("+")
    if foreign and has_two_parts and not today.startswith(their_files):
        raise UserError(
            f"The code of {foreign[0]} has changed since trial {record.trial} was trained, so its weights may"
            " mean something else now.\nTrain it again, or restore that code."
        )
    message = f"Trial {record.trial} was trained by other model code, of denoiselab {record.version}."
    warnings.warn(f"{message} Its weights are applied with this release's.", TrialWarning, stacklevel=4)


def _best(workspace: Workspace, codes: bool) -> Record:
    """As a table's cell is selected, but among all models. Errors on different data cannot compete."""
    records = {trial: workspace.read_trial(trial) for trial in workspace.ended() - workspace.deleted()}
    data_of = _data_sets(workspace, records)
    # For each data set, the seeds of each setting. A trial of edited code replaces the earlier one.
    settings: dict[str, dict[str, dict[int, Record]]] = defaultdict(lambda: defaultdict(dict))
    for record in sorted(records.values(), key=lambda record: record.ended):
        if not codes or _has_codes(record):
            settings[data_of[record.trial]][digest(record.settings | {"seed": 0})][record.seed] = record
    winners = []
    for competitors in settings.values():
        groups = [list(seeds.values()) for seeds in competitors.values()]
        if order := ranked([list(map(_validated, seeds)) for seeds in groups]):
            seeds = groups[order[0]]
            winners.append(seeds[ranked([[_validated(record)] for record in seeds])[0]])
    if not winners:
        kind = "stack or probe" if codes else "trial"
        raise UserError(f"{workspace.root} has no finished {kind}. Train one, or set DENOISELAB_HOME.")
    if len(settings) > 1:
        newest = sorted(winners, key=lambda record: record.ended, reverse=True)[:MOST_LISTED]
        raise UserError(
            f"`best` is ambiguous: the workspace has trials on {len(settings)} data sets or versions of one."
            " Give the id of the best on yours:" + "".join(f"\n  {summary(record)}" for record in newest)
        )
    return winners[0]


def _validated(record: Record) -> Validated:
    return Validated(record.trial, record.status, *map(record.measures.get, ("valid_error", "valid_loss")))


def _data_sets(workspace: Workspace, records: Mapping[str, Record]) -> dict[str, str]:
    """Checksums. A trial that its launch gave fewer training rows still has the others' validation rows."""
    data_of = {trial: record.data_checksum for trial, record in records.items()}
    for manifest in workspace.manifests():
        here = [records[planned.id] for planned in manifest.trials if planned.id in records]
        whole = {_source(r): r.data_checksum for r in here if "data.train_rows" not in r.settings}
        for record in here:
            if "data.train_rows" in record.settings:
                data_of[record.trial] = whole.get(_source(record), data_of[record.trial])
    return data_of


def _source(record: Record) -> str:
    data: dict[str, Any] = {key: value for key, value in record.settings.items() if key.startswith("data.")}
    return digest([record.data, data | {"data.train_rows": None}])
