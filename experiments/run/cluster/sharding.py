"""Dealing jobs out so that each shard has about the same work."""

import heapq
import re
from collections.abc import Callable, Hashable, Sequence

from frequencyct.errors import InputError
from frequencyct.experiments.store.plan import Cell, Fit, Job, Plan


def balanced(
    jobs: Sequence[Job], group: Callable[[Job], Hashable], cost: Callable[[Job], float], count: int
) -> list[list[Job]]:
    """At most ``count`` shards: the most expensive group first, each to the least loaded.

    A shard keeps the jobs' order.
    """
    costs: dict[Hashable, float] = {}
    for job in jobs:
        costs[group(job)] = costs.get(group(job), 0) + cost(job)
    loads, places = [(0.0, number) for number in range(min(count, len(costs)))], {}
    for key in sorted(costs, key=lambda key: -costs[key]):
        load, places[key] = loads[0]
        heapq.heapreplace(loads, (load + costs[key], places[key]))
    shards: list[list[Job]] = [[] for _ in loads]
    for job in jobs:
        shards[places[group(job)]].append(job)
    return shards


def by_slice(plan: Plan) -> Callable[[Job], Hashable]:
    """A slice's cells stay together, so that it is projected once. Each fit stands alone."""
    return lambda job: plan.scans[job.scan].slice if isinstance(job, Cell) else job.key


def share(plan: Plan, index: int, count: int, cost: Callable[[Job], float]) -> set[str]:
    """The keys of one of ``count`` independent runs. A fit's cells go with it, so none waits."""
    alone = by_slice(plan)

    def group(job: Job) -> Hashable:
        return alone(job) if isinstance(job, Fit) or job.fit is None else plan.fits[job.fit].key

    unique = {job.key: job for job in list[Job]([*plan.fits, *plan.cells])}
    shards = balanced(list(unique.values()), group, cost, count)
    return {job.key for job in shards[index]} if index < len(shards) else set()


def parse(text: str) -> tuple[int, int]:
    """The index and count in ``I/N``. N stands for 0, so a scheduler may count from 0 or 1."""
    found = re.fullmatch(r"([0-9]{1,7})/([0-9]{1,7})", text)
    if not found or not max(int(found[1]), 1) <= int(found[2]):
        raise InputError(f"--shard takes I/N, with I from 0 to N-1 or from 1 to N; got {text!r}")
    return int(found[1]) % int(found[2]), int(found[2])
