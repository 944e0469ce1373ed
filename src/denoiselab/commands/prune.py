"""`denoiselab prune`: drop the stages, dead jobs' checkpoints, and the weights that no table selects."""

from argparse import Namespace
from contextlib import ExitStack

from filelock import FileLock
from rich.filesize import decimal

from denoiselab.errors import UserError
from denoiselab.estimators.best import possible_best
from denoiselab.launch.liveness import LOCK, scan
from denoiselab.launch.status import unended
from denoiselab.launch.wording import counted
from denoiselab.report.keep import trials_to_keep
from denoiselab.tracking import mirror
from denoiselab.workspace import Workspace, atomic


def run(args: Namespace) -> int:
    workspace = Workspace.open()
    if workspace.root.exists() and not workspace.exists():
        raise UserError(
            f"Nothing was pruned: {workspace.root} is not a workspace, as it has no workspace.json."
            " Set DENOISELAB_HOME to one."
        )
    with ExitStack() as while_pruning:
        if workspace.jobs.is_dir() and not args.dry_run:
            with atomic.writing_to(workspace.root):  # launches wait for this lock before they claim a trial
                while_pruning.enter_context(FileLock(workspace.jobs / LOCK))
        jobs = scan(workspace)
        live = sum(len(job.ids) for job in jobs if job.alive)
        if live and not args.dry_run:
            raise UserError(
                f"Nothing was pruned: the jobs of {counted(live, 'trial')} are running or queued, and may"
                " need the stages. Wait for them or stop them; `denoiselab status` counts them."
            )
        results = mirror.results(workspace, unended(workspace))
        keep = trials_to_keep(results) | possible_best(workspace)
        checkpoints = [path for job in jobs for path in job.folder.glob("*.ckpt*")]
        freed = workspace.prune(keep, args.dry_run, [] if live else checkpoints)
    if not freed:
        print(f"Nothing to prune in {workspace.root}.")
        return 0
    kept = counted(len(keep & results.records.keys()), "trial")
    print(
        f"{'Would free' if args.dry_run else 'Freed'} {decimal(freed)}. Every result stays, and so do the"
        f" weights of {kept} that tables or `best` select or may yet select."
    )
    if checkpoints and not live:
        print("That includes the checkpoints of interrupted and failed trials, which then start again.")
    return 0
