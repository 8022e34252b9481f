"""The disk that a run needs."""

import math
import shutil
from collections.abc import Sequence

from rich.filesize import decimal

from frequencyct.errors import require
from frequencyct.experiments.store.plan import Cell, Fit, Plan, PlannedScan
from frequencyct.experiments.store.store import Store
from frequencyct.simulate import phase_contrast

SMALLER = "Sweep fewer slices (dataset.slices_per_patient=1), seeds, doses or methods"

_OVERHEAD = 24_000  # Bytes a cell: its record, its curves, and the disk's partly used blocks.


def cell_bytes(pixels: int) -> int:
    return 4 * pixels + _OVERHEAD


def unprojected(
    store: Store, plan: Plan, cells: Sequence[Cell], fits: Sequence[Fit]
) -> list[PlannedScan]:
    """A scan for each clean sinogram that these jobs may need and the store lacks."""
    scans = {cell.scan for cell in cells} | {scan for fit in fits for scan in fit.scans}
    scans |= {near for scan in scans for near in plan.stack(scan)}
    by_key = {plan.scans[scan].sinogram: plan.scans[scan] for scan in scans}
    return [one for key, one in by_key.items() if key and not store.has_array("sinograms", key)]


def needed(store: Store, plan: Plan, cells: Sequence[Cell], fits: Sequence[Fit]) -> int:
    """In bytes, without the fits' models."""
    shapes = (plan.slices[plan.scans[cell.scan].slice].shape for cell in cells)
    total = sum(cell_bytes(math.prod(shape)) for shape in shapes)
    images = {key: one.shape for one in plan.slices for key in (one.key, one.low) if key}
    for key, shape in images.items():
        total += 0 if store.has_array("references", key) else 4 * math.prod(shape)
    for scan in unprojected(store, plan, cells, fits):
        simulation = plan.conditions[scan.condition].simulation
        rows = 1 if plan.slices[scan.slice].specimen is None else phase_contrast.ROWS
        total += 4 * simulation["views"] * simulation["bins"] * rows
    return total


def free(store: Store) -> int:
    return shutil.disk_usage(store.nearest_folder()).free


def require_space(store: Store, size: int) -> None:
    require(
        size <= free(store),
        f"this sweep needs at least {decimal(max(size, 0))} of disk, but {store.out} has "
        f"{decimal(free(store))} free. {SMALLER}, or give another --out.",
    )
