"""A sweep's rows, and the arrays behind each."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from frequencyct import keys, options
from frequencyct.errors import require
from frequencyct.experiments.store.plan import Cell, Plan, Slice
from frequencyct.experiments.store.store import Array, Record, Store
from frequencyct.metrics import PROTOCOLS, Scores, score

if TYPE_CHECKING:
    from frequencyct.experiments.report.roi_scores import Measure
    from frequencyct.experiments.store.scans import Scans
    from frequencyct.scan import Scan

_AT_ONCE = 10_000  # Rows that are held as dictionaries.

Row = Any
"""A label of ``rows.index``, or a row from ``rows.iloc``, ``iterrows`` or ``itertuples``."""


class Results:
    """A sweep as its store has it now, scored under one protocol."""

    def __init__(self, store: Store, plan: Plan, protocol: str | None = None) -> None:
        self.store, self.plan, self.protocol = store, plan, protocol or plan.protocol
        options.require_known("protocol", self.protocol, PROTOCOLS)
        self._measures: dict[int, Measure] = {}

    @cached_property
    def rows(self) -> pd.DataFrame:
        """metrics.csv: a row for each cell of the plan, in the plan's order."""
        cells = self.plan.cells
        parts = (cells[k : k + _AT_ONCE] for k in range(0, len(cells) or 1, _AT_ONCE))
        return pd.concat((pd.DataFrame(map(self._row, part)) for part in parts), ignore_index=True)

    @cached_property
    def indexed(self) -> pd.DataFrame:
        """`rows`, with the places in the plan of each one's slice, condition and variant."""
        scans = [self.plan.scans[cell.scan] for cell in self.plan.cells]
        return self.rows.assign(
            slice_index=[scan.slice for scan in scans],
            condition=[scan.condition for scan in scans],
            variant_index=[cell.variant for cell in self.plan.cells],
        )

    def outcomes(self) -> Iterable[tuple[str, str]]:
        """Each cell's status and reason. Unlike `rows`, it scores nothing."""
        if "rows" in vars(self):
            return zip(self.rows.status, self.rows.reason, strict=True)
        records = (self.store.cells.record(cell.key) for cell in self.plan.cells)
        return ((record["status"], record.get("reason", "")) for record in records)

    def image(self, row: Row) -> Array:
        """The method's result in HU."""
        return self.store.cells.array(self._finished(row).key, "image")

    def curves(self, row: Row) -> dict[str, Array]:
        """What the method gave to ``scan.log``. A stored fit's curves are named ``fit.NAME``."""
        cell = self._finished(row)
        curves = self.store.cells.curves(cell.key)
        if cell.fit is not None:
            with suppress(FileNotFoundError):  # Models may be deleted to save room.
                of_fit = self.store.fits.curves(self.plan.fits[cell.fit].key)
                curves |= {f"fit.{name}": curve for name, curve in of_fit.items()}
        return curves

    def reference(self, row: Row) -> Array:
        """What the image is scored against, in HU. A measured scan gives its noisy image."""
        return self.scans.reference(self.plan.scans[self._cell(row).scan], self.protocol)

    def scan(self, row: Row) -> Scan:
        """The scan that the method was given, bit for bit."""
        cell = self._cell(row)
        scan = self.scans.fresh(cell.scan, self.plan.variants[cell.variant], "cpu")
        record = self.store.cells.record(cell.key)
        require(
            record.get("sinogram") in (None, keys.digest(scan.given.numpy())),
            f"this installation draws other noise than the sweep's: {record.get('versions')}",
        )
        return scan

    def measure(self, row: Row) -> Measure:
        """Called on an image of the row's scan, it gives the scores in its ``regions``."""
        return self._measure(self._cell(row).scan)

    @cached_property
    def scans(self) -> Scans:
        from frequencyct.experiments.store.scans import Scans

        return Scans(self.store, self.plan)

    def _cell(self, row: Row) -> Cell:
        index: Any = row.name if isinstance(row, pd.Series) else getattr(row, "Index", row)
        return self.plan.cells[operator.index(index)]

    def _finished(self, row: Row) -> Cell:
        cell = self._cell(row)
        status = self.store.cells.record(cell.key)["status"]
        require(status == "ok", f"{self.plan.describe(cell)} has no image: it is {status}")
        return cell

    def _scores(self, cell: Cell, record: Record) -> dict[str, float]:
        if record["status"] != "ok" or "scores" not in record:
            return dict.fromkeys(Scores._fields, math.nan)
        if self.protocol not in record["scores"]:
            reference = self.scans.reference(self.plan.scans[cell.scan], self.protocol)
            scores = score(self.store.cells.array(cell.key, "image"), reference, self.protocol)
            record["scores"][self.protocol] = scores._asdict()
            with suppress(OSError):  # Keeping them only saves time: a store may be read-only.
                self.store.cells.write_record(cell.key, record)
        return dict(record["scores"][self.protocol])

    def _quality(self, cell: Cell, record: Record) -> dict[str, float]:
        from frequencyct.metrics.regions import Quality

        if record["status"] != "ok":
            return dict.fromkeys(Quality._fields, math.nan)
        return self._measure(cell.scan)(self.store.cells.array(cell.key, "image"))._asdict()

    def _measure(self, scan: int) -> Measure:
        from frequencyct.experiments.report.roi_scores import Measure

        if scan not in self._measures:
            self._measures[scan] = Measure.of(self.plan, self.scans, scan)
        return self._measures[scan]

    def _row(self, cell: Cell) -> dict[str, Any]:
        scan, variant = self.plan.scans[cell.scan], self.plan.variant_of(cell)
        where, condition = self.plan.slices[scan.slice], self.plan.conditions[scan.condition]
        record, noise = (
            self.store.cells.record(cell.key),
            condition.simulation if condition.simulated else {},
        )
        scanner = self.plan.scanners[where.scanner]["summary"] if where.scanner else None
        return {
            "dataset": where.dataset,
            "patient": where.patient,
            "slice": where.number,
            "dose": condition.dose,
            "method": variant.method,
            "variant": variant.label,
            "seed": scan.seed,
            "status": record["status"],
            **self._scores(cell, record),
            "seconds": record.get("seconds", math.nan),
            "budget": variant.budget,
            "photons": noise.get("photons", math.nan),
            "geometry": scanner or describe_geometry(condition.simulation, where),
            "protocol": self.protocol,
            "device": record.get("device", ""),
            "series": where.series,
            "split": where.split or "",
            "origin": "simulated" if condition.simulated else "measured" if scanner else "image",
            "electronic_variance": noise.get("electronic_variance", math.nan),
            "projector": noise.get("projector", ""),
            "noise": variant.noise,
            "trained_on": variant.trained_on,
            "memory_mb": record.get("memory_mb", math.nan),
            "change": record.get("change", math.nan),
            "reason": record.get("reason", ""),
            "cell": cell.key,
            "fit_scope": self.plan.scope(cell),
            "fit_seconds": record.get("fit_seconds", math.nan),
            "own_memory_mb": _with_fit(record, "own_memory_mb", max),
            "parameters": _with_fit(record, "parameters", operator.add),
            "hardware": record.get("hardware", record.get("device", "")),
            "fit_hardware": record.get("fit_hardware", ""),
            "first": record.get("first", False),
            **(self._quality(cell, record) if self.plan.measures_regions else {}),
        }


def _with_fit(record: Record, name: str, combine: Callable[[float, float], float]) -> float:
    return combine(record[name], record.get(f"fit_{name}", 0)) if name in record else math.nan


def describe_geometry(simulation: dict[str, Any], where: Slice) -> str:
    text = "{beam} {views}x{bins} over {arc_degrees:g} degrees"
    if where.specimen is not None:
        text += " with phase contrast"
    elif simulation.get("preset"):
        text += " in the preset {preset}"
    elif simulation["beam"] == "fan":
        text += " at {source_mm:g}/{detector_mm:g} mm"
    return text.format(**simulation)
