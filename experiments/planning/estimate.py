"""What a run will cost, before it starts. No method is run for this."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import median

import torch
from rich import box
from rich.filesize import decimal
from rich.table import Table
from rich.text import Text

from frequencyct.denoiser import Work
from frequencyct.experiments import console, devices
from frequencyct.experiments.console import counted, duration
from frequencyct.experiments.planning import disk, step_time
from frequencyct.experiments.store import acquisitions
from frequencyct.experiments.store.plan import Cell, Fit, Job, Plan
from frequencyct.experiments.store.store import Store
from frequencyct.registry import Registry

_ENOUGH = 5  # Stored timings of one variant.
_UNKNOWN = 5.0  # Seconds.
_OPERATIONS = 1e11  # A second.
_HARNESS = 0.15 / 512**2  # Seconds a pixel, to score and store a cell.


@dataclass
class Estimate:
    """Seconds by variant, for one worker. ``unknown`` are those that nothing is known of."""

    seconds: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    unknown: set[int] = field(default_factory=set)
    harness: float = 0.0

    @property
    def total(self) -> float:
        return self.harness + sum(self.seconds.values())


class Estimator:
    """From the store's timings of a variant, or else from its `Work`.

    With a ``device``, only this hardware's timings count, and networks are timed on it. Without
    one, it counts their operations, which is enough to rank jobs, and the same on every machine.
    """

    def __init__(
        self, store: Store | None, plan: Plan, registry: Registry, device: torch.device | None
    ) -> None:
        self.store, self.plan, self.registry, self.device = store, plan, registry, device
        self._paces: dict[tuple[object, ...], float] = {}
        self._known: dict[tuple[object, ...], float | None] = {}

    def seconds(self, job: Job) -> float | None:
        if (kind := self._kind(job)) not in self._known:
            timed = self._timed[kind]
            self._known[kind] = median(timed) if timed else self._modelled(job)
        return self._known[kind]

    def cost(self, job: Job) -> float:
        """For balancing shards. A method that nothing is known of counts as a learned one."""
        return self.seconds(job) or _UNKNOWN

    def of(self, cells: Sequence[Cell], fits: Sequence[Fit]) -> Estimate:
        assert self.store
        plan, estimate = self.plan, Estimate()
        for job in list[Job]([*fits, *cells]):
            if (seconds := self.seconds(job)) is None:
                estimate.unknown.add(job.variant)
            else:
                estimate.seconds[job.variant] += seconds
        for cell in cells:
            estimate.harness += _HARNESS * math.prod(plan.slices[plan.scans[cell.scan].slice].shape)
        unprojected = disk.unprojected(self.store, plan, cells, fits)
        estimate.harness += sum(scan.projection_seconds for scan in unprojected)
        return estimate

    def _kind(self, job: Job) -> tuple[object, ...]:
        """Jobs of one kind cost the same."""
        scan = self.plan.first_scan(job)
        scanner = self.plan.conditions[scan.condition].simulation
        role = self.plan.scope(job) if isinstance(job, Cell) else "fit"
        return (
            job.variant,
            role,
            self.plan.slices[scan.slice].shape,
            scanner["views"],
            scanner["bins"],
        )

    @cached_property
    def _timed(self) -> dict[tuple[object, ...], list[float]]:
        timed: dict[tuple[object, ...], list[float]] = defaultdict(list)
        here = self.device and {devices.hardware(one) for one in (self.device, torch.device("cpu"))}
        for job in list[Job]([*self.plan.fits, *self.plan.cells]):
            if self.store and len(own := timed[self._kind(job)]) < _ENOUGH:
                record = self.store.records(job).record(job.key)
                if "seconds" in record and (not here or record.get("hardware") in here):
                    own.append(record["seconds"])
        return timed

    def _modelled(self, job: Job) -> float | None:
        variant = self.plan.variants[job.variant]
        scan = self.plan.first_scan(job)
        alone = isinstance(job, Cell) and job.fit is None
        method = self.registry.create(variant.method, variant.budget, variant.overrides)
        work = method.work(acquisitions.of(self.plan, scan).geometry, alone)
        if work is None:
            return None
        trains = alone or isinstance(job, Fit)
        return work.seconds + (work.steps * self._step(work) if trains and work.network else 0)

    def _step(self, work: Work) -> float:
        assert work.network
        if not self.device:
            weights = sum(values.numel() for values in work.network.parameters())
            return 6 * weights * work.passes * math.prod(work.shape) / _OPERATIONS
        if (key := (repr(work.network), work.passes, work.shape)) not in self._paces:
            self._paces[key] = step_time.step_seconds(work, self.device)
        return self._paces[key]


def show(
    store: Store, plan: Plan, cells: Sequence[Cell], fits: Sequence[Fit], estimate: Estimate
) -> None:
    """A dry run's table."""
    every = Counter(cell.variant for cell in plan.cells)
    left, fitted = (Counter(job.variant for job in jobs) for jobs in (cells, fits))
    grid = Table("Method", "Cells", "To run", "Fits", "Time", box=box.SIMPLE)
    for column in grid.columns[1:]:
        column.justify = "right"
    for v, count in every.items():
        seconds = "unknown" if v in estimate.unknown else duration(estimate.seconds.get(v, 0))
        title = Text(console.one_line(plan.variants[v].title))
        grid.add_row(title, f"{count:,}", f"{left[v]:,}", f"{fitted[v]:,}", seconds)
    grid.add_row("Simulation and scores", "", "", "", duration(estimate.harness))
    console.out.print(grid, soft_wrap=False)
    needed, free = decimal(disk.needed(store, plan, cells, fits)), decimal(disk.free(store))
    console.out.print(
        f"{counted(len(plan.cells), 'cell')}, {len(cells):,} to run, after "
        f"{counted(len(fits), 'fit')}.\nDisk: {needed} more, of {free} free."
    )


def summary(plan: Plan, estimate: Estimate, device: torch.device) -> str:
    unknown = ", ".join(dict.fromkeys(plan.variants[v].method for v in sorted(estimate.unknown)))
    return (
        f"Time: roughly {duration(estimate.total)} for one worker on this "
        f"{devices.hardware(device)}"
        + (f", and more for {unknown}, which no run has timed here" if unknown else "")
        + "."
    )
