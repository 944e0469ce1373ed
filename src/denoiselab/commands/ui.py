"""`denoiselab ui`: MLflow's UI on loopback. While it runs, it records what jobs on a cluster finish."""

import signal
import sys
from argparse import Namespace

from denoiselab.errors import UserError
from denoiselab.launch.status import unended
from denoiselab.tracking import mirror
from denoiselab.tracking.server import serving
from denoiselab.tracking.stores import Local, open_store, page
from denoiselab.workspace import Workspace

_RECORD_EVERY = 10  # seconds


def run(args: Namespace) -> int:
    workspace = Workspace.open()
    store = open_store(workspace)
    if not isinstance(store, Local):
        mirror.consult(workspace, unended(workspace))
        if store.address is None:
            raise UserError("MLFLOW_TRACKING_URI names a database. Start `mlflow server` on it, or unset it.")
        print(f"The runs are on the server in MLFLOW_TRACKING_URI: {store.address}")
        return 0
    try:
        mirror.prepare(workspace)
    except mirror.TrackingError:
        if not store.database.file.exists():  # else a read-only workspace can still be looked at
            raise
    for number in (signal.SIGTERM, signal.SIGHUP):  # so that the server ends with this command
        signal.signal(number, signal.default_int_handler)
    try:
        warning = _record(workspace, "")
        with serving(store.database, args.port) as server:
            links = [
                f"  {name}: {page(server.address, id)}" for name, id in store.database.experiments().items()
            ]
            print(f"MLflow UI: {server.address} (Ctrl-C stops it)", *links, sep="\n", flush=True)
            while True:
                server.watch(_RECORD_EVERY)
                warning = _record(workspace, warning)
    except KeyboardInterrupt:
        return 0


def _record(workspace: Workspace, warned: str) -> str:
    try:
        mirror.record(workspace, unended(workspace), wait=False)
    except mirror.TrackingError as error:
        if str(error) != warned:
            print(f"Warning: {error}", file=sys.stderr)
        return str(error)
    return ""
