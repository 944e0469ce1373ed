"""Where runs are recorded: the workspace's own store, or the server in MLFLOW_TRACKING_URI."""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from denoiselab.errors import UserError
from denoiselab.settings.fingerprint import digest
from denoiselab.tracking.database import Database
from denoiselab.tracking.runs import Run
from denoiselab.workspace.folders import Workspace

if TYPE_CHECKING:
    from mlflow.entities import Experiment
    from mlflow.store.tracking.abstract_store import AbstractStore

UI_PORT = 5000
_DELETED_ONLY, _ALL = 2, 3  # mlflow.entities.ViewType
# MLflow reads these when it is imported.
SILENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_CONFIGURE_LOGGING": "false",
}


class TrackingError(UserError):
    """The store or the server cannot be used now. The trial folders are whole, and are recorded later."""


def open_store(workspace: Workspace) -> "Store":
    """Touches nothing yet."""
    uri = os.environ.get("MLFLOW_TRACKING_URI", "").strip()
    return Server(uri) if uri else Local(Database(workspace.root / "mlflow"))


def page(address: str, experiment: str, run: str = "") -> str:
    """Of a run, or of an experiment's runs. Left to itself, the UI opens its pages for language models."""
    return f"{address}/#/experiments/{experiment}/runs{run and '/'}{run}?workflowType=machine_learning"


class Store:
    name: str  # of its ledger
    uri: str  # may hold a password
    address: str | None  # of its UI

    def find(self, trial: str, experiment: str | None) -> list[Run]:
        raise NotImplementedError

    def get(self, run: str) -> Run | None:
        raise NotImplementedError

    def deleted(self) -> list[Run]:
        raise NotImplementedError

    def explain(self, error: Exception) -> str:
        raise NotImplementedError

    def _connect(self) -> "AbstractStore":
        raise NotImplementedError

    @cached_property
    def api(self) -> "AbstractStore":
        """The first use imports MLflow. Its store interface adds no tag with the user or the git remote."""
        os.environ.update(SILENT)
        for name in ("mlflow", "alembic"):  # their errors reach us as exceptions
            logging.getLogger(name).setLevel(logging.CRITICAL)
        return self._connect()

    @contextmanager
    def failing_clearly(self) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            raise TrackingError(str(error)) from None
        except Exception as error:  # MLflow, SQLAlchemy, Alembic and requests share no base class
            raise TrackingError(self.explain(error)) from None  # the original may quote a password

    def url(self, experiment: str, run: str) -> str | None:
        return self.address and page(self.address, experiment, run)

    def experiment_for(self, name: str) -> str:
        """An experiment that the user deleted keeps its name, so its successor is `name (2)`."""
        from mlflow.entities import ExperimentTag

        taken = self._experiments_of(name)
        for experiment in taken:
            if experiment.lifecycle_stage == "active":
                return experiment.experiment_id
        names = {experiment.name for experiment in taken}
        options = [name, *(f"{name} ({n})" for n in range(2, len(taken) + 2))]
        kind = ExperimentTag("mlflow.experimentKind", "custom_model_development")
        created = self.api.create_experiment(next(n for n in options if n not in names), None, [kind])
        del self._experiments
        return created

    def _experiments_of(self, name: str | None) -> list["Experiment"]:
        pattern = re.compile(".*" if name is None else rf"{re.escape(name)}( \(\d+\))?")
        return [experiment for experiment in self._experiments if pattern.fullmatch(experiment.name)]

    @cached_property
    def _experiments(self) -> list["Experiment"]:
        return list(_pages(self.api.search_experiments, view_type=_ALL))


class Local(Store):
    name = "local"
    address = f"http://127.0.0.1:{UI_PORT}"

    def __init__(self, database: Database) -> None:
        self.database = database

    @cached_property
    def _by_trial(self) -> dict[str, list[Run]]:
        return self.database.runs()

    @cached_property
    def _by_id(self) -> dict[str, Run]:
        return {run.id: run for runs in self._by_trial.values() for run in runs}

    def find(self, trial: str, experiment: str | None) -> list[Run]:
        return self._by_trial.get(trial, [])

    def get(self, run: str) -> Run | None:
        return self._by_id.get(run)

    def deleted(self) -> list[Run]:
        return [run for run in self._by_id.values() if not run.active]

    def explain(self, error: Exception) -> str:
        first: BaseException = error
        while first.__cause__:
            first = first.__cause__
        cause = getattr(first, "strerror", None) or str(first).partition("\n")[0] or type(first).__name__
        return (
            f"Cannot record in {self.database.file}: {cause}. The trials are safe in their folders. Free some"
            " space or make it writable; or remove that file, and the next command rebuilds it."
        )

    def _connect(self) -> "AbstractStore":
        from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

        self.database.prepare()
        self.uri = self.database.uri()
        # MLflow pools its connections, and one from an earlier call may lead to a file that was replaced.
        SqlAlchemyStore._get_or_create_engine(self.uri).dispose()
        return SqlAlchemyStore(self.uri, self.database.artifacts)


class Server(Store):
    def __init__(self, uri: str) -> None:
        scheme, separator, rest = uri.partition("://")
        self.uri = uri
        self.shown = scheme + separator + re.split("[?#]", rest.rpartition("@")[2])[0].rstrip("/")
        if not separator:
            self.shown = uri.rpartition("@")[2]
        self.name = digest(self.shown)[:12]
        self.address = self.shown if scheme in ("http", "https") else None

    def find(self, trial: str, experiment: str | None) -> list[Run]:
        return self._search(experiment, f"tags.trial = '{trial}'", _ALL)

    def get(self, run: str) -> Run | None:
        try:
            return _run(self.api.get_run(run))
        except Exception as error:
            if getattr(error, "error_code", None) == "RESOURCE_DOES_NOT_EXIST":
                return None
            raise

    def deleted(self) -> list[Run]:
        return self._search(None, "tags.trial LIKE '%' AND tags.ended LIKE '%'", _DELETED_ONLY)

    def explain(self, error: Exception) -> str:
        code = getattr(error, "error_code", "INTERNAL_ERROR")
        cause = "does not answer, or is no MLflow server" if code == "INTERNAL_ERROR" else f"answers {code}"
        return (
            f"{self.shown} (MLFLOW_TRACKING_URI) {cause}. The trials are safe in their folders,"
            " and the next command that reaches it records them."
        )

    def _search(self, experiment: str | None, condition: str, view: int) -> list[Run]:
        ids = [found.experiment_id for found in self._experiments_of(experiment)]
        options = {"filter_string": condition, "run_view_type": view}
        return list(map(_run, _pages(self.api.search_runs, experiment_ids=ids, **options))) if ids else []

    def _connect(self) -> "AbstractStore":
        # MLflow would retry for minutes, and a repeated request could create a second run.
        os.environ["MLFLOW_HTTP_REQUEST_MAX_RETRIES"] = "0"
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "15")
        from mlflow.tracking import _get_store

        return _get_store(self.uri)


def _run(run: Any) -> Run:
    info, tags = run.info, (run.data.tags.get(name, "") for name in Run._fields[3:])
    return Run(info.run_id, info.experiment_id, info.lifecycle_stage == "active", *tags)


def _pages(search: Any, **options: Any) -> Iterable[Any]:
    """A search stops at 1,000 results unless it is asked for the next page."""
    token = None
    while True:
        page = search(max_results=1000, page_token=token, **options)
        yield from page
        if not (token := page.token):
            return
