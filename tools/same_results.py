"""`make same-results`: list today's code under its earlier revisions, if it gives the same numbers.

Small runs of every variant, in fp64, are compared with those in recorded_runs.json: every curve, measure and
weight. So are the losses of a few in bf16.

A family whose numbers moved is refused. With --new-revision, it gets a revision of its own instead.
"""

import argparse
import json
import logging
import math
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
import yaml

from denoiselab.cohort import sgd
from denoiselab.data import checksum, load
from denoiselab.settings import revisions
from denoiselab.settings.compose import Composer, model_settings
from denoiselab.settings.data import NamedData
from denoiselab.settings.model import parse_model
from denoiselab.settings.model.greedy import MODULES, GreedySettings
from denoiselab.settings.trial import Trial
from denoiselab.training.assessment import train_cohort
from denoiselab.training.context import Context
from denoiselab.training.outcome import Outcome

SMALL_RUNS = Path(__file__).with_name("small_runs.yaml")
RUNS = Path(__file__).with_name("recorded_runs.json")
TOLERANCE = 1e-6  # Gaussian noise is drawn in fp32, whose last bit differs between processors
BF16_TOLERANCE = 0.01
DATA = NamedData(name="digits", train_rows=150, valid_rows=60, test_rows=60)

Numbers = dict[str, float]


def runs() -> Iterator[tuple[str, list[Trial]]]:
    """Each is one cohort."""
    declared = yaml.safe_load(SMALL_RUNS.read_bytes())
    variants = declared["once"]
    for module, own in _greedy_modules().items():
        for family, settings in declared["each_greedy_module"].items():
            variants[f"{family} of {module}"] = settings | own | {"module": module}
    for name, settings in variants.items():
        data = DATA.model_copy(update={"labelled_rows": settings.pop("labelled_rows", None)})
        seeds, precision = settings.pop("seeds", [5]), settings.pop("precision", "fp64")
        model = parse_model(settings | {"name": "check"})
        yield name, [Trial(model, data, seed, precision, checksum(DATA)) for seed in seeds]


def _greedy_modules() -> dict[str, dict[str, object]]:
    """The paper's, and those that a file in conf/model/ names, with the settings that it adds."""
    shipped = [model_settings(name) for name in Composer().options("model")]
    named = {model.module: model.model_extra or {} for model in shipped if isinstance(model, GreedySettings)}
    return {module: {} for module in MODULES} | named


def numbers_of(outcome: Outcome) -> Numbers:
    """A curve or an array counts by a sum in which each entry has a factor of its own."""
    arrays: dict[str, list[float] | np.ndarray] = {}
    for curve in sorted({point.curve for point in outcome.curves}):
        arrays[curve] = [point.value for point in outcome.curves if point.curve == curve]
    arrays["predictions"] = np.asarray(outcome.predictions)
    if outcome.best_epoch is not None:
        arrays |= {f"weights/{name}": np.abs(array) for name, array in outcome.weights.items()}
    sums = {name: np.ravel(array) @ np.linspace(1, 2, np.size(array)) for name, array in arrays.items()}
    numbers = sums | outcome.measures | {"best_epoch": outcome.best_epoch or 0, outcome.status: 1}
    if outcome.arithmetic == "bf16":  # its rounding is free to change, and may flip a prediction
        numbers = {f"{name} in bf16": value for name, value in sums.items() if name.endswith("loss")}
    return {name: float(f"{value:.10g}") for name, value in numbers.items()}


@patch.object(sgd, "HOLDS_IN", torch.float64)  # so that these runs check that path too
def measure() -> dict[str, dict[str, Numbers]]:
    """For each family, the numbers of each run. Stages are families of their own."""
    dataset, found = load(DATA), dict[str, dict[str, Numbers]]()
    for name, cohort in runs():
        first, *others = map(numbers_of, train_cohort(cohort, dataset, Context("cpu")))
        model, numbers = cohort[0].model, first
        for trial, more in zip(cohort[1:], others):
            numbers |= {f"{key}, seed {trial.seed}": value for key, value in more.items()}
        found.setdefault(revisions.family(*model.classes()), {})[name] = numbers
        if isinstance(model, GreedySettings):
            stages = {key: value for key, value in numbers.items() if key.startswith("pretrain")}
            found.setdefault(revisions.family(model.module_class()), {})[name] = stages
    return found


def sources() -> dict[str, str]:
    """Today's hash of each family."""
    models = [cohort[0].model for _, cohort in runs()]
    classes = [model.classes() for model in models]
    classes += [[model.module_class()] for model in models if isinstance(model, GreedySettings)]
    return {revisions.family(*names): revisions.source(*names) for names in classes}


def differences(recorded: dict[str, Numbers], found: dict[str, Numbers]) -> Iterator[str]:
    """A new run or a new measure is no difference."""
    for run, numbers in recorded.items():
        for name, before in numbers.items():
            now = found.get(run, {}).get(name, math.nan)
            tolerance = BF16_TOLERANCE if name.endswith("bf16") else TOLERANCE
            if not math.isclose(now, before, rel_tol=tolerance, abs_tol=TOLERANCE / 10):
                yield f"{run}: {name} was {before}, and is {now}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--new-revision", action="store_true", help="for the families whose numbers moved")
    new_revision = parser.parse_args().new_revision
    logging.disable(logging.INFO)
    warnings.simplefilter("ignore")  # Lightning advises on its Trainer
    torch.set_num_threads(1)
    listed, recorded, found = (
        json.loads(revisions.LISTED.read_bytes()),
        json.loads(RUNS.read_bytes()),
        measure(),
    )
    moved = {family: next(differences(recorded.get(family, {}), found[family]), None) for family in found}
    for family, difference in moved.items():
        if difference:
            print(f"{family} has other numbers. {difference}.")
    if any(moved.values()) and not new_revision:
        print("Nothing was listed. If the change is meant: make same-results ARGS=--new-revision")
        return 1
    for family, source in sources().items():
        if moved[family] or family not in listed:
            listed[family], recorded[family] = {"revision": source}, {}
            print(f"{family} starts the revision {source[:8]}. Say so in CHANGELOG.md.")
        listed[family]["source"] = source
        # The first record of a number stands, so that small differences cannot add up.
        recorded[family] = {run: new | recorded[family].get(run, {}) for run, new in found[family].items()}
    for path, content in {revisions.LISTED: listed, RUNS: recorded}.items():
        path.write_text(json.dumps(content, indent=1, sort_keys=True) + "\n")
    print(f"Today's code is listed in {revisions.LISTED.name}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
