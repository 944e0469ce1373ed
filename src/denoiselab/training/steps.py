"""The training step, and the loop that feeds it minibatches and noise."""

from collections.abc import Callable
from typing import TYPE_CHECKING, cast

import torch
from torch import Tensor

from denoiselab.cohort import CohortSGD, Matrix, Noise, NoiseSource
from denoiselab.cohort.compiling import compiled, is_worth_compiling
from denoiselab.cohort.graph import replayed
from denoiselab.cohort.state import Subset, member_tensors
from denoiselab.training.batches import Block

if TYPE_CHECKING:
    from denoiselab.training.module import CohortTraining

CHUNK = 2**22  # numbers, of inputs and noise together, prepared at a time for one seed
# What else an uncompiled step costs, as FLOPs that would take as long.
_FOR_EACH_STEP, _FOR_EACH_WEIGHT = 3e8, 200


class Steps:
    """For the members that are active when it is made. It lives for one fit at most, as its graphs do."""

    def __init__(self, module: "CohortTraining", first: Block) -> None:
        self.module, members = module, module.members
        self.optimizer = cast(CohortSGD, module.trainer.optimizers[0])
        self.rows = 0
        self.prepared: dict[int | None, Callable[..., None]] = {}  # steps by their rows, and the write

        x, y = first.rows.take(first.order[None, :, :1])
        seeds = [members.seeds[member] for member in module.active]
        self.noise = NoiseSource(members, x[0], seeds)
        self.seed_index = torch.tensor([self.noise.seeds.index(seed) for seed in seeds], device=x.device)
        with torch.enable_grad():  # a rehearsal on one row tells the costs' names, the noise and the work
            costs = module.costs(x[0], y[0], self.noise.rehearsal)
            costs["loss"].sum().backward()
        self.names, self.numbers_per_row = list(costs), x.shape[-1] + self.noise.per_row
        self.batch_size = min(first.batch_size, len(first.rows))
        many_steps = len(first.rows) > 2 * self.batch_size  # a DataLoader's batch is a block of one
        self.held_steps = self.optimizer.hold_updates(self.batch_size) if many_steps else 0
        work = module.epochs * len(first.rows) / self.batch_size * self._work_of_a_step()
        module.compiles = x.dtype == torch.bfloat16 and is_worth_compiling(work, x.device)

        self.totals = module.rate.new_zeros(len(members), 1, len(self.names))
        self.state = member_tensors(module, len(members), [*self.optimizer.tensors(), self.totals])
        self.subset = Subset(self.state, module.active)

    def step(self, x: Tensor, y: Tensor, *drawn: Tensor) -> None:
        module, rows = self.module, x.shape[1]
        if len(self.noise.seeds) > 1:
            drawn = tuple(tensor.index_select(0, self.seed_index) for tensor in drawn)
        costs = module.costs(x, y, Noise(dict(zip(self.noise.requests, drawn))))
        loss = costs["loss"]  # summed over the members, so each gets the gradient of its own
        loss.backward(torch.full_like(loss, 1 if module.sums_over_batch else 1 / rows))
        self.optimizer.update(rows)
        self.totals.add_(torch.stack([cost.detach().sum(1, True) for cost in costs.values()], 2))

    @torch.enable_grad()
    def through(self, block: Block, position: int) -> None:
        if not self.subset.whole:
            block = block.of_members(self.subset.index)
        most_steps = max(1, CHUNK // (block.batch_size * self.numbers_per_row))
        held = 0
        with self.subset.alone():
            for chunk, index in enumerate(block.chunks(most_steps)):
                steps, _, rows = index.shape
                drawn = self.noise.draw((self.module.epoch, position, chunk), steps, rows)
                for inputs in zip(*block.rows.take(index), *drawn):
                    self._run(self.step, inputs)
                    held += 1
                    if held == self.held_steps:
                        self._run(self.optimizer.write_held)
                        held = 0
                self.rows += steps * rows
                self.module.between_steps()
            if held and self.held_steps:
                self._run(self.optimizer.write_held)

    def take_means(self) -> dict[str, list[float]]:
        """Of each cost since the last call, for each active member."""
        means = dict(zip(self.names, (self.totals[self.subset.index, 0].T / self.rows).tolist()))
        self.totals.zero_()
        self.rows = 0
        return means

    def _run(self, step: Callable[..., None], inputs: tuple[Tensor, ...] = ()) -> None:
        rows = inputs[0].shape[1] if inputs else None
        if rows not in self.prepared:
            if self.module.compiles and rows in (self.batch_size, None):  # not a short last minibatch
                step = compiled(step, inputs, self.state)
            self.prepared[rows] = replayed(step, inputs, self.totals.device)
        self.prepared[rows](*inputs)

    def _work_of_a_step(self) -> float:
        """In FLOPs, from the rehearsal's uses of each matrix. It clears the rehearsal's gradients."""
        work = _FOR_EACH_STEP
        for matrix in self.module.model.modules():
            if isinstance(matrix, Matrix):
                work += matrix.weight.numel() * (6 * self.batch_size * len(matrix.uses) + _FOR_EACH_WEIGHT)
                matrix.uses.clear()
        self.module.model.zero_grad()
        return work
