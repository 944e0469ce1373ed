import errno
import fcntl
import getpass
import math
import os
import shutil
import sqlite3
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from workspace import made

from denoiselab.tracking import mirror
from denoiselab.tracking.mirror import TrackingError, record
from denoiselab.tracking.store import Store
from denoiselab.training.outcome import Point
from denoiselab.workspace import Workspace
from denoiselab.workspace.results import gather


@pytest.fixture
def forbid_mlflow(monkeypatch):
    return lambda: monkeypatch.setattr(Store, "client", property(lambda _: pytest.fail("MLflow was opened")))


def test_a_trial_becomes_one_readable_run(tracked, capfd):
    trials = [made.trial(seed, sigma=sigma) for sigma in (0.1, 0.2) for seed in (0, 1)]
    tracked.save_manifest(made.manifest(trials, launch="papers"))
    id = made.save(tracked, trials[3])
    record(tracked)
    assert capfd.readouterr() == ("", "")
    (run,), mlflow = made.runs(tracked), made.client(tracked)
    assert (run.info.run_name, run.info.status) == ("dgsn sigma=0.2 seed=1", "FINISHED")
    assert mlflow.get_experiment(run.info.experiment_id).name == "digits"
    assert (run.data.params["model.sigma"], run.data.params["data.name"]) == ("0.2", "digits")
    assert (run.data.metrics["test_error"], run.data.metrics["best_epoch"]) == (20, 2)
    assert made.history(tracked, run) == [(1, 1), (2, 1 / 2), (3, 1 / 3)]
    tags = {"trial": id, "sweeps": "noise,papers", "commit": "1234e56", "data_checksum": "c0ffee"}
    assert (
        tags | {"device": "cpu", "arithmetic": "fp32", "data_source": "original"}
    ).items() <= run.data.tags.items()
    artifacts = [file.path for file in mlflow.list_artifacts(run.info.run_id)]
    assert artifacts == ["correct.bits", "filters.png", "manifests"]
    assert [name for name in run.data.tags if name.startswith("mlflow.")] == ["mlflow.runName"]
    assert run.info.user_id != getpass.getuser()
    assert f"/experiments/{run.info.experiment_id}/runs/{run.info.run_id}" in mirror.consult(tracked)[id]


def test_folds_share_their_data_sets_experiment(tracked):
    trials = [made.trial(data={"name": "ocr-letters", "fold": fold}) for fold in (1, 2)]
    tracked.save_manifest(made.manifest(trials))
    for trial in trials:
        made.save(tracked, trial)
    record(tracked)
    experiment = made.client(tracked).get_experiment_by_name("ocr-letters").experiment_id
    found = {(run.info.experiment_id, run.info.run_name) for run in made.runs(tracked)}
    assert found == {(experiment, "dgsn fold=1 seed=0"), (experiment, "dgsn fold=2 seed=0")}


def test_a_wider_grid_renames_and_tags_the_runs_that_it_shares(tracked):
    tracked.save_manifest(made.manifest([made.trial()]))
    made.save(tracked, made.trial())
    record(tracked)
    tracked.save_manifest(made.manifest([made.trial(), made.trial(width=8)], "size"))
    record(tracked)
    (run,) = made.runs(tracked)
    assert (run.info.run_name, run.data.tags["sweeps"]) == ("dgsn width=2000 seed=0", "noise,size")


def test_curves_grow_while_training_and_a_resumed_job_doubles_no_point(tracked):
    trial = made.trial()
    steps = [
        (made.unended(trial, "queued"), "SCHEDULED", 0),
        (made.unended(trial, curves=made.curve(3)), "RUNNING", 3),
        (made.unended(trial, "interrupted", curves=made.curve(3)), "KILLED", 3),
        (made.unended(trial, curves=made.curve(2, at=1_800_000_000)), "RUNNING", 3),
        (made.unended(trial, curves=made.curve(3) + made.curve(4, at=1_800_000_000)), "RUNNING", 4),
        (None, "FINISHED", 1200),
    ]
    for state, status, epochs in steps:
        if state is None:
            made.save(tracked, trial, made.outcome(curves=made.curve(1200, at=1_900_000_000)))
        record(tracked, [state] if state else [])
        (run,) = made.runs(tracked, deleted_too=True)
        assert run.info.status == status
        assert made.history(tracked, run) == [(epoch, 1 / epoch) for epoch in range(1, epochs + 1)]


def test_no_dead_or_bad_trial_looks_good(tracked):
    failed, vanished, never_started = made.trial(1), made.trial(2), made.trial(3)
    made.save(tracked, made.trial(0), made.diverged())
    made.save(tracked, made.trial(4), made.outcome(status="collapsed"))
    record(tracked, [made.unended(failed), made.unended(vanished)])
    crash = made.unended(failed, "failed", message="No such file: /home/ada/iris.csv")
    record(tracked, [crash, made.unended(never_started, "interrupted")])
    runs = {run.data.params["seed"]: run for run in made.runs(tracked)}
    assert {seed: (run.info.status, run.data.tags["status"]) for seed, run in runs.items()} == {
        "0": ("FAILED", "diverged"),
        "1": ("FAILED", "failed"),
        "2": ("KILLED", "interrupted"),
        "4": ("FAILED", "collapsed"),
    }
    assert runs["1"].data.tags["message"] == "No such file: iris.csv"


def test_an_infinite_loss_and_an_odd_name_are_recorded(tracked):
    curves = [Point("train/loss", 1, math.inf, 1.0), Point("../λ (50%)", 1, 2.0, 1.0)]
    made.save(tracked, made.trial(note="x" * 7000), made.outcome(curves=curves))
    record(tracked)
    (run,) = made.runs(tracked)
    assert math.isnan(run.data.metrics["train/loss"])
    assert run.data.metrics["_/λ _50__"] == 2


def test_a_retrained_trial_has_one_live_run_with_its_new_figures(tracked):
    for error in (20.0, 10.0, 15.0):
        id = made.save(tracked, made.trial(), made.outcome(error), replace=True)
        results = mirror.results(tracked)
        assert [run.data.metrics["test_error"] for run in made.runs(tracked)] == [error]
        assert (results.trials.trial.tolist(), results.deleted) == ([id], set())


def test_a_deleted_run_stays_out_until_it_is_restored_or_retrained(tracked):
    id = made.save(tracked, made.trial())
    record(tracked)
    run, mlflow = made.runs(tracked)[0].info.run_id, made.client(tracked)
    mlflow.delete_run(run)
    tracked.save_manifest(made.manifest([made.trial()]))  # would rename the run
    for tracking in (True, False):
        results = (mirror.results if tracking else gather)(tracked)
        assert (len(results.trials), results.deleted, made.runs(tracked)) == (0, {id}, [])
    mlflow.restore_run(run)
    assert mirror.results(tracked).trials.trial.tolist() == [id]
    assert made.runs(tracked)[0].data.tags["sweeps"] == "noise"
    mlflow.delete_run(run)
    record(tracked)
    made.save(tracked, made.trial(), replace=True)
    assert (mirror.results(tracked).deleted, len(made.runs(tracked))) == (set(), 1)


def test_deleting_a_failed_run_does_not_hide_the_later_result(tracked):
    record(tracked, [made.unended(made.trial(), "failed")])
    made.client(tracked).delete_run(made.runs(tracked)[0].info.run_id)
    id = made.save(tracked, made.trial())
    assert mirror.results(tracked).trials.trial.tolist() == [id]
    assert [run.info.status for run in made.runs(tracked)] == ["FINISHED"]


def test_a_deleted_experiment_hides_its_trials_and_blocks_no_new_one(tracked):
    old = made.save(tracked, made.trial(0))
    record(tracked)
    made.client(tracked).delete_experiment(made.runs(tracked)[0].info.experiment_id)
    new = made.save(tracked, made.trial(1))
    results = mirror.results(tracked)
    assert (results.trials.trial.tolist(), results.deleted) == ([new], {old})
    assert made.client(tracked).get_experiment(made.runs(tracked)[0].info.experiment_id).name == "digits (2)"


@pytest.mark.parametrize(
    "lose",
    [
        shutil.rmtree,
        lambda folder: (folder / "mlflow.db").write_bytes(b""),
        lambda folder: (folder / "mlflow.db").write_bytes((folder / "mlflow.db").read_bytes()[:20_000]),
        lambda folder: (folder / "ledger-local.json").write_text("{"),
    ],
    ids=["removed", "empty", "truncated", "ledger"],
)
def test_a_lost_store_is_rebuilt_without_what_the_user_deleted(tracked, lose):
    deleted = made.save(tracked, made.trial(0))
    record(tracked)
    made.client(tracked).delete_run(made.runs(tracked)[0].info.run_id)
    kept = made.save(tracked, made.trial(1))
    record(tracked)
    lose(tracked.root / "mlflow")
    assert mirror.results(tracked).deleted == {deleted}
    (run,) = made.runs(tracked)
    assert (run.data.tags["trial"], len(made.history(tracked, run))) == (kept, 3)


def test_a_store_from_another_version_of_mlflow_keeps_the_users_notes(tracked):
    made.save(tracked, made.trial(0))
    record(tracked)
    made.client(tracked).set_tag(made.runs(tracked)[0].info.run_id, "note", "mine")
    (tracked.root / "mlflow" / "mlflow.version").write_text("3.10.0")
    made.save(tracked, made.trial(1))
    record(tracked)
    assert sorted(run.data.tags.get("note", "") for run in made.runs(tracked)) == ["", "mine"]


def test_a_copied_workspace_has_its_own_pictures(tracked, tmp_path):
    id = made.save(tracked, made.trial())
    record(tracked)
    copy = Workspace.open(shutil.copytree(tracked.root, tmp_path / "50% of ü?" / "runs"))
    shutil.rmtree(tracked.root)
    record(copy)
    (run,) = made.runs(copy)
    picture = made.client(copy).download_artifacts(run.info.run_id, "filters.png", str(tmp_path))
    assert Path(picture).read_bytes() == (copy.folder(id) / "filters.png").read_bytes()


def test_with_nothing_new_nothing_is_written_and_mlflow_stays_closed(tracked, forbid_mlflow):
    made.save(tracked, made.trial(0))
    running = [made.unended(made.trial(1), curves=made.curve(2))]
    record(tracked, running)
    before = made.snapshot(tracked.root)
    forbid_mlflow()
    record(tracked, running)
    assert len(mirror.results(tracked, unended=running).trials) == 1
    assert made.snapshot(tracked.root) == before


def test_a_call_that_must_not_wait_leaves_the_work_to_the_locks_holder(tracked):
    made.save(tracked, made.trial())
    with FileLock(tracked.root / "mlflow" / "lock"):
        record(tracked, wait=False)
    assert made.runs(tracked) == []


def test_a_full_disk_is_named_and_the_trial_recorded_later(tracked, capsys):
    from sqlalchemy import Engine, event

    def limit(connection, *_):
        if isinstance(connection, sqlite3.Connection):
            connection.execute("PRAGMA max_page_count = 1")  # SQLite raises this to the file's present size

    made.save(tracked, made.trial(), made.outcome(curves=made.curve(500)))
    event.listen(Engine, "connect", limit)
    try:
        assert len(mirror.results(tracked).trials) == 1
    finally:
        event.remove(Engine, "connect", limit)
    (warning,) = capsys.readouterr().err.splitlines()
    assert "disk is full" in warning
    record(tracked)
    (run,) = made.runs(tracked)
    assert (run.info.status, len(made.history(tracked, run))) == ("FINISHED", 500)


def test_one_damaged_folder_holds_up_no_other_trial(tracked):
    damaged, sound = sorted(made.save(tracked, made.trial(seed)) for seed in (0, 1))
    (tracked.folder(damaged) / "curves.csv").write_text("curve,epoch,value,time\ntrain/lo")
    with pytest.raises(TrackingError, match=f"{damaged}/curves.csv is damaged"):
        record(tracked)
    assert [run.data.tags["trial"] for run in made.runs(tracked)] == [sound]


def test_a_trial_that_ended_before_its_run_opened_has_no_negative_duration(tracked, other):
    id = made.save(other, made.trial())
    record(tracked, [made.unended(made.trial(), "queued")])
    other.folder(id).rename(tracked.folder(id))
    record(tracked)
    (run,) = made.runs(tracked)
    assert run.info.end_time >= run.info.start_time


def test_a_tag_groups_a_settings_seeds_and_a_run_leads_to_its_model(tracked):
    for sigma in (0.1, 0.2):
        made.save(tracked, made.trial(0, sigma=sigma))
    record(tracked, [made.unended(made.trial(1, sigma=0.2))])
    tags = {
        (run.data.params["model.sigma"], run.data.params["seed"]): run.data.tags for run in made.runs(tracked)
    }
    assert tags["0.1", "0"]["setting"] != tags["0.2", "0"]["setting"] == tags["0.2", "1"]["setting"]
    assert (tracked.root / tags["0.1", "0"]["folder"] / "weights.safetensors").exists()
    assert tags["0.1", "0"]["predict"] == f"denoiselab predict {made.trial(0, sigma=0.1).id} FILE"


def test_an_error_curve_is_not_named_like_a_final_error(tracked):
    made.save(tracked, made.trial(), made.outcome(curves=made.curve(2, "train/valid_error")))
    record(tracked)
    names = [name for name in made.runs(tracked)[0].data.metrics if "valid" in name]
    assert sorted(names) == ["train/valid_error_by_epoch", "valid_error"]


def test_mlflows_variable_names_the_experiment_of_new_runs_and_doubles_none(tracked, monkeypatch):
    made.save(tracked, made.trial(0))
    record(tracked, [made.unended(made.trial(1))])
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "ada's thesis")
    for seed in (1, 2):
        made.save(tracked, made.trial(seed))
    record(tracked)
    name = {found.experiment_id: found.name for found in made.client(tracked).search_experiments()}
    found = sorted((run.data.tags["trial"], name[run.info.experiment_id]) for run in made.runs(tracked, True))
    assert found == sorted(
        zip([made.trial(seed).id for seed in range(3)], ["digits", "digits", "ada's thesis"])
    )


@pytest.mark.parametrize(
    ("uri", "cause"),
    [
        ("file:old-runs", "filesystem tracking backend"),
        ("ftp://ada:s3cret@127.0.0.1/runs", "unsupported URI"),
    ],
)
def test_a_uri_that_mlflow_refuses_is_explained_without_its_login(home, tmp_path, monkeypatch, uri, cause):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    made.save(home, made.trial())
    with pytest.raises(TrackingError, match=cause) as refusal:
        record(home)
    assert "s3cret" not in str(refusal.value)


def test_an_mlflow_that_cannot_be_imported_is_named_and_costs_no_result(home, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "mlflow", None)
    made.save(home, made.trial())
    assert len(mirror.results(home).records) == 1
    assert "MLflow cannot be imported (ModuleNotFoundError" in capsys.readouterr().err


def test_a_store_that_cannot_be_locked_is_named(tracked, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    made.save(tracked, made.trial())
    monkeypatch.setattr(fcntl, "flock", refuse)
    with pytest.raises(TrackingError, match="no file locks"):
        record(tracked)


def test_a_long_backlog_finds_the_runs_that_exist(tracked, monkeypatch):
    made.save(tracked, made.trial(0))
    record(tracked, [made.unended(made.trial(1))])
    (tracked.root / "mlflow" / "ledger-local.json").unlink()
    monkeypatch.setattr("denoiselab.tracking.mirror._LONG_BACKLOG", 2)
    for seed in (1, 2):
        made.save(tracked, made.trial(seed))
    record(tracked)
    assert [run.info.status for run in made.runs(tracked, deleted_too=True)] == ["FINISHED"] * 3
