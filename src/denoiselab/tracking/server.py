"""MLflow's server for the workspace's store: on loopback, with everything that calls outside switched off."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO

from denoiselab.errors import UserError
from denoiselab.tracking.database import Database
from denoiselab.tracking.store import HOST, SILENT

# Under uvicorn, its default, MLflow also serves an assistant that runs commands for any local user, and it
# looks for Docker containers to remove. Under gunicorn it has neither.
PLAIN_SERVER = ["--workers", "1", "--gunicorn-opts", "--threads 4 --graceful-timeout 1 --no-control-socket"]
LEAN = {
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}


@dataclass
class Server:
    address: str
    process: subprocess.Popen
    log: IO[str]

    def watch(self, seconds: float) -> None:
        """Waits this long, and raises if the server ends meanwhile."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)
            self.log.seek(0)
            last = [line.strip() for line in self.log if line.strip()][-2:]
            raise UserError(f"MLflow's server stopped: {' '.join(last) or 'it was killed'}")


@contextmanager
def serving(database: Database, port: int) -> Iterator[Server]:
    """Yields once the server accepts connections."""
    try:
        with socket.create_server((HOST, port)) as probe:
            port = probe.getsockname()[1]  # port 0 asks for any free one
    except (OSError, OverflowError):
        raise UserError(f"Port {port} is in use or not allowed. Choose another with --port.") from None
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--host", HOST, "--port", str(port)]
    command += [*PLAIN_SERVER, "--no-serve-artifacts"]
    command += ["--backend-store-uri", database.uri(), "--default-artifact-root", database.artifacts]
    # MLflow takes any option from the environment too, such as one that drops its check of the Host header.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MLFLOW_")}
    with tempfile.TemporaryFile("a+", errors="replace") as log:
        process = subprocess.Popen(
            command,
            env=environment | SILENT | LEAN,
            cwd=database.folder,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            process_group=0,
        )
        try:
            server = Server(f"http://{HOST}:{port}", process, log)
            while not _accepts(port):
                server.watch(0.1)
            yield server
        finally:
            for number in (signal.SIGTERM, signal.SIGKILL):  # the second is for a worker that lingers
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, number)
                process.wait()


def _accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
