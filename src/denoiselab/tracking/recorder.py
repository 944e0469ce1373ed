"""Brings one trial's run up to date. Each step starts from what the store holds, so any may be repeated."""

import math
import time
from typing import TYPE_CHECKING

from denoiselab.tracking import runs
from denoiselab.tracking.runs import Run, Wanted
from denoiselab.tracking.stores import Store
from denoiselab.training.outcome import Point
from denoiselab.workspace.folders import Workspace

if TYPE_CHECKING:
    from mlflow import entities

_POINTS_A_BATCH, _PARAMETERS_A_BATCH, _LONGEST_VALUE = 1000, 100, 5000  # MLflow's limits


class Recorder:
    def __init__(self, workspace: Workspace, store: Store) -> None:
        self.workspace, self.store, self.api = workspace, store, store.api
        self.own = workspace.id()

    def write(self, wanted: Wanted, curves: list[Point]) -> tuple[str, str] | None:
        """Returns the ids of the trial's experiment and run, if it has one."""
        found = self.store.find(wanted.trial, wanted.experiment)
        chosen = self._choose(found, wanted)
        for run in found:
            if run != chosen and run.active and run.workspace == self.own:
                self._close(run)
                self._tag(run.id, {"status": "replaced"})
                self.api.delete_run(run.id)
        if chosen and not chosen.active:
            return chosen.experiment, chosen.id
        if not chosen and wanted.status == "interrupted" and not curves:
            return None  # it never started
        entity = self.api.get_run(chosen.id) if chosen else self._create(wanted, curves)
        self._update(entity, wanted, curves)
        return entity.info.experiment_id, entity.info.run_id

    def abandon(self, trial: str) -> None:
        """Closes the run of a trial that has no folder, and that no job accounts for."""
        for run in self.store.find(trial, None):
            if run.active and run.workspace == self.own and self._close(run):
                self._tag(run.id, {"status": "interrupted"})

    def _choose(self, found: list[Run], wanted: Wanted) -> Run | None:
        """The run of this very training, whoever recorded it; else the one that we opened for the trial."""
        ended = wanted.tags.get("ended")
        found = sorted((run for run in found if run.status != "replaced"), key=lambda run: not run.active)
        same = [run for run in found if run.ended == ended]
        opened = [run for run in found if not run.ended and run.workspace == self.own]
        # A run that the user deleted before the trial's end holds no result: only a new state revives it.
        return next(iter(same + [run for run in opened if run.active or run.status == wanted.status]), None)

    def _create(self, wanted: Wanted, curves: list[Point]) -> "entities.Run":
        from mlflow.entities import RunTag

        start = min([wanted.start or time.time(), *(point.time for point in curves)])
        # Created with its tags in one transaction, so that it is found again after a kill. MLflow opens it.
        tags = {"trial": wanted.trial, "workspace": self.own, "status": "running"}
        if "ended" in wanted.tags:
            tags["ended"] = wanted.tags["ended"]
        experiment = self.store.experiment_for(wanted.experiment)
        return self.api.create_run(
            experiment,
            "denoiselab",
            _milliseconds(start),
            [RunTag(*tag) for tag in tags.items()],
            wanted.name,
        )

    def _update(self, run: "entities.Run", wanted: Wanted, curves: list[Point]) -> None:
        from mlflow.entities import Metric, Param
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        id = run.info.run_id
        if "ended" in wanted.tags and "ended" not in run.data.tags:
            # Before the figures, so that another training of the trial never takes this run for its own.
            self._tag(id, {"ended": wanted.tags["ended"]})
        settings = {runs.key(name): str(value)[:_LONGEST_VALUE] for name, value in wanted.settings.items()}
        parameters = [Param(*item) for item in settings.items() if item[0] not in run.data.params]
        for first in range(0, len(parameters), _PARAMETERS_A_BATCH):
            self.api.log_batch(id, [], parameters[first : first + _PARAMETERS_A_BATCH], [])

        logged = {metric.key: metric.step for metric in run.data.to_proto().metrics}
        metrics = [  # MLflow would store infinity as 1.8e308
            Metric(curve, value if math.isfinite(value) else math.nan, _milliseconds(when), epoch)
            for curve, epoch, value, when in runs.points(wanted, curves, logged)
        ]
        for first in range(0, len(metrics), _POINTS_A_BATCH):
            self.api.log_batch(id, metrics[first : first + _POINTS_A_BATCH], [], [])

        tags = wanted.tags | {"pictures": ",".join(name.removesuffix(".png") for name in wanted.pictures)}
        if tags["pictures"] != run.data.tags.get("pictures", ""):
            artifacts = get_artifact_repository(run.info.artifact_uri, tracking_uri=self.store.uri)
            for name in wanted.pictures:
                artifacts.log_artifact(str(self.workspace.folder(wanted.trial) / name))

        # The status comes after the figures, so that a run never looks finished without them.
        if (run.info.status, run.info.run_name) != (runs.STATUSES[wanted.status], wanted.name):
            # A short trial may have ended by the time that its run was opened as queued.
            end = wanted.end and max(wanted.end, run.info.start_time / 1000)
            self._set_status(id, wanted.status, end, wanted.name)
        tags = {name: value[:_LONGEST_VALUE] for name, value in tags.items()}
        self._tag(id, {name: value for name, value in tags.items() if value != run.data.tags.get(name, "")})

    def _tag(self, run: str, tags: dict[str, str]) -> None:
        from mlflow.entities import RunTag

        if tags:
            self.api.log_batch(run, [], [], [RunTag(*tag) for tag in tags.items()])

    def _close(self, run: Run) -> bool:
        """False if it was closed already."""
        is_open = self.api.get_run(run.id).info.status in ("RUNNING", "SCHEDULED")
        if is_open:
            self._set_status(run.id, "interrupted")
        return is_open

    def _set_status(self, run: str, status: str, end: float | None = None, name: str | None = None) -> None:
        from mlflow.entities import RunStatus

        ended = None if status in runs.OPEN else _milliseconds(end or time.time())
        self.api.update_run_info(run, RunStatus.from_string(runs.STATUSES[status]), ended, name)


def _milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
