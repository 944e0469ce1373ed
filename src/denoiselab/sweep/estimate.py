"""What trials will cost, from their settings alone: memory, arithmetic, disk and time."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from denoiselab.data import DataShape, describe
from denoiselab.settings.data import DataSettings
from denoiselab.settings.model.base import Cost
from denoiselab.settings.model.baseline import BaselineSettings
from denoiselab.settings.model.greedy import ProbeSettings
from denoiselab.settings.trial import Trial
from denoiselab.sweep.pace import Pace

MEGABYTE = 2**20
SLACK = 200 * MEGABYTE  # the libraries' kernel caches, and what the allocator holds back
SCORING_ROWS = 500
START_UP, SAVING = 8.0, 0.15  # seconds: of a launch, and to save and record a trial


_shapes: dict[int, tuple[DataSettings, DataShape]] = {}


def by_shape(trials: Sequence[Trial]) -> list[list[Trial]]:
    """The groups of trials that could share a cohort."""
    groups = defaultdict(list)
    for trial in trials:
        groups[trial.shape].append(trial)
    return list(groups.values())


def shape_of(trial: Trial) -> DataShape:
    """Trials of a launch share their data's settings, and describing a user's file means reading it."""
    if id(trial.data) not in _shapes:
        _shapes[id(trial.data)] = trial.data, describe(trial.data)
    return _shapes[id(trial.data)][1]


def costs(trial: Trial) -> dict[str, Cost]:
    """Of a network's phases, in order, under keys that are equal where trials share a phase."""
    shape = shape_of(trial)
    keys = {f"pretrain{layer}": stage for layer, stage in enumerate(trial.stages, 1)}
    keys |= {"global": f"{trial.id}/global", "train": trial.id}
    return {keys[phase]: cost for phase, cost in trial.model.costs(shape.features, shape.classes).items()}


def rows_of_an_epoch(trial: Trial, phase: str) -> int:
    """`phase` is a key of `costs`. A dGSN's epoch also repeats labelled rows, which is not counted."""
    shape = shape_of(trial)
    needs_labels = phase == trial.id and trial.model.family != "dgsn"
    return shape.train_rows if needs_labels else shape.train_rows + shape.unlabelled_rows


def memory(trials: Sequence[Trial]) -> int:
    """Bytes at the peak, for these trials as one cohort, beyond what the libraries take by being loaded."""
    model: Any = trials[0].model
    shape, number = shape_of(trials[0]), 8 if trials[0].precision == "fp64" else 4
    rows = shape.train_rows + shape.valid_rows + shape.test_rows
    fixed = SLACK + (rows + shape.train_rows + shape.valid_rows) * shape.features * number
    fixed += 4 * shape.unlabelled_rows * shape.features * number
    if isinstance(model, BaselineSettings):  # copies in fp64, and a histogram of each feature at each leaf
        return fixed + shape.features * (24 * rows + 5120 * model.leaves) + 32 * rows * shape.classes
    if not model.is_network:
        fitted = shape.train_rows + (shape.valid_rows if model.refit or trials[0].data.folds else 0)
        each = fitted * (4 * shape.features + 8 * shape.classes) + 4 * rows * shape.classes
        return fixed + 12 * fitted**2 + 24 * 1024 * fitted + len(trials) * each
    last = costs(trials[0])[trials[0].id]
    batch = min(model.batch_size, shape.train_rows)
    each = model.copies_of_weights * last.weights
    each += max(6 * batch * last.units, SCORING_ROWS * last.units // 2) + 2 * rows
    if isinstance(model, ProbeSettings):
        each += 14 * model.width**2  # covariances and their eigenvectors, in fp64
    codes = (
        len({trial.stages[-2] for trial in trials if len(trial.stages) > 1})
        * (shape.train_rows + shape.unlabelled_rows)
        * model.width
    )
    noise = 2 * len({trial.seed for trial in trials}) * max(2**22, 2 * batch * last.units)
    return fixed + number * (len(trials) * each + codes + noise)


def useful_members(trial: Trial, gpu: bool, threads: int = 1) -> int:
    """Past this many members a cohort gains nothing, and only loses more when it is interrupted."""
    if not trial.model.is_network:
        return 256
    weights = costs(trial)[trial.id].weights
    if gpu:
        return max(12, min(256, 200_000_000 // weights))
    # A CPU gains from the members' shared overhead and noise, until their weights outgrow its cache.
    return max(min(2, threads), min(32, 3_000_000 // weights))


def svm_work(trial: Trial) -> float:
    """FLOPs of the dot products, which a cohort computes once."""
    shape = shape_of(trial)
    return (
        2.0 * shape.features * shape.train_rows * (2 * shape.train_rows + shape.valid_rows + shape.test_rows)
    )


def _baseline_cost(trial: Trial) -> tuple[float, int]:
    assert isinstance(trial.model, BaselineSettings)
    shape = shape_of(trial)
    return trial.model.cost(shape.train_rows, shape.features, shape.classes)


def work(trials: Sequence[Trial]) -> float:
    """FLOPs if no trial stops early, with shared stages and kernel matrices counted once."""
    flops: dict[str, float] = {}
    for trial in trials:
        if isinstance(trial.model, BaselineSettings):
            flops[trial.id] = 1e6 + 1e10 * _baseline_cost(trial)[0]
            continue
        if not trial.model.is_network:
            flops[trial.shape] = svm_work(trial)
            continue
        shape = shape_of(trial)
        rows = shape.train_rows + shape.valid_rows + shape.test_rows
        for key, cost in costs(trial).items():
            flops[key] = 2.0 * (
                cost.epochs * rows_of_an_epoch(trial, key) * cost.products + rows * cost.forward
            )
    return sum(flops.values())


def disk(trials: Sequence[Trial]) -> int:
    """Bytes of trial folders, stages and MLflow's records."""
    sizes: dict[str, int] = {}
    for trial in trials:
        shape = shape_of(trial)
        if isinstance(trial.model, BaselineSettings):
            sizes[trial.id] = _baseline_cost(trial)[1] + MEGABYTE // 20
            continue
        if not trial.model.is_network:  # about half of the rows become support vectors
            sizes[trial.id] = shape.train_rows * (2 * shape.features + 4 * shape.classes) + MEGABYTE // 20
            continue
        phases = {key: cost for key, cost in costs(trial).items() if not key.endswith("/global")}
        sizes |= {key: (8 if trial.precision == "fp64" else 4) * cost.weights for key, cost in phases.items()}
        if trial.model.family == "stack":  # it also keeps its first stage, and a DBN all
            kept = trial.stages if dict(trial.model)["module"] == "rbm" else trial.stages[:1]
            sizes[trial.id] += sum(sizes[stage] for stage in kept)
        sizes[trial.id] += MEGABYTE // 5 + 1500 * sum(cost.epochs for cost in phases.values())
    return sum(sizes.values())


def seconds(cohorts: Sequence[Sequence[Trial]], pace_of: Callable[[Trial], Pace]) -> list[float]:
    """For each cohort, if no trial stops early. A shared stage counts for the first cohort that needs it."""
    totals, counted = [], set[str]()
    for cohort in cohorts:
        first: Any = cohort[0]
        shape, pace, total = shape_of(first), pace_of(first), len(cohort) * SAVING
        rows = shape.train_rows + shape.valid_rows + shape.test_rows
        if isinstance(first.model, BaselineSettings):
            totals.append(total + sum(_baseline_cost(trial)[0] for trial in cohort))
            continue
        if not first.model.is_network:
            kernels = len({str(trial.model.effective() | {"C": 0}) for trial in cohort})
            fits = len(cohort) * (1 + first.model.refit) * shape.train_rows**2
            total += svm_work(first) / pace.scoring + 5e-9 * kernels * shape.train_rows * rows + 3e-8 * fits
            totals.append(total)
            continue
        for keys, cost in zip(zip(*map(costs, cohort)), costs(first).values()):
            own_batch = keys[0] == first.id and getattr(first.model, "finetune_batch_size", None)
            epoch_rows = rows_of_an_epoch(first, keys[0])
            batch = min(own_batch or first.model.batch_size, epoch_rows)
            members = len(set(keys) - counted)
            counted |= set(keys)
            step = members * (
                2 * batch * cost.products / pace.products
                + cost.weights * (pace.weight + cost.layers * pace.weight_use)
                + batch * cost.units * pace.unit
            )
            steps = cost.epochs * math.ceil(epoch_rows / batch)
            validated = cost.epochs * shape.valid_rows / getattr(first.model, "validate_every", 1)
            total += steps * (step + bool(members) * (2 + cost.layers) * pace.layer)
            total += 2 * members * cost.forward * (validated / pace.products + rows / pace.scoring)
        totals.append(total)
    return totals
