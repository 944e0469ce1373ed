"""`denoiselab train` and `denoiselab sweep`."""

import argparse
import shlex
import sys
import time

from denoiselab.errors import UserError
from denoiselab.launch.console import output_may_close
from denoiselab.report.declarations import check_declarations
from denoiselab.settings.compose import Composer
from denoiselab.settings.shipped import CONF
from denoiselab.sweep.plan import Plan, plan_grid, plan_sweep
from denoiselab.sweep.sweep_file import read_sweeps


def run(args: argparse.Namespace) -> int:
    if args.command == "train" and args.ask_hydra:
        return _ask_hydra(args.argv[1:])
    started, plan = time.time(), make_plan(args)

    from denoiselab.launch.launch import launch

    with output_may_close():
        status = launch(plan, args.dry_run, started)
        if plan.multirun and not args.dry_run and status < 128:
            _report(plan)
    return status


def make_plan(args: argparse.Namespace) -> Plan:
    composer = Composer(args.config_dir, args.config_name)
    composer.expose_users_code()
    again = [word for word in args.argv if not word.startswith(("--dry-run", "retrain=", "budget="))]
    command = shlex.join(["denoiselab", *again])
    sweeps = read_sweeps(args.name) if args.command == "sweep" else []
    claims = check_declarations(sweeps, args.config_dir)
    if sweeps:
        plan = plan_sweep(composer, sweeps, args.overrides, command)
    else:
        plan = plan_grid(composer, args.overrides, args.multirun, command)
    for manifest in plan.manifests:
        manifest.claims = claims
    return plan


def _report(plan: Plan) -> None:
    from denoiselab.commands.report import publish
    from denoiselab.launch.status import unended
    from denoiselab.tracking import mirror
    from denoiselab.workspace import Workspace
    from denoiselab.workspace.results import gather

    workspace = Workspace.open()
    if not plan.config.cluster.get("wait", True) and {trial.id for trial in plan.trials} - workspace.ended():
        return
    read = gather if plan.config.tracking == "none" else mirror.results
    results = read(workspace, unended(workspace))
    try:
        publish(results, workspace.root / "report", plan.manifests)
    except UserError as error:  # the training itself went well
        print(f"Warning: `denoiselab report` has to be run again. {error}", file=sys.stderr)


def _ask_hydra(argv: list[str]) -> int:
    """For --help, --cfg, --info and the like, with which Hydra prints its answer and runs nothing."""
    import hydra

    kept, sys.argv = sys.argv, ["denoiselab train", *argv]
    try:
        hydra.main(str(CONF), "config", "1.3")(lambda config: None)()
    finally:
        sys.argv = kept
    return 0
