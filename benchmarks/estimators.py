"""The estimators with their default settings, beside a scaled MLPClassifier, in 5-fold cross-validation.

    python benchmarks/estimators.py [SEED [DATA ...]]

The seed shuffles the folds and starts every model. The defaults were chosen on seeds from 100 up.
"""

import sys
import time
import warnings

from sklearn import datasets
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from denoiselab import DGSNClassifier, StackClassifier


def main(seed: int, names: list[str]) -> None:
    warnings.filterwarnings("ignore", module="sklearn.neural_network")  # it stops at its 200 epochs
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    estimators = {
        "MLPClassifier": make_pipeline(StandardScaler(), MLPClassifier(random_state=seed)),
        "DGSNClassifier": DGSNClassifier(random_state=seed),
        **{f"StackClassifier {m}": StackClassifier(m, random_state=seed) for m in ("daic", "da", "rbm")},
    }
    print("Accuracy in percent (CPU seconds for each fold)", *names, sep=" | ")
    for label, estimator in estimators.items():
        cells = []
        for name in names:
            X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
            start = time.process_time()
            accuracy = cross_val_score(estimator, X, y, cv=folds, error_score="raise").mean()
            cells.append(f"{100 * accuracy:.1f} ({(time.process_time() - start) / 5:.1f} s)")
        print(label, *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1, sys.argv[2:] or ["wine", "breast_cancer", "digits"])
