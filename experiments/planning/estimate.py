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

from frequencyct.denoiser import Denoiser, Work
from frequencyct.experiments import console, devices
from frequencyct.experiments.console import counted, duration
from frequencyct.experiments.planning import disk, step_time
from frequencyct.experiments.store import acquisitions
from frequencyct.experiments.store.plan import Cell, Fit, Job, Plan
from frequencyct.experiments.store.store import Store
from frequencyct.registry import Registry
from frequencyct.training.memory import peak_gpu_bytes

_TIMINGS = 5  # This many stored timings of one variant are enough.
_UNKNOWN_SECONDS = 5.0
_OPERATIONS_PER_SECOND = 1e11
_SCORING_SECONDS_PER_PIXEL = 0.15 / 512**2  # To score and store a cell.


@dataclass
class TimeEstimate:
    """How long one worker would take.

    Attributes:
        seconds: The time of each variant.
        unknown: The variants whose time cannot be told.
        harness: The seconds of simulation and scoring.
    """

    seconds: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    unknown: set[int] = field(default_factory=set)
    harness: float = 0.0

    @property
    def total(self) -> float:
        return self.harness + sum(self.seconds.values())


class Estimator:
    """Estimates a job's time from the store's timings of its variant, or else from its `Work`.

    With a ``device``, only this hardware's timings count, and networks are timed on it. Without
    one, it counts their operations, which is enough to rank jobs, and the same on every machine.
    """

    def __init__(
        self, store: Store | None, plan: Plan, registry: Registry, device: torch.device | None
    ) -> None:
        self.store, self.plan, self.registry, self.device = store, plan, registry, device
        self._step_seconds: dict[tuple[object, ...], float] = {}
        self._known: dict[tuple[object, ...], float | None] = {}

    def seconds(self, job: Job) -> float | None:
        """The time of a cell or a fit, or None if it cannot be told."""
        if (kind := self._kind(job)) not in self._known:
            timed = self._timed[kind]
            self._known[kind] = median(timed) if timed else self._modelled(job)
        return self._known[kind]

    def cost(self, job: Job) -> float:
        """For balancing shards. A method that nothing is known of counts as a learned one."""
        return self.seconds(job) or _UNKNOWN_SECONDS

    def of(self, cells: Sequence[Cell], fits: Sequence[Fit]) -> TimeEstimate:
        """The time of all these jobs together."""
        assert self.store
        plan, estimate = self.plan, TimeEstimate()
        for job in list[Job]([*fits, *cells]):
            if (seconds := self.seconds(job)) is None:
                estimate.unknown.add(job.variant)
            else:
                estimate.seconds[job.variant] += seconds
        for cell in cells:
            estimate.harness += _SCORING_SECONDS_PER_PIXEL * math.prod(
                plan.slices[plan.scans[cell.scan].slice].shape
            )
        unprojected = disk.unprojected(self.store, plan, cells, fits)
        estimate.harness += sum(scan.projection_seconds for scan in unprojected)
        return estimate

    def gpu_bytes(self) -> dict[int, float | None]:
        """Each variant's peak of GPU memory on its largest scans, or None if it cannot be told."""
        peaks: dict[int, list[float | None]] = defaultdict(list)
        alone = [cell for cell in self.plan.cells if cell.fit is None]
        jobs = list[Job]([*self.plan.fits, *alone])
        for job in {(self._kind(job), _fitted_scans(job)): job for job in jobs}.values():
            scan = acquisitions.of(self.plan, self.plan.first_scan(job))
            rows = max(scan.sinogram_bytes // (4 * math.prod(scan.geometry.sinogram_shape)), 1)
            method = self._method(job)
            peaks[job.variant].append(
                peak_gpu_bytes(method, scan.geometry, _fitted_scans(job), rows)
            )
        return {
            variant: None if None in sizes else max(size or 0 for size in sizes)
            for variant, sizes in peaks.items()
        }

    def _method(self, job: Job) -> Denoiser:
        variant = self.plan.variants[job.variant]
        return self.registry.create(variant.method, variant.budget, variant.overrides)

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
        here = self.device and {
            devices.hardware(device) for device in (self.device, torch.device("cpu"))
        }
        for job in list[Job]([*self.plan.fits, *self.plan.cells]):
            if self.store and len(timings := timed[self._kind(job)]) < _TIMINGS:
                record = self.store.records(job).record(job.key)
                if "seconds" in record and (not here or record.get("hardware") in here):
                    timings.append(record["seconds"])
        return timed

    def _modelled(self, job: Job) -> float | None:
        scan = self.plan.first_scan(job)
        alone = isinstance(job, Cell) and job.fit is None
        work = self._method(job).work(acquisitions.of(self.plan, scan).geometry, alone)
        if work is None:
            return None
        trains = alone or isinstance(job, Fit)
        return work.seconds + (work.steps * self._step(work) if trains and work.network else 0)

    def _step(self, work: Work) -> float:
        assert work.network
        if not self.device:
            weights = sum(values.numel() for values in work.network.parameters())
            return 6 * weights * work.passes * math.prod(work.shape) / _OPERATIONS_PER_SECOND
        if (key := (repr(work.network), work.passes, work.shape)) not in self._step_seconds:
            self._step_seconds[key] = step_time.step_seconds(work, self.device)
        return self._step_seconds[key]


def _fitted_scans(job: Job) -> int:
    return len(job.scans) if isinstance(job, Fit) else 0


def show(
    estimator: Estimator, cells: Sequence[Cell], fits: Sequence[Fit], estimate: TimeEstimate
) -> None:
    """Print a dry run's table: each method's cells, time and GPU memory."""
    store, plan, peaks = estimator.store, estimator.plan, estimator.gpu_bytes()
    assert store
    every = Counter(cell.variant for cell in plan.cells)
    left, fitted = (Counter(job.variant for job in jobs) for jobs in (cells, fits))
    grid = Table("Method", "Cells", "To run", "Fits", "Time", "GPU memory", box=box.SIMPLE)
    for column in grid.columns[1:]:
        column.justify = "right"
    for variant, count in every.items():
        seconds = (
            "unknown" if variant in estimate.unknown else duration(estimate.seconds.get(variant, 0))
        )
        title = Text(console.one_line(plan.variants[variant].title))
        peak = peaks[variant]
        memory = "unknown" if peak is None else f"{peak / 1e9:.1f} GB" if peak else "none"
        grid.add_row(
            title, f"{count:,}", f"{left[variant]:,}", f"{fitted[variant]:,}", seconds, memory
        )
    grid.add_row("Simulation and scores", "", "", "", duration(estimate.harness))
    console.out.print(grid, soft_wrap=False)
    needed, free = decimal(disk.needed(store, plan, cells, fits)), decimal(disk.free(store))
    console.out.print(
        f"{counted(len(plan.cells), 'cell')}, {len(cells):,} to run, after "
        f"{counted(len(fits), 'fit')}.\nDisk: {needed} more, of {free} free."
    )


def summary(plan: Plan, estimate: TimeEstimate, device: torch.device) -> str:
    """One sentence on the total time."""
    unknown = ", ".join(
        dict.fromkeys(plan.variants[variant].method for variant in sorted(estimate.unknown))
    )
    return (
        f"Time: roughly {duration(estimate.total)} for one worker on this "
        f"{devices.hardware(device)}"
        + (f", and more for {unknown}, which no run has timed here" if unknown else "")
        + "."
    )
