"""Data that stays on the device, and the blocks of minibatches that Lightning takes for its batches."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor

from denoiselab.cohort import Members

BLOCK_STEPS = 1000  # Lightning's millisecond for each of its batches is spread over this many minibatches
SCORING_ROWS = 500  # rows scored at a time, which bounds the memory of validation and testing


@dataclass(frozen=True)
class Rows:
    """x is (sources, rows, features): one source, or the codes of each of several lower layers."""

    x: Tensor
    y: Tensor  # (rows,)
    source: Tensor | None = None  # (members,): which source each member reads

    def __len__(self) -> int:
        return self.x.shape[1]

    def take(self, index: Tensor) -> tuple[Tensor, Tensor]:
        """The rows at `index` (steps, members or 1, batch), with their labels."""
        y = self.y[index.contiguous()]
        if self.source is not None:
            index = index + len(self) * self.source[:, None]
        return self.x.flatten(0, 1).index_select(0, index.flatten()).unflatten(0, index.shape), y


@dataclass(frozen=True)
class Block:
    """Consecutive minibatches of one epoch."""

    rows: Rows
    order: Tensor  # (members or 1, rows in this block)
    batch_size: int

    def of_members(self, members: Tensor) -> "Block":
        rows = self.rows if self.rows.source is None else replace(self.rows, source=self.rows.source[members])
        return Block(rows, self.order if len(self.order) == 1 else self.order[members], self.batch_size)

    def chunks(self, most_steps: int) -> Iterator[Tensor]:
        """`order` as (steps, members or 1, batch). A last, shorter minibatch is a chunk of its own."""
        whole = self.order.shape[1] // self.batch_size * self.batch_size
        if whole:
            yield from (
                self.order[:, :whole].unflatten(1, (-1, self.batch_size)).transpose(0, 1).split(most_steps)
            )
        if whole < self.order.shape[1]:
            yield self.order[None, :, whole:]


class Slices:
    """Rows in their own order, a few hundred at a time, as (1, rows, features) and (1, rows)."""

    def __init__(self, x: Tensor, y: Tensor) -> None:
        self.slices = list(zip(x[None].split(SCORING_ROWS, 1), y[None].split(SCORING_ROWS, 1)))

    def __len__(self) -> int:
        return len(self.slices)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        return iter(self.slices)


class CohortData(pl.LightningDataModule):
    """Every training row is used once in each epoch, in an order that depends on the seed and the epoch."""

    def __init__(self, members: Members, train: Rows, valid: tuple[Tensor, Tensor] | None = None) -> None:
        super().__init__()
        self.members, self.train, self.valid = members, train, valid
        self.batch_size: int = members.shared("batch_size")
        if valid:  # Lightning takes the method's presence as a promise of validation rows
            self.val_dataloader = lambda: Slices(*valid)  # type: ignore[method-assign]

    def train_dataloader(self) -> "_Epoch":
        return _Epoch(self)

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        return batch

    def blocks(self, epoch: int) -> list[Block]:
        members = self.members
        generators = [members.generator(seed, "order", epoch) for seed in members.distinct_seeds]
        order = torch.stack(
            [torch.randperm(len(self.train), generator=generator) for generator in generators]
        )
        order = (order if len(order) == 1 else order[members.seed_index]).to(self.train.x.device)
        parts = order.split(BLOCK_STEPS * self.batch_size, 1)
        return [Block(self.train, part, self.batch_size) for part in parts]


class _Epoch:
    def __init__(self, data: CohortData) -> None:
        self.data = data

    def __len__(self) -> int:
        return -(-len(self.data.train) // (BLOCK_STEPS * self.data.batch_size))

    def __iter__(self) -> Iterator[Block]:
        # A generator, so that the epoch is read only when a block is due, after a checkpoint is restored.
        assert self.data.trainer is not None
        module: Any = self.data.trainer.lightning_module
        yield from self.data.blocks(module.epoch)
