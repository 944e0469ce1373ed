"""Trials into cohorts, and cohorts into chains: the lists that one worker trains in order."""

import heapq
import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import TypeVar

from denoiselab.errors import UserError
from denoiselab.settings.trial import Trial
from denoiselab.sweep import estimate
from denoiselab.sweep.hardware import GB, Hardware

Cohort = list[Trial]
T = TypeVar("T")

_FILL = 0.6  # of a worker's memory: a cohort's peak may be 1.5 times its estimate
# Each chain starts a process, whose imports take seconds, so it should hold a minute or two of FLOPs.
_CHAIN_ON_CPU, _CHAIN_ON_GPU = 5e12, 3e15
_CHAINS_PER_WORKER = 8  # so that a worker that is early finds more to do


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def refuse_too_big(trials: Sequence[Trial], hardware: Hardware) -> None:
    for trial, *_ in grouped(trials, lambda trial: trial.shape):
        needs, has = estimate.memory([trial]), hardware.memory_for(trial)
        if needs > has:
            smaller = "data.train_rows" if trial.model.family == "svm" else "model.width"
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
    groups = grouped(trials, lambda trial: trial.shape)
    works = [estimate.work(group) for group in groups]
    share = sum(works) / hardware.workers
    cohorts = []
    for group, work in zip(groups, works):
        count = max(math.ceil(len(group) / _most_members(group, hardware)), round(work / share))
        cohorts += _pack(group, math.ceil(len(group) / count))
    return cohorts


def _most_members(group: Cohort, hardware: Hardware) -> int:
    first = group[0]
    useful = min(len(group), estimate.useful_members(first, hardware.on_gpu(first)))
    room = _FILL * hardware.memory_for(first)
    return max(1, bisect_right(range(1, useful + 1), room, key=lambda size: estimate.memory(group[:size])))


def _pack(group: Cohort, size: int) -> list[Cohort]:
    """Trials that share stages stay together if they fit, and so do seeds, whose noise is drawn once."""
    cohorts: list[Cohort] = []
    by_seed = sorted(group, key=lambda trial: trial.seed)
    for sharing in grouped(by_seed, lambda trial: trial.stages[0] if trial.stages else trial.id):
        for piece in _cut(sharing, math.ceil(len(sharing) / size)):
            if cohorts and len(cohorts[-1]) + len(piece) <= size:
                cohorts[-1] += piece
            else:
                cohorts.append(piece)
    return cohorts


def _cut(items: list[T], pieces: int) -> list[list[T]]:
    ends = [len(items) * piece // pieces for piece in range(pieces + 1)]
    return [items[start:end] for start, end in zip(ends, ends[1:])]  # noqa: RUF007


def form_chains(
    cohorts: Sequence[Cohort],
    hardware: Hardware,
    most: int,
    resumed: Collection[int] = (),
    suspects: Collection[int] = (),
) -> list[list[int]]:
    """Positions in `cohorts`, in at most `most` chains.

    Cohorts that share stages follow each other in one chain, so that the later ones find the stages
    trained. They part only when they exceed a worker's share, and not once they have started together.
    Those around a suspect, which may have killed its worker, come last.
    """
    works = [estimate.work(cohort) for cohort in cohorts]
    share = sum(works) / hardware.workers

    def work(positions: list[int]) -> float:
        return sum(works[position] for position in positions)

    runs = []
    for linked in _linked_by_stages(cohorts):
        started = any(position in resumed for position in linked)
        runs += _cut(linked, 1 if started else min(len(linked), max(1, round(work(linked) / share))))
    count = min(len(runs), most, _chains_worth_starting(sum(works), hardware))
    chains: list[list[list[int]]] = [[] for _ in range(count)]
    loads = [(0.0, chain) for chain in range(count)]
    for run in sorted(runs, key=work, reverse=True):
        load, chain = loads[0]
        chains[chain].append(run)
        heapq.heapreplace(loads, (load + work(run), chain))
    in_order = [sorted(chain, key=lambda run: (any(p in suspects for p in run), run)) for chain in chains]
    return [[position for run in chain for position in run] for chain in in_order]


def _chains_worth_starting(work: float, hardware: Hardware) -> int:
    if hardware.workers == 1:
        return 1
    long_enough = int(work / (_CHAIN_ON_CPU if hardware.devices[0] == "cpu" else _CHAIN_ON_GPU))
    return max(hardware.workers, min(long_enough, _CHAINS_PER_WORKER * hardware.workers))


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
