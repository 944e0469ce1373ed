"""How trained.tar.xz was made, by version 0.1.0: `python make_trained.py /tmp/first-release`."""

import os
import pickle
import sys
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd

import denoiselab
from denoiselab.cli import main
from denoiselab.workspace import Workspace

TABLE = "data=file data.path=table.csv model.width=8 model.batch_size=16"
STACK = f"{TABLE} model.depth=2 model.init_gain=8 model.pretrain_epochs=2 model.lr=0.05 model.epochs=40"
DGSN = f"{TABLE} model.depth=2 model.init_scale=0.3 model.sigma=0.05 model.epochs=30"
COMMANDS = [
    f"-m model=sdaic,dbn {STACK}",
    f"model=dgsn model.class_sigma=0.1 {DGSN}",
    f"model=dgsn-plus {DGSN}",
    "model=probe data=digits data.train_rows=100 model.width=8 model.init_gain=8 model.pretrain_epochs=2",
    "-m model=svm-rbf,svm-poly data=file data.path=table.csv model.gamma=1 model.C=1,10",
]

archive = Path(__file__).with_name("trained.tar.xz").resolve()
Path(sys.argv[1]).mkdir()
os.chdir(sys.argv[1])
os.environ["DENOISELAB_HOME"] = "home"
random = np.random.default_rng(0)
y = np.arange(150) % 3
rows = pd.DataFrame((random.normal(size=(150, 6)) + 2 * np.tile(np.eye(3), 2)[y]).round(2)).add_prefix("x")
labels = np.array(["ash", "elm", "oak"])[y]
rows.assign(label=labels).to_csv("table.csv", index=False)
rows[:40].to_csv("new.csv", index=False)
pd.DataFrame(random.random((10, 64)).round(2)).add_prefix("p").to_csv("pixels.csv", index=False)

for command in COMMANDS:
    assert main(["train", *command.split()]) == 0
workspace = Workspace.open()
for trial in workspace.ended():
    record = workspace.read_trial(trial)
    new = "pixels.csv" if record.data == "digits" else "new.csv"
    assert main(["predict", trial, new, "--out", f"predictions/{trial}.csv"]) == 0
    if (record.model, record.settings.get("model.C")) == ("svm-poly", 1):
        from mlflow import MlflowClient

        client = MlflowClient("sqlite:///home/mlflow/mlflow.db")
        (run,) = client.search_runs(["1"], f"tags.trial = '{trial}'")
        client.delete_run(run.info.run_id)
for out in ("trials.csv", "bundle.zip", "bundle"):
    assert main(["export", "--out", out]) == 0
assert main(["report"]) == 0

small = {"width": 8, "random_state": 0}
estimators = {
    "stack": denoiselab.StackClassifier(epochs=40, pretrain_epochs=2, **small).fit(rows, labels),
    "dgsn": denoiselab.DGSNClassifier(depth=2, epochs=30, **small).fit(rows, labels),
    "codes": denoiselab.CodeTransformer(pretrain_epochs=2, **small).fit(rows),
}
for trial in workspace.ended():
    if workspace.read_trial(trial).model in ("svm-rbf", "dgsn-plus"):
        estimators[workspace.read_trial(trial).model] = denoiselab.load_trial(trial)
Path("estimators").mkdir()
for name, estimator in estimators.items():
    Path(f"estimators/{name}.pickle").write_bytes(pickle.dumps(estimator))
    apply = estimator.transform if name == "codes" else estimator.predict_proba
    np.save(f"estimators/{name}.npy", apply(rows[:40]))


def anonymous(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return None if member.name == "home/jobs" else member


with tarfile.open(archive, "w:xz") as packed:
    for path in sorted(Path().iterdir()):
        packed.add(path, filter=anonymous)
