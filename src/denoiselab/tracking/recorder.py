"""Brings one trial's run up to date. Each step starts from what the store holds, so any may be repeated."""

import json
import math
import time
from collections import defaultdict
from functools import cached_property
from typing import TYPE_CHECKING

from denoiselab.tracking import runs
from denoiselab.tracking.naming import LONGEST_VALUE, listed, manifest_file
from denoiselab.tracking.runs import RunContent
from denoiselab.tracking.store import Store
from denoiselab.training.outcome import Point
from denoiselab.workspace import Workspace
from denoiselab.workspace.privacy import shareable

if TYPE_CHECKING:
    from mlflow.entities import Run


class Recorder:
    def __init__(self, workspace: Workspace, store: Store, in_bulk: bool) -> None:
        """`in_bulk` reads all runs at once, which is quicker than a search for each of many trials."""
        self.workspace, self.store, self.client = workspace, store, store.client
        self.own, self.in_bulk = workspace.id(), in_bulk

    def write(self, content: RunContent, curves: list[Point]) -> "Run | None":
        """Returns the trial's run. A trial that was interrupted before it started gets none."""
        found = self._runs_of(content.trial)
        run = self._choose(found, content)
        for other in found:
            if other is not run and self._is_ours(other):
                self._close(other, "replaced")
                self.client.delete_run(other.info.run_id)
        if run is None:
            if content.status == "interrupted" and not curves:
                return None
            run = self._create(content, curves)
        if _is_active(run):
            self._update(run, content, curves)
        return run

    def abandon(self, trial: str) -> None:
        """Closes the run of a trial that has no folder, and that no job accounts for."""
        for run in self._runs_of(trial):
            if self._is_ours(run) and _is_open(run):
                self._close(run, "interrupted")

    def _runs_of(self, trial: str) -> list["Run"]:
        return self._all_runs[trial] if self.in_bulk else self.store.search(f"tags.trial = '{trial}'")

    @cached_property
    def _all_runs(self) -> dict[str, list["Run"]]:
        by_trial = defaultdict(list)
        for run in self.store.search("tags.trial LIKE '%'"):
            by_trial[run.data.tags["trial"]].append(run)
        return by_trial

    def _choose(self, found: list["Run"], content: RunContent) -> "Run | None":
        """The run of this very training, whoever recorded it; else the one that we opened for the trial."""
        same, opened = [], []
        for run in sorted(found, key=_is_active, reverse=True):
            ended, status, workspace = map(run.data.tags.get, ("ended", "status", "workspace"))
            if ended and ended == content.tags.get("ended") and status != "replaced":
                same.append(run)
            # A run that the user deleted before the trial's end holds no result. A new status gets a new run.
            elif not ended and workspace == self.own and (_is_active(run) or status == content.status):
                opened.append(run)
        return next(iter(same + opened), None)

    def _create(self, content: RunContent, curves: list[Point]) -> "Run":
        start = min([content.start or time.time(), *(point.time for point in curves)])
        # Created with these tags in one transaction, so that it is found again after a kill.
        tags = {"trial": content.trial, "workspace": self.own, "status": "running"}
        if "ended" in content.tags:
            tags["ended"] = content.tags["ended"]
        experiment = self.store.experiment_id(content.experiment)
        return self.client.create_run(experiment, _milliseconds(start), tags, content.name)

    def _update(self, run: "Run", content: RunContent, curves: list[Point]) -> None:
        from mlflow.entities import Metric, Param, RunTag

        id, old_tags = run.info.run_id, run.data.tags
        if "ended" in content.tags and "ended" not in old_tags:
            # Before the figures, so that another training of the trial never takes this run for its own.
            self.client.set_tag(id, "ended", content.tags["ended"])
        parameters = [Param(*item) for item in content.parameters.items() if item[0] not in run.data.params]
        last_steps = {metric.key: metric.step for metric in run.data.to_proto().metrics}
        metrics = [  # MLflow would store infinity as 1.8e308
            Metric(name, value if math.isfinite(value) else math.nan, _milliseconds(when), epoch)
            for name, epoch, value, when in runs.new_points(content, curves, last_steps)
        ]
        self.client.log_batch(id, metrics, parameters, synchronous=True)
        tags = content.tags | self._upload(run, content)

        # The status comes after the figures, so that a run never looks finished without them.
        status = runs.STATUSES[content.status]
        if status != run.info.status and content.status not in runs.OPEN:
            # A short trial may have ended by the time that its run was opened as queued.
            end = max(_milliseconds(content.end or time.time()), run.info.start_time)
            self.client.set_terminated(id, status, end)
        if content.name != run.info.run_name or (status != run.info.status and content.status in runs.OPEN):
            self.client.update_run(id, status, content.name)
        tags = {name: value[:LONGEST_VALUE] for name, value in tags.items()}
        changed = [RunTag(name, value) for name, value in tags.items() if value != old_tags.get(name, "")]
        self.client.log_batch(id, tags=changed, synchronous=True)

    def _upload(self, run: "Run", content: RunContent) -> dict[str, str]:
        """Returns the tags that list the artifacts. A colleague who shares the run may have added some."""
        id, old_tags, tags = run.info.run_id, run.data.tags, {}
        for tag, names, suffix in (("pictures", content.pictures, ".png"), ("files", content.files, "")):
            there, here = listed(old_tags, tag), {name.removesuffix(suffix) for name in names}
            for name in sorted(here - there):
                self.client.log_artifact(id, str(self.workspace.folder(content.trial) / f"{name}{suffix}"))
            tags[tag] = ",".join(sorted(here | there))
        for tag, manifest in content.manifests.items():
            tags[tag] = max(content.tags[tag], old_tags.get(tag, ""))  # the time of the launch
            if tags[tag] != old_tags.get(tag):
                stored = json.dumps(shareable(manifest.model_dump(mode="json")))
                self.client.log_text(id, stored, manifest_file(tag))
        return tags

    def _is_ours(self, run: "Run") -> bool:
        return _is_active(run) and run.data.tags.get("workspace") == self.own

    def _close(self, run: "Run", status: str) -> None:
        if _is_open(run):
            self.client.set_terminated(run.info.run_id, "KILLED")
        self.client.set_tag(run.info.run_id, "status", status)


def _is_active(run: "Run") -> bool:
    return run.info.lifecycle_stage == "active"


def _is_open(run: "Run") -> bool:
    return run.info.status in ("RUNNING", "SCHEDULED")


def _milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
