import errno
import fcntl
import os
import signal
import socket
import subprocess
import sys

import pandas as pd
import pytest
import requests
from workspace import made

from denoiselab.tracking import mirror
from denoiselab.workspace.bundles import read_bundle


@pytest.fixture
def two_trials(tracked, monkeypatch):
    """The first has the lower validation error."""
    monkeypatch.setenv("DENOISELAB_HOME", str(tracked.root))
    trials = [made.trial(sigma=0.1), made.trial(sigma=0.2)]
    tables = {"best": {"title": "Best", "rows": ["data"], "columns": ["model"]}}
    tracked.save_manifest(made.manifest(trials, tables=tables))
    errors = [{"valid_error": valid, "test_error": 5.0} for valid in (1.0, 2.0)]
    return [made.save(tracked, trial, made.outcome(measures=m)) for trial, m in zip(trials, errors)]


def test_export_writes_a_row_per_trial(cli, two_trials, tmp_path):
    result = cli("export", "--out", str(tmp_path / "new" / "trials.csv"))
    assert (result.code, result.err) == (0, "")
    frame = pd.read_csv(tmp_path / "new" / "trials.csv").set_index("trial")
    assert frame.loc[two_trials, ["model.sigma", "valid_error"]].values.tolist() == [[0.1, 1], [0.2, 2]]


def test_a_selected_bundle_has_every_row_and_the_winners_details(cli, two_trials, tmp_path):
    assert cli("export", "--selected", "--out", str(tmp_path / "results")).code == 0
    results = read_bundle(tmp_path / "results")
    assert [bool(results.pictures(id)) for id in two_trials] == [True, False]
    assert len(results.trials) == 2


def test_a_git_remotes_credential_reaches_no_tag_export_or_report(cli, tracked, tmp_path, monkeypatch):
    def git(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *identity, *words], text=True).strip()

    (checkout := tmp_path / "checkout").mkdir()
    monkeypatch.chdir(checkout)
    git("init", "-q")
    git("commit", "-q", "--allow-empty", "-m", "Start")
    git("remote", "add", "origin", "https://ada:s3cret@example.invalid/lab.git")
    monkeypatch.setattr(sys.modules["denoiselab.workspace.provenance"], "_CHECKOUT", checkout)
    monkeypatch.setattr(sys, "argv", [str(checkout / "run.py")])  # where MLflow would look for a repository
    monkeypatch.setenv("DENOISELAB_HOME", str(tracked.root))
    done = [cli("train", "-m", "model=svm-rbf", "data.train_rows=50")]
    done += [cli("export", "--out", tracked.root / name) for name in ("trials.csv", "bundle")]
    assert [result.code for result in done] == [0, 0, 0]
    assert git("rev-parse", "HEAD") in made.runs(tracked)[0].data.tags.values()
    assert not [result for result in done if "s3cret" in result.out + result.err]
    assert not [path for path, (content, _) in made.snapshot(tracked.root).items() if b"s3cret" in content]


def test_merged_trials_are_recorded_here(cli, two_trials, other, tmp_path, monkeypatch):
    cli("export", "--out", str(tmp_path / "bundle.zip"))
    monkeypatch.setenv("DENOISELAB_HOME", str(other.root))
    assert "2 added" in cli("merge", str(tmp_path / "bundle.zip")).out
    assert "0 added, 0 completed, 2 here already" in cli("merge", str(tmp_path / "bundle.zip")).out
    assert sorted(run.data.tags["trial"] for run in made.runs(other)) == sorted(two_trials)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["export", "--out", "trials.csv"], "no trials to export"),
        (["export", "--out", "trials.xlsx"], "Cannot export as .xlsx"),
        (["merge", "absent.zip"], "does not exist"),
        (["merge", "."], "not a whole bundle"),
    ],
)
def test_a_mistake_gets_one_line_and_creates_nothing(cli, home, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DENOISELAB_HOME", str(home.root))
    result = cli(*arguments)
    assert result.code != 0
    assert message in result.err
    assert len(result.err.splitlines()) == 1
    assert list(tmp_path.iterdir()) == []


def test_ui_links_each_data_set_moves_the_reports_links_and_takes_its_server_down(two_trials, tracked):
    main = "import sys; from denoiselab.cli import main; sys.exit(main(['ui', '--port', '0']))"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", main], **pipes) as ui:
        try:
            address = ui.stdout.readline().split()[2]
            assert ui.stdout.readline().startswith(f"  digits: {address}/#/experiments/1/runs")
            assert mirror.consult(tracked)[two_trials[0]].startswith(f"{address}/#/")
            view = made.client(tracked).get_experiment("1").tags["mlflow.sharedViewState.errors"]
            assert "metrics.`valid_error`" in view
            assert "from now on" in ui.stdout.readline()
            found = requests.post(
                f"{address}/api/2.0/mlflow/runs/search", json={"experiment_ids": ["1"]}, timeout=60
            )
            assert len(found.json()["runs"]) == 2
        finally:
            os.kill(ui.pid, signal.SIGTERM)
        assert (ui.communicate(), ui.returncode) == (("", ""), 0)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2])))


@pytest.mark.parametrize("folder", ["stages", "drafts", "mlflow", "jobs"])
def test_no_command_writes_or_deletes_in_a_folder_that_only_looks_like_a_workspace(
    cli, workspace, other, folder
):
    (workspace / folder).mkdir(parents=True)
    (workspace / folder / "chapter1.tex").write_text("mine")
    os.utime(workspace / folder / "chapter1.tex", (0, 0))
    made.save(other, made.trial())
    before = made.snapshot(workspace)
    for command in (["prune"], ["merge", other.root], ["train", "model=svm-rbf"], ["ui", "--port", "0"]):
        result = cli(*command)
        assert (result.code, made.snapshot(workspace)) == (2, before)
        assert "not a workspace" in result.err


def test_a_workspace_can_start_beside_other_programs_files(home):
    (home.root / "tensorboard").mkdir(parents=True)
    (home.root / "tensorboard" / "events").write_text("theirs")
    assert {made.save(home, made.trial())} == home.ended()


def test_a_file_system_without_locks_is_named(cli, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr(fcntl, "flock", refuse)
    result = cli("train", "model=svm-rbf")
    assert (result.code, "no file locks" in result.err, "writable" in result.err) == (2, True, False)
