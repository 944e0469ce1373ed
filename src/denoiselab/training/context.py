"""Where a cohort trains. This context keeps everything in memory; a sweep's worker brings one that saves."""

from dataclasses import dataclass
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment

from denoiselab.training.batches import CohortData
from denoiselab.training.module import CohortTraining
from denoiselab.training.outcome import Stage


@dataclass
class Phase:
    """One Lightning fit. The module's checkpoint holds all of its state, its curves included."""

    name: str  # pretrain1, pretrain2, ..., global or train
    module: CohortTraining
    data: CohortData
    trials: list[list[str]]  # for each member, the ids of the trials that wait for it


class Context:
    def __init__(self, device: str = "auto") -> None:
        if device == "auto":
            device = "cuda" if torch.cuda.is_available() else "cpu"
        self.device = torch.device(device)
        self._stages: dict[str, Stage] = {}

    def trainer(self, phase: Phase, **options: Any) -> pl.Trainer:
        return pl.Trainer(
            accelerator=self.device.type,
            devices=[self.device.index or 0] if self.device.type == "cuda" else 1,
            max_epochs=phase.module.epochs,
            plugins=[LightningEnvironment()],  # or Lightning would requeue and resume Slurm jobs by itself
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            num_sanity_val_steps=0,
            limit_val_batches=None if phase.data.valid else 0,
            **options,
        )

    def fit(self, phase: Phase) -> None:
        self.trainer(phase).fit(phase.module, datamodule=phase.data)

    def stages_to_train(self, phase: str, stages: list[str]) -> list[str]:
        """Which of these stages become the members of this phase. A resumed job must answer as before."""
        return [stage for stage in stages if stage not in self._stages]

    def save_stage(self, name: str, stage: Stage) -> None:
        self._stages.setdefault(name, stage)

    def load_stage(self, name: str) -> Stage:
        return self._stages[name]
