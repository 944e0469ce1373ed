"""Take a cohort through the phases of its family. Nothing here is given the test rows."""

import math
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from denoiselab.data import Split
from denoiselab.models.base import Classifier, GreedyModule
from denoiselab.models.dgsn import DGSN
from denoiselab.models.probe import Probe
from denoiselab.models.rbm import RBM
from denoiselab.models.stack import PRETRAINED, Stack
from denoiselab.settings.trial import Trial
from denoiselab.training import phases
from denoiselab.training.batches import CohortData, Rows, Slices
from denoiselab.training.build import classifier, members_of
from denoiselab.training.context import Context, Phase
from denoiselab.training.greedy import pretrain
from denoiselab.training.module import CohortTraining
from denoiselab.training.outcome import Point
from denoiselab.training.precision import products_dtype


@dataclass
class History:
    """How one member's training went."""

    curves: list[Point] = field(default_factory=list)
    diverged_in: str | None = None  # the phase
    best_epoch: int | None = None
    single_class: bool = False  # at its last validation


@dataclass
class Trained:
    model: Classifier  # on the context's device, with each member's best weights
    histories: list[History]
    products: torch.dtype
    pretrained: list[GreedyModule] = field(default_factory=list)  # fine-tuning ruins a stack's own decoders

    @property
    def denoiser(self) -> DGSN | GreedyModule | None:
        if isinstance(self.model, Probe):
            return self.model.module
        return self.model if isinstance(self.model, DGSN) else next(iter(self.pretrained), None)

    def weights_of(self, member: int) -> dict[str, np.ndarray]:
        weights = self.model.weights_of(member)
        for number, layer in enumerate(self.pretrained):
            weights |= {f"{PRETRAINED}{number}.{name}": w for name, w in layer.weights_of(member).items()}
        return weights


def on_device(split: Split, device: torch.device, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    return torch.from_numpy(split.x).to(device, dtype), torch.from_numpy(split.y).to(device)


def train_networks(
    trials: Sequence[Trial],
    train: Split,
    valid: Split | None,
    classes: int,
    context: Context,
    unlabelled: np.ndarray | None = None,
) -> Trained:
    """Without validation rows, the last epoch's weights are kept. Phases that need no label take all rows."""
    settings, precision = [trial.model for trial in trials], trials[0].precision
    seeds = [trial.seed for trial in trials]
    members = members_of(settings, seeds, "train", precision)
    products = products_dtype(precision, members, context.device)
    x, y = on_device(train, context.device, members.dtype)
    all_x = x
    if unlabelled is not None and len(unlabelled):
        all_x = torch.cat([x, torch.from_numpy(unlabelled).to(x)])
    histories = [History() for _ in trials]

    def fit(
        training: CohortTraining, x: Tensor, y: Tensor, valid: tuple[Tensor, Tensor] | None = None
    ) -> None:
        dtype = products_dtype(precision, training.members, context.device)
        data = CohortData(training.members, Rows(x[None].to(dtype), y), valid)
        context.fit(Phase(training.members.phase, training, data, [[trial.id] for trial in trials]))
        for history, curves, end in zip(histories, training.curves, training.ends):
            history.curves += curves
            if end == "diverged" and not history.diverged_in:
                history.diverged_in = training.members.phase

    pretrain(trials, all_x, context)
    model: Any = classifier(settings[0], members, x.shape[1], classes)
    _load_stages(trials, model, histories, context)
    if isinstance(model, Probe):
        model.to(context.device).fit_read_out(Slices(x, y))
        return Trained(model, histories, products)
    pretrained = []
    if isinstance(model, Stack) and trials[0].stages:
        # The first layer reconstructs, and a DBN samples with all.
        pretrained = deepcopy(model.layers if type(model.layers[0]) is RBM else model.layers[:1])
    if getattr(settings[0], "global_epochs", 0):
        model.encoder.members = members_of(settings, seeds, "global", precision)
        fit(phases.GlobalFineTuning(model.encoder, precision), all_x, y.new_zeros(len(all_x)))
    training = getattr(phases, settings[0].lightning_module)(model, precision)
    rows, labels = training.training_rows(x, y, all_x[len(x) :])
    fit(training, rows, labels, on_device(valid, context.device, products) if valid else None)
    training.to(context.device)  # Lightning leaves it on the CPU
    training.restore_best()
    for history, best, single_class in zip(histories, training.best, training.single_class):
        history.best_epoch = best.epoch if math.isfinite(best.error) else None
        history.single_class = single_class
    return Trained(model, histories, products, pretrained)


def _load_stages(trials: Sequence[Trial], model: Any, histories: list[History], context: Context) -> None:
    for layer in range(len(trials[0].stages)):
        loaded = {name: context.load_stage(name) for name in {trial.stages[layer] for trial in trials}}
        stages = [loaded[trial.stages[layer]] for trial in trials]
        model.layers[layer].load_weights([stage.weights for stage in stages])
        for history, stage in zip(histories, stages):
            history.curves += stage.curves
            if not history.diverged_in and not all(np.isfinite(w).all() for w in stage.weights.values()):
                history.diverged_in = f"pretrain{layer + 1}"
