"""Records in child processes that are killed at chosen moments, or that start at once.

A script, so that it imports MLflow once and forks safely: `killing.py at-once|creating|recording ROOT`.
"""

import itertools
import os
import shutil
import signal
import sys
from pathlib import Path

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

import mlflow.db
import mlflow.store.tracking.sqlalchemy_store  # noqa: F401
from sqlalchemy import Engine, event

from denoiselab.tracking.mirror import record
from denoiselab.workspace import Workspace


def start(root, statements=(), survive=0):
    """The child dies in the middle of one of these SQL statements' transactions, after `survive` of them."""
    if child := os.fork():
        return child
    seen = itertools.count()

    def count(_connection, _cursor, statement, *_):
        if statement.lstrip().startswith(statements) and next(seen) == survive:
            os.kill(os.getpid(), signal.SIGKILL)

    event.listen(Engine, "after_cursor_execute", count)
    record(Workspace.open(root))
    os._exit(0)


def finish(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


mode, root = sys.argv[1], Path(sys.argv[2])
if mode == "at-once":
    print(*map(finish, [start(root) for _ in range(4)]))
elif mode == "creating":
    print(*(finish(start(root, ("CREATE", "ALTER"), survive)) for survive in (0, 10, 60)))
else:
    for survive in itertools.count():
        copy = shutil.copytree(root, root.with_name(f"killed-{survive}"))
        if finish(start(copy, ("INSERT", "UPDATE"), survive)) != -signal.SIGKILL:
            break
