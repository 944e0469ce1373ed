"""How trials are packed into cohorts, and cohorts into queues."""

from collections import Counter

import pytest
from builders import trial

from denoiselab.sweep import estimate
from denoiselab.sweep.cohorts import form_cohorts, form_queues
from denoiselab.sweep.hardware import GB, Hardware


def hardware(workers=1, memory=64 * GB):
    return Hardware("parallel", ("cpu",) * workers, 1, memory, 0, 120)


def changed(base, seed=0, **model):
    return type(base)(base.model.model_copy(update=model), base.data, seed, "auto", base.data_checksum)


@pytest.fixture(scope="module")
def sda():
    return trial("model=sda", "model.width=16")


@pytest.mark.parametrize("workers", [1, 2, 3, 7, 50])
def test_every_trial_is_in_one_cohort_of_one_shape_and_in_one_queue(sda, workers):
    trials = [
        changed(sda, seed, width=width, lr=lr) for width in (8, 90) for seed in range(5) for lr in (1.0, 2.0)
    ]
    cohorts = form_cohorts(trials, hardware(workers))
    assert Counter(one.id for cohort in cohorts for one in cohort) == Counter(one.id for one in trials)
    assert all(len({one.model.width for one in cohort}) == 1 for cohort in cohorts)
    queues = form_queues(cohorts, min(workers, 4))
    assert sorted(sum(queues, [])) == list(range(len(cohorts)))  # noqa: RUF017
    assert len(queues) == min(workers, 4)


@pytest.mark.parametrize(("workers", "sizes"), [(1, [6]), (2, [3, 3]), (3, [2, 2, 2]), (9, [1] * 6)])
def test_one_shape_is_divided_evenly_among_the_workers(sda, workers, sizes):
    cohorts = form_cohorts([changed(sda, seed) for seed in range(6)], hardware(workers))
    assert list(map(len, cohorts)) == sizes


def test_a_cohort_leaves_room_for_half_as_much_again_as_its_estimate(sda):
    trials = [changed(sda, seed, width=300) for seed in range(6)]
    memory = int(1.7 * estimate.memory(trials[:2]))
    cohorts = form_cohorts(trials, hardware(memory=memory))
    assert 1 < len(cohorts) < 6
    assert all(1.5 * estimate.memory(cohort) <= memory for cohort in cohorts)


def test_trials_that_differ_only_after_pretraining_share_a_cohort(sda):
    trials = [changed(sda, lr=lr, alpha=alpha) for lr in (0.1, 0.2, 0.3) for alpha in (0.1, 0.2)]
    cohorts = form_cohorts(trials, hardware(workers=2))
    assert [{one.model.alpha for one in cohort} for cohort in cohorts] == [{0.1}, {0.2}]


def test_cohorts_that_share_stages_follow_each_other_on_one_worker(sda):
    cohorts = [[changed(sda, seed, depth=depth)] for depth in (1, 2, 3) for seed in (0, 1)]
    assert sorted(form_queues(cohorts, 2)) == [[0, 2, 4], [1, 3, 5]]


def test_cohorts_that_share_stages_part_to_fill_workers_unless_they_have_started(sda):
    cohorts = [[changed(sda, lr=lr)] for lr in (0.1, 0.2)]
    assert sorted(form_queues(cohorts, 2)) == [[0], [1]]
    assert form_queues(cohorts, 2, resumed={0}) == [[0, 1]]
