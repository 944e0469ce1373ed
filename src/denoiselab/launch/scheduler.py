"""Turns trials into the jobs of one launch, taking over the dead jobs that hold some of them."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from denoiselab.errors import UserError
from denoiselab.launch.jobs import Job, JobSpec, Member, Options
from denoiselab.launch.liveness import ScannedJob
from denoiselab.settings.fingerprint import digest
from denoiselab.settings.manifest import Planned
from denoiselab.settings.trial import Trial
from denoiselab.sweep import estimate
from denoiselab.sweep.cohorts import Cohort, form_cohorts, form_queues, side_by_side
from denoiselab.sweep.hardware import Hardware
from denoiselab.sweep.pace import measured_pace, typical_pace
from denoiselab.workspace import provenance


@dataclass
class Scheduler:
    """To be used under the workspace's lock, so that no two launches take one trial."""

    sweep_order: Sequence[Trial]
    hardware: Hardware
    options: Options
    most_queues: int

    def write_jobs(
        self, launch: Path, trials: Sequence[Trial], jobs: list[ScannedJob], ended: set[str]
    ) -> int:
        """Returns the number of queues."""
        wanted = {trial.id: trial for trial in trials}
        planned: list[tuple[Cohort, ScannedJob | None]] = []  # each with the dead job that it resumes
        for job in jobs:
            if job.alive or not job.holds_any(wanted):
                continue
            if cohort := self._saved_members(job, wanted, ended):
                planned.append((cohort, job))
                for trial in cohort:
                    wanted.pop(trial.id, None)
            else:
                job.remove()
        planned += [(cohort, None) for cohort in form_cohorts(list(wanted.values()), self.hardware)]
        # The order must not depend on earlier attempts, since it decides which cohort trains a shared stage.
        places = {trial.id: place for place, trial in enumerate(self.sweep_order)}
        planned.sort(key=lambda pair: min(places.get(trial.id, len(places)) for trial in pair[0]))
        resumed = {place: job for place, (_, job) in enumerate(planned) if job}
        crashed = {place for place, job in resumed.items() if job.last_state.status != "queued"}
        cohorts = [cohort for cohort, _ in planned]
        specs = self._specs(cohorts)
        queues = form_queues(cohorts, self.most_queues, resumed, crashed)
        for number, queue in enumerate(queues):
            (launch / str(number)).mkdir()
            for group in side_by_side(cohorts, queue, self.hardware):
                for place in group:
                    specs[place].group = group[0]
            for turn, place in enumerate(queue):
                folder = launch / str(number) / f"{turn:06}"
                if dead := resumed.get(place):
                    Job(dead.folder, specs[place]).write()
                    dead.update(status="queued", message="", failures=0)
                    dead.folder.rename(folder)
                else:
                    Job(folder, specs[place]).write()
        return len(queues)

    @property
    def _sized_for(self) -> str:
        return digest([self.hardware.workers, self.hardware.memory, self.hardware.gpu_memory])[:12]

    def _saved_members(self, job: Job, wanted: dict[str, Trial], ended: set[str]) -> Cohort | None:
        """None when the job is better formed anew: it has nothing to resume, and was made for other needs."""
        whole = all(trial in wanted or trial in ended for trial in job.ids)
        if not job.checkpoints() and not (whole and job.spec.sized_for == self._sized_for):
            return None
        like = next(wanted[trial] for trial in job.ids if trial in wanted)
        try:
            cohort = [replace(Trial.from_json(one.trial), data=like.data) for one in job.spec.members]
            unchanged = [(trial.id, trial.shape) for trial in cohort] == [(id, like.shape) for id in job.ids]
        except (UserError, ValueError, KeyError):
            return None
        return cohort if unchanged else None

    def _specs(self, cohorts: list[Cohort]) -> list[JobSpec]:
        hardware = self.hardware
        # Only a budget needs true seconds, and measuring them imports torch.
        pace = measured_pace if self.options.deadline and hardware.kind != "slurm" else typical_pace
        estimates = estimate.seconds(cohorts, partial(pace, hardware.devices[0], hardware.threads))
        shared: dict[str, Any] = dict(self.options) | {
            "workers": hardware.workers,
            "sized_for": self._sized_for,
            "checkpoint_seconds": hardware.checkpoint_seconds,
            "provenance": provenance(),
            "import_path": [os.path.abspath(folder) for folder in sys.path],
        }
        return [
            JobSpec(
                members=[Member(planned=Planned.of(trial), trial=trial.to_json()) for trial in cohort],
                stages=sorted({stage for trial in cohort for stage in trial.stages}),
                has_checkpoints=cohort[0].model.is_network,
                seconds=seconds / len(cohort),
                **shared,
            )
            for cohort, seconds in zip(cohorts, estimates)
        ]
