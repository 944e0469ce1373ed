"""What trials will cost, from their settings alone: memory, arithmetic, disk and time."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from denoiselab.data import DataShape, describe
from denoiselab.settings.data import DataSettings
from denoiselab.settings.trial import Trial
from denoiselab.sweep.pace import Pace

MEGABYTE = 2**20
SLACK = 200 * MEGABYTE  # the libraries' kernel caches, and what the allocator holds back
SCORING_ROWS = 500
START_UP, SAVING = 8.0, 0.15  # seconds: of a launch, and to save and record a trial


@dataclass(frozen=True)
class Load:
    """One member's share of one phase."""

    key: str  # members with equal keys share the phase
    epochs: int
    weights: int  # numbers in its matrices
    products: int  # multiply-adds for each row, forward and backward together
    units: int  # activities for each row
    layers: int  # times that a matrix is used in a forward pass
    forward: int = 0  # multiply-adds to score a row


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


def loads(trial: Trial) -> Iterator[Load]:
    """The phases of a network, the supervised one last."""
    model: Any = trial.model
    shape = shape_of(trial)
    if model.family == "dgsn":
        sizes = [shape.features, *[model.width] * (model.depth - 1), shape.classes]
        first, *upper = (below * above for below, above in pairwise(sizes))
        sweeps = model.walkbacks
        forward = first * (sweeps + (1 if model.visible == "clamped" else sweeps)) + 2 * (sweeps - 1) * sum(
            upper
        )
        uses = 2 * sweeps * model.depth
        yield Load(
            trial.id, model.epochs, first + sum(upper), 3 * forward, sweeps * sum(sizes), uses, forward
        )
        return
    lateral_uses = {"da": 0, "rbm": 0, "srbm": model.iterations, "da-settling": model.iterations}
    uses, square = lateral_uses.get(model.module, 1), model.width**2
    weights = forward = units = layers = 0
    for layer in range(getattr(model, "depth", 1)):
        inputs = model.width if layer else shape.features
        W = inputs * model.width
        own, active = W + bool(uses) * square, inputs + (1 + uses) * model.width
        if trial.stages:
            yield Load(
                trial.stages[layer],
                model.pretrain_epochs,
                own,
                5 * W + 3 * uses * square,
                2 * active,
                2 + uses,
            )
        weights, forward = weights + own, forward + W + uses * square
        units, layers = units + active - inputs, layers + 1 + uses
    if getattr(model, "global_epochs", 0):
        yield Load(f"{trial.id}/global", model.global_epochs, weights, 5 * forward, 2 * units, 2 * layers)
    epochs = model.epochs if model.family == "stack" else 0
    yield Load(
        trial.id, epochs, weights + model.width * shape.classes, 3 * forward, units, layers + 1, forward
    )


def memory(trials: Sequence[Trial]) -> int:
    """Bytes at the peak, for these trials as one cohort, beyond what the libraries take by being loaded."""
    model: Any = trials[0].model
    shape, number = shape_of(trials[0]), 8 if trials[0].precision == "fp64" else 4
    rows = shape.train_rows + shape.valid_rows + shape.test_rows
    fixed = SLACK + (rows + shape.train_rows + shape.valid_rows) * shape.features * number
    if model.family == "svm":
        fitted = shape.train_rows + model.refit * shape.valid_rows
        each = fitted * (4 * shape.features + 8 * shape.classes) + 4 * rows * shape.classes
        return fixed + 12 * fitted**2 + 24 * 1024 * fitted + len(trials) * each
    last = list(loads(trials[0]))[-1]
    batch = min(model.batch_size, shape.train_rows)
    # The weights, their best epoch, the copy that is handed back, a gradient, and a dGSN's velocity.
    each = (5 if model.family == "dgsn" else 4) * last.weights
    each += hasattr(model, "averaging") * last.weights
    each += max(6 * batch * last.units, SCORING_ROWS * last.units // 2) + 2 * rows
    if model.family == "probe":
        each += 14 * model.width**2  # covariances and their eigenvectors, in fp64
    codes = (
        len({trial.stages[-2] for trial in trials if len(trial.stages) > 1}) * shape.train_rows * model.width
    )
    noise = 2 * len({trial.seed for trial in trials}) * max(2**22, 2 * batch * last.units)
    return fixed + number * (len(trials) * each + codes + noise)


def useful_members(trial: Trial, gpu: bool) -> int:
    """Past this many members a cohort gains nothing, and only loses more when it is interrupted."""
    if trial.model.family == "svm":
        return 256
    weights = list(loads(trial))[-1].weights
    if gpu:
        return max(12, min(256, 200_000_000 // weights))
    # A CPU gains from the members' shared overhead and noise, until their weights outgrow its cache.
    return max(2, min(32, 3_000_000 // weights))


def svm_work(trial: Trial) -> float:
    """FLOPs of the dot products, which a cohort computes once."""
    shape = shape_of(trial)
    return (
        2.0 * shape.features * shape.train_rows * (2 * shape.train_rows + shape.valid_rows + shape.test_rows)
    )


def work(trials: Sequence[Trial]) -> float:
    """FLOPs if no trial stops early, with shared stages and kernel matrices counted once."""
    flops: dict[str, float] = {}
    for trial in trials:
        if trial.model.family == "svm":
            flops[trial.shape] = svm_work(trial)
            continue
        shape = shape_of(trial)
        rows = shape.train_rows + shape.valid_rows + shape.test_rows
        for load in loads(trial):
            flops[load.key] = 2.0 * (load.epochs * shape.train_rows * load.products + rows * load.forward)
    return sum(flops.values())


def disk(trials: Sequence[Trial]) -> int:
    """Bytes of trial folders, stages and MLflow's records."""
    sizes: dict[str, int] = {}
    for trial in trials:
        shape = shape_of(trial)
        if trial.model.family == "svm":  # about half of the rows become support vectors
            sizes[trial.id] = shape.train_rows * (2 * shape.features + 4 * shape.classes) + MEGABYTE // 20
            continue
        phases = [load for load in loads(trial) if not load.key.endswith("/global")]
        sizes |= {load.key: (8 if trial.precision == "fp64" else 4) * load.weights for load in phases}
        sizes[trial.id] += MEGABYTE // 5 + 1500 * sum(load.epochs for load in phases)
    return sum(sizes.values())


def seconds(cohorts: Sequence[Sequence[Trial]], pace_of: Callable[[Trial], Pace]) -> list[float]:
    """For each cohort, if no trial stops early. A shared stage counts for the first cohort that needs it."""
    totals, counted = [], set[str]()
    for cohort in cohorts:
        first: Any = cohort[0]
        shape, pace, total = shape_of(first), pace_of(first), len(cohort) * SAVING
        rows = shape.train_rows + shape.valid_rows + shape.test_rows
        if first.model.family == "svm":
            kernels = len({str(trial.model.effective() | {"C": 0}) for trial in cohort})
            fits = len(cohort) * (1 + first.model.refit) * shape.train_rows**2
            total += svm_work(first) / pace.scoring + 5e-9 * kernels * shape.train_rows * rows + 3e-8 * fits
            totals.append(total)
            continue
        batch = min(first.model.batch_size, shape.train_rows)
        for phase in zip(*map(loads, cohort)):
            members = len({load.key for load in phase} - counted)
            counted |= {load.key for load in phase}
            load = phase[0]
            step = members * (
                2 * batch * load.products / pace.products
                + load.weights * (pace.weight + load.layers * pace.weight_use)
                + batch * load.units * pace.unit
            )
            steps = load.epochs * math.ceil(shape.train_rows / batch)
            validated = load.epochs * shape.valid_rows / getattr(first.model, "validate_every", 1)
            total += steps * (step + bool(members) * (2 + load.layers) * pace.layer)
            total += 2 * members * load.forward * (validated / pace.products + rows / pace.scoring)
        totals.append(total)
    return totals
