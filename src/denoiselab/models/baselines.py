"""What a network has to beat on a table. scikit-learn fits them, and their weights are plain arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import log_softmax

Weights = Mapping[str, np.ndarray]
_NODE_FIELDS = ("feature_idx", "num_threshold", "left", "right", "is_leaf", "value")


class Baseline:
    """A class's logit is its bias, plus a linear term or the leaves of its trees."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights

    @classmethod
    def fit(cls, settings: Mapping[str, Any], x: np.ndarray, y: np.ndarray) -> "Baseline":
        classes, counts = np.unique(y, return_counts=True)
        if settings["method"] == "majority" or len(classes) == 1:
            return cls({"classes": classes, "bias": np.log(counts)})
        fit = _logistic if settings["method"] == "logistic" else _boosting
        return cls({"classes": classes, **fit(settings, x, y)})

    def scores(self, x: np.ndarray, classes: int) -> np.ndarray:
        """(rows, classes): log probabilities."""
        weights = self.weights
        logits = np.tile(weights["bias"], (len(x), 1))
        if "matrix" in weights:
            logits += x @ weights["matrix"]
        for (_, output), root in np.ndenumerate(weights.get("roots", np.zeros((0, 0)))):
            logits[:, output] += self._leaves(x, root)
        if logits.shape[1] < len(weights["classes"]):  # of two classes, only the second has a logit
            logits = np.pad(logits, ((0, 0), (1, 0)))
        scores = np.full((len(x), classes), -np.inf)
        scores[:, weights["classes"]] = log_softmax(logits, 1)
        return scores

    def _leaves(self, x: np.ndarray, root: int) -> np.ndarray:
        feature, threshold, left, right, is_leaf, value = (self.weights[name] for name in _NODE_FIELDS)
        nodes, rows = np.full(len(x), root), np.arange(len(x))
        for _ in range(len(value)):  # no path is longer, unless the weights are damaged
            if not len(rows := rows[is_leaf[nodes[rows]] == 0]):
                break
            at = nodes[rows]
            nodes[rows] = root + np.where(x[rows, feature[at]] <= threshold[at], left[at], right[at])
        return value[nodes]


def _logistic(settings: Mapping[str, Any], x: np.ndarray, y: np.ndarray) -> Weights:
    """On standardised features. One that is only ever 0 or 1 keeps its scale, or a rare one would be huge."""
    from sklearn.linear_model import LogisticRegression

    x = x.astype(np.float64)
    mean, spread = x.mean(0), x.std(0)
    spread[((x == 0) | (x == 1)).all(0) | (spread < 1e-6)] = 1
    fitted = LogisticRegression(C=settings["C"], max_iter=1000).fit((x - mean) / spread, y)
    matrix = (fitted.coef_ / spread).T
    return {"matrix": matrix, "bias": fitted.intercept_ - mean @ matrix}


def _boosting(settings: Mapping[str, Any], x: np.ndarray, y: np.ndarray) -> Weights:
    """scikit-learn has no public way to its trees; a test holds these arrays to its predictions."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    fitted = HistGradientBoostingClassifier(
        learning_rate=settings["lr"],
        max_iter=settings["trees"],
        max_leaf_nodes=settings["leaves"],
        early_stopping="auto" if np.bincount(y)[y].min() > 1 else False,  # its split needs two of a class
        random_state=0,
    ).fit(x, y)
    trees = [tree.nodes for of_a_round in fitted._predictors for tree in of_a_round]
    nodes, roots = np.concatenate(trees), np.cumsum([0, *map(len, trees[:-1])])
    weights = {name: nodes[name].copy() for name in _NODE_FIELDS}
    return weights | {"roots": roots.reshape(fitted.n_iter_, -1), "bias": fitted._baseline_prediction.ravel()}
