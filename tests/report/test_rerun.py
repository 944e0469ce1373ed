"""The command in a cell's pop-up gives that very trial's id."""

import html
import re
import shlex

import pytest

from denoiselab import cli as command_line
from denoiselab.commands import train
from denoiselab.report.rerun import command, left_out
from denoiselab.report.trials import labelled, rows, setting_keys
from denoiselab.settings.model import filled
from denoiselab.settings.shipped import RESULTS
from denoiselab.workspace.bundles import read_bundle
from denoiselab.workspace.results import Results


@pytest.fixture
def plan(monkeypatch, cli):
    """What a command line would train."""

    def planned(line):
        plans = []
        monkeypatch.setattr(train, "run", lambda args: plans.append(train.make_plan(args)) or 0)
        assert command_line.main(shlex.split(line)[1:]) == 0, line
        return plans[0]

    return planned


def test_for_one_of_our_trials_of_each_model(plan):
    trials = labelled(read_bundle(RESULTS), [])
    for trial in rows(trials.drop_duplicates(["network", "subset"], keep="last")):
        (again,) = plan(command(trial)).trials
        if "model.warm_up" in trial:  # deleted since, so the id cannot come back
            stored = {key: trial[key] for key in setting_keys(trial) if key != "model.warm_up"}
            assert left_out(trial) == ["model.warm_up"]
            assert stored.items() <= filled(again.settings).items()
            continue
        # The second half of an id is the code's revision, which no command can bring back.
        assert again.id.startswith(trial["trial"][: 14 if trial["old_code"] else None]), command(trial)


@pytest.mark.parametrize(
    "overrides",
    [
        "model=dgsn model.depth=1 model.lr=1e-5 precision=fp32 seed=4",
        "model=sdaic model.finetune_batch_size=7 \"model.name='true, or $not'\"",
        "model=svm-poly data=file data.path=t.csv data.label=1 'data.drop=[\"x y\"]' data.separator=tab",
        "model=mine data=own --config-dir conf +model.sharpness=2",
    ],
)
def test_for_a_users_trial(plan, tmp_path, monkeypatch, overrides):
    monkeypatch.chdir(tmp_path)
    lines = [f"{n % 2}\t{n}\t{n * n % 7}" for n in range(40)]
    (tmp_path / "t.csv").write_text("\n".join(["1\tx y\tz", *lines]))
    for name, text in {
        "conf/model/mine.yaml": "defaults: [sda, _self_]\nname: mine\nmodule: rerun_mine.Mine",
        "conf/data/own.yaml": "_target_: rerun_mine.table\nsize: 60",
        "conf/rerun_mine.py": (
            "import numpy as np\nfrom denoiselab.models.autoencoders import DenoisingAutoencoder\n"
            "class Mine(DenoisingAutoencoder): ...\n"
            "def table(size): return np.arange(size * 2.0).reshape(size, 2), np.arange(size) % 2\n"
        ),
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    first = plan(f"denoiselab train {overrides} {'data.header=true' if 't.csv' in overrides else ''}")
    (trial,) = rows(labelled(Results({}, first.manifests, lambda _: {}), []))
    assert plan(command(trial)).trials[0].id == first.trials[0].id


def test_the_page_gives_it_with_the_trials_curves(cli, workspace, plan):
    words = "train -m model=mlp model.width=16 model.epochs=4 model.lr=0.05 seed=3,4 tracking=none"
    assert cli(*words.split()).code == 0
    page = (workspace / "report/index.html").read_text("utf-8")
    trial, line = re.search(r'<pre data-trial="(.*?)">(.*?)</pre>', page).groups()
    assert "tracking" not in line
    assert plan(html.unescape(line)).trials[0].id == trial
    assert {len(points.split()) for points in re.findall(r'<polyline points="(.*?)"', page)} == {4}
