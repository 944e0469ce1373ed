"""The options of a user's Trainer that the modules would otherwise ignore in silence."""

import warnings

import pytorch_lightning as pl
from pytorch_lightning import callbacks

from denoiselab.cohort import Model

# They set the optimiser's `lr`, or freeze or replace weights, and the cohort's update sees none of that.
_CALLBACKS = (
    callbacks.BaseFinetuning,
    callbacks.LearningRateFinder,
    callbacks.ModelPruning,
    callbacks.StochasticWeightAveraging,
)


def check_trainer(trainer: pl.Trainer, model: Model) -> None:
    """Lightning itself refuses gradient clipping and accumulation, since the optimisation is manual."""
    if trainer.world_size > 1:
        raise ValueError("A cohort trains on one device: use Trainer(devices=1, num_nodes=1).")
    if trainer.precision != "32-true":
        raise ValueError("Leave the Trainer's precision alone, and give this module its own `precision`.")
    if trainer.state.fn != "fit":
        return
    if trainer.val_check_interval != 1.0 or isinstance(trainer.val_check_interval, int):
        raise ValueError("Validation belongs to the end of an epoch: leave val_check_interval alone.")
    for callback in trainer.callbacks:  # type: ignore[attr-defined]
        if isinstance(callback, _CALLBACKS):
            raise ValueError(
                f"{type(callback).__name__} cannot work here: each member takes its rate from its settings,"
                " and the matrices are updated without autograd's gradients. Remove it."
            )
    if not all(parameter.requires_grad for parameter in model.parameters()):
        raise ValueError("Parameters cannot be frozen. To train one layer alone, give it to `Pretraining`.")
    _warn_of_a_cut_schedule(trainer, model)


def _warn_of_a_cut_schedule(trainer: pl.Trainer, model: Model) -> None:
    """No refusal, since the rest may follow from a checkpoint."""
    settings = model.members.settings
    annealed = any(member.get("lambda_schedule") == "annealed" for member in settings)
    if not annealed or trainer.fast_dev_run:  # type: ignore[attr-defined]
        return
    epochs = model.members.shared("epochs")
    if 0 < (trainer.max_epochs or 0) < epochs:
        warnings.warn(
            f"The Trainer stops after {trainer.max_epochs} epochs, but lambda anneals over {epochs}, and a"
            f" dGSN is near chance while it is high. Build the model with epochs={trainer.max_epochs}.",
            stacklevel=2,
        )
