"""A user's mistake gets a line or two that name the cause, a non-zero exit, and no training."""

import gzip
import subprocess
import sys

import pytest

MISTAKES = {
    "train model.widht=3": "Did you mean model.width?",
    "train sed=1": "Did you mean seed?",
    "train model=dgsn model.alpha=0.1": "model.sigma",
    "train +model.widht=3": "no setting model.widht",
    "train model=sdiac": "Did you mean model=sdaic?",
    "train data=cifar": "data=mnist-rot",
    "train cluster=cloud": "cluster=slurm",
    "train cluster.sheckpoint_seconds=1": "cluster.sheckpoint_seconds",
    "train model=probe model.module=vae": "daic",
    "train model.alpha=1.5": "model.alpha=1.5: should be less than 1",
    "train model.lr=nan": "finite",
    "train model.width=2.5": "model.width=2.5",
    "train model.width=true": "model.width=True",
    "train model.width.x=3": "model.width",
    "train seed=-1": "seed=-1",
    "train precision=fp16": "bf16",
    "train tracking=wandb": "mlflow",
    "train device=tpu": "device=tpu is unknown",
    "train device=${nowhere}": "nowhere",
    "train retrain=no": "retrain=no",
    "train cluster.memory_gb=${nowhere}": "nowhere",
    "train cluster=local cluster.workers=2": "cluster=auto",
    "train cluster.partition=gpu cluster=parallel": "cluster=slurm",
    "train cluster=slurm cluster.memory_gb=0.5": "whole number",
    "train cluster=slurm hydra.launcher.array_parallelism=0": "at least 1",
    "train model.family=[stack]": "model.family",
    "train ++seed=-1": "seed=-1",
    "train -m model.lr=range(0.1,0.2,0)": "step",
    "train -m seed=range(0,2,0)": "range(0,2,0)",
    "train model=dgsn model.walkbacks=2": "model.walkbacks=2 is below model.depth=3",
    "train model=dgsn model.lambda_end=0": "cannot reach",
    "train model=dbn model.global_epochs=1": "autoencoders",
    "train model=stack model.module=denoiselab.models.rbm.RBM model.global_epochs=1": "autoencoders",
    "train model.preset=best": "auto or paper",
    "train +width=8": "Did you mean model.width?",
    "train +trainer.max_steps=5": "trainer.max_steps is no setting",
    "train ++resume_from=last.ckpt": "resume_from is no setting",
    "train +cluster.partition=gpu": "cluster=slurm",
    "train hydra.job.chdir=true": "hydra.job.chdir would have no effect",
    "train -m hydra.sweep.dir=out": "hydra.sweep.dir would have no effect",
    "train -m hydra/sweeper=optuna": "search.trials=32",
    "train -m hydra.sweeper.n_trials=5": "search.trials=32",
    "train -m model.lr=interval(0.1,1)": "Add search.trials=N",
    "train -m model.lr=0.1,1 search.sampler=random": "Add search.trials=N",
    "train -m model.lr=0.1,1 search.trails=2": "Did you mean search.trials?",
    "train -m model.lr=0.1,1 search.trials=0": "search.trials=0",
    "train -m model.lr=0.1,1 search.trials=1000000": "100,000",
    "train -m model.lr=0.1,1 search.trials=2 search.sampler=grid": "'tpe' or 'random'",
    "train -m model.lr=0.1,1 search.trials=2 search.each=model.dept": "Did you mean model.depth?",
    "train -m model.lr=tag(log,interval(0,1)) search.trials=2": "above 0",
    "train -m model.lr=interval(1,0.1) search.trials=2": "the lower first",
    "train -m model.alpha=interval(0,1.01) search.trials=2": "less than 1",
    "train -m seed=interval(0,9) search.trials=2": "seed is not searched",
    "train -m seed=0,1 search.trials=2": "nothing to search",
    "train search.trials=2": "train -m",
    "train +hydra.sweeper.params={seed:3}": "train -m",
    "sweep quick +patience=3": "Did you mean model.patience?",
    "train model.width=${nowhere}": "nowhere",
    "train model.width": "KEY=VALUE",
    "train ~model.width": "Give model.width a value",
    "train model.width=8,16": "train -m",
    "train model.width=3000000": "GB of memory",
    "train data=mnist": "train-images-idx3-ubyte",
    "train data=mnist-rot": "data.source=rebuilt",
    "train -m seed=range(3,3)": "no values",
    "train -m tracking=none,mlflow": "can vary only",
    "train -m seed=range(0,1000000000000)": "100,000",
    "train -m seed=range(1000) model.width=range(1,1000)": "100,000",
    "sweep quack": "Did you mean quick?",
    "sweep nowhere.yaml": "no sweep file",
    "sweep quick data=mnist": "data=rectangles",
    "sweep quick model=dgsn model.alpha=0.1": "model.alpha",
}


def assert_refused(result, workspace, phrase):
    assert result.code == 2
    assert phrase in result.err
    assert len(result.err.strip().splitlines()) <= 2
    assert not workspace.exists()


@pytest.fixture(autouse=True)
def _no_data(monkeypatch, tmp_path):
    monkeypatch.delenv("DENOISELAB_DATA", raising=False)
    monkeypatch.setenv("DENOISELAB_CACHE", str(tmp_path / "cache"))


@pytest.mark.parametrize("command", MISTAKES)
def test_a_mistake_on_the_command_line_is_named(cli, workspace, command):
    assert_refused(cli(*command.split()), workspace, MISTAKES[command])


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("grids: [{model: sda, model.sigma: 0.1}]", "model.sigma"),
        ("fixed: {model.widht: 3}\ngrids: [{model: sda}]", "Did you mean model.width?"),
        ("grids: [{model: {width: 3}}]", "with dots"),
        ("grids: [{model.width: []}]", "no values"),
        ("fixed: {cluster: slurm}\ngrids: [{model: sda}]", "on the command line"),
        ("grid: []", "no setting grid"),
        ("", "no trials"),
        ("grids: [", "not valid YAML"),
        ("- model: sda", "not a list"),
        ("include: [mine.yaml]", "includes itself"),
        ("include: [quick]\nchanges: [{where: {model: mlp}, set: {seed: 0}}]", "no grid matches"),
    ],
)
def test_a_mistake_in_a_sweep_file_is_named(cli, workspace, tmp_path, text, phrase):
    (tmp_path / "mine.yaml").write_text(text)
    assert_refused(cli("sweep", tmp_path / "mine.yaml"), workspace, phrase)


def test_a_corrupt_data_file_is_named(cli, workspace, tmp_path, monkeypatch):
    (tmp_path / "ocr-letters").mkdir()
    (tmp_path / "ocr-letters" / "letter.data.gz").write_bytes(gzip.compress(b"not the letters"))
    monkeypatch.setenv("DENOISELAB_DATA", str(tmp_path))
    assert_refused(cli("train", "data=ocr-letters"), workspace, "letter.data.gz")


@pytest.mark.parametrize(
    "command", ["--help", "train --help", "train model.widht=3", "sweep quick model.alpha=2"]
)
def test_help_and_mistakes_load_no_heavy_library(command):
    heavy = {"torch", "pytorch_lightning", "mlflow", "pandas", "sklearn", "matplotlib"}
    program = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import denoiselab.__main__"
    printed = subprocess.run(
        [sys.executable, "-c", program, *command.split()], capture_output=True, text=True
    )
    loaded = set(printed.stdout.splitlines()[-1].split())
    assert "denoiselab.cli" in loaded
    assert not loaded & heavy
