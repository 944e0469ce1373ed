"""Greedy pre-training, layer by layer. Trials that agree up to a layer share its stage."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from denoiselab.cohort import Members
from denoiselab.models.base import GreedyModule
from denoiselab.settings.trial import Trial
from denoiselab.training.batches import SCORING_ROWS, CohortData, Rows
from denoiselab.training.build import members_of, model_class
from denoiselab.training.context import Context, Phase
from denoiselab.training.outcome import Stage
from denoiselab.training.phases import Pretraining
from denoiselab.training.precision import products_dtype


def pretrain(trials: Sequence[Trial], x: Tensor, context: Context) -> None:
    """Leave every stage of these trials with the context."""
    for layer in range(len(trials[0].stages)):
        name = f"pretrain{layer + 1}"
        owners = {trial.stages[layer]: trial for trial in trials}
        stages = context.stages_to_train(name, list(owners))
        if not stages:
            continue
        chosen = [owners[stage] for stage in stages]
        products = products_dtype(trials[0].precision, _members(chosen, layer), context.device)
        rows = _inputs_of_layer(chosen, layer, x.to(products), context)
        module = _module(chosen, layer, rows.x.shape[2])
        if layer and module.members.shared("decoder_bias") == "copy":
            below = [context.load_stage(trial.stages[layer - 1]).weights["b"] for trial in chosen]
            module.c.detach().copy_(torch.from_numpy(np.stack(below)))
        training = Pretraining(module, trials[0].precision)
        waiting = [[trial.id for trial in trials if trial.stages[layer] == stage] for stage in stages]
        context.fit(Phase(name, training, CohortData(module.members, rows), waiting))
        for member, stage in enumerate(stages):
            weights = module.weights_of(member)
            if training.ends[member]:  # so that whatever is built on it diverges too
                weights = {name: np.full_like(value, np.nan) for name, value in weights.items()}
            context.save_stage(stage, Stage(weights, training.curves[member]))


def _members(trials: Sequence[Trial], layer: int) -> Members:
    settings, seeds = [trial.model for trial in trials], [trial.seed for trial in trials]
    return members_of(settings, seeds, f"pretrain{layer + 1}", trials[0].precision)


def _module(trials: Sequence[Trial], layer: int, inputs: int) -> GreedyModule:
    return model_class(trials[0].model)(_members(trials, layer), inputs)


@torch.no_grad()
def _inputs_of_layer(trials: Sequence[Trial], layer: int, x: Tensor, context: Context) -> Rows:
    """The clean codes of the layer below, computed once for each distinct stage there."""
    no_labels = torch.zeros(len(x), dtype=torch.long, device=x.device)
    if layer == 0:
        return Rows(x[None], no_labels)
    parents = {trial.stages[layer - 1]: trial for trial in trials}
    below: list[GreedyModule] = []
    for lower in range(layer):
        below.append(_module(list(parents.values()), lower, below[-1].width if below else x.shape[1]))
        below[-1].load_weights(
            [context.load_stage(trial.stages[lower]).weights for trial in parents.values()]
        )
        below[-1].to(x.device)
    codes = x.new_empty(len(parents), len(x), below[-1].width)
    for out, rows in zip(codes.split(SCORING_ROWS, 1), x[None].split(SCORING_ROWS, 1)):
        for module in below:
            rows = module.encode(rows)
        out.copy_(rows)
    source = [list(parents).index(trial.stages[layer - 1]) for trial in trials]
    return Rows(codes, no_labels, torch.tensor(source, device=x.device))
