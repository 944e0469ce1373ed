"""What the Lightning modules share: the walk through a block of minibatches, the curves, and divergence."""

import math
import time
from collections.abc import Mapping, Sequence
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor

from denoiselab.cohort import CohortSGD, Matrix, Model, Noise, NoiseSource, Replayed
from denoiselab.training.data import Block, Rows
from denoiselab.training.outcome import Point
from denoiselab.training.precision import products_dtype
from denoiselab.training.trainer_options import check_trainer

CHUNK = 2**22  # numbers, of inputs and noise together, prepared at a time for one seed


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
        self.seed_index = torch.nn.Buffer(torch.tensor(self.members.seed_index), persistent=False)
        self.epoch = 0  # completed
        self.curves: list[list[Point]] = [[] for _ in self.members.seeds]
        self.ends: list[str | None] = [None] * len(self.members)  # "diverged" or "stopped"
        self._walk: _Walk | None = None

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
        self._round_matrices(self.products)

    def on_train_end(self) -> None:
        if self._walk:  # it is in a cycle, so its graphs' memory would wait for the collector
            self._walk.replayed.graphs.clear()
        self._walk = None
        self._round_matrices(self.members.dtype)

    def training_step(self, batch: Block | Tensor | Sequence[Tensor], batch_idx: int) -> None:
        if not isinstance(batch, Block):
            x, y = self.with_member_axis(batch)
            rows = Rows(x.to(self.products), y[0])
            batch = Block(rows, torch.arange(len(rows), device=self.device)[None], len(rows))
        if self._walk is None:
            self._walk = _Walk(self, batch)
        walk, optimizer = self._walk, self.optimizers()
        assert not isinstance(optimizer, list)
        optimizer.step(lambda: walk.through(batch, batch_idx))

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
        assert self._walk is not None
        self.epoch += 1
        means = self._walk.take_means()
        self.record(means)
        loss = sum(means["loss"]) / len(self.members)
        self.log("train_loss", loss, prog_bar=True, on_step=False, on_epoch=True, batch_size=1)

    def record(self, measures: Mapping[str, Sequence[float]]) -> None:
        """Add a point to the curves of the members that are still training, or find them diverged."""
        now = time.time()
        for member, curves in enumerate(self.curves):
            if self.ends[member]:
                continue
            values = {f"{self.members.phase}/{name}": values[member] for name, values in measures.items()}
            if all(map(math.isfinite, values.values())):
                curves += [Point(name, self.epoch, value, now) for name, value in values.items()]
            else:
                self.end(member, "diverged")

    def end(self, member: int, why: str) -> None:
        """Its weights go on changing with the others', but nothing more of it is kept."""
        self.ends[member] = why
        if all(self.ends):
            self.trainer.should_stop = True

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        curves = [[tuple(point) for point in points] for points in self.curves]
        checkpoint["cohort"] = {"epoch": self.epoch, "ends": list(self.ends), "curves": curves}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        saved = checkpoint["cohort"]
        self.epoch, self.ends = saved["epoch"], saved["ends"]
        self.curves = [[Point(*point) for point in points] for points in saved["curves"]]

    def _round_matrices(self, dtype: torch.dtype) -> None:
        for matrix in self.model.modules():
            if isinstance(matrix, Matrix):
                matrix.rounded = None if dtype == matrix.weight.dtype else matrix.weight.detach().to(dtype)


class _Walk:
    """The training step, and the loop that feeds it. It lives for one fit, as its graphs do."""

    def __init__(self, module: CohortTraining, first: Block) -> None:
        self.module = module
        self.optimizer: Any = module.trainer.optimizers[0]
        x, y = first.rows.take(first.order[None, :, :1])
        self.noise = NoiseSource(module.members, x[0])
        with torch.no_grad():
            self.names = list(module.costs(x[0], y[0], self.noise.rehearsal))
        self.totals = module.rate.new_zeros(len(self.names), len(module.members))
        self.rows = 0
        self.numbers_per_row = x.shape[-1] + self.noise.per_row
        self.replayed = Replayed(self.step)

    def step(self, x: Tensor, y: Tensor, *drawn: Tensor) -> None:
        module, rows = self.module, x.shape[1]
        if len(module.members.distinct_seeds) > 1:
            drawn = tuple(tensor.index_select(0, module.seed_index) for tensor in drawn)
        costs = module.costs(x, y, Noise(dict(zip(self.noise.requests, drawn))))
        loss = costs["loss"]  # summed over the members, so each gets the gradient of its own
        loss.backward(torch.full_like(loss, 1 if module.sums_over_batch else 1 / rows))
        self.optimizer.update(rows)
        self.totals += torch.stack([cost.detach() for cost in costs.values()]).sum(2)

    @torch.enable_grad()
    def through(self, block: Block, position: int) -> None:
        most_steps = max(1, CHUNK // (block.batch_size * self.numbers_per_row))
        for chunk, index in enumerate(block.chunks(most_steps)):
            steps, _, rows = index.shape
            drawn = self.noise.draw((self.module.epoch, position, chunk), steps, rows)
            for inputs in zip(*block.rows.take(index), *drawn):
                self.replayed(*inputs)
            self.rows += steps * rows

    def take_means(self) -> dict[str, list[float]]:
        means = dict(zip(self.names, (self.totals / self.rows).tolist()))
        self.totals.zero_()
        self.rows = 0
        return means
