"""`denoiselab register`: a trained trial as a pyfunc model, on its run and in MLflow's registry."""

import shlex
import sys
import warnings
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

from denoiselab.errors import UserError
from denoiselab.estimators.best import summary
from denoiselab.estimators.saved_trial import TrialWarning, open_trial
from denoiselab.launch.status import unended
from denoiselab.settings.compose import Composer
from denoiselab.tracking import mirror
from denoiselab.tracking.naming import LONGEST_NAME
from denoiselab.tracking.registry import register
from denoiselab.workspace import Workspace


def run(args: Namespace) -> int:
    if not 0 < len(args.name.strip()) <= LONGEST_NAME or set(args.name) & set("/:@?#%"):
        raise UserError(
            "--name goes into an address, models:/NAME/1. Give a short one without / : @ ? # or %."
        )
    workspace = Workspace.open()
    Composer(args.config_dir).expose_users_code()
    with warnings.catch_warnings(record=True, action="always", category=TrialWarning) as caught:
        trial = open_trial(workspace, args.trial)
    for warning in caught:
        print(f"denoiselab: {warning.message}", file=sys.stderr)
    run_id = mirror.run_of(workspace, trial.record.trial, unended(workspace))

    from denoiselab.estimators.pyfunc import save_model

    with TemporaryDirectory() as folder:
        save_model(trial, Path(folder))
        model = register(workspace, run_id, args.name, Path(folder))
    print(f"Trial {summary(trial.record)}.")
    print(f"{'Registered' if model.is_new else 'It is already'} version {model.version} of {args.name}.")
    address = f"models:/{args.name}/{model.version}"
    serve = shlex.join(["mlflow", "models", "serve", "-m", address, "--env-manager", "local"])
    print(f"To serve it: MLFLOW_TRACKING_URI={shlex.quote(model.store)} {serve}")
    return 0
