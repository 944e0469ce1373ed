"""Measures that a model cannot win by ignoring a rare class. Like errors, they are in percent."""

import numpy as np

from denoiselab.data import Dataset
from denoiselab.settings.model import ModelSettings


def shares(model: ModelSettings, scores: np.ndarray) -> np.ndarray:
    """A model's scores in the same order, but summing to 1 in each row."""
    positive = scores.astype(np.float64)
    positive = np.exp(positive) if model.scores_are_logs else positive.clip(0)
    positive[~positive.any(1)] = 1  # no class unit fired
    return (positive / positive.sum(1, keepdims=True)).astype(scores.dtype)


def rare_class_measures(
    model: ModelSettings, dataset: Dataset, valid: np.ndarray, test: np.ndarray
) -> dict[str, float]:
    """From the scores of these rows, each a mean over the classes. None unless the data has a rare class."""
    if not dataset.has_rare_class:
        return {}
    from sklearn.metrics import roc_auc_score

    measures: dict[str, float] = {}
    for name, scores, y in [("valid", valid, dataset.valid.y), ("test", test, dataset.test.y)]:
        present, ranks = np.unique(y), shares(model, scores)
        if len(present) > 1 and np.isfinite(ranks).all():
            auc = np.mean([roc_auc_score(y == label, ranks[:, label]) for label in present])
            missed = np.mean([np.mean(scores[y == label].argmax(1) != label) for label in present])
            measures |= {f"{name}_rank_error": 100 * (1 - auc), f"{name}_balanced_error": 100 * missed}
    return {name: float(value) for name, value in measures.items()}
