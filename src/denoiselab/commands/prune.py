"""`denoiselab prune`: drop the stages, and the weights of trials that no table selects."""

from argparse import Namespace

from rich.filesize import decimal

from denoiselab.report.editions import trials_to_keep
from denoiselab.report.names import counted
from denoiselab.workspace import Workspace
from denoiselab.workspace.results import gather


def run(args: Namespace) -> int:
    workspace = Workspace.open()
    results = gather(workspace)
    keep = trials_to_keep(results)
    freed = workspace.prune(keep, args.dry_run)
    if not freed:
        print(f"Nothing to prune in {workspace.root}.")
        return 0
    kept = counted(len(keep & results.records.keys()), "trial")
    print(
        f"{'Would free' if args.dry_run else 'Freed'} {decimal(freed)}. Every result stays, and so do the"
        f" weights of {kept} that tables select or may yet select."
    )
    return 0
