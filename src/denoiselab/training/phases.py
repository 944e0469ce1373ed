"""The Lightning modules, one for each phase of the papers' training."""

from copy import deepcopy
from typing import Any

import torch
from torch import Tensor

from denoiselab.cohort import ClippedSGD, CohortSGD, Noise
from denoiselab.models.base import GreedyModule
from denoiselab.models.dgsn import DGSN
from denoiselab.models.dgsn_plus import DGSNPlus
from denoiselab.models.stack import Encoder, Stack
from denoiselab.training.batches import Block
from denoiselab.training.module import CohortTraining
from denoiselab.training.supervised import SupervisedTraining, Tally

NO_LABEL = -1
UNLABELLED_PER_LABEL = 3  # in a dGSN's epoch, which repeats the labelled rows if there are too few
SURE_ABOVE = 0.9  # the score from which dGSN-plus takes its own prediction for a row's label


class Pretraining(CohortTraining):
    """One greedy module learns, without labels, from the inputs or from the codes of the layer below."""

    def __init__(self, module: GreedyModule, precision: str = "auto") -> None:
        super().__init__(module, module.members.shared("pretrain_epochs"), "pretrain_lr", precision)
        self.l1 = self.members.each("l1")

    def costs(self, x: Tensor, y: Tensor, noise: Noise) -> dict[str, Tensor]:
        return {"loss": self.model.cost(x, noise)}

    def configure_optimizers(self) -> CohortSGD:
        return CohortSGD(self.model, self.rate, l1=self.l1)

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        """A block knows all training rows, and a DataLoader's batch its own."""
        on_the_data = self.members.phase in ("pretrain1", "train")  # higher layers have decoder_bias
        untrained = self.epoch == batch_idx == 0 and not self.model.c.any()
        if untrained and on_the_data and self.members.shared("input_bias") == "mean":
            x = batch.rows.x if isinstance(batch, Block) else self.with_member_axis(batch)[0]
            ones = x.sum(1, keepdim=True, dtype=self.model.c.dtype)
            self.model.c.detach().copy_(((ones + 0.5) / (x.shape[1] + 1)).logit())


class GlobalFineTuning(CohortTraining):
    """A whole stack of autoencoders learns to reconstruct its input."""

    def __init__(self, encoder: Encoder, precision: str = "auto") -> None:
        super().__init__(encoder, encoder.members.shared("global_epochs"), "global_lr", precision)

    def costs(self, x: Tensor, y: Tensor, noise: Noise) -> dict[str, Tensor]:
        return {"loss": self.model.cost(x, noise)}


class FineTuning(SupervisedTraining):
    """A stack learns the labels, without corruption, and stops early on validation error."""

    def __init__(self, stack: Stack, precision: str = "auto") -> None:
        super().__init__(stack, precision, patience=stack.members.shared("patience"))

    def costs(self, x: Tensor, y: Tensor, noise: Noise) -> dict[str, Tensor]:
        scores = self.model.scores(x)
        return {"loss": self.model.loss(scores, y), "error": 100.0 * (scores.argmax(2) != y)}


class DGSNTraining(SupervisedTraining):
    """Paper B's hybrid objective. It has no patience: a dGSN sits near chance while lambda is high."""

    sums_over_batch = False

    def __init__(self, network: DGSN, precision: str = "auto") -> None:
        if isinstance(network, DGSNPlus) != isinstance(self, DGSNPlusTraining):
            raise TypeError("A dgsn trains in DGSNTraining, and a dgsn-plus in DGSNPlusTraining.")
        super().__init__(network, precision)
        self.momentum = self.members.each("momentum")
        self.lambda_ = self.members.each("lambda_end")
        self.labelled_share = 1.0  # of an epoch's rows

    def training_rows(self, x: Tensor, y: Tensor, unlabelled: Tensor) -> tuple[Tensor, Tensor]:
        if not len(unlabelled):
            return x, y
        repeats = max(1, len(unlabelled) // (UNLABELLED_PER_LABEL * len(x)))
        labels = torch.cat([*[y] * repeats, y.new_full([len(unlabelled)], NO_LABEL)])
        self.labelled_share = repeats * len(x) / len(labels)
        return torch.cat([*[x] * repeats, unlabelled]), labels

    def targets(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """A class for every row, and its weight in the class cost: each step must do the same work."""
        return y.clamp(min=0), (y != NO_LABEL).to(self.members.dtype) / self.labelled_share

    def costs(self, x: Tensor, y: Tensor, noise: Noise) -> dict[str, Tensor]:
        if self.labelled_share == 1:
            generative, discriminative = self.model.costs(x, y, noise)
        else:
            classes, weights = self.targets(x, y)
            generative, unweighted = self.model.costs(x, classes, noise)
            discriminative = weights * unweighted
        loss = self.model.hybrid(generative, discriminative, self.lambda_[:, 0])
        return {"loss": loss, "generative_loss": generative, "discriminative_loss": discriminative}

    def configure_optimizers(self) -> CohortSGD:
        return CohortSGD(self.model, self.rate, momentum=self.momentum)

    def on_train_epoch_start(self) -> None:
        super().on_train_epoch_start()
        rates = self.model.rates(self.epoch)
        self.rate.copy_(self.members.vector(rates))
        self.lambda_.copy_(self.members.vector(self.model.lambdas(self.epoch)))
        self.trainer.optimizers[0].param_groups[0]["lr"] = sum(rates) / len(rates)

    def close_epoch(self) -> None:
        lambdas = self.model.lambdas(self.epoch)
        super().close_epoch()
        self.record({"lambda": [lambdas[member] for member in self.active]})


class DGSNPlusTraining(DGSNTraining):
    """It centres the input and clips the gradients. It validates an average of the epochs' weights."""

    def __init__(self, network: DGSNPlus, precision: str = "auto") -> None:
        super().__init__(network, precision)
        self.clip = self.members.each("clip")
        self.pseudo_label_weight = self.members.each("pseudo_label_weight")
        self.guesses = bool(self.pseudo_label_weight.any())
        self.average = deepcopy(network)
        self._tally = Tally(self.average)

    @property
    def judged(self) -> DGSNPlus:
        return self.average

    def targets(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Under noise, an unlabelled row should get the class that the network is sure of without noise."""
        classes, weights = super().targets(x, y)
        if not self.guesses:
            return classes, weights
        with torch.no_grad():
            confidence, guess = self.model.scores(x).max(2)
        guessed = (y == NO_LABEL) & (confidence > SURE_ABOVE)
        return torch.where(guessed, guess, classes), weights + guessed * self.pseudo_label_weight[:, 0]

    def configure_optimizers(self) -> CohortSGD:
        return ClippedSGD(self.model, self.rate, self.momentum, self.clip)

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        """A block knows all training rows, and a DataLoader's batch its own. A network is centred once."""
        if self.epoch == batch_idx == 0 and not self.model.input_mean.any():
            x = batch.rows.x if isinstance(batch, Block) else self.with_member_axis(batch)[0]
            self.model.centre_on(x)
            self.average.centre_on(x)

    def close_epoch(self) -> None:
        self._move_average()
        super().close_epoch()

    def on_train_end(self) -> None:
        if self._steps and self._steps.rows:  # stopped within an epoch
            self._move_average()
        super().on_train_end()

    @torch.no_grad()
    def _move_average(self) -> None:
        steps = self.members.vector(self.model.averaging_steps(self.epoch)).to(self.device)
        for average, parameter in zip(self.average.parameters(), self.model.parameters()):
            average.lerp_(parameter, steps)

    def restore_best(self) -> None:
        super().restore_best()
        self.model.load_state_dict(self.average.state_dict())
