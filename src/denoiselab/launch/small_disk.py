"""When a sweep would not fit on its disk, it keeps every result, but few weights and stages."""

import shutil
from collections.abc import Sequence
from contextlib import suppress

from denoiselab.launch.jobs import JOB_FILE, Job
from denoiselab.settings import catalogue
from denoiselab.settings.fingerprint import digest
from denoiselab.settings.trial import Trial
from denoiselab.sweep.search import error_to_minimise
from denoiselab.training.outcome import Outcome
from denoiselab.workspace import Workspace, atomic

_USABLE = 0.9  # of the free space: checkpoints and logs need some too


def usable_bytes(workspace: Workspace) -> int:
    folder = next(path for path in (workspace.root, *workspace.root.parents) if path.exists())
    return int(_USABLE * shutil.disk_usage(folder).free)


def keep_only_best_weights(job: Job, trials: Sequence[Trial], outcomes: Sequence[Outcome]) -> None:
    """New weights are kept for the launch's best trial so far, on validation, of each network, data and seed.

    Weights that replace earlier ones take no more room, so they are all kept.
    """
    for rank, member in sorted(zip(map(_rank, outcomes), range(len(trials)))):
        trial = trials[member]
        network = catalogue.label(trial.model.name, trial.settings)
        key = digest([network, trial.data.effective(), trial.data_checksum, trial.seed])
        best = job.launch / f"best-{key[:12]}"
        if not best.exists() or rank <= tuple(map(float, best.read_text().split())):
            atomic.write_file(best, " ".join(map(str, rank)).encode())
        elif not job.workspace.has_weights(trial.id):
            outcomes[member].weights = {}


def _rank(outcome: Outcome) -> tuple[float, float]:
    return error_to_minimise(outcome.status, outcome.measures), outcome.measures.get("valid_loss", 0)


def drop_unneeded_stages(ended: Job) -> None:
    """Those of a job that has ended, unless another job in the workspace starts from them."""
    workspace = ended.workspace
    jobs = filter(None, (Job.read(path.parent) for path in workspace.jobs.glob(f"*/*/*/{JOB_FILE}")))
    for stage in set(ended.spec.stages).difference(*(job.spec.stages for job in jobs)):
        # Renamed first: half a stage must never look like a whole one. Another worker may be quicker.
        with workspace.writing() as drafts, atomic.draft(drafts) as aside, suppress(FileNotFoundError):
            workspace.stage_folder(stage).rename(aside)
