"""The disk that a run needs."""

import math
import shutil
from collections.abc import Callable, Sequence

from rich.filesize import decimal

from frequencyct.errors import require
from frequencyct.experiments.store import acquisitions
from frequencyct.experiments.store.acquisitions import Acquisition
from frequencyct.experiments.store.plan import Cell, Fit, Plan, PlannedScan
from frequencyct.experiments.store.store import Store

SMALLER = "Sweep fewer slices (dataset.slices_per_patient=1), seeds, doses or methods"

_OVERHEAD = 24_000  # Bytes a cell: its record, its curves, and the disk's partly used blocks.


def cell_bytes(pixels: int) -> int:
    return 4 * pixels + _OVERHEAD


def unprojected(
    store: Store, plan: Plan, cells: Sequence[Cell], fits: Sequence[Fit]
) -> list[Acquisition]:
    """A scan for each clean sinogram that these jobs may need and the store lacks."""
    return _lacking(store, plan, cells, fits, lambda scan: scan.sinogram)


def needed(store: Store, plan: Plan, cells: Sequence[Cell], fits: Sequence[Fit]) -> int:
    """In bytes, without the fits' models."""
    shapes = (plan.slices[plan.scans[cell.scan].slice].shape for cell in cells)
    total = sum(cell_bytes(math.prod(shape)) for shape in shapes)
    by_slice = [acquisitions.of(plan, scan) for scan in {s.slice: s for s in plan.scans}.values()]
    images = {name: scan.slice.shape for scan in by_slice for name in scan.stored_arrays}
    for name, shape in images.items():
        total += 0 if store.has_array("references", name) else 4 * math.prod(shape)
    sinograms = unprojected(store, plan, cells, fits)
    sinograms += _lacking(store, plan, cells, fits, lambda scan: scan.noisy)
    return total + sum(scan.sinogram_bytes for scan in sinograms)


def _lacking(
    store: Store,
    plan: Plan,
    cells: Sequence[Cell],
    fits: Sequence[Fit],
    name_of: Callable[[PlannedScan], str],
) -> list[Acquisition]:
    scans = {cell.scan for cell in cells} | {scan for fit in fits for scan in fit.scans}
    scans |= {near for scan in scans for near in plan.stack(scan)}
    named = {name_of(plan.scans[scan]): plan.scans[scan] for scan in scans}
    absent = (name for name in named if name and not store.has_array("sinograms", name))
    return [acquisitions.of(plan, named[name]) for name in absent]


def free(store: Store) -> int:
    return shutil.disk_usage(store.nearest_folder()).free


def require_space(store: Store, size: int) -> None:
    require(
        size <= free(store),
        f"this sweep needs at least {decimal(max(size, 0))} of disk, but {store.out} has "
        f"{decimal(free(store))} free. {SMALLER}, or give another --out.",
    )
