"""`report --from` and `merge` on an MLflow store. What the workspaces' folders give is the reference."""

import socket
import sqlite3
import sys
from contextlib import closing

import pytest
from report.made import Made, files_of, read_csv
from workspace import made
from workspace.servers import free_port, team_server

from denoiselab.commands.sources import opened
from denoiselab.tracking.mirror import record
from denoiselab.tracking.store import Store
from denoiselab.workspace import merging
from denoiselab.workspace.results import gather


def uri(workspace):
    return Store(workspace, "").database.uri()


def read(workspace):
    with opened(uri(workspace)) as results:
        return results


def run_of(workspace, trial):
    (run,) = [run for run in made.runs(workspace) if run.data.tags["trial"] == trial]
    return run


def tables(folder):
    return {name: text for name, text in files_of(folder).items() if name.endswith((".csv", ".md", ".tex"))}


@pytest.mark.slow
def test_two_workspaces_on_one_server_give_the_report_of_their_merged_folders(cli, tmp_path, monkeypatch):
    def as_user(name, *words):
        monkeypatch.setenv("DENOISELAB_HOME", str(tmp_path / name))
        result = cli(*words)
        assert (result.code, "Warning" in result.err) == (0, False), result.err
        return result

    for name, model, errors in (("one", "sdaic", [2.0, 2.1, 2.2]), ("two", "sda", [3.0, 3.2, 3.1])):
        figures = Made()
        trials = figures.seeds(model, "mnist-rot", errors=errors)
        figures.launch([*trials, figures.trial("dbn", "mnist-rot", status="missing")], "daic-table1")
        merging.merge(made.Workspace.open(tmp_path / name), figures.results)
    made.table(tmp_path / "table.csv", seed=0)
    small = [
        "train",
        "data=file",
        f"data.path={tmp_path}/table.csv",
        "model.width=16",
        "model.epochs=30",
        "model=sda",
        "model.pretrain_epochs=2",
        "cluster=local",
    ]

    with team_server(tmp_path / "team", free_port()) as address:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        as_user("one", *small, "experiment=shared", "+tags.owner=one")
        as_user("two", *small, "seed=1")
        foreign = made.client(address).create_experiment("foreign")
        links = dict(line.strip().split(": ") for line in as_user("one", "ui").out.splitlines()[1:])
        assert sorted(links) == ["mnist-rot", "shared"]
        assert "valid_error" in str(made.client(address).get_experiment_by_name("shared").tags)
        assert made.client(address).get_experiment(foreign).tags == {}
        monkeypatch.delenv("MLFLOW_TRACKING_URI")
        made.without_mlflow(monkeypatch)
        as_user("third", "report", "--from", links["shared"])
        assert "Give its http:// address" in cli("merge", f"sqlite:///{tmp_path}/team/team.db").err
        assert "8 added" in as_user("fourth", "merge", address).out
        assert "0 added, 0 completed, 8 here already" in as_user("fourth", "merge", address).out
        (named,) = [run for run in made.runs(address) if run.data.tags.get("owner") == "one"]
        assert made.client(address).get_experiment(named.info.experiment_id).name == "shared"
    for name in ("one", "two"):
        as_user("folders", "merge", tmp_path / name)
    as_user("folders", "report")
    for name in ("folders", "fourth"):
        as_user(name, "export", "--out", tmp_path / name / "bundle")

    expected = tables(tmp_path / "folders" / "report")
    assert b"1,000 paired test rows" in expected["claims.csv"]
    assert tables(tmp_path / "third" / "report") == expected
    assert files_of(tmp_path / "fourth" / "bundle") == files_of(tmp_path / "folders" / "bundle")
    assert f"{address}/#/experiments/" in (tmp_path / "third" / "report" / "index.html").read_text()
    assert [path.name for path in (tmp_path / "third").iterdir()] == ["report"]


def test_records_come_back_exactly_over_many_pages_and_the_file_stays_as_it_is(tracked, monkeypatch):
    values = ["7", "None", 1e-7, True, None, [1, "a"], {"b": 0.5}, "x" * 7000, "[1, 2]", "a\\d 'λ'"]
    trials = [made.trial(note=value) for value in values]
    tracked.save_manifest(made.manifest(trials))
    for trial in trials:
        made.save(tracked, trial)
    made.save(tracked, made.trial(1), made.diverged())
    made.save(tracked, made.trial(2), made.outcome(measures={"odd/name (%)": 1.0}))
    record(tracked)
    before, expected = made.snapshot(tracked.root), gather(tracked)
    monkeypatch.setattr("denoiselab.tracking.store._PAGE", 5)
    with opened(uri(tracked)) as results:
        assert (results.records, results.manifests) == (expected.records, expected.manifests)
        id = trials[0].id
        assert results.correct(id).tolist() == made.RIGHT
        assert (results.pictures(id), results.curves(id)) == (expected.pictures(id), expected.curves(id))
    assert made.snapshot(tracked.root) == before


def test_foreign_deleted_replaced_and_damaged_runs_are_left_out(tracked, capsys):
    kept, deleted, damaged, running = trials = list(map(made.trial, range(4)))
    tracked.save_manifest(made.manifest([deleted, kept, damaged, running]))
    tracked.save_manifest(made.manifest([deleted], "abandoned"))
    for trial in trials[:3]:
        made.save(tracked, trial)
    record(tracked)
    made.save(tracked, kept, made.outcome(7.0), replace=True)
    record(tracked, [made.unended(running)])
    mlflow = made.client(tracked)
    mlflow.delete_run(run_of(tracked, deleted.id).info.run_id)  # it carries both manifests
    mlflow.set_tag(run_of(tracked, damaged.id).info.run_id, "ended", "yesterday")
    mlflow.log_metric(run_of(tracked, kept.id).info.run_id, "someone.elses", 1)
    for tags in ({}, {"trial": "3", "workspace": "theirs"}, {"trial": made.trial(9).id}):
        mlflow.log_metric(mlflow.create_run("0", tags=tags).info.run_id, "test_error", 0)
    results = read(tracked)
    assert {id: found.measures["test_error"] for id, found in results.records.items()} == {kept.id: 7}
    assert (results.deleted, results.unended[running.id].status) == ({deleted.id}, "running")
    assert [manifest.name for manifest in results.manifests] == ["noise"]
    assert "damaged runs are left out (1)" in capsys.readouterr().err


def test_of_two_peoples_trainings_the_first_counts_until_it_is_deleted(tracked, other, monkeypatch):
    id = made.save(other, made.trial(), made.outcome(9.0))
    made.save(tracked, made.trial(), made.outcome(4.0))
    record(tracked)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri(tracked))
    record(other)
    assert read(tracked).records[id].measures["test_error"] == 9
    (first,) = [run for run in made.runs(tracked) if run.data.metrics["test_error"] == 9]
    made.client(tracked).delete_run(first.info.run_id)
    results = read(tracked)
    assert (results.records[id].measures["test_error"], results.deleted) == (4, set())


def test_another_workspaces_deleted_run_counts_as_deleted_before_its_owner_has_seen_that(tracked):
    id = made.save(tracked, made.trial())
    record(tracked)
    made.client(tracked).delete_run(run_of(tracked, id).info.run_id)
    with opened(str(tracked.root)) as results:
        assert (results.records, results.deleted) == ({}, {id})


def test_launches_keep_their_order_and_repeating_the_last_records_nothing(tracked):
    for seed, name in enumerate(("a", "b")):
        made.save(tracked, made.trial(seed))
        tracked.save_manifest(made.manifest([made.trial(seed)], name, minute=seed))
    record(tracked)
    for minute in (5, 6):
        state = Store(tracked).state()
        tracked.save_manifest(made.manifest([made.trial(0)], "a", minute=minute))
        record(tracked)
        assert [manifest.name for manifest in read(tracked).manifests] == ["b", "a"]
    assert Store(tracked).state() == state


def test_a_searchs_last_round_replaces_its_earlier_ones(tracked):
    trials = [made.trial(lr=lr) for lr in (0.1, 0.2)]
    for drawn in (1, 2):
        made.save(tracked, trials[drawn - 1])
        tracked.save_manifest(made.manifest(trials[:drawn], searched=["model.lr"], undrawn=2 - drawn))
        record(tracked)
    assert [(len(manifest.trials), manifest.undrawn) for manifest in read(tracked).manifests] == [(2, 0)]


def test_a_class_that_a_run_names_is_not_imported(cli, home, other, empty_store, tmp_path, monkeypatch):
    theirs = made.with_store(other.root, empty_store)
    (tmp_path / "their_model.py").write_text("class Model: pass")
    monkeypatch.syspath_prepend(tmp_path)
    trial = made.trial(variant="their_model.Model")
    theirs.save_manifest(made.manifest([trial]))
    made.save(theirs, trial)
    record(theirs)
    made.without_mlflow(monkeypatch)
    assert cli("report", "--from", uri(theirs)).code == cli("merge", uri(theirs)).code == 0
    assert read_csv(home.root / "report/tables/noise/best.csv")[0]["test_error"] == "20"
    assert "their_model" not in sys.modules


def test_a_missing_artifact_is_named_and_nothing_of_its_trial_is_merged(cli, home, other, empty_store):
    theirs = made.with_store(other.root, empty_store)
    made.save(theirs, made.trial())
    record(theirs)
    next(theirs.root.glob("mlflow/**/correct.bits")).unlink()
    result = cli("merge", uri(theirs))
    assert (result.code, home.ended()) == (2, set())
    assert "Cannot fetch correct.bits of run" in result.err


@pytest.mark.parametrize("command", [["report", "--from"], ["merge"]])
def test_a_store_that_cannot_be_read_is_one_line_and_changes_nothing(cli, tmp_path, monkeypatch, command):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        connection.execute("CREATE TABLE orders (id)")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
    before = made.snapshot(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as silent, socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        for source, phrase in {
            f"http://ada:s3cret@127.0.0.1:{silent.getsockname()[1]}": "does not answer",
            f"http://127.0.0.1:{refusing.getsockname()[1]}": "does not answer",
            f"sqlite:///{tmp_path}/typo.db": "There is no file",
            f"sqlite:///{tmp_path}/shop.db": "no such table: runs",
        }.items():
            result = cli(*command, source)
            assert (result.code, len(result.err.splitlines())) == (2, 1)
            assert phrase in result.err
            assert "s3cret" not in result.err
    assert made.snapshot(tmp_path) == before
