"""Training with labels: each member keeps the weights of its best epoch on the validation rows."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from denoiselab.models.base import Classifier
from denoiselab.training.module import CohortTraining


class Best(NamedTuple):
    """Ordered as epochs are chosen: by error, then by loss, then the earlier one."""

    error: float = math.inf
    loss: float = math.inf
    epoch: int = 0


class Tally:
    """Errors and losses of each member over some rows."""

    def __init__(self, model: Classifier) -> None:
        self.model, self.rows = model, 0
        self.predictions: list[Tensor] = []
        self.totals: list[Tensor] = []

    def add(self, x: Tensor, y: Tensor) -> None:
        scores = self.model.scores(x)
        self.predictions.append(scores.argmax(2))
        wrong, loss = self.predictions[-1] != y, self.model.loss(scores, y)
        self.totals.append(torch.stack([wrong.sum(1).to(loss.dtype), loss.sum(1)]))
        self.rows += y.shape[1]

    def means(self) -> tuple[list[float], list[float]]:
        """Errors in percent, and losses."""
        wrong, loss = torch.stack(self.totals).cpu().double().sum(0).tolist()
        return [100 * count / self.rows for count in wrong], [total / self.rows for total in loss]

    def predicted(self) -> Tensor:  # -> (members, rows)
        return torch.cat(self.predictions, 1)

    def single_class(self) -> list[bool]:
        predicted = self.predicted()
        return (predicted == predicted[:, :1]).all(1).tolist()


class SupervisedTraining(CohortTraining):
    def __init__(self, model: Classifier, precision: str = "auto", patience: float = math.inf) -> None:
        super().__init__(model, model.members.shared("epochs"), "lr", precision)
        self.patience = patience
        self.validate_every: int = self.members.shared("validate_every")
        self.best = [Best()] * len(self.members)
        self.single_class = [False] * len(self.members)  # at each member's last validation
        self._snapshots: dict[str, Tensor] = {}
        self._tally = Tally(model)

    @property
    def judged(self) -> Classifier:
        """The model that is validated, kept and asked for predictions."""
        return self.model

    def training_rows(self, x: Tensor, y: Tensor, unlabelled: Tensor) -> tuple[Tensor, Tensor]:
        """The rows of an epoch, and their labels. Only some costs can learn from the `unlabelled` ones."""
        return x, y

    def forward(self, x: Tensor) -> Tensor:
        """Class scores: (rows, classes) from a cohort of one, else (members, rows, classes)."""
        return self.judged.scores(self.with_member_axis(x)[0].to(self.members.dtype)).squeeze(0)

    def predict_step(self, batch: Tensor | Sequence[Tensor]) -> Tensor:
        return self(batch if isinstance(batch, Tensor) else batch[0])

    def validation_step(self, batch: Sequence[Tensor]) -> None:
        x, y = self.with_member_axis(batch)
        if not self._fitting:
            self._tally.add(x.to(self.members.dtype), y)
        elif (self.epochs - self.epoch) % self.validate_every == 0:
            assert self._steps is not None
            with self._steps.subset.alone():
                self._tally.add(x.to(self.products), y)

    def test_step(self, batch: Sequence[Tensor]) -> None:
        self.validation_step(batch)

    def on_validation_epoch_end(self) -> None:
        tally = self._log_tally("valid")
        if tally.rows and self._fitting:
            self._judge(tally)

    def on_test_epoch_end(self) -> None:
        self._log_tally("test")

    @torch.no_grad()
    def restore_best(self) -> None:
        """Give each member the weights of its best epoch, if it has had one."""
        for name, parameter in self.judged.named_parameters():
            for member, best in enumerate(self.best):
                if best.epoch:
                    parameter[member] = self._snapshots[name][member]

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        best = [tuple(best) for best in self.best]
        checkpoint["cohort"] |= {
            "best": best,
            "single_class": self.single_class,
            "snapshots": self._snapshots,
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        saved = checkpoint["cohort"]
        self.best = [Best(*best) for best in saved["best"]]
        self.single_class, self._snapshots = saved["single_class"], saved["snapshots"]

    @property
    def _fitting(self) -> bool:
        return self.trainer.state.fn == "fit" and not self.trainer.sanity_checking

    def _log_tally(self, split: str) -> Tally:
        tally, self._tally = self._tally, Tally(self.judged)
        if tally.rows:
            for name, values in zip(("error", "loss"), tally.means()):
                self.log(f"{split}_{name}", sum(values) / len(values), prog_bar=name == "error")
        return tally

    def _judge(self, tally: Tally) -> None:
        errors, losses = tally.means()
        self.record({"valid_error": errors, "valid_loss": losses})
        for member, error, loss, single_class in zip(self.active, errors, losses, tally.single_class()):
            if self.ends[member]:
                continue
            self.single_class[member] = single_class
            result = Best(error, loss, self.epoch)
            if result < self.best[member]:
                self.best[member] = result
                self._keep(member)
            elif self.epoch - self.best[member].epoch >= self.patience:
                self.end(member, "stopped")

    def _keep(self, member: int) -> None:
        for name, parameter in self.judged.named_parameters():
            if name not in self._snapshots:
                self._snapshots[name] = torch.zeros_like(parameter)
            self._snapshots[name] = self._snapshots[name].to(parameter.device)  # a checkpoint's is on the CPU
            self._snapshots[name][member] = parameter.detach()[member]
