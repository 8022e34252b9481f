"""A sweep's rows, and the arrays behind each."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

import pandas as pd

from frequencyct import keys, options
from frequencyct.errors import one_line, require
from frequencyct.experiments.report.roi_scores import RoiScorer
from frequencyct.experiments.report.scoring import Scorer
from frequencyct.experiments.store.acquisitions import Acquisition
from frequencyct.experiments.store.plan import Cell, Plan
from frequencyct.experiments.store.scans import Scans
from frequencyct.experiments.store.scores import BLANK
from frequencyct.experiments.store.store import Array, Record, Store
from frequencyct.metrics import PROTOCOLS
from frequencyct.metrics.regions import Quality
from frequencyct.registry import Registry
from frequencyct.scan import Scan

_INDICES = "slice_index", "condition", "variant_index"
_AT_ONCE = 10_000  # Rows that are held as dictionaries.

CellRow = Any
"""A label of ``rows.index``, or a row from ``rows.iloc``, ``iterrows`` or ``itertuples``."""


class Results:
    """A study as its store has it now, scored under one protocol.

    Args:
        registry: Where to find the metrics whose scores the store still lacks.
    """

    def __init__(
        self,
        store: Store,
        plan: Plan,
        protocol: str | None = None,
        registry: Registry | None = None,
    ) -> None:
        self.store, self.plan, self.protocol = store, plan, protocol or plan.protocol
        options.require_known("protocol", self.protocol, PROTOCOLS)
        self.scans = Scans(store, plan)
        self.scorer = Scorer(store, plan, self.scans, self.protocol, registry)
        self._roi_scorers: dict[int, RoiScorer] = {}

    @cached_property
    def rows(self) -> pd.DataFrame:
        """metrics.csv: a row for each cell of the plan, in the plan's order."""
        unasked = [m.name for m in self.scorer.metrics if m not in self.scorer.chosen]
        return self.indexed.drop(columns=[*unasked, *_INDICES, BLANK])

    @cached_property
    def indexed(self) -> pd.DataFrame:
        """`rows`, with the standard metrics, and the plan's indices of each cell's parts."""
        cells = self.plan.cells
        parts = (cells[k : k + _AT_ONCE] for k in range(0, len(cells) or 1, _AT_ONCE))
        return pd.concat((pd.DataFrame(map(self._row, part)) for part in parts), ignore_index=True)

    def image(self, row: CellRow) -> Array:
        """The method's result in HU."""
        return self.store.cells.array(self._finished(row).key, "image")

    def curves(self, row: CellRow) -> dict[str, Array]:
        """What the method gave to ``scan.log``. A stored fit's curves are named ``fit.NAME``."""
        cell = self._finished(row)
        curves = self.store.cells.curves(cell.key)
        if cell.fit is not None:
            with suppress(FileNotFoundError):  # Models may be deleted to save room.
                of_fit = self.store.fits.curves(self.plan.fits[cell.fit].key)
                curves |= {f"fit.{name}": curve for name, curve in of_fit.items()}
        return curves

    def reference(self, row: CellRow) -> Array:
        """What the image is scored against, in HU. A measured scan gives its noisy image."""
        return self.scans.reference(self._cell(row).scan, self.protocol).copy()

    def scan(self, row: CellRow) -> Scan:
        """The scan that the method was given, bit for bit."""
        cell = self._cell(row)
        scan = self.scans.fresh(cell.scan, self.plan.variants[cell.variant], "cpu")
        record = self.store.cells.record(cell.key)
        require(
            record.get("sinogram") in (None, keys.digest(scan.given.numpy())),
            f"this installation draws other noise than the sweep's: {record.get('versions')}",
        )
        return scan

    def measure(self, row: CellRow) -> RoiScorer:
        """A function that gives the ROI scores of an image of this row's scan."""
        return self._roi_scorer(self._cell(row).scan)

    def acquisition(self, row: CellRow) -> Acquisition:
        """How the row's scan came about."""
        return self.scans.acquisition(self._cell(row).scan)

    def _cell(self, row: CellRow) -> Cell:
        index: Any = row.name if isinstance(row, pd.Series) else getattr(row, "Index", row)
        return self.plan.cells[operator.index(index)]

    def _finished(self, row: CellRow) -> Cell:
        cell = self._cell(row)
        status = self.store.cells.record(cell.key)["status"]
        require(status == "ok", f"{self.plan.describe(cell)} has no image: it is {status}")
        return cell

    def _quality(self, cell: Cell, record: Record) -> dict[str, float]:
        if record["status"] != "ok":
            return dict.fromkeys(Quality._fields, math.nan)
        return self._roi_scorer(cell.scan)(self.store.cells.array(cell.key, "image"))._asdict()

    def _roi_scorer(self, scan: int) -> RoiScorer:
        if scan not in self._roi_scorers:
            self._roi_scorers[scan] = RoiScorer.of(self.store, self.plan, self.scans, scan)
        return self._roi_scorers[scan]

    def _row(self, cell: Cell) -> dict[str, Any]:
        acquisition, variant = self.scans.acquisition(cell.scan), self.plan.variant_of(cell)
        scan, where, condition = acquisition.planned, acquisition.slice, acquisition.condition
        record = self.store.cells.record(cell.key)
        simulation = condition.simulation if acquisition.counts_photons else {}
        noise = simulation if condition.uses_photons else {}
        scores = self.scorer.scores(cell, record)
        return {
            "dataset": where.dataset,
            "patient": where.patient,
            "slice": where.number,
            "dose": condition.dose,
            "method": variant.method,
            "variant": variant.label,
            "seed": scan.seed,
            "status": record["status"],
            **{metric.name: None for metric in self.scorer.chosen} | scores,
            "seconds": record.get("seconds", math.nan),
            "budget": variant.budget,
            "photons": noise.get("photons", math.nan),
            "geometry": acquisition.describe_geometry(),
            "protocol": self.protocol,
            "device": record.get("device", ""),
            "series": where.series,
            "split": where.split or "",
            "origin": acquisition.origin,
            "electronic_variance": noise.get("electronic_variance", math.nan),
            "projector": simulation.get("projector", ""),
            "noise": variant.noise,
            "trained_on": variant.trained_on,
            "memory_mb": record.get("memory_mb", math.nan),
            "change": record.get("change", math.nan),
            "reason": one_line(record["reason"]) if "reason" in record else "",
            "cell": cell.key,
            "fit_scope": self.plan.scope(cell),
            "fit_seconds": record.get("fit_seconds", math.nan),
            "own_memory_mb": _with_fit(record, "own_memory_mb", max),
            "parameters": _with_fit(record, "parameters", operator.add),
            "hardware": record.get("hardware", record.get("device", "")),
            "fit_hardware": record.get("fit_hardware", ""),
            "first": record.get("first", False),
            "noise_model": simulation.get("noise_model", ""),
            "fit_slices": record.get("fit_slices", math.nan),
            **(self._quality(cell, record) if self.plan.measures_rois else {}),
            **dict(zip(_INDICES, (scan.slice, scan.condition, cell.variant), strict=True)),
        }


def _with_fit(record: Record, name: str, combine: Callable[[float, float], float]) -> float:
    return combine(record[name], record.get(f"fit_{name}", 0)) if name in record else math.nan
