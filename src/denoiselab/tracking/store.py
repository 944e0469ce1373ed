"""Where runs are recorded: the workspace's own store, or the one in MLFLOW_TRACKING_URI."""

import json
import logging
import os
import re
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

from denoiselab.errors import UserError
from denoiselab.garbage import not_collecting
from denoiselab.settings.fingerprint import digest
from denoiselab.tracking.database import Database
from denoiselab.workspace import Workspace
from denoiselab.workspace.atomic import CURES
from denoiselab.workspace.privacy import shareable

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment, Run

HOST, DEFAULT_PORT = "127.0.0.1", 5000  # of the workspace's own UI
_PAGE = 200  # runs, which even a busy server sends within the timeout
ALL, DELETED_ONLY = 3, 2  # mlflow.entities.ViewType
# MLflow reads these when it is imported.
SILENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_CONFIGURE_LOGGING": "false",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}
# What the UI's Share button saves as an experiment's tag. Its default view shows no metric.
_VIEW, _VIEW_TAG = "errors", "mlflow.sharedViewState.errors"
_COLUMNS = ["metrics.`valid_error`", "metrics.`test_error`", "tags.`status`", "tags.`setting`"]


class TrackingError(UserError):
    """The store cannot be used now. The trial folders are whole, and are recorded later."""


class Store:
    """Touches nothing, and imports no MLflow, until its client is used."""

    def __init__(self, workspace: Workspace, uri: str | None = None) -> None:
        self.uri = os.environ.get("MLFLOW_TRACKING_URI", "").strip() if uri is None else uri
        self.database = None if self.uri else Database(workspace.root / "mlflow")
        self.port_file = workspace.root / "mlflow" / "port"  # where `ui` last listened
        self.shown = without_login(self.uri)
        self.name = digest(self.shown)[:12] if self.uri else "local"

    @cached_property
    def address(self) -> str | None:
        """Of the UI. A database in MLFLOW_TRACKING_URI has none."""
        if self.database:
            port = self.port_file.read_text() if self.port_file.exists() else ""
            return f"http://{HOST}:{port if port.isdigit() else DEFAULT_PORT}"
        return self.shown if self.shown.startswith(("http://", "https://")) else None

    def state(self) -> str:
        """Changes whenever the workspace's own store does. Another store has to be asked."""
        return self.database.state() if self.database else ""

    @cached_property
    @not_collecting()  # which would slow MLflow's imports
    def client(self) -> "MlflowClient":
        """For the workspace's own store, this needs the lock."""
        prepare_client()
        from mlflow import MlflowClient

        if not self.database:
            return MlflowClient(self.uri)
        self.database.prepare()
        return MlflowClient(self.database.uri())

    @contextmanager
    def failing_clearly(self, task: str = "") -> Iterator[None]:
        """`task` follows "Cannot". Without one, the task is recording, which a later command makes up for."""
        try:
            yield
        except UserError as error:
            raise TrackingError(str(error)) from None
        except Exception as error:  # MLflow, SQLAlchemy, Alembic and requests share no base class
            raise TrackingError(self._explain(error, task)) from None  # the original may quote a password

    def _explain(self, error: Exception, task: str) -> str:
        where, cause = self.database.file if self.database else self.shown, _cause(error)
        trouble = f"cannot be used: {shareable(cause.replace(self.uri, self.shown))}"
        if self.uri and self.address and getattr(error, "error_code", "INTERNAL_ERROR") == "INTERNAL_ERROR":
            trouble = "does not answer, or is no MLflow server"
        if task:
            return f"Cannot {task}: {where} {trouble}."
        safe = "The trials are safe in their folders"
        if self.database:
            cure = "If that file is damaged, remove it, and the next command rebuilds it."
            return f"Cannot record in {where}: {cause}. {safe}. {CURES.get(getattr(error, 'errno', 0), cure)}"
        later = "the next command that reaches a store records them"
        return f"{where} (MLFLOW_TRACKING_URI) {trouble}. {safe}, and {later}."

    def get(self, run: str) -> "Run | None":
        with ignoring("RESOURCE_DOES_NOT_EXIST"):
            return self.client.get_run(run)
        return None

    def search(self, condition: str, view: int = ALL) -> list["Run"]:
        """In every experiment, oldest first."""
        ids = [experiment.experiment_id for experiment in self._experiments]
        options = {"filter_string": condition, "run_view_type": view, "order_by": ["start_time"]}
        return list(pages(self.client.search_runs, experiment_ids=ids, **options))

    def experiment_id(self, name: str) -> str:
        """Creates it if need be. A deleted experiment keeps its name, so its successor is `name (2)`."""
        by_name = {experiment.name: experiment for experiment in self._experiments}
        number, wanted = 1, name
        while wanted in by_name:
            if by_name[wanted].lifecycle_stage == "active":
                return by_name[wanted].experiment_id
            number += 1
            wanted = f"{name} ({number})"
        del self._experiments
        artifacts = f"{self.database.artifacts}/runs" if self.database else None
        tags = {"mlflow.experimentKind": "custom_model_development"}
        return self.client.create_experiment(wanted, artifacts, tags)

    def is_in(self, run: "Run", name: str) -> bool:
        """Whether the run is in this experiment, or in a successor."""
        names = [found.name for found in self._experiments if found.experiment_id == run.info.experiment_id]
        return all(re.fullmatch(rf"{re.escape(name)}( \(\d+\))?", found) for found in names)

    @cached_property
    def _experiments(self) -> list["Experiment"]:
        return list(pages(self.client.search_experiments, view_type=ALL))

    def run_url(self, experiment: str, run: str) -> str:
        """Left to itself, the UI opens its pages for language models."""
        return f"{self.address}/#/experiments/{experiment}/runs/{run}?workflowType=machine_learning"

    def experiment_pages(self, ids: Container[str]) -> dict[str, str]:
        """By name, the path in the UI of these experiments' runs, with their errors as columns."""
        pages = {}
        for experiment in sorted(self._experiments, key=lambda experiment: experiment.name):
            id = experiment.experiment_id
            if experiment.lifecycle_stage == "active" and id in ids:
                if _VIEW_TAG not in experiment.tags:
                    self.client.set_experiment_tag(id, _VIEW_TAG, json.dumps({"selectedColumns": _COLUMNS}))
                query = f"workflowType=machine_learning&viewStateShareKey={_VIEW}"
                pages[experiment.name] = f"/#/experiments/{id}/runs?{query}"
        return pages


def prepare_client() -> None:
    """Imports MLflow, with its telemetry and its retries off."""
    os.environ.update(SILENT)
    # MLflow would retry for minutes, and a repeated request could create a second run.
    os.environ["MLFLOW_HTTP_REQUEST_MAX_RETRIES"] = "0"
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "15")
    for name in ("mlflow", "alembic"):  # their errors reach us as exceptions
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        import_module("mlflow")
    except Exception as error:  # a broken installation may raise anything
        raise UserError(
            f"MLflow cannot be imported ({type(error).__name__}: {_cause(error)}). The trials are safe in"
            " their folders, and are recorded once it is installed again."
        ) from None


@contextmanager
def ignoring(error_code: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if getattr(error, "error_code", None) != error_code:
            raise


def without_login(uri: str) -> str:
    scheme, separator, rest = uri.partition("://")
    if not separator:
        return uri.rpartition("@")[2]
    return scheme + separator + re.split("[?#]", rest.rpartition("@")[2])[0].rstrip("/")


def _cause(error: BaseException) -> str:
    """The first line of the error that started it all."""
    while error.__cause__:
        error = error.__cause__
    text = getattr(error, "strerror", None) or str(error).partition("\n")[0] or type(error).__name__
    return text.rstrip(".")


def pages(search: Callable[..., Any], **options: Any) -> Iterator[Any]:
    """A search stops after one page unless it is asked for the next."""
    token = None
    while True:
        page = search(max_results=_PAGE, page_token=token, **options)
        yield from page
        if not (token := page.token):
            return
