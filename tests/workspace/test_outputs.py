import json
import os
import shutil
import zipfile
from pathlib import Path

import pytest
from workspace import made

from denoiselab.errors import UserError
from denoiselab.workspace.outputs import INDEX, output_file, output_folder

OUTPUTS = [
    ("export", "sales.csv", "sales.csv"),
    ("export", "holiday.zip", "holiday.zip"),
    ("export", "archive", "archive/trials.csv"),
    ("report", "thesis", "thesis/claims.csv"),
]


@pytest.fixture
def desk(tracked, tmp_path, monkeypatch):
    """The user's current folder, beside a workspace with one trial."""
    tracked.save_manifest(made.manifest([made.trial()]))
    made.save(tracked, made.trial())
    (tmp_path / "desk").mkdir()
    monkeypatch.chdir(tmp_path / "desk")
    return tmp_path / "desk"


def add_a_trial(workspace):
    workspace.save_manifest(made.manifest([made.trial(1)], "more"))
    made.save(workspace, made.trial(1))


@pytest.mark.parametrize(("command", "out", "file"), OUTPUTS)
def test_a_users_file_is_replaced_only_by_force(cli, desk, command, out, file):
    (desk / file).parent.mkdir(exist_ok=True)
    (desk / file).write_text("mine")
    before = made.snapshot(desk)
    refused = cli(command, "--out", out)
    assert (refused.code, made.snapshot(desk)) == (2, before)
    assert file in refused.err
    assert "--force" in refused.err
    assert cli(command, "--out", out, "--force").code == 0
    assert (desk / file).read_bytes() != b"mine"


@pytest.mark.parametrize(("command", "out", "file"), OUTPUTS)
def test_our_output_is_replaced_until_the_user_changes_it(cli, desk, tracked, command, out, file):
    cli(command, "--out", out)
    first = made.snapshot(desk)
    add_a_trial(tracked)
    assert cli(command, "--out", out).code == 0
    assert made.snapshot(desk) != first
    with (desk / file).open("ab") as edited:
        edited.write(b"my note\n")
    assert "was changed" in cli(command, "--out", out).err
    assert (desk / file).read_bytes().endswith(b"my note\n")


def write(root, kind="report", force=False, **files):
    with output_folder(root, kind, force) as folder:
        for name, text in files.items():
            folder.write(f"sub/{name}", text)


def test_only_our_own_unchanged_stale_files_are_deleted(tmp_path):
    write(tmp_path, stale="1", edited="2", fresh="3")
    write(tmp_path, "bundle", other="4")
    (tmp_path / "sub" / "edited").write_text("mine")
    (tmp_path / "sub" / "foreign").write_text("mine")
    write(tmp_path, force=True, fresh="5")
    found = {path.name: path.read_text() for path in (tmp_path / "sub").iterdir()}
    assert found == {"edited": "mine", "foreign": "mine", "other": "4", "fresh": "5"}


def test_a_link_or_another_kind_of_output_is_not_replaced(tmp_path):
    write(tmp_path, a="1", b="1")
    with pytest.raises(UserError, match="another output"):
        write(tmp_path, "bundle", a="2")
    (tmp_path / "sub" / "b").unlink()
    (tmp_path / "sub" / "b").symlink_to("a")
    with pytest.raises(UserError, match="was changed"):
        write(tmp_path, a="1", b="2")


def test_an_index_deletes_nothing_outside_its_folder(tmp_path):
    write(tmp_path / "out", a="1")
    (tmp_path / "outside").write_text("1")
    entry = json.loads((tmp_path / "out" / INDEX).read_text())["sub/a"]
    (tmp_path / "out" / INDEX).write_text(json.dumps({"../outside": entry, f"{tmp_path}/outside": entry}))
    write(tmp_path / "out")
    assert (tmp_path / "outside").exists()


def test_an_interrupted_write_leaves_every_file_ours(tmp_path, monkeypatch):
    write(tmp_path, a="1", b="1")
    replace = Path.replace

    def interrupt_at_b(path, target):
        if target.name == "b":
            raise KeyboardInterrupt
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", interrupt_at_b)
        with pytest.raises(KeyboardInterrupt):
            write(tmp_path, a="2", b="2")
    write(tmp_path, a="3", b="3")
    assert [path.read_text() for path in (tmp_path / "sub").iterdir()] == ["3", "3"]


def test_single_files_share_a_folder(tmp_path):
    for name, text in [("a.csv", "1"), ("b.csv", "2"), ("a.csv", "3")]:
        with output_file(tmp_path / name, "trials") as draft:
            draft.write_text(text)
    assert sorted(path.name for path in tmp_path.iterdir()) == [INDEX, "a.csv", "b.csv"]


@pytest.mark.parametrize("out", ["trials.csv", "bundle.zip", "bundle"])
def test_an_export_without_an_index_is_still_recognised(cli, desk, tracked, out):
    cli("export", "--out", out)
    next(desk.rglob(INDEX)).unlink()
    add_a_trial(tracked)
    assert cli("export", "--out", out).code == 0


def test_an_export_without_an_index_is_kept_once_the_user_has_added_to_it(cli, desk):
    cli("export", "--out", "trials.csv")
    header, row = (desk / "trials.csv").read_text().splitlines()
    (desk / "trials.csv").write_text(f"{header},note\n{row},looks odd\n")
    (desk / INDEX).unlink()
    shutil.copy(Path(__file__).with_name("format1") / "bundle.zip", desk)
    with zipfile.ZipFile(desk / "bundle.zip", "a") as archive:
        archive.writestr("notes.txt", "mine")
    assert [cli("export", "--out", out).code for out in ("trials.csv", "bundle.zip")] == [2, 2]
    (desk / "favourites.csv").write_text(f"trial\n{made.trial().id}\n")
    assert cli("export", "--out", "favourites.csv").code == 2


def test_a_report_of_the_first_release_is_replaced_but_for_what_was_edited_later(tmp_path):
    (tmp_path / "tables").mkdir()
    names = ["claims.md", "tables/stale.md", "tables/edited.md"]
    (tmp_path / ".report.json").write_text(json.dumps(dict.fromkeys(names, "")))
    for name in names:
        (tmp_path / name).write_text("old")
    os.utime(tmp_path / "tables" / "edited.md", (0, (tmp_path / "claims.md").stat().st_mtime + 86_400))
    with output_folder(tmp_path, "report") as folder:
        folder.write("claims.md", "new")
    assert {path.name for path in made.snapshot(tmp_path)} == {INDEX, "claims.md", "edited.md"}
