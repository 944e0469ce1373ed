"""Fit a cohort of baselines, and score every split."""

from collections.abc import Sequence

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from denoiselab.data import Dataset
from denoiselab.data.dataset import SPLITS
from denoiselab.models.baselines import Baseline
from denoiselab.settings.trial import Trial
from denoiselab.training.outcome import Outcome
from denoiselab.training.rare_classes import rare_class_measures


def train_baselines(trials: Sequence[Trial], dataset: Dataset) -> list[Outcome]:
    import sklearn.ensemble  # noqa: F401  # its threads can only be limited once it is loaded

    with threadpool_limits(torch.get_num_threads()):
        return [_train(trial, dataset) for trial in trials]


def _train(trial: Trial, dataset: Dataset) -> Outcome:
    settings, classes = dict(trial.model), len(dataset.classes)
    model = Baseline.fit(settings, *dataset.train)
    scores = {
        "train": model.scores(dataset.train.x, classes),
        "valid": model.scores(dataset.valid.x, classes),
    }
    if trial.data.folds:  # the fold has given its verdict, so its rows are free to learn from
        model = Baseline.fit(settings, *(np.concatenate(both) for both in zip(dataset.train, dataset.valid)))
    scores["test"] = model.scores(dataset.test.x, classes)
    measures = {
        f"{name}_error": 100 * float(np.mean(scores[name].argmax(1) != split.y))
        for name, split in zip(SPLITS, dataset.splits)
    }
    measures["valid_loss"] = -float(np.take_along_axis(scores["valid"], dataset.valid.y[:, None], 1).mean())
    measures |= rare_class_measures(trial.model, dataset, scores["valid"], scores["test"])
    if settings["method"] != "majority":  # which ranks no rows, so `best` should not prefer it
        # For the standard error of the measure that selects. That of an AUC follows the rarest class.
        rarest = np.unique(dataset.valid.y, return_counts=True)[1].min()
        measures["valid_rows"] = float(rarest if "valid_rank_error" in measures else len(dataset.valid.y))
    predictions, weights = scores["test"].argmax(1), dict(model.weights)
    return Outcome("finished", measures, 0, "cpu", "fp64", predictions=predictions, weights=weights)
