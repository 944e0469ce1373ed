"""Fit a cohort of SVMs, and predict every split."""

from collections.abc import Sequence

import numpy as np
import torch

from denoiselab.data import Dataset
from denoiselab.models.svm import count_votes, fit_machines
from denoiselab.settings.trial import Trial
from denoiselab.training.outcome import Outcome
from denoiselab.training.rare_classes import rare_class_measures


def train_svms(trials: Sequence[Trial], dataset: Dataset) -> tuple[list[Outcome], dict[str, np.ndarray]]:
    """The outcomes, and for each split the predicted classes, as (members, rows)."""
    settings, classes = [dict(trial.model) for trial in trials], len(dataset.classes)
    splits = {"train": dataset.train, "valid": dataset.valid, "test": dataset.test}
    x = {name: torch.from_numpy(split.x).float() for name, split in splits.items()}
    basis, labels = x["train"], dataset.train.y
    machines = fit_machines(settings, basis, torch.from_numpy(labels))

    def vote(split: str) -> np.ndarray:
        return count_votes(machines, basis, x[split], classes).numpy()

    votes = {split: vote(split) for split in ("train", "valid")}
    if settings[0]["refit"] or trials[0].data.folds:
        basis, labels = torch.cat([basis, x["valid"]]), np.concatenate([labels, dataset.valid.y])
        machines = fit_machines(settings, basis, torch.from_numpy(labels))
    votes["test"] = vote("test")
    predicted = {split: found.argmax(2) for split, found in votes.items()}
    outcomes = []
    for member, machine in enumerate(machines):
        wrong = {name: predicted[name][member] != split.y for name, split in splits.items()}
        errors = {f"{name}_error": 100 * int(rows.sum()) / len(rows) for name, rows in wrong.items()}
        errors |= rare_class_measures(trials[0].model, dataset, votes["valid"][member], votes["test"][member])
        outcomes.append(Outcome("finished", errors, 0, "cpu", "fp64", weights=machine.weights(basis)))
        outcomes[-1].predictions = predicted["test"][member]
    return outcomes, predicted
