"""Train one model on arrays, with the sweeps' engine, and leave the process as it was."""

import logging
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch

from denoiselab.data import Split
from denoiselab.estimators.predictor import Predictor
from denoiselab.settings.data import UserData
from denoiselab.settings.model import ModelSettings
from denoiselab.settings.trial import Trial
from denoiselab.training.context import Context, Phase
from denoiselab.training.networks import History, train_networks

# A trial names its data, but this one is never saved or looked up.
_ARRAYS = UserData.model_validate({"name": "arrays", "_target_": "fit"})
_CHATTY = [
    "lightning_fabric.utilities.rank_zero",
    "pytorch_lightning.accelerators.cuda",
    "pytorch_lightning.utilities.rank_zero",
]


def fit(
    settings: ModelSettings,
    train: Split,
    valid: Split | None,
    classes: int,
    seed: int,
    precision: Any,
    device: str,
    unlabelled: np.ndarray | None = None,
) -> tuple[Predictor, History]:
    """Without `valid` rows it is unsupervised: a stack's layers are pre-trained, and its softmax is not."""
    trial = Trial(settings, _ARRAYS, seed, precision, data_checksum="")
    with torch.inference_mode(False):
        context = _QuietContext(device, valid is not None)
        trained = train_networks([trial], train, valid, classes, context, unlabelled)
    predictor = Predictor(settings, trained.model.weights_of(0), precision, train.x.shape[1], classes)
    return predictor, trained.histories[0]


class _QuietContext(Context):
    """Lightning takes the process for its own: it talks, and turns Ctrl-C and SIGTERM into a plain exit."""

    def __init__(self, device: str, supervised: bool) -> None:
        super().__init__(device)
        self.supervised = supervised

    def fit(self, phase: Phase) -> None:
        if phase.name == "train" and not self.supervised:
            return
        handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
        undo = pl.callbacks.LambdaCallback(on_train_start=lambda *_: _restore(handlers))
        with _silenced():
            trainer = self.trainer(phase, callbacks=[undo])
            try:
                trainer.fit(phase.module, datamodule=phase.data)
            except SystemExit as exit:
                if isinstance(exit.__context__, KeyboardInterrupt):
                    raise exit.__context__ from None
                raise
            finally:
                _restore(handlers)


def _restore(handlers: dict[signal.Signals, Any]) -> None:
    if threading.current_thread() is threading.main_thread():
        for number, handler in handlers.items():
            if handler is not None:  # None: it was not set from Python
                signal.signal(number, handler)


@contextmanager
def _silenced() -> Iterator[None]:
    def of_another_thread(record: logging.LogRecord) -> bool:
        return record.thread != thread

    thread, loggers = threading.get_ident(), list(map(logging.getLogger, _CHATTY))
    for logger in loggers:
        logger.addFilter(of_another_thread)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
            yield
    finally:
        for logger in loggers:
            logger.removeFilter(of_another_thread)
