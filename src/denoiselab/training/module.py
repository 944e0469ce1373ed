"""What the Lightning modules share: epochs, curves, and members that end early."""

import gc
import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor

from denoiselab.cohort import CohortSGD, Matrix, Model, Noise
from denoiselab.settings.revisions import is_built_in
from denoiselab.training.batches import Block, Rows
from denoiselab.training.outcome import Point
from denoiselab.training.precision import products_dtype
from denoiselab.training.steps import Steps
from denoiselab.training.trainer_options import check_trainer


class CohortTraining(pl.LightningModule):
    """One phase of training. A batch is a `Block` of minibatches, or one `(x, y)` from any DataLoader.

    Lightning's `global_step` counts batches. What is logged is the mean over the members; `curves` has each.
    """

    sums_over_batch = True  # paper A's rates are per example

    def __init__(self, model: Model, epochs: int, rate: str, precision: str = "auto") -> None:
        super().__init__()
        self.automatic_optimization = False
        self.model: Any = model
        self.members, self.epochs, self.precision = model.members, epochs, precision
        self.rate = self.members.each(rate)
        self.epoch = 0  # completed
        self.curves: list[list[Point]] = [[] for _ in self.members.seeds]
        self.ends: list[str | None] = [None] * len(self.members)  # "diverged" or "stopped"
        self.active = list(range(len(self.members)))  # the members that the steps still compute
        self.compiles = False
        self.between_steps: Callable[[], None] = lambda: None  # called every few minibatches
        self._steps: Steps | None = None

    def costs(self, x: Tensor, y: Tensor, noise: Noise) -> dict[str, Tensor]:
        """(members, batch) each. "loss" is minimised; all of them become curves."""
        raise NotImplementedError

    def configure_optimizers(self) -> CohortSGD:
        return CohortSGD(self.model, self.rate)

    @property
    def finished(self) -> bool:
        return self.epoch >= self.epochs or all(self.ends)

    @property
    def products(self) -> torch.dtype:
        return products_dtype(self.precision, self.members, self.device)

    def setup(self, stage: str) -> None:
        check_trainer(self.trainer, self.model)

    def on_train_start(self) -> None:
        self._drop_steps()  # an interrupted fit leaves its own, whose graphs point to memory that has moved
        if self.device.type == "cuda":
            gc.collect()  # a discarded module's graph, destroyed later, would free the workspace of ours
        self.model.zero_grad()
        self._use_precision(self.products)

    def on_train_end(self) -> None:
        self._drop_steps()
        self._use_precision(self.members.dtype)

    def on_train_epoch_start(self) -> None:
        """Members that have ended leave. Where that means compiling again, half must be ready to go."""
        staying = [member for member in self.active if not self.ends[member]]
        most = len(self.active) // 2 if self.compiles else len(self.active) - 1
        # A user's class may hold its members in tensors or lists that we cannot find and cut.
        ours = all(
            is_built_in(type(part).__module__) for part in self.model.modules() if isinstance(part, Model)
        )
        if ours and 0 < len(staying) <= most:
            self.active = staying
            self._drop_steps()

    def training_step(self, batch: Block | Tensor | Sequence[Tensor], batch_idx: int) -> None:
        if not isinstance(batch, Block):
            x, y = self.with_member_axis(batch)
            rows = Rows(x.to(self.products), y[0])
            batch = Block(rows, torch.arange(len(rows), device=self.device)[None], len(rows))
        if self._steps is None:
            self._steps = Steps(self, batch)
        steps, optimizer = self._steps, self.optimizers()
        assert not isinstance(optimizer, list)
        optimizer.step(lambda: steps.through(batch, batch_idx))

    def with_member_axis(self, batch: Tensor | Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """A DataLoader's x, (x,) or (x, y), as (1, rows, features) and (1, rows)."""
        x, *labels = [batch] if isinstance(batch, Tensor) else batch
        y = labels[0].long() if labels else torch.zeros(len(x), dtype=torch.long, device=x.device)
        return x.reshape(1, y.numel(), -1), y.reshape(1, -1)

    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        # Not left to the epoch's end, since validation and callbacks come before that hook.
        if self.trainer.is_last_batch or batch_idx + 1 == self.trainer.num_training_batches:
            self.close_epoch()

    def close_epoch(self) -> None:
        assert self._steps is not None
        self.epoch += 1
        means = self._steps.take_means()
        self.record(means)
        loss = sum(means["loss"]) / len(self.active)
        self.log("train_loss", loss, prog_bar=True, on_step=False, on_epoch=True, batch_size=1)

    def record(self, measures: Mapping[str, Sequence[float]]) -> None:
        """Add a point to the curves of the members that are still training, or find them diverged.

        A measure has a value for each active member.
        """
        now = time.time()
        for place, member in enumerate(self.active):
            if self.ends[member]:
                continue
            values = {f"{self.members.phase}/{name}": values[place] for name, values in measures.items()}
            if all(map(math.isfinite, values.values())):
                self.curves[member] += [Point(name, self.epoch, value, now) for name, value in values.items()]
            else:
                self.end(member, "diverged")

    def end(self, member: int, why: str) -> None:
        """Nothing more of it is kept, and it leaves the cohort before the next epoch."""
        self.ends[member] = why
        if all(self.ends):
            self.trainer.should_stop = True

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        curves = [[tuple(point) for point in points] for points in self.curves]
        checkpoint["cohort"] = {"epoch": self.epoch, "ends": list(self.ends), "curves": curves}
        checkpoint["cohort"] |= {"active": self.active, "compiles": self.compiles}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        saved = checkpoint["cohort"]
        self.epoch, self.ends = saved["epoch"], saved["ends"]
        self.active, self.compiles = saved.get("active", self.active), saved.get("compiles", False)
        self.curves = [[Point(*point) for point in points] for points in saved["curves"]]

    def _drop_steps(self) -> None:
        if self._steps:  # they refer to each other, so the graphs' memory would wait for the collector
            self._steps.prepared.clear()
        self._steps = None

    def _use_precision(self, products: torch.dtype) -> None:
        for matrix in self.model.modules():
            if isinstance(matrix, Matrix):
                matrix.use_precision(products)
