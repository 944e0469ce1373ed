import errno
import io
import json
import math
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from workspace import made

from denoiselab.errors import UserError
from denoiselab.tracking import mirror
from denoiselab.training.outcome import Point, Stage
from denoiselab.workspace import Workspace
from denoiselab.workspace.privacy import shareable
from denoiselab.workspace.results import gather


def test_reading_creates_no_workspace(home):
    results = mirror.results(home)
    assert (home.ended(), home.manifests(), home.prune(set()), len(results.trials)) == (set(), [], 0, 0)
    assert not home.root.exists()


def test_a_saved_trial_gives_back_what_training_handed_over(home):
    curves = [*made.curve(2), Point("train/loss", 3, math.inf, 5.25)]
    id = made.save(home, made.trial(sigma=0.2), made.outcome(curves=curves))
    record, results = home.read_trial(id), gather(home)
    assert record.measures == {"train_error": 0.30000000000000004, "valid_error": 100 / 3, "test_error": 20}
    assert (record.settings["model.sigma"], record.commit, record.test_rows) == (0.2, "1234e56", 10)
    assert home.curves(id) == curves
    assert home.weights(id)["W"].tolist() == [[0, 3], [1, 4], [2, 5]]
    assert home.predictions(id).tolist() == made.PREDICTIONS.tolist()
    assert home.model_info(id).classes == ["007", "NA", "=1+1"]
    assert results.correct(id).tolist() == made.RIGHT
    assert np.array_equal(Image.open(io.BytesIO(results.pictures(id)["filters"])), made.FILTERS)


def test_a_diverged_trial_needs_no_figures(home):
    id = made.save(home, made.trial(), made.diverged())
    results = gather(home)
    assert results.trials.status.tolist() == ["diverged"]
    assert results.trials.test_error.isna().all()
    assert (results.correct(id), results.pictures(id)) == (None, {})
    with pytest.raises(UserError, match="has no weights"):
        home.weights(id)


def test_the_first_writer_wins_unless_asked_to_replace(home):
    trial = made.trial()

    def save(error):
        return home.save_trial(trial, made.outcome(error), made.DATASET, made.PROVENANCE)

    with ThreadPoolExecutor(4) as pool:
        won = list(pool.map(save, range(4)))
    assert sum(won) == 1
    assert home.read_trial(trial.id).measures["test_error"] == won.index(True)
    made.save(home, trial, made.outcome(9.0), replace=True)
    assert home.read_trial(trial.id).measures["test_error"] == 9
    assert list(home.root.glob("drafts/.draft*")) == []


@pytest.mark.parametrize(
    ("code", "cure"), [(errno.ENOSPC, "Free some space"), (errno.EROFS, "writable"), (errno.EIO, "Mend that")]
)
def test_a_full_or_read_only_disk_is_named_and_loses_nothing(home, monkeypatch, code, cure):
    made.save(home, made.trial())
    home.save_manifest(made.manifest([made.trial()]))
    before = made.snapshot(home.root)

    def refuse(_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", refuse)
    for write in (
        lambda: made.save(home, made.trial(), replace=True),
        lambda: made.save(home, made.trial(1)),
        lambda: home.save_stage("a", Stage({}, [])),
        lambda: home.save_manifest(made.manifest([made.trial(1)], minute=1)),
    ):
        with pytest.raises(UserError, match=f"{os.strerror(code)}.*{cure}"):
            write()
    assert made.snapshot(home.root) == before


def test_a_stage_is_written_once(home):
    assert not home.stage_folder("a").exists()
    home.save_stage("a", Stage({"W": np.eye(2)}, made.curve(2)))
    home.save_stage("a", Stage({"W": np.zeros(2)}, []))
    stage = home.load_stage("a")
    assert (stage.weights["W"].tolist(), stage.curves) == ([[1, 0], [0, 1]], made.curve(2))


def test_a_manifest_is_replaced_only_by_a_launch_of_the_same_trials_and_tables(home):
    first, second = made.trial(0), made.trial(1)
    home.save_manifest(made.manifest([first]))
    home.manifest_files()[0].rename(home.root / "manifests" / "noise-0123456789-abcdef.json")
    home.save_manifest(made.manifest([first], minute=1))
    home.save_manifest(made.manifest([second], minute=2))  # the sweep's file was edited
    home.save_manifest(made.manifest([second], minute=3, command="denoiselab sweep noise device=cpu"))
    home.save_manifest(made.manifest([second], minute=4, tables={"other": {}}))
    home.save_manifest(made.manifest([second], "noise-2", minute=5))
    assert [manifest.created.minute for manifest in home.manifests()] == [1, 3, 4, 5]


def test_status_counts_every_part_of_a_launch_and_only_a_searchs_last_round(home, cli, monkeypatch):
    trials = [made.trial(seed) for seed in range(3)]
    rounds = [made.manifest(trials[:n], "search", searched=["model.lr"], undrawn=3 - n) for n in (1, 2, 3)]
    home.merge_manifests([made.manifest(trials[:1]), made.manifest(trials[1:], scale="paper"), *rounds])
    monkeypatch.setenv("DENOISELAB_HOME", str(home.root))
    missing = sorted(line.split()[-2:] for line in cli("status").out.splitlines()[1:4])
    assert missing == [["1", "noise"], ["2", "noise"], ["3", "search"]]
    assert cli("status").out.splitlines()[4] == ""


def test_a_truncated_stage_is_named_with_the_way_out(home):
    home.save_stage("first", Stage({"W": np.ones((4, 4), np.float32)}, made.curve(2)))
    weights = home.root / "stages" / "first" / "weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-8])
    with pytest.raises(UserError, match=r"stages/first is damaged\. Remove it"):
        home.load_stage("first")


def test_prune_frees_what_it_said_and_keeps_every_figure(home):
    kept, dropped = made.save(home, made.trial(0)), made.save(home, made.trial(1))
    home.save_stage("a", Stage({"W": np.eye(2)}, []))
    names = (".draft-abandoned", ".draft-live", "letter.txt")
    for name in names:
        (home.root / "drafts" / name).write_text("half")
    for name in names[::2]:
        os.utime(home.root / "drafts" / name, (0, 0))
    (home.root / "stages" / "tour").mkdir()
    (home.root / "stages" / "tour" / "map.png").write_text("mine")

    def size():
        return sum(len(content) for content, _ in made.snapshot(home.root).values())

    before, promised = size(), home.prune({kept}, dry_run=True)
    assert size() == before
    assert home.prune({kept}) == promised == before - size()
    assert home.weights(kept)
    assert "weights.safetensors" not in home.files(dropped)
    assert gather(home).correct(dropped).tolist() == made.RIGHT
    assert not home.stage_folder("a").exists()
    assert [(home.root / "drafts" / name).exists() for name in names] == [False, True, True]
    assert (home.root / "stages" / "tour" / "map.png").exists()


@pytest.mark.parametrize("file", ["workspace.json", "trials/*/trial.json", "manifests/*.json"])
@pytest.mark.parametrize(
    ("content", "message"), [(json.dumps({"format": 2}), "format 2.*Upgrade"), ('{"form', "damaged")]
)
def test_a_newer_or_damaged_file_is_refused_by_name(home, file, content, message):
    made.save(home, made.trial())
    home.save_manifest(made.manifest([made.trial()]))
    next(home.root.glob(file)).write_text(content)
    with pytest.raises(UserError, match=f"runs/{file.split('*')[0]}.*{message}"):
        gather(Workspace.open(home.root))


def test_an_id_cannot_name_another_folder(home):
    with pytest.raises(UserError, match="not a trial's id"):
        home.read_trial("../../elsewhere")


@pytest.mark.parametrize(
    ("text", "shared"),
    [
        ("No such file: '/home/ada/data/iris.csv'", "No such file: 'iris.csv'"),
        ("train data.path=/srv/ada/iris.csv seed=1", "train data.path=iris.csv seed=1"),
        ("train 'data.path=/srv/ada l/iris.csv' seed=1", "train 'data.path=iris.csv' seed=1"),
        ("/srv/ada l/iris.csv", "iris.csv"),
        ("file:///srv/ada/iris.csv", "file://iris.csv"),
        ("at https://ada:s3@cret@example.org/a/b?token=1 now", "at https://example.org/a/b now"),
        ("ocr-letters/3 train/loss 1 / 2 km/h/s", "ocr-letters/3 train/loss 1 / 2 km/h/s"),
    ],
)
def test_shared_text_has_no_folder_or_login(text, shared):
    assert shareable(text) == shared


def test_a_worker_can_save_without_the_heavy_libraries():
    code = "import sys, denoiselab.workspace.results; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "mlflow", "pandas", "sqlalchemy", "pytorch_lightning"} & set(loaded.split())


def test_a_measure_that_is_not_finite_costs_no_trial(home):
    measures = {"test_error": np.float32(2.5), "test_correlation": math.nan}
    id = made.save(home, made.trial(), made.outcome(measures=measures))
    assert home.read_trial(id).measures == {"test_error": 2.5}
