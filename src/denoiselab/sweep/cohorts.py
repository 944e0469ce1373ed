"""Trials into cohorts, and cohorts into the queues that workers take them from."""

import heapq
import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import TypeVar

from denoiselab.errors import UserError
from denoiselab.settings.trial import Trial
from denoiselab.sweep import estimate
from denoiselab.sweep.hardware import FILL, GB, Hardware

Cohort = list[Trial]
T = TypeVar("T")


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def refuse_too_big(trials: Sequence[Trial], hardware: Hardware) -> None:
    for trial, *_ in estimate.by_shape(trials):
        needs, has = estimate.memory([trial]), hardware.memory_for(trial)
        if needs > has:
            smaller = "model.width" if trial.model.is_network else "data.train_rows"
            if hardware.kind == "slurm":
                smaller += f", or raise cluster.{'gpu_' * hardware.on_gpu(trial)}memory_gb"
            elif hardware.workers > 1:
                smaller += " or cluster.workers"
            raise UserError(
                f"model={trial.model.name} on {trial.data.label_in_tables} needs about {needs / GB:,.1f} GB"
                f" of memory, and a worker has {has / GB:,.1f} GB. Lower {smaller}."
            )


def form_cohorts(trials: Sequence[Trial], hardware: Hardware) -> list[Cohort]:
    """Cohorts that fit a worker's memory, and enough of them to keep every worker busy."""
    groups = estimate.by_shape(trials)
    works = [estimate.work(group) for group in groups]
    share = sum(works) / hardware.workers
    cohorts = []
    for group, work in zip(groups, works):
        count, workers = math.ceil(len(group) / _most_members(group, hardware)), max(1, round(work / share))
        count = min(len(group), math.ceil(count / workers) * workers)  # as many for each of its workers
        cohorts += _pack(group, count)
    return cohorts


def _most_members(group: Cohort, hardware: Hardware) -> int:
    first = group[0]
    useful = min(len(group), estimate.useful_members(first, hardware.on_gpu(first), hardware.threads))
    room = FILL * hardware.memory_for(first)
    return max(1, bisect_right(range(1, useful + 1), room, key=lambda size: estimate.memory(group[:size])))


def _pack(group: Cohort, count: int) -> list[Cohort]:
    """Trials that share stages stay together if they fit, and so do seeds, whose noise is drawn once."""
    by_seed = sorted(group, key=lambda trial: trial.seed)
    if not group[0].stages:
        return _cut(by_seed, count)
    cohorts: list[Cohort] = []
    size = math.ceil(len(group) / count)
    for sharing in grouped(by_seed, lambda trial: trial.stages[0]):
        for piece in _cut(sharing, math.ceil(len(sharing) / size)):
            if cohorts and len(cohorts[-1]) + len(piece) <= size:
                cohorts[-1] += piece
            else:
                cohorts.append(piece)
    return cohorts


def _cut(items: list[T], pieces: int) -> list[list[T]]:
    ends = [len(items) * piece // pieces for piece in range(pieces + 1)]
    return [items[start:end] for start, end in zip(ends, ends[1:])]  # noqa: RUF007


def form_queues(
    cohorts: Sequence[Cohort], most: int, resumed: Collection[int] = (), crashed: Collection[int] = ()
) -> list[list[int]]:
    """Positions in `cohorts`, in at most `most` queues of about equal work, each in the sweep's order.

    Cohorts that share stages go into one queue, so that the stages are trained once. They part only when
    they exceed a queue's share, and not once they have started together. A cohort whose worker crashed runs
    last, with those that share its stages, so that it cannot block the others.
    """
    works = [estimate.work(cohort) for cohort in cohorts]
    share = sum(works) / most

    def work(positions: list[int]) -> float:
        return sum(works[position] for position in positions)

    parts, last = [], set()
    for linked in _linked_by_stages(cohorts):
        started = any(position in resumed for position in linked)
        parts += _cut(linked, 1 if started else min(len(linked), max(1, round(work(linked) / share))))
        if any(position in crashed for position in linked):
            last.update(linked)
    queues: list[list[int]] = [[] for _ in range(min(most, len(parts)))]
    loads = [(0.0, queue) for queue in range(len(queues))]
    for part in sorted(parts, key=work, reverse=True):
        load, queue = loads[0]
        queues[queue] += part
        heapq.heapreplace(loads, (load + work(part), queue))
    return [sorted(queue, key=lambda position: (position in last, position)) for queue in queues]


def side_by_side(cohorts: Sequence[Cohort], queue: Sequence[int], hardware: Hardware) -> list[list[int]]:
    """Groups of a queue's positions: dGSN cohorts that are too small to fill a GPU, and together fit one."""
    if hardware.devices[0] == "cpu":
        return []
    dgsns = [position for position in queue if cohorts[position][0].model.family == "dgsn"]
    fills = {position: _fill(cohorts[position], hardware) for position in dgsns}
    small = [position for position in dgsns if fills[position] <= 0.5]
    takers = 1 if hardware.kind == "slurm" else hardware.workers
    most = min(hardware.streams, len(small) // takers)  # no worker should be left without a job
    groups: list[list[int]] = []
    for position in small:
        if groups and len(groups[-1]) < most and sum(map(fills.__getitem__, [*groups[-1], position])) <= 1:
            groups[-1].append(position)
        else:
            groups.append([position])
    return [group for group in groups if len(group) > 1]


def _fill(cohort: Cohort, hardware: Hardware) -> float:
    """The share of a GPU that a cohort takes: of its arithmetic or of its memory, whichever is larger."""
    memory = estimate.memory(cohort) / (FILL * hardware.gpu_memory)
    return max(len(cohort) / estimate.useful_members(cohort[0], gpu=True), memory)


def dgsn_steps(cohorts: Sequence[Cohort], hardware: Hardware) -> tuple[int, int]:
    """The steps of all dGSN cohorts, and those of them in which a single trial has a GPU to itself."""
    steps = {}
    for position, (first, *_) in enumerate(cohorts):
        if (model := dict(first.model))["family"] == "dgsn":
            steps[position] = model["epochs"] * math.ceil(
                estimate.shape_of(first).train_rows / model["batch_size"]
            )
    alone = {position: count for position, count in steps.items() if len(cohorts[position]) == 1}
    for queue in form_queues(cohorts, hardware.workers if hardware.kind == "slurm" else 1):
        for group in side_by_side(cohorts, queue, hardware):
            second_longest = sorted(steps[position] for position in group)[-2]
            for position in alone.keys() & group:  # the longest outlasts the others
                alone[position] = max(0, steps[position] - second_longest)
    return sum(steps.values()), sum(alone.values())


def _linked_by_stages(cohorts: Sequence[Cohort]) -> list[list[int]]:
    """Connected components. Trials that share any stage share their first."""
    parent = list(range(len(cohorts)))

    def root(position: int) -> int:
        while parent[position] != position:
            parent[position] = parent[parent[position]]
            position = parent[position]
        return position

    first_user: dict[str, int] = {}
    for position, cohort in enumerate(cohorts):
        for stage in {trial.stages[0] for trial in cohort if trial.stages}:
            parent[root(position)] = root(first_user.setdefault(stage, position))
    return grouped(range(len(cohorts)), root)
