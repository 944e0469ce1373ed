"""`budget=`: which job comes next, where training stops, and how it goes on."""

import time
from functools import partial

import pytest
from cluster.driver import STACK, TINY, Command, logs, results, with_moody_model
from cluster.traps import run_out_after, run_out_in_an_endless_epoch

from denoiselab.errors import UserError
from denoiselab.launch import queues
from denoiselab.launch.budget import parse_budget
from denoiselab.launch.jobs import Job, JobSpec, Member
from denoiselab.settings.manifest import Planned


@pytest.mark.parametrize(
    ("text", "seconds"), [("45s", 45), ("90m", 5400), ("1h30m", 5400), ("1.5h", 5400), ("2d1s", 172801)]
)
def test_a_budget_is_read_in_days_hours_minutes_and_seconds(text, seconds):
    assert parse_budget(text) == seconds


@pytest.mark.parametrize("text", [90, "0s", "-5m", "2 hours", "1h30", "", True])
def test_a_budget_without_a_unit_or_without_time_is_refused(text):
    with pytest.raises(UserError, match="not a duration"):
        parse_budget(text)


@pytest.fixture
def queue(tmp_path):
    def write(*jobs, budget=None):
        folder = tmp_path / "jobs" / "host-1" / "0"
        for place, (members, options) in enumerate(jobs):
            planned = [Planned(id=id, model="m", data="d", seed=0, settings={}) for id in members]
            spec = JobSpec(
                members=[Member(planned=one, trial={}) for one in planned],
                deadline=budget and time.time() + budget,
                **{"tracking": False, "retrain": False, "sized_for": "", "checkpoint_seconds": 0},
                **{"provenance": {}, "import_path": []} | options,
            )
            Job(folder / f"{place:06}", spec).write()
        return folder

    return write


def taken(queue):
    order = []
    while jobs := queues.take_jobs(queue):
        order.append("".join(jobs[0].ids))
        jobs[0].remove()
    return order


JOBS = [("a", {"seconds": 9000}), ("bc", {"seconds": 2000}), ("d", {"seconds": 2000}), ("e", {"seconds": 1})]


@pytest.mark.parametrize(("budget", "order"), [(None, "a bc d e"), (3600, "d e a bc"), (-1, "")])
def test_jobs_run_in_the_sweeps_order_but_those_that_can_end_in_time_come_first(queue, budget, order):
    assert taken(queue(*JOBS, budget=budget)) == order.split()


def test_svms_that_cannot_all_end_in_time_are_split(queue):
    svms = ("abcd", {"seconds": 1500, "has_checkpoints": False})
    assert taken(queue(svms, budget=3600)) == ["ab", "cd"]


def test_a_job_waits_for_the_stage_that_an_earlier_one_trains_while_others_go_ahead(queue, tmp_path):
    folder = queue(("a", {"stages": ["s"]}), ("b", {"stages": ["s", "t"]}), ("c", {}))
    assert [queues.take_jobs(folder)[0].ids for _ in range(2)] == [["a"], ["c"]]
    assert list(queues._ready(folder)) == []
    (tmp_path / "stages" / "s").mkdir(parents=True)
    assert queues.take_jobs(folder)[0].ids == ["b"]


def test_a_budget_saves_says_what_is_left_and_the_same_command_gives_the_unbroken_results(tmp_path):
    grid = ["train", "-m", *TINY, *STACK, "model.width=9,10", "seed=0,1", "tracking=none"]
    run = partial(Command, tmp_path / "cut", *grid, "budget=1h", prepare=partial(run_out_after, 13))
    first = run().wait()
    assert first.code == 75
    assert "Stopped for the budget. Left: 4 trials, about" in first.output
    assert "train: saved after epoch 5" in logs(tmp_path / "cut")
    assert "Left: 2 trials" in run().wait().output
    run().succeeds()
    Command(tmp_path / "whole", *grid).succeeds()
    assert results(tmp_path / "cut") == results(tmp_path / "whole")


def test_an_epoch_that_outlasts_the_budget_is_cut_short_and_named(tmp_path):
    grid = [
        "train",
        *with_moody_model(tmp_path, "endless"),
        "model.width=9",
        "tracking=none",
        "cluster=local",
    ]
    command = Command(tmp_path, *grid, "budget=1h", prepare=run_out_in_an_endless_epoch).wait()
    assert command.code == 75
    assert "ran out within an epoch" in command.output
    assert "1 trial: 1 interrupted" in command.output
