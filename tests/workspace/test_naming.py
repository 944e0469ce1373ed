"""`experiment=NAME` and `+tags.KEY=VALUE`, from the command line to the runs."""

import pytest
from workspace import made

from denoiselab.cli import parse
from denoiselab.commands.train import make_plan
from denoiselab.errors import UserError
from denoiselab.tracking.mirror import record
from denoiselab.tracking.naming import is_free


def plan(*words):
    return make_plan(parse([str(word) for word in words]))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "experiment").mkdir()
    text = "# @package _global_\nseed: 7\nexperiment: from-file\ntags: {team: {name: vision}}"
    (tmp_path / "experiment" / "late.yaml").write_text(text)
    (tmp_path / "experiment" / "packaged.yaml").write_text("seed: 9")
    (tmp_path / "template.yaml").write_text("defaults: [config, _self_, experiment: null]")
    return tmp_path


@pytest.mark.parametrize("command", [["train"], ["sweep", "quick"]])
def test_an_experiment_and_tags_reach_the_manifest_and_change_no_id(command):
    plain, named = plan(*command), plan(*command, "experiment=2026", "+tags.owner=me", "+tags.round=2")
    assert [trial.id for trial in named.trials] == [trial.id for trial in plain.trials]
    for manifest in named.manifests:
        assert (manifest.experiment, manifest.tags) == ("2026", {"owner": "me", "round": "2"})
        assert manifest.changes == []


@pytest.mark.parametrize(
    ("words", "seed", "experiment"),
    [
        (["experiment=thesis"], 0, "thesis"),
        (["+experiment=late"], 7, "from-file"),
        (["experiment=thesis", "+experiment=late"], 7, "thesis"),
        (["+experiment=late", "experiment=late"], 7, "late"),
        (["-cn", "template", "experiment=late"], 7, "from-file"),
        (["+experiment=packaged", "seed=${experiment.seed}"], 9, None),
    ],
)
def test_a_config_file_and_mlflows_experiment_share_the_word(folder, words, seed, experiment):
    (manifest,) = plan("train", "-cd", folder, *words).manifests
    assert (manifest.trials[0].seed, manifest.experiment) == (seed, experiment)
    assert manifest.tags == ({"team.name": "vision"} if seed == 7 else {})


@pytest.mark.parametrize(
    ("word", "phrase"),
    [
        ("+experiment=late", "no experiment/late.yaml"),
        ("experiment=''", "needs a name"),
        ("+tags.status=good", "tags.status: denoiselab sets"),
        ("experiment=a,b", "a grid can vary only"),
        ("tags=dev", "a name and a value"),
        ("tags.owner=me", r"\+tags.owner=me"),
    ],
)
def test_what_would_be_lost_or_misread_is_refused_before_training(word, phrase):
    with pytest.raises(UserError, match=phrase):
        plan("train", word)


def test_an_interpolation_gets_the_trials_own_settings_unless_they_differ():
    grid = ["train", "-m", "model=dgsn", "model.width=24", "model.sigma=0.1,0.2"]
    (manifest,) = plan(*grid, "experiment=${model.name}-${data.name}", "+tags.size=${model.width}").manifests
    assert (manifest.experiment, manifest.tags) == ("dgsn-digits", {"size": "24"})
    with pytest.raises(UserError, match="a setting that varies"):
        plan(*grid, "+tags.noise=${model.sigma}")


def test_mlflows_variable_counts_as_it_was_at_the_launch(tracked, monkeypatch):
    with monkeypatch.context() as shell:
        shell.setenv("MLFLOW_EXPERIMENT_NAME", "overnight")
        launched = plan("train", "tracking=none")
    tracked.save_manifest(launched.manifests[0])
    made.save(tracked, launched.trials[0])
    record(tracked)
    assert made.client(tracked).get_experiment(made.runs(tracked)[0].info.experiment_id).name == "overnight"


def test_a_files_name_without_its_plus_is_refused(folder):
    with pytest.raises(UserError, match=r"Add \+experiment=late"):
        plan("train", "-cd", folder, "experiment=late")


def test_a_later_command_records_a_launchs_experiment_and_tags(tracked, monkeypatch, capsys):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "from the shell")
    early, late, plain = map(made.trial, range(3))
    made.save(tracked, early)
    record(tracked)
    tracked.save_manifest(
        made.manifest([early, late], experiment="thesis", tags={"owner": "me", "trial": "x"})
    )
    for trial in (late, plain):
        made.save(tracked, trial)
    record(tracked)
    names = {found.experiment_id: found.name for found in made.client(tracked).search_experiments()}
    found = {
        r.data.tags["trial"]: (names[r.info.experiment_id], r.data.tags.get("owner"))
        for r in made.runs(tracked)
    }
    assert found == {
        early.id: ("from the shell", "me"),
        late.id: ("thesis", "me"),
        plain.id: ("from the shell", None),
    }
    assert "stay outside 'thesis'" in capsys.readouterr().err


def test_a_user_can_set_none_of_our_tags(tracked):
    tracked.save_manifest(made.manifest([made.trial()]))
    made.save(tracked, made.trial(), made.outcome(message="fine"))
    record(tracked)
    assert list(filter(is_free, made.runs(tracked)[0].data.tags)) == []
