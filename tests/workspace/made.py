"""Trials, outcomes and manifests made without training, and a look into MLflow through its own client."""

import os
import shutil
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd

from denoiselab.commands.sources import opened
from denoiselab.data.dataset import Dataset, Split
from denoiselab.settings.compose import model_settings
from denoiselab.settings.data import parse_data
from denoiselab.settings.manifest import Manifest, Planned
from denoiselab.settings.model import parse_model
from denoiselab.settings.trial import Trial
from denoiselab.training.outcome import Outcome, Point
from denoiselab.workspace import Workspace, merging
from denoiselab.workspace.unended import Unended

LABELS = np.array([0, 1, 2, 0, 1, 2, 0, 1, 2, 0])
PREDICTIONS = np.array([0, 1, 2, 1, 1, 2, 0, 1, 0, 0])
RIGHT = [True, True, True, False, True, True, True, True, False, True]
_SPLIT = Split(np.zeros((10, 4), np.float32), LABELS)
DATASET = Dataset(_SPLIT, _SPLIT, _SPLIT, ("007", "NA", "=1+1"), (2, 2), "c0ffee", {"format": 1})
PROVENANCE = {"version": "0.1.0", "commit": "1234e56"}
FILTERS = np.arange(64, dtype=np.uint8).reshape(8, 8) * 4
_DGSN = dict(model_settings("dgsn"))


def trial(seed=0, data=None, **model):
    """A dGSN variant of a user's, which may have any setting. Its code is variant.py."""
    settings = _DGSN | {"walkbacks": 6, "variant": "workspace.variant.Variant"} | model
    return Trial(parse_model(settings), parse_data(data or {"name": "digits"}), seed, "fp32", "c0ffee")


def curve(epochs, name="train/loss", at=1_700_000_000):
    return [Point(name, epoch, 1 / epoch, at + epoch) for epoch in range(1, epochs + 1)]


def outcome(test_error=20.0, **changes):
    fields = {
        "status": "finished",
        "measures": {"train_error": 0.1 + 0.2, "valid_error": 100 / 3, "test_error": test_error},
        "seconds": 1.5,
        "device": "cpu",
        "arithmetic": "fp32",
        "best_epoch": 2,
        "curves": curve(3),
        "predictions": PREDICTIONS,
        "weights": {"W": np.arange(6, dtype=np.float32).reshape(2, 3).T},
        "pictures": {"filters": FILTERS},
    }
    return Outcome(**fields | changes)


def diverged():
    return Outcome("diverged", {}, 0.5, "cpu", "fp32", "the loss is not finite")


def save(workspace, trial, result=None, replace=False):
    workspace.save_trial(trial, result or outcome(), DATASET, PROVENANCE, replace)
    return trial.id


def unended(trial, status="running", **fields):
    return Unended(Planned.of(trial), status, **fields)


def manifest(trials, name="noise", minute=0, **changes):
    fields = {
        "name": name,
        "launch": name,
        "title": "Noise",
        "command": f"denoiselab sweep {name}",
        "created": datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=minute),
        "scale": "custom",
        "filters": [],
        "changes": [],
        "tables": {},
        "figures": {},
        "trials": [Planned.of(trial) for trial in trials],
    }
    return Manifest(**fields | changes)


def table(path, seed):
    """A small CSV file of three classes that are easy to learn."""
    y = np.arange(90) % 3
    x = np.random.default_rng(seed).normal(size=(90, 6)) + 2 * np.tile(np.eye(3), 2)[y]
    rows = pd.DataFrame(x.round(2)).add_prefix("x").assign(label=np.array(["ash", "elm", "oak"])[y])
    path.parent.mkdir(exist_ok=True)
    rows.to_csv(path, index=False)


def snapshot(folder):
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()
    }


def with_store(root, empty_store):
    """A new workspace with an empty MLflow store."""
    workspace = Workspace.open(root)
    with workspace.writing():
        shutil.copytree(empty_store / "mlflow", workspace.root / "mlflow")
    return workspace


def merge(workspace, source):
    with opened(str(source)) as results:
        return merging.merge(workspace, results)


def without_mlflow(monkeypatch):
    """For tests that look at no run, and need not wait for a store."""
    monkeypatch.setattr("denoiselab.tracking.mirror.record", lambda *arguments, **options: None)
    monkeypatch.setattr("denoiselab.tracking.mirror.consult", lambda *arguments: {})


def client(where):
    """MLflow's own client, on a workspace's store or at a server's address."""
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    from mlflow import MlflowClient

    from denoiselab.tracking.database import Database

    return MlflowClient(where if isinstance(where, str) else Database(where.root / "mlflow").uri())


def runs(where, deleted_too=False):
    mlflow = client(where)
    experiments = [experiment.experiment_id for experiment in mlflow.search_experiments(view_type=3)]
    return list(mlflow.search_runs(experiments, run_view_type=3 if deleted_too else 1))


def history(where, run, name="train/loss"):
    return sorted(
        (point.step, point.value) for point in client(where).get_metric_history(run.info.run_id, name)
    )
