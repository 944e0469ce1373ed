"""Turns trials into the jobs of one launch, taking over the dead jobs that hold some of them."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from denoiselab.errors import UserError
from denoiselab.launch.jobs import Job, JobSpec, Member
from denoiselab.launch.liveness import JobStatus
from denoiselab.settings.fingerprint import digest
from denoiselab.settings.manifest import Planned
from denoiselab.settings.trial import Trial
from denoiselab.sweep import estimate
from denoiselab.sweep.cohorts import Cohort, form_chains, form_cohorts
from denoiselab.sweep.hardware import Hardware
from denoiselab.sweep.plan import Plan
from denoiselab.workspace import provenance


class Scheduler:
    """To be used under the workspace's lock, so that no two launches claim one trial."""

    def __init__(self, plan: Plan, hardware: Hardware, most_chains: int, say: Callable[[str], None]) -> None:
        self.plan, self.hardware, self.most_chains, self.say = plan, hardware, most_chains, say
        self._places = {trial.id: place for place, trial in enumerate(plan.trials)}
        self._sized_for = digest([hardware.workers, hardware.memory, hardware.gpu_memory])[:12]
        self._provenance = cast(dict[str, str], provenance())

    def claim(self, launch: Path, trials: Sequence[Trial], jobs: list[JobStatus], ended: set[str]) -> int:
        """Writes the launch's jobs, and returns the number of its chains."""
        unclaimed = {trial.id: trial for trial in trials}
        planned: list[tuple[Cohort, JobStatus | None]] = []
        for seen in jobs:
            if seen.alive or unclaimed.keys().isdisjoint(seen.job.ids):
                continue
            if cohort := self._saved_members(seen.job, unclaimed, ended):
                planned.append((cohort, seen))
                for trial in cohort:
                    unclaimed.pop(trial.id, None)
            else:
                seen.job.remove()
        planned += [(cohort, None) for cohort in form_cohorts(list(unclaimed.values()), self.hardware)]
        # An order that owes nothing to earlier attempts, since it decides which cohort trains a shared stage.
        planned.sort(key=lambda job: min(self._places.get(trial.id, len(self._places)) for trial in job[0]))
        resumed = {place: seen for place, (_, seen) in enumerate(planned) if seen}
        suspects = {place for place, seen in resumed.items() if seen.state.status != "queued"}
        cohorts = [cohort for cohort, _ in planned]
        chains = form_chains(cohorts, self.hardware, self.most_chains, resumed, suspects)
        for number, chain in enumerate(chains):
            (launch / str(number)).mkdir()
            for turn, place in enumerate(chain):
                job = Job(launch / str(number) / f"{turn:06}", self._spec(cohorts[place]))
                if place in resumed:
                    self._take_over(resumed[place].job, job)
                else:
                    job.write()
        return len(chains)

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

    def _take_over(self, dead: Job, job: Job) -> None:
        for message in dead.drop_damaged_checkpoints():
            self.say(message)
        Job(dead.folder, job.spec).write()
        dead.update(status="queued", message="")
        dead.folder.rename(job.folder)

    def _spec(self, cohort: Cohort) -> JobSpec:
        return JobSpec(
            members=[Member(planned=Planned.of(trial), trial=trial.to_json()) for trial in cohort],
            work=estimate.work(cohort) / len(cohort),
            sized_for=self._sized_for,
            checkpoint_seconds=self.hardware.checkpoint_seconds,
            retrain=self.plan.config.retrain,
            tracking=self.plan.config.tracking != "none",
            provenance=self._provenance,
            import_path=[os.path.abspath(folder) for folder in sys.path],
        )
