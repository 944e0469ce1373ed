"""Denoising autoencoders with interdependent codes, and discriminative generative stochastic networks.

A command takes the packages in this order: `sweep` plans trials, `launch` hands them to workers, `training`
fits their `models`, `workspace` saves each as a folder, and `report` turns the folders into the page.
`tracking` copies the folders to MLflow.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from denoiselab.estimators.loading import load_trial
    from denoiselab.estimators.scikit import CodeTransformer, DGSNClassifier, StackClassifier
    from denoiselab.training.phases import (
        DGSNPlusTraining,
        DGSNTraining,
        FineTuning,
        GlobalFineTuning,
        Pretraining,
    )
    from denoiselab.training.standalone import build_model

# Each is imported when it is first used: the command line must not wait for PyTorch.
_HOMES = {
    "CodeTransformer": "estimators.scikit",
    "DGSNClassifier": "estimators.scikit",
    "StackClassifier": "estimators.scikit",
    "load_trial": "estimators.loading",
    "DGSNPlusTraining": "training.phases",
    "DGSNTraining": "training.phases",
    "FineTuning": "training.phases",
    "GlobalFineTuning": "training.phases",
    "Pretraining": "training.phases",
    "build_model": "training.standalone",
}

__all__ = [
    "CodeTransformer",
    "DGSNClassifier",
    "DGSNPlusTraining",
    "DGSNTraining",
    "FineTuning",
    "GlobalFineTuning",
    "Pretraining",
    "StackClassifier",
    "build_model",
    "load_trial",
]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
