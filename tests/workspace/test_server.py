"""A real `mlflow server` on loopback stands for a team's server."""

import shutil
import socket

import psutil
import pytest
import requests
from workspace import made
from workspace.servers import free_port, team_server

from denoiselab.errors import UserError
from denoiselab.tracking import mirror
from denoiselab.tracking.mirror import TrackingError, record
from denoiselab.tracking.server import serving
from denoiselab.tracking.store import Store


@pytest.fixture
def port():
    return free_port()


def test_a_teams_server_that_stops_and_restarts_ends_with_each_trial_once(
    home, other, tmp_path, port, monkeypatch, capsys
):
    address = f"http://127.0.0.1:{port}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ada:s3cret@127.0.0.1:{port}")
    deleted, later = made.save(home, made.trial(0)), made.trial(1)
    with team_server(tmp_path / "team", port):
        record(home, [made.unended(later, curves=made.curve(2, at=5))])
        runs = {run.data.tags["trial"]: run for run in made.runs(address)}
        assert [runs[id].info.status for id in (deleted, later.id)] == ["FINISHED", "RUNNING"]
        made.client(address).delete_run(runs[deleted].info.run_id)
        assert mirror.results(home, unended=[made.unended(later)]).deleted == {deleted}
    assert capsys.readouterr() == ("", "")

    made.save(home, later)
    with pytest.raises(TrackingError, match=f"^{address} .*does not answer"):
        record(home)
    results = mirror.results(home)
    assert (list(results.records), results.deleted) == ([later.id], {deleted})
    (warning,) = capsys.readouterr().err.splitlines()
    assert "s3cret" not in warning

    with team_server(tmp_path / "team", port):
        url = mirror.results(home).urls[later.id]
        made.merge(other, home.root)  # a colleague takes these results, and records on the same server
        record(other)
        (run,) = made.runs(address)
        assert url.startswith(f"{address}/#/experiments/{run.info.experiment_id}/runs/{run.info.run_id}?")
        assert (run.info.status, made.history(address, run)) == ("FINISHED", [(1, 1), (2, 1 / 2), (3, 1 / 3)])
        assert len(list((tmp_path / "team").rglob(f"{run.info.run_id}/artifacts/filters.png"))) == 1
        made.save(other, later, made.outcome(7.0), replace=True)  # their own training leaves ours alone
        record(other)
        assert sorted(run.data.metrics["test_error"] for run in made.runs(address)) == [7, 20]
    assert not any(b"s3cret" in content for content, _ in made.snapshot(tmp_path).values())
    assert not (home.root / "mlflow" / "mlflow.db").exists()


@pytest.mark.parametrize("login", ["ada:s3/c@ret@", "s3cret@"])
def test_no_form_of_login_is_shown(home, monkeypatch, login):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://{login}127.0.0.1:1/mlflow/?token=s3cret")
    assert Store(home).address == "http://127.0.0.1:1/mlflow"


def test_the_ui_listens_on_loopback_only_and_shows_pictures_after_a_move(tracked, other, port, monkeypatch):
    id = made.save(tracked, made.trial())
    record(tracked)
    shutil.move(tracked.root, other.root)
    record(other)
    monkeypatch.setenv("MLFLOW_SERVER_DISABLE_SECURITY_MIDDLEWARE", "true")
    with serving(Store(other).database, port) as server:
        query = {"run_uuid": made.runs(other)[0].info.run_id, "path": "filters.png"}
        picture = requests.get(f"{server.address}/get-artifact", query, timeout=60)
        assert picture.content == (other.folder(id) / "filters.png").read_bytes()
        assert requests.get(server.address, headers={"Host": "other.invalid"}, timeout=60).status_code == 403
        assert (
            requests.get(f"{server.address}/ajax-api/3.0/mlflow/assistant/config", timeout=60).status_code
            == 404
        )
        processes = psutil.Process(server.process.pid).children(recursive=True)
        sockets = [connection for process in processes for connection in process.net_connections()]
        assert {end.ip for socket in sockets for end in (socket.laddr, socket.raddr) if end} == {"127.0.0.1"}
        assert {process.environ()["MLFLOW_DISABLE_TELEMETRY"] for process in processes} == {"true"}
    _, left = psutil.wait_procs(processes, timeout=5)
    assert [process for process in left if process.status() != psutil.STATUS_ZOMBIE] == []


def test_a_port_in_use_is_named(home):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(UserError, match=r"in use.*--port"),
        serving(Store(home).database, taken.getsockname()[1]),
    ):
        pass
