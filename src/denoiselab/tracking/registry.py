"""Puts a model on a trial's run and into MLflow's registry."""

from pathlib import Path
from typing import NamedTuple

from denoiselab.tracking.mirror import locked
from denoiselab.tracking.store import Store, ignoring, pages
from denoiselab.workspace import Workspace

_FOLDER = "model"  # among the run's artifacts


class Registered(NamedTuple):
    version: str
    is_new: bool
    store: str  # the tracking URI, without a login


def register(workspace: Workspace, run_id: str, name: str, model: Path) -> Registered:
    """A run's model is uploaded only once, so that no version changes."""
    store, source = Store(workspace), f"runs:/{run_id}/{_FOLDER}"
    with locked(workspace), store.failing_clearly(f"register {name}"):
        client, where = store.client, store.database.uri() if store.database else store.shown
        for found in pages(client.search_model_versions, filter_string=f"run_id = '{run_id}'"):
            if (found.name, found.source) == (name, source):
                return Registered(str(found.version), False, where)
        tags = client.get_run(run_id).data.tags
        if "pyfunc" not in tags:
            client.log_artifacts(run_id, str(model), _FOLDER)
            client.set_tag(run_id, "pyfunc", source)  # last, so that half a model is never taken
        with ignoring("RESOURCE_ALREADY_EXISTS"):
            client.create_registered_model(name)
        created = client.create_model_version(name, source, run_id, {"trial": tags["trial"]})
    return Registered(str(created.version), True, where)
