"""MLflow's own servers, as a team would start them, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from denoiselab.tracking.server import LEAN, PLAIN_SERVER
from denoiselab.tracking.store import SILENT


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


@contextmanager
def mlflow_command(words, folder, port, **variables):
    """Yields its address once it accepts connections."""
    command = [sys.executable, "-m", "mlflow", *words, "--host", "127.0.0.1", "--port", str(port)]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | SILENT | LEAN | {"PATH": path} | variables
    folder.mkdir(exist_ok=True)
    with (
        (folder / "log").open("a") as log,
        subprocess.Popen(
            command, cwd=folder, env=environment, stdout=log, stderr=log, process_group=0
        ) as server,
    ):
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            assert server.poll() is None, (folder / "log").read_text()
            yield f"http://127.0.0.1:{port}"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGTERM)


def team_server(folder, port):
    return mlflow_command(["server", *PLAIN_SERVER, "--backend-store-uri", "sqlite:///team.db"], folder, port)
