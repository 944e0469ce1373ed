"""`denoiselab ui`: MLflow's UI on loopback. While it runs, it records what jobs on a cluster finish."""

import signal
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from denoiselab.errors import UserError
from denoiselab.launch.status import unended
from denoiselab.tracking import mirror
from denoiselab.tracking.server import serving
from denoiselab.tracking.store import Store
from denoiselab.workspace import Workspace, atomic

_RECORD_EVERY = 10  # seconds


def run(args: Namespace) -> int:
    workspace = Workspace.open()
    store = Store(workspace)
    if not store.database:
        mirror.record(workspace, unended(workspace))
        if store.address is None:
            raise UserError("MLFLOW_TRACKING_URI names a database. Start `mlflow server` on it, or unset it.")
        print(f"The runs are on the server in MLFLOW_TRACKING_URI: {store.address}")
        for name, page in mirror.experiment_pages(workspace).items():
            print(f"  {name}: {store.address}{page}")
        return 0
    for number in (signal.SIGTERM, signal.SIGHUP):  # so that the server ends with this command
        signal.signal(number, signal.default_int_handler)
    warned: set[str] = set()

    @contextmanager
    def warning_once() -> Iterator[None]:
        """A store that cannot be written to can still be looked at."""
        try:
            yield
        except UserError as error:
            if not store.state():
                raise
            if str(error) not in warned:
                print(f"Warning: {error}", file=sys.stderr)
            warned.add(str(error))

    try:
        pages = {}
        with warning_once():
            mirror.record(workspace, unended(workspace), wait=False)
        with warning_once():
            pages = mirror.experiment_pages(workspace)
        with serving(store.database, args.port) as server:
            links = [f"  {name}: {server.address}{page}" for name, page in pages.items()]
            if server.address != store.address:
                with warning_once(), atomic.writing_to(store.port_file):
                    atomic.write_file(store.port_file, server.address.rpartition(":")[2].encode())
                    links.append("Reports link to this port from now on; `denoiselab report` updates yours.")
            print(f"MLflow UI: {server.address} (Ctrl-C stops it)", *links, sep="\n", flush=True)
            while True:
                server.watch(_RECORD_EVERY)
                with warning_once():
                    mirror.record(workspace, unended(workspace))
    except KeyboardInterrupt:
        return 0
