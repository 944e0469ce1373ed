"""Random sequences of commands and edits lose nothing. Only the command line and the files are looked at."""

import random
from pathlib import Path

import pandas as pd
import pytest
import yaml
from workspace import made

GAMMAS = [0.01, 0.3, 3, 30, 100]
FOREIGN = [
    "notes.csv",
    "photos.zip",
    "paper/trials.csv",
    "runs/stages/tour/map.txt",
    "runs/drafts/letter.txt",
]
STEPS = ["train", "sweep", "edit_sweep", "edit_data", "merge", "prune", "export"]


class User:
    def __init__(self, cli, monkeypatch, seed):
        self.cli, self.monkeypatch, self.random = cli, monkeypatch, random.Random(seed)
        self.files = {}  # the user's own, with the content that they last gave them
        self.reported, self.winners = set(), set()
        self.edit_data()
        for name in FOREIGN:
            self.write(name, name)

    def write(self, name, text):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
        self.files[name] = text

    def run(self, *argv):
        result = self.cli(*argv)
        assert result.code == 0, result.err
        return result

    def train(self):
        gamma = f"model.gamma={self.random.choice(GAMMAS)}"
        self.run("train", "model=svm-poly", gamma, "data=file", "data.path=trees.csv")

    def sweep(self, data="trees.csv"):
        self.run("sweep", "grid.yaml", f"data.path={data}")

    def edit_sweep(self):
        grid = {"model": "svm-rbf", "model.gamma": self.random.sample(GAMMAS, 2)}
        tables = {self.random.choice(["errors", "winners"]): {"rows": ["data"], "columns": ["model"]}}
        sweep = {"title": "Kernels", "fixed": {"data": "file"}, "grids": [grid], "tables": tables}
        self.write("grid.yaml", yaml.safe_dump(sweep))
        self.sweep()

    def edit_data(self):
        made.table(Path("trees.csv"), seed=self.random.randrange(3))
        self.write("trees.csv", Path("trees.csv").read_text())
        if Path("grid.yaml").exists():
            self.random.choice([self.train, self.sweep])()

    def merge(self):
        """A colleague ran the same sweep on a file of the same name, which may or may not be the same."""
        made.table(Path("colleague/trees.csv"), seed=self.random.randrange(2, 4))
        with self.monkeypatch.context() as patch:
            patch.setenv("DENOISELAB_HOME", "theirs")
            self.sweep("colleague/trees.csv")
            self.run("export", "--out", "theirs.zip")
        self.run("merge", self.random.choice(["theirs", "theirs.zip"]))

    def prune(self):
        self.run("prune")

    def export(self):
        self.run("export", "--out", self.random.choice(["out.csv", "out.zip", "out"]))
        assert self.cli("export", "--out", self.random.choice(["trees.csv", *FOREIGN[:2], "paper"])).code == 2

    def trials(self, *options):
        self.run("export", *options, "--out", "look.csv")
        return set(pd.read_csv("look.csv").trial)

    def check(self):
        assert {name: Path(name).read_text() for name in self.files} == self.files
        reported = self.trials("--lean")  # those that the report uses
        assert self.reported <= reported == self.trials()
        self.reported = reported
        weights = {path.parent.name for path in Path("runs").glob("trials/*/weights.safetensors")}
        assert self.winners <= weights
        self.winners |= self.trials("--selected") & weights
        self.run("predict", "best", "trees.csv", "--out", "labels.csv")
        assert len(pd.read_csv("labels.csv")) == 90


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))])
def test_no_foreign_file_changes_no_result_leaves_the_report_and_best_predicts(
    cli, home, tmp_path, monkeypatch, seed
):
    monkeypatch.chdir(tmp_path)
    made.without_mlflow(monkeypatch)
    with home.writing():
        user = User(cli, monkeypatch, seed)
    for step in ["edit_sweep", *user.random.sample(STEPS * 2, 11), "prune"]:
        getattr(user, step)()
        user.check()
