"""Train a cohort, then measure each trial. Only here, after all training and choosing, are test rows read."""

import math
import time
from collections.abc import Sequence

import numpy as np
import torch

from denoiselab.data import Dataset
from denoiselab.data.dataset import SPLITS
from denoiselab.models.probe import Probe, mean_off_diagonal
from denoiselab.settings.trial import Trial
from denoiselab.training.baselines import train_baselines
from denoiselab.training.batches import Slices
from denoiselab.training.context import Context
from denoiselab.training.failures import collapse_message, dead_share, divergence_message, silent_classes
from denoiselab.training.filling import fill_errors
from denoiselab.training.laterals import lateral_measures, strongest_links
from denoiselab.training.networks import Trained, on_device, train_networks
from denoiselab.training.outcome import Outcome
from denoiselab.training.pictures import pictures_of, sample_inputs
from denoiselab.training.precision import precision_name
from denoiselab.training.rare_classes import rare_class_measures
from denoiselab.training.supervised import Tally


def train_cohort(trials: Sequence[Trial], dataset: Dataset, context: Context) -> list[Outcome]:
    """The trials must have one shape."""
    started = time.monotonic()
    first = trials[0]
    if first.data.folds:
        dataset = dataset.fold(first.seed % first.data.folds, first.data.folds)
    if first.data.labelled_rows:
        dataset = dataset.with_few_labels(first.data.labelled_rows, first.seed)
    if first.model.family == "baseline":
        outcomes = train_baselines(trials, dataset)
    elif first.model.family == "svm":
        outcomes = _assess_svms(trials, dataset)
    else:
        unlabelled = dataset.unlabelled if first.data.unlabelled == "use" else None
        trained = train_networks(trials, *dataset.for_training(), len(dataset.classes), context, unlabelled)
        outcomes = _assess(trials, trained, dataset, context.device)
    inputs = sample_inputs(dataset)
    for outcome in outcomes:
        outcome.seconds = (time.monotonic() - started) / len(trials)
        outcome.pictures |= inputs
    return outcomes


@torch.no_grad()
def _assess(
    trials: Sequence[Trial], trained: Trained, dataset: Dataset, device: torch.device
) -> list[Outcome]:
    """In the weights' own precision, so that the saved weights give these figures on any device."""
    model = trained.model
    rows = {name: Slices(*on_device(getattr(dataset, name), device, model.members.dtype)) for name in SPLITS}
    tallies = {name: Tally(model) for name in SPLITS}
    measures: dict[str, list[float]] = {}
    for name, tally in tallies.items():
        for x, y in rows[name]:
            tally.add(x, y)
        measures[f"{name}_error"] = tally.means()[0]
    measures["valid_loss"] = tallies["valid"].means()[1]
    if denoiser := trained.denoiser:
        measures["valid_fill_error"] = fill_errors(denoiser.to(device), dataset, device)
    links, dead = None, [0.0] * len(trials)
    if isinstance(model, Probe):
        dead = dead_share(model.module.encode(next(iter(rows["valid"]))[0])).tolist()
        correlations = {name: model.correlations(rows[name]) for name in ("valid", "test")}
        measures |= {
            f"{name}_correlation": mean_off_diagonal(c.abs()).tolist() for name, c in correlations.items()
        }
        if links := strongest_links(model.module, next(iter(rows["valid"]))[0]):
            measures |= lateral_measures(model.module, links, correlations["valid"])
    pictures = pictures_of(model, dataset, links)
    train, valid, predictions = (tallies[name].predicted().cpu().numpy() for name in SPLITS)
    ranked = ("valid", "test") if dataset.has_rare_class else ()
    scores = [torch.cat([model.scores(x) for x, _ in rows[name]], 1).cpu().numpy() for name in ranked]
    device_name = torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"
    outcomes = []
    for member, (trial, history) in enumerate(zip(trials, trained.histories)):
        outcome = Outcome(
            "finished", {}, 0, device_name, precision_name(trained.products), curves=history.curves
        )
        finite = math.isfinite(measures["valid_loss"][member])
        if finite and (history.best_epoch or not history.diverged_in):
            outcome.measures = {name: v[member] for name, v in measures.items() if math.isfinite(v[member])}
            if scores:
                outcome.measures |= rare_class_measures(trial.model, dataset, *(s[member] for s in scores))
            outcome.best_epoch, outcome.predictions = history.best_epoch, predictions[member]
            outcome.weights, outcome.pictures = trained.weights_of(member), pictures[member]
        if history.diverged_in or not finite:
            outcome.status = "diverged"
            outcome.message = divergence_message(history.diverged_in or "train", history.curves)
        elif dead[member] > 0.5:  # dead units correlate with nothing, so they would win figure 7
            outcome.status = "collapsed"
            outcome.message = f"{dead[member]:.0%} of its code units are dead. Lower model.pretrain_lr."
        else:
            _check_for_collapse(trial, outcome, dataset, train[member], valid[member], history.single_class)
        outcomes.append(outcome)
    return outcomes


def _assess_svms(trials: Sequence[Trial], dataset: Dataset) -> list[Outcome]:
    from denoiselab.training.svms import train_svms  # scikit-learn is slow to import

    outcomes, predicted = train_svms(trials, dataset)
    for trial, outcome, train, valid in zip(trials, outcomes, predicted["train"], predicted["valid"]):
        _check_for_collapse(trial, outcome, dataset, train, valid)
    return outcomes


def _check_for_collapse(
    trial: Trial, outcome: Outcome, dataset: Dataset, train: np.ndarray, valid: np.ndarray, late: bool = False
) -> None:
    """`train` and `valid` are the predictions. `late`: it came to predict one class after its best epoch."""
    single_class = bool((late or not np.ptp(valid)) and np.ptp(dataset.valid.y))
    single_class &= not dataset.has_rare_class  # its scores may still rank the rows well
    labels = np.concatenate([dataset.train.y, dataset.valid.y])
    silent = silent_classes(np.concatenate([train, valid]), labels, len(dataset.classes))
    if single_class or silent:
        names = [dataset.classes[index] for index in silent]
        outcome.status, outcome.message = "collapsed", collapse_message(trial.model, single_class, names)
