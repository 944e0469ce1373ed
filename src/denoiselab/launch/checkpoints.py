"""The context in which a job trains: stages in the workspace, checkpoints and live curves in its folder."""

import os
import time
from collections import defaultdict, deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.accelerators import CUDAAccelerator
from pytorch_lightning.callbacks import LambdaCallback
from pytorch_lightning.plugins.io import TorchCheckpointIO

from denoiselab.launch.jobs import Job
from denoiselab.launch.signals import Stopped, stop
from denoiselab.launch.wording import counted
from denoiselab.settings.trial import Trial
from denoiselab.training.context import Context, Phase
from denoiselab.training.outcome import Point, Stage
from denoiselab.workspace import atomic

_REPORT_SECONDS = 1.0
_REPORT_SHARE = 0.01  # of the time, at most, goes into writing the live curves


class JobContext(Context):
    def __init__(
        self,
        device: str,
        job: Job,
        trial: Trial,
        on_progress: Callable[[], None],
        pass_turn: Callable[[], None] | None,
    ) -> None:
        super().__init__(device)
        self.workspace, self.job, self._on_progress = job.workspace, job, on_progress
        self._pass_turn = pass_turn
        self._epochs = _epochs_by_phase(trial)
        self._earlier_curves: dict[str, list[Point]] = {}
        self._saved_at = self._epoch_began = time.monotonic()
        self._next_report = self._saved_at + _REPORT_SECONDS
        self._first_epoch = True
        self._epoch_seconds: deque[float] = deque(maxlen=10)  # the latest: only some of them validate

    def stages_to_train(self, phase: str, stages: list[str]) -> list[str]:
        missing = self.job.missing(stages)
        noted = self.job.folder / f"{phase}.members"
        before = noted.read_text().split() if noted.exists() else []
        if missing and set(missing) <= set(before) <= set(stages):
            return before
        with self.workspace.writing():
            self.job.checkpoint(phase).unlink(missing_ok=True)
            if missing:
                atomic.write_file(noted, "\n".join(missing).encode())
        return missing

    def save_stage(self, name: str, stage: Stage) -> None:
        if self.job.missing([name]):
            self.workspace.save_stage(name, stage, replace=self.job.spec.retrain)

    def load_stage(self, name: str) -> Stage:
        return self.workspace.load_stage(name)

    def fit(self, phase: Phase) -> None:
        if stop.signal or self.job.spec.time_left() < 0:
            raise Stopped
        checkpoint = self.job.checkpoint(phase.name)
        resumes = checkpoint.exists()
        origin = ", from its checkpoint" if resumes else ""
        print(f"{phase.name}: {counted(len(phase.trials), 'member')}{origin}")
        hooks = LambdaCallback(
            on_train_start=_on_train_start,
            on_train_epoch_end=lambda trainer, _: self.end_epoch(trainer, phase),
        )
        trainer = self.trainer(phase, callbacks=[hooks], default_root_dir=self.job.folder)
        trainer.strategy.checkpoint_io = _AtomicCheckpoints()
        if self._pass_turn:
            phase.module.between_steps = self._pass_turn
            if self.device.type == "cuda":
                trainer.strategy.accelerator = _SharedGPU()
        self._epoch_began, self._first_epoch = time.monotonic(), True
        self._epoch_seconds.clear()
        trainer.fit(phase.module, datamodule=phase.data, ckpt_path=checkpoint if resumes else None)
        self._earlier_curves = self._curves(phase)

    def end_epoch(self, trainer: pl.Trainer, phase: Phase) -> None:
        now, spec, finished = time.monotonic(), self.job.spec, phase.module.finished
        self._epoch_seconds.append(now - self._epoch_began)
        self._epoch_began = now
        epochs_left = spec.time_left() / max(self._epoch_seconds)  # in the budget
        if self._first_epoch:  # it may have compiled the step, so it says little about later ones
            self._epoch_seconds.clear()
            self._first_epoch = False
        stopping = bool(stop.signal) or (epochs_left < 1 and not finished)
        # The worker is killed if the next epoch, or the scoring after the last one, overruns the budget.
        at_risk = epochs_left < 3 or (finished and spec.deadline is not None)
        if stopping or at_risk or now - self._saved_at >= spec.checkpoint_seconds:
            with self.workspace.writing():
                trainer.save_checkpoint(self.job.checkpoint(phase.name), weights_only=False)
            self._saved_at = time.monotonic()
        if stopping or now >= self._next_report:
            self._report_progress(phase, trainer.current_epoch + 1)
        if stopping:
            print(f"{phase.name}: saved after epoch {trainer.current_epoch + 1}")
            raise Stopped
        self._on_progress()

    def _report_progress(self, phase: Phase, epoch: int) -> None:
        start = time.monotonic()
        before = list(self._epochs.values())[: list(self._epochs).index(phase.name)]
        with self.workspace.writing():
            self.job.save_curves(self._curves(phase))
            self.job.update(progress=(sum(before) + epoch) / sum(self._epochs.values()))
        self._next_report = start + max(_REPORT_SECONDS, (time.monotonic() - start) / _REPORT_SHARE)

    def _curves(self, phase: Phase) -> dict[str, list[Point]]:
        curves = defaultdict(list, self._earlier_curves)
        for trials, points in zip(phase.trials, phase.module.curves):
            curves.update({trial: curves[trial] + points for trial in trials})
        return curves


def _epochs_by_phase(trial: Trial) -> dict[str, int]:
    settings = dict(trial.model)
    layers = range(1, len(trial.stages) + 1)
    epochs = {f"pretrain{layer}": settings["pretrain_epochs"] for layer in layers}
    return epochs | {"global": settings.get("global_epochs", 0), "train": settings.get("epochs", 0)}


def _on_train_start(trainer: pl.Trainer, module: pl.LightningModule) -> None:
    stop.install()  # Lightning's own handler would leave in mid-epoch, unsaved and with status 0
    if module.finished:  # resumed after the epoch that ended it early
        trainer.should_stop = True


class _SharedGPU(CUDAAccelerator):
    """Around a fit, Lightning's own frees cuBLAS's workspaces, which other cohorts' graphs still use."""

    def setup(self, trainer: pl.Trainer) -> None:
        pass

    def teardown(self) -> None:
        pass


class _AtomicCheckpoints(TorchCheckpointIO):
    """Lightning's own writer keeps a second copy in memory, and goes through the system's /tmp."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        draft = Path(f"{path}.draft")
        try:
            with draft.open("wb") as file:
                torch.save(checkpoint, file)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        except RuntimeError as error:  # torch hides a full disk behind an error of its own
            raise error.__context__ if isinstance(error.__context__, OSError) else error from None
        finally:
            draft.unlink(missing_ok=True)

    def load_checkpoint(self, path: Any, *args: Any, **options: Any) -> dict[str, Any]:
        """Tensors and plain values only: the workspace may be a copy of someone else's."""
        return torch.load(path, map_location="cpu", weights_only=True)
