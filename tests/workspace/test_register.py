"""A registered model is used in other processes, through MLflow alone, and must say what `predict` says."""

import io
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import requests
from workspace import made
from workspace.servers import free_port, mlflow_command

from denoiselab.tracking.store import SILENT, Store

TABLE = ["data=file", "data.path=table.csv"]
NETWORK = ["model.width=16", "model.depth=2", "model.batch_size=16", "model.epochs=30"]
MODELS = {
    "stack": ["model=sdaic", *TABLE, *NETWORK, "model.pretrain_epochs=2"],
    "dgsn": ["model=dgsn", *TABLE, *NETWORK, "model.variant=their.nets.Same", "model.name=same"],
    "svm": ["model=svm-rbf", *TABLE],
    "pixels": ["model=svm-rbf", "data=digits", "data.train_rows=100"],
}
LOAD = """
import pickle, sys
import mlflow, numpy as np, pandas as pd

pickle.load = pickle.loads = None
for name in sys.argv[1:]:
    model = mlflow.pyfunc.load_model(f"models:/{name}/1")
    assert len(model.predict(model.input_example)) == 1
    rows = np.load("new.npz")["X"] if name == "pixels" else pd.read_csv("new.csv")
    model.predict(rows).to_csv(f"{name}.csv", index=False)
    if name != "pixels":  # to pandas, the gap in the first row's words is a float
        assert model.predict(pd.read_csv("new.csv", nrows=1)).label[0] == model.predict(rows).label[0]
        assert model.predict(rows.astype({"soil": "category"})).equals(model.predict(rows))
print(sys.modules["denoiselab"].__file__)
"""


@pytest.fixture
def new_rows(tracked, tmp_path, monkeypatch):
    """They have whole numbers, words, booleans and gaps, and their columns are in another order."""
    monkeypatch.chdir(tmp_path)
    made.table(tmp_path / "table.csv", seed=0)
    rows = pd.read_csv("table.csv")
    rows.insert(0, "height", 100 * rows.pop("x0"))
    rows.insert(1, "soil", np.where(rows.x1 > 1, "clay", "sand"))
    rows.insert(2, "old", rows.x2 > 1)
    rows["height"] = rows.height.round().astype(int)
    rows.loc[::7, ["soil", "x3"]] = None
    rows.to_csv("table.csv", index=False)
    rows.iloc[:40, ::-1].to_csv("new.csv", index=False)
    np.savez("new.npz", X=np.random.default_rng(0).random((20, 64)))
    return pd.read_csv("new.csv")


def train(cli, workspace, name):
    before = workspace.ended()
    cli("train", *MODELS[name], "tracking=none")
    (trial,) = workspace.ended() - before
    return trial


def test_registered_models_load_elsewhere_and_serve_what_predict_gives(cli, tracked, tmp_path, new_rows):
    (tmp_path / "their").mkdir()
    (tmp_path / "their/nets.py").write_text("from denoiselab.models.dgsn import DGSN\nclass Same(DGSN): pass")
    expected = {}
    for name in MODELS:
        trial = train(cli, tracked, name)
        result = cli("register", trial, "--name", name)
        assert f"Registered version 1 of {name}" in result.out, result.err
        printed = cli("predict", trial, "new.npz" if name == "pixels" else "new.csv").out
        expected[name] = pd.read_csv(io.StringIO(printed))
        assert expected[name].label.nunique() > 1
    (tmp_path / "their/nets.py").unlink()
    tracked.prune(keep_weights=set())
    stored = made.snapshot(tracked.root / "mlflow" / "artifacts")
    assert not any(str(tmp_path).encode() in content for content, _ in stored.values())

    variables = {"MLFLOW_TRACKING_URI": Store(tracked).database.uri(), "PYTHONPATH": ""}
    command = [sys.executable, "-P", "-c", LOAD, *MODELS]
    loaded = subprocess.run(command, env=os.environ | SILENT | variables, capture_output=True, text=True)
    assert loaded.stdout.strip().endswith("code/denoiselab/__init__.py"), loaded.stderr
    for name in MODELS:
        pd.testing.assert_frame_equal(pd.read_csv(f"{name}.csv"), expected[name])

    def ask(rows):
        body = f'{{"dataframe_split": {rows.to_json(orient="split", index=False)}}}'
        headers = {"Content-Type": "application/json"}
        return requests.post(f"{address}/invocations", body, headers=headers, timeout=120)

    serve = ["models", "serve", "-m", "models:/stack/1", "--env-manager", "local"]
    with mlflow_command(serve, tmp_path / "serving", free_port(), **variables) as address:
        answer = pd.DataFrame(ask(new_rows).json()["predictions"])
        pd.testing.assert_frame_equal(answer, expected["stack"], atol=1e-6)
        assert (
            ask(new_rows.drop(columns="x1")).status_code
            == ask(new_rows.assign(height="tall")).status_code
            == 400
        )


def test_a_name_gains_a_version_for_each_trial_and_none_for_a_repeat(cli, tracked, new_rows):
    first, second = train(cli, tracked, "svm"), train(cli, tracked, "pixels")
    for trial, said in [
        (first, "Registered version 1"),
        (second, "Registered version 2"),
        (first, "already version 1"),
    ]:
        assert said in cli("register", trial, "--name", "trees").out
    mlflow = made.client(tracked)
    version = mlflow.get_model_version("trees", "2")
    assert mlflow.get_run(version.run_id).data.tags["trial"] == second
    pins = open(mlflow.download_artifacts(version.run_id, "model/requirements.txt", ".")).read().split()  # noqa: SIM115
    assert f"numpy=={np.__version__}" in pins
    assert not [pin for pin in pins if "+" in pin or pin.startswith(("denoiselab", "pytest"))]

    mlflow.delete_run(version.run_id)
    assert "was deleted in MLflow" in cli("register", second, "--name", "other").err
    assert "--name goes into an address" in cli("register", first, "--name", "a/b").err
    tracked.prune(keep_weights=set())
    assert "has no weights" in cli("register", first, "--name", "other").err
    assert [model.name for model in mlflow.search_registered_models()] == ["trees"]
