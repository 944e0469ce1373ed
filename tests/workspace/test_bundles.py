import csv
import gzip
import io
import json
import shutil
import zipfile

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from workspace import made
from workspace.made import merge

from denoiselab.errors import UserError
from denoiselab.tracking.mirror import record
from denoiselab.workspace import bundles, outputs, table
from denoiselab.workspace.bundles import read_bundle, write_bundle
from denoiselab.workspace.merging import Merged
from denoiselab.workspace.results import gather

TEXTS = ["007", "NA", "=1+1", "-2", "'quoted", "", "1e5", "true", 'a,"b"\r\nc', "ü"]


@pytest.fixture
def results(other, tmp_path):
    path = tmp_path / "private" / "007.csv"
    data = {"name": "file", "path": path, "label": "NA", "drop": ["=id"]}
    trials = [made.trial(note=text, mixed=mixed) for text, mixed in zip(TEXTS, [1, 1.5, "1", True, None] * 2)]
    trials += [made.trial(data=data, shift=-0.5, table=str(path))]
    for trial in trials:
        made.save(other, trial)
    made.save(other, made.trial(1), made.diverged())
    unended = [
        made.unended(made.trial(2), "failed", message=f"Cannot read {path}"),
        made.unended(made.trial(3)),
    ]
    planned = [*trials, *map(made.trial, (1, 2, 3))]
    other.save_manifest(made.manifest(planned, command=f"denoiselab train data.path={path}"))
    return gather(other, unended)


@pytest.fixture
def folder(results, tmp_path):
    write_bundle(results, tmp_path / "bundle")
    return tmp_path / "bundle"


@pytest.mark.parametrize("name", ["bundle.zip", "bundle"])
def test_a_bundle_gives_back_the_same_results(results, tmp_path, name):
    detailed, plain = results.trials.query("status == 'finished'").trial[:2]
    write_bundle(results, tmp_path / name, {detailed})
    read = read_bundle(tmp_path / name)
    pd.testing.assert_frame_equal(read.trials, results.trials, check_exact=True)
    assert sorted(read.trials["model.note"].dropna()) == sorted(TEXTS)
    assert set(read.trials.data) == {"007", "digits"}
    assert set(read.trials.train_error.dropna()) == {0.1 + 0.2}
    assert (read.correct(detailed).tolist(), read.pictures(detailed)) == (
        made.RIGHT,
        results.pictures(detailed),
    )
    assert (read.correct(plain), read.pictures(plain)) == (None, {})
    assert [trial.id for trial in read.manifests[0].trials] == [t.id for t in results.manifests[0].trials]
    found = sorted((trial.status, trial.message) for trial in read.unended.values())
    assert found == [("failed", "Cannot read 007.csv"), ("running", "")]


cells = st.text() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.booleans()


@given(st.lists(st.dictionaries(st.sampled_from(["model.a", "=model.b"]), cells), max_size=4))
@settings(derandomize=True, database=None, deadline=None)
def test_any_cell_survives_the_csv_and_none_is_a_formula(rows):
    stored = table.csv_bytes(rows)
    read = list(table.parse_csv(stored, table.text_columns(rows)))
    assert json.dumps(read, sort_keys=True) == json.dumps(rows, sort_keys=True)
    for line in csv.reader(io.StringIO(stored.decode(), newline="")):
        for cell in line:
            if cell.lstrip().startswith(("=", "+", "-", "@")):
                float(cell)  # only a negative number may start so


def test_an_export_starts_with_the_documented_columns_and_has_the_failed_trial(results):
    frame = pd.read_csv(io.BytesIO(table.csv_bytes(results.rows())))
    assert " ".join(frame.columns[:8]) == "trial model data seed status train_error valid_error test_error"
    assert frame.status.value_counts().to_dict() == {"finished": 11, "diverged": 1, "failed": 1}


def test_a_bundle_holds_no_path_and_no_weights(folder, tmp_path):
    files = [file for file in folder.rglob("*") if file.is_file()]
    names = {"bundle.json", "trials.csv", "manifests.json.gz", "correct.bits", "progress.csv", "filters.png"}
    assert {file.name for file in files} == {*names, "confusion.csv", outputs.INDEX}
    for file in files:
        content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        assert b"private" not in content
        assert tmp_path.name.encode() not in content


def test_the_same_results_give_the_same_bytes(results, tmp_path):
    write_bundle(results, tmp_path / "a.zip")
    write_bundle(read_bundle(tmp_path / "a.zip"), tmp_path / "b.zip")
    assert (tmp_path / "a.zip").read_bytes() == (tmp_path / "b.zip").read_bytes()


def test_exporting_over_a_bundle_drops_its_details_and_keeps_the_users_files(results, folder):
    (folder / "table.md").write_text("mine")
    write_bundle(results, folder, set())
    assert not (folder / "details").exists()
    assert (folder / "table.md").read_text() == "mine"
    (folder / "bundle.json").write_text("{}")  # another program's
    with pytest.raises(UserError, match="was changed"):
        write_bundle(results, folder)


def test_a_folder_zipped_by_hand_and_with_other_line_ends_is_still_a_bundle(home, tmp_path):
    made.save(home, made.trial())
    results = gather(home)
    write_bundle(results, tmp_path / "bundle")
    file = tmp_path / "bundle" / "trials.csv"
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\r\n", b"\n") + b"\n")
    shutil.make_archive(tmp_path / "zipped", "zip", tmp_path, "bundle")
    assert read_bundle(tmp_path / "zipped.zip").records == results.records


def edit(path, old, new):
    packed = path.suffix == ".gz"
    content = gzip.decompress(path.read_bytes()) if packed else path.read_bytes()
    assert old.encode() in content
    content = content.replace(old.encode(), new.encode())
    path.write_bytes(gzip.compress(content) if packed else content)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("bundle.json", '"format": 1', '"format": 2', "format 2.*Upgrade"),
        ("trials.csv", made.trial(1).id, "../../outside", "trial: String should match"),
        ("trials.csv", "0.30000000000000004", "0,3", "cells"),
        ("trials.csv", "0.30000000000000004", "low", "'low' for a number"),
        ("trials.csv", "0.30000000000000004", "NaN", "finite"),
        ("trials.csv", "+00:00", "+00:01", "ended"),
        ("manifests.json.gz", '"name": "noise"', '"name": "../../outside"', "not a plain name"),
        ("manifests.json.gz", '"tables": {}', '"tables": {"/outside": {}}', "not a plain name"),
        ("manifests.json.gz", made.trial(1).id, "../outside", "not a plain name or a trial's id"),
        ("manifests.json.gz", '"format": 1', '"format": 2', "format 2.*Upgrade"),
    ],
    ids=range(10),
)
def test_a_bad_bundle_is_refused_before_anything_is_written(home, folder, file, old, new, message):
    edit(folder / file, old, new)
    with pytest.raises(UserError, match=message):
        merge(home, folder)
    assert not home.root.exists()


def test_what_is_no_bundle_is_named(results, tmp_path, monkeypatch):
    write_bundle(results, tmp_path / "whole.zip")
    whole = (tmp_path / "whole.zip").read_bytes()
    (tmp_path / "cut.zip").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "flipped.zip").write_bytes(whole[:60] + bytes(20) + whole[80:])
    for name, message in [
        ("absent", "does not exist"),
        ("cut.zip", "not a whole"),
        ("flipped.zip", "damaged"),
    ]:
        with pytest.raises(UserError, match=message):
            read_bundle(tmp_path / name)
    monkeypatch.setattr(bundles, "_LARGEST_DETAIL", 10)
    with pytest.raises(UserError, match="holds more than"):
        read_bundle(tmp_path / "whole.zip").pictures(made.trial(note="007", mixed=1).id)


def test_stray_members_and_links_are_not_merged(home, other, results, tmp_path):
    id = made.trial(1).id
    write_bundle(results, tmp_path / "bundle.zip")
    with zipfile.ZipFile(tmp_path / "bundle.zip", "a") as archive:
        for name in (
            "../outside.png",
            f"details/{id}/../../outside.png",
            f"details/{id}/weights.safetensors",
        ):
            archive.writestr(name, "x")
    (tmp_path / "secret").write_text("x")
    (other.folder(id) / "correct.bits").symlink_to(tmp_path / "secret")
    merge(home, tmp_path / "bundle.zip")
    merge(home, other.root)
    assert set(home.files(id)) == {"trial.json", "curves.csv"}
    assert list(tmp_path.rglob("outside*")) == []


def test_merging_twice_changes_nothing_here_or_there(home, other, results):
    there = made.snapshot(other.root)
    assert merge(home, other.root) == Merged(added=12, manifests=1)
    here = made.snapshot(home.root)
    assert merge(home, other.root) == Merged(known=12)
    assert (made.snapshot(home.root), made.snapshot(other.root)) == (here, there)
    pd.testing.assert_frame_equal(gather(home).trials, results.trials, check_exact=True)


def test_a_workspace_completes_a_trial_that_came_from_a_bundle(tracked, other, tmp_path):
    id = made.save(other, made.trial())
    write_bundle(gather(other), tmp_path / "bundle.zip", set())
    merge(tracked, tmp_path / "bundle.zip")
    record(tracked)
    assert merge(tracked, other.root) == Merged(completed=1)
    record(tracked)
    (run,) = made.runs(tracked, deleted_too=True)
    assert (len(made.history(tracked, run)), run.data.tags["pictures"]) == (3, "filters")
    assert tracked.weights(id)["W"].tolist() == [[0, 3], [1, 4], [2, 5]]
    assert (tracked.model_info(id).merged, other.model_info(id).merged) == (True, False)


def test_weights_of_another_training_never_join_this_ones_figures(home, other):
    id = made.save(home, made.trial(), made.outcome(5.0, weights={}))
    made.save(other, made.trial(), made.outcome(7.0))
    assert merge(home, other.root) == Merged(known=1)
    assert home.read_trial(id).measures["test_error"] == 5
    assert "weights.safetensors" not in home.files(id)


def test_a_trial_deleted_there_is_not_merged(tracked, other):
    made.save(tracked, made.trial())
    record(tracked)
    made.client(tracked).delete_run(made.runs(tracked)[0].info.run_id)
    assert merge(other, tracked.root) == Merged()


def test_weights_cut_short_by_a_broken_copy_are_refused(home, other):
    weights = other.folder(made.save(other, made.trial())) / "weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4])
    with pytest.raises(UserError, match=r"weights\.safetensors is damaged"):
        merge(home, other.root)
    assert home.ended() == set()


def test_merging_ones_own_bundle_adds_nothing(home, tmp_path):
    made.save(home, made.trial())
    home.save_manifest(made.manifest([made.trial()], changes=["data.path=/srv/iris.csv"]))
    write_bundle(gather(home), tmp_path / "bundle.zip")
    assert merge(home, tmp_path / "bundle.zip") == Merged(known=1)
