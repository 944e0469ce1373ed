"""Runs the command line in other processes, so that tests can signal them, and looks at what they left."""

import gc
import multiprocessing
import os
import pkgutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from types import SimpleNamespace

from denoiselab.launch import supervisor
from denoiselab.workspace import Workspace

# With fewer than ten rows of each class, a short run that never predicts one does not count as collapsed.
TINY = ["data=digits", "data.train_rows=50", "data.valid_rows=20", "data.test_rows=50"]
STACK = ["model=sda", "model.depth=2", "model.pretrain_epochs=4", "model.epochs=8", "model.lr=0.05"]
STACK += ["model.pretrain_lr=0.02", "model.init_gain=8", "model.batch_size=10"]

# Forks of a process that has the libraries already: a cycle of kill and resume then costs a second, not ten.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    [
        "denoiselab.commands.train",
        "denoiselab.launch.worker",
        "denoiselab.launch.launch",
        "denoiselab.launch.launchers",
        "denoiselab.commands.report",
        "torch._dynamo",
        "mlflow.store.tracking.sqlalchemy_store",
    ]
)
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


class Command:
    """`denoiselab ARGUMENTS` in `folder`, with one thread, in a process group of its own."""

    running = []  # noqa: RUF012
    _numbers = count()

    def __init__(self, folder, *arguments, prepare=None, prefix=None, env=()):
        """Forked, after calling `prepare`; or with a `prefix`, even an empty one, a program started anew."""
        folder.mkdir(exist_ok=True)
        self._output = folder / f"output{next(self._numbers)}.txt"
        self._output.touch()
        env = os.environ | {"DENOISELAB_HOME": str(folder / "runs"), "OMP_NUM_THREADS": "1"} | dict(env)
        if prefix is None:
            self._process = FORKS.Process(target=_main, args=(folder, arguments, env, self._output, prepare))
            self._process.start()
        else:
            command = [*prefix, Path(sys.executable).with_name("denoiselab"), *arguments]
            with self._output.open("a") as out:
                self._process = subprocess.Popen(
                    command, cwd=folder, env=env, stdout=out, stderr=out, start_new_session=True
                )
        self.pid = self._process.pid
        self.running.append(self)

    @property
    def output(self):
        return self._output.read_text()

    @property
    def code(self):
        return self._process.poll() if isinstance(self._process, subprocess.Popen) else self._process.exitcode

    def wait(self):
        wait_for(lambda: self.code is not None, 400)
        return self

    def succeeds(self):
        assert self.wait().code == 0, self.output
        return self

    def send(self, number):
        with suppress(ProcessLookupError):
            os.kill(self.pid, number)
        return self

    def end(self):
        if self.code is None:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)


def _main(folder, arguments, env, output, prepare):
    import torch

    from denoiselab.cli import main
    from denoiselab.commands import report

    gc.disable()  # a collection would copy every page that this fork shares with its parent
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    with output.open("a") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    sys.stdout.reconfigure(line_buffering=True)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    torch.set_num_threads(1)
    report.publish = lambda *arguments: None  # drawing figures would take longer than all the rest
    if prepare:
        prepare()
    sys.exit(main(list(arguments)))


def signal_at(function, call, number):
    """Makes this process signal itself on entering the `call`th call of `module:Class.name`."""
    module, _, path = function.partition(":")
    owner, _, name = path.rpartition(".")
    owner = pkgutil.resolve_name(f"{module}:{owner}")
    original, calls = getattr(owner, name), count(1)

    def trapped(*arguments, **options):
        if next(calls) == call:
            print("trapped", file=sys.__stderr__, flush=True)
            os.kill(os.getpid(), number)
        return original(*arguments, **options)

    setattr(owner, name, trapped)


class _Worker(multiprocessing.get_context("fork").Process):
    """Takes the place of the supervisor's Popen. It is forked ahead, before the launch has threads."""

    def __init__(self, prepare):
        super().__init__(daemon=True)
        self._prepare = prepare
        self._inbox, self._outbox = multiprocessing.Pipe(duplex=False)
        self.start()

    def run(self):
        arguments = self._inbox.recv()
        os.dup2(self._inbox.fileno(), 0)
        self._prepare()
        sys.exit(supervisor._child(*arguments))

    @contextmanager
    def started(self, command):
        self._outbox.send(command[-3:])
        yield self

    @property
    def returncode(self):
        return self.exitcode

    def poll(self):
        return self.exitcode

    def wait(self, seconds):
        self.join(seconds)


def signal_worker_at(*trap):
    """For a single worker, whose supervisor joblib runs in the launcher. Its replacement is left in peace."""
    workers = [_Worker(partial(signal_at, *trap)), _Worker(lambda: None)]
    supervisor.subprocess = SimpleNamespace(
        **vars(subprocess) | {"Popen": lambda command, **options: workers.pop(0).started(command)}
    )


def edit_model_after_queueing():
    from denoiselab.launch import launchers

    run_here = launchers.run_here

    def edit_first(*arguments):
        with open("moody.py", "a") as source:
            source.write("\nCHANGED = 1\n")
        return run_here(*arguments)

    launchers.run_here = edit_first


def use_terminal(name):
    os.dup2(os.open(name, os.O_WRONLY), 2)


def results(folder):
    """Each trial's figures, weights and curves, to the bit."""
    workspace = Workspace.open(folder / "runs")
    return {
        trial: (
            workspace.read_trial(trial).model_dump(include={"status", "measures", "best_epoch"}),
            {name: array.tobytes() for name, array in workspace.weights(trial).items()},
            [point[:3] for point in workspace.curves(trial)],
        )
        for trial in workspace.ended()
    }


def _query(folder, sql):
    (database,) = (folder / "runs" / "mlflow").glob("*.db")
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute(sql).fetchall()


def runs(folder):
    """(trial, MLflow's status) for every run, read from its tables."""
    return _query(
        folder, "SELECT value, status FROM runs JOIN tags USING (run_uuid) WHERE key='trial' ORDER BY 1"
    )


def points(folder):
    return _query(
        folder,
        "SELECT t.value, m.key, step, m.value FROM metrics m JOIN tags t USING (run_uuid)"
        " WHERE t.key='trial' AND m.key != 'seconds' ORDER BY 1, 2, 3",
    )


def logs(folder):
    return "".join(path.read_text() for path in sorted((folder / "runs/jobs/logs").glob("*.log")))


def counts(status_output):
    """The first row of the table that `status` prints, less its zeros."""
    header, row = (line.split() for line in status_output.splitlines()[:2])
    return {name: int(number) for name, number in zip(header[:-1], row) if number != "0"}


# A user's model that behaves as the shipped one does, until files in the current folder say otherwise.
MOODY = """
import os, signal, time
from pathlib import Path
import torch
from denoiselab.models.autoencoders import DenoisingAutoencoder

class Moody(DenoisingAutoencoder):
    def cost(self, x, noise):
        if Path("slow").exists():
            Path(f"training-{os.getpid()}").touch()
            time.sleep(0.05)
        if Path("endless").exists():
            Path("endless").unlink()
            time.sleep(10**6)
        if Path(f"raise-{self.width}").exists():
            raise ZeroDivisionError("a bug in the model")
        if Path(f"segfault-{self.width}").exists():
            os.kill(os.getpid(), signal.SIGSEGV)
        if Path(f"kill-{self.width}").exists() and len(self.members) > 1:
            os.kill(os.getpid(), signal.SIGKILL)
        if Path(f"exhaust-{len(self.members)}").exists():
            torch.empty(2**60, dtype=torch.uint8)
        return super().cost(x, noise)
"""


def with_moody_model(folder, *moods):
    folder.mkdir(exist_ok=True)
    (folder / "moody.py").write_text(MOODY)
    for mood in moods:
        (folder / mood).touch()
    return [*TINY, *STACK, "model.module=moody.Moody"]
