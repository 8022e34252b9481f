"""A sweep's cells as plain data. Reading a plan needs neither the methods nor the input files."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from frequencyct import keys

if TYPE_CHECKING:
    from frequencyct.tomography import Geometry

Dose = float | Literal["real", "measured"]
TableLayout = Literal["methods", "datasets", "ablation", "cost", "regions", "task", "combined"]

FITTED = "fitted to the published FBP row"


class Slice(NamedTuple):
    """``number`` counts from the feet, within the series. ``key`` names the stored reference.

    ``stack`` has, for this slice and those adjacent, the index in the plan and the offset in mm.
    ``low`` names its stored real low-dose image. With a ``scanner``, which is one of the plan's,
    ``key`` names a measured sinogram instead. ``marks`` are the fields of each inserted `Mark`.
    ``specimen`` is the seed of a generated lung, whose scans are phase contrast.
    """

    dataset: str
    split: str | None
    patient: str
    series: int
    number: int
    shape: tuple[int, int]
    pixel_mm: tuple[float, float]
    key: str
    stack: Sequence[tuple[int, float]] = ()
    low: str | None = None
    thickness_mm: float | None = None
    kernel: str = ""
    scanner: str | None = None
    marks: Sequence[Sequence[Any]] = ()
    specimen: int | None = None


class Condition(NamedTuple):
    """A dose on a scanner. ``label`` spells the simulation's swept fields.

    At the doses ``real`` and ``measured`` nothing is simulated, and the scanner is only that of an
    image's re-projection. The second has no reference.
    """

    dose: Dose
    simulation: dict[str, Any]
    label: str

    @property
    def simulated(self) -> bool:
        return not isinstance(self.dose, str)


class Variant(NamedTuple):
    """A method with its settings: ``overrides`` as typed, and all ``fields`` in canonical form.

    Where the user gave it a ``name``, ``label`` starts with that.
    """

    method: str
    label: str
    budget: Any
    noise: str
    overrides: dict[str, Any]
    fields: dict[str, Any]
    code: str
    trained_on: str
    control: bool
    fit_scope: str = "scan"
    needs: Sequence[str] = ()
    name: str = ""

    @property
    def identity(self) -> str:
        """Equal for variants that differ only in how they are written."""
        return keys.digest(self.method, self.fields, self.budget, self.noise)

    @property
    def fits_on_stacks(self) -> bool:
        return "stack" in self.needs or "training-stack" in self.needs

    @property
    def title(self) -> str:
        return self.label if self.name else f"{self.method} {self.label}".strip()

    def fitted_on(self, scope: str) -> Variant:
        """As tables name it: marked, if its fit is narrower than it asks for."""
        if scope == self.fit_scope:
            return self
        zero_shot = scope == "scan" and self.trained_on == "noisy-scans"
        return self._replace(
            label=f"{self.label} {_NARROWED[scope]}".strip(),
            trained_on="nothing" if zero_shot else self.trained_on,
        )


class PlannedScan(NamedTuple):
    """``slice`` and ``condition`` index the plan's lists. ``sinogram`` names the clean one."""

    slice: int
    condition: int
    seed: int
    sinogram: str
    key: str


class Cell(NamedTuple):
    """One method on one scan. ``scan``, ``variant`` and any ``fit`` index the plan's lists."""

    scan: int
    variant: int
    key: str
    fit: int | None = None


class Fit(NamedTuple):
    """One method fitted on several scans, which serves many cells."""

    scans: list[int]
    variant: int
    key: str
    scope: str


Job = Cell | Fit


class About(NamedTuple):
    """A dataset.

    Attributes:
        departures: Its differences from the dataset that ``published`` names.
        notes: Sentences for every table that shows it, such as how many slices were left out.
    """

    name: str
    title: str
    published: str | None = None
    departures: Sequence[str] = ()
    notes: Sequence[str] = ()


class Column(NamedTuple):
    """``basis`` says where the photon count is from, and ``absent`` why there are no cells."""

    dataset: str
    condition: int
    basis: str = ""
    absent: str = ""


class Row(NamedTuple):
    """A variant as one table names it. With ``real_only``, only columns of images have it."""

    variant: int
    label: str
    name: str = ""
    fixed: str = ""
    varying: str = ""
    real_only: bool = False


class TablePlan(NamedTuple):
    """``halves`` pairs each variant that is checked for convergence with its half-length run."""

    name: str
    title: str
    layout: TableLayout
    columns: list[Column]
    rows: list[Row]
    halves: Sequence[tuple[int, int]] = ()

    @property
    def stem(self) -> str:
        """Its files' name."""
        return f"table{self.name}" if self.name.isdecimal() else self.name

    @property
    def has_scores(self) -> bool:
        """Whether it holds PSNR, SSIM and RMSE."""
        return self.layout in ("methods", "datasets", "ablation", "combined")


_NARROWED = {"scan": "(zero-shot adaptation)", "volume": "(fitted on its own volume)"}


@dataclass(frozen=True)
class Plan:
    experiment: str
    protocol: str
    slices: list[Slice]
    conditions: list[Condition]
    variants: list[Variant]
    scans: list[PlannedScan]
    cells: list[Cell]
    fits: list[Fit] = field(default_factory=list)
    datasets: list[About] = field(default_factory=list)
    tables: list[TablePlan] = field(default_factory=list)
    view: dict[str, Any] = field(default_factory=dict)
    scanners: dict[str, dict[str, Any]] = field(default_factory=dict)
    regions: dict[str, dict[str, Any]] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        values = {one.name: getattr(self, one.name) for one in fields(self)}
        return {
            name: [item._asdict() for item in value] if isinstance(value, list) else value
            for name, value in values.items()
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Plan:
        kinds: dict[str, Any] = {
            "slices": Slice,
            "conditions": Condition,
            "variants": Variant,
            "scans": PlannedScan,
            "cells": Cell,
            "fits": Fit,
            "datasets": About,
            "tables": _table,
        }
        lists: dict[str, Any] = {
            name: [kind(**item) for item in data.get(name, [])] for name, kind in kinds.items()
        }
        mappings = {name: data.get(name, {}) for name in ("view", "scanners", "regions")}
        return cls(data["experiment"], data["protocol"], **lists, **mappings)

    @cached_property
    def _places(self) -> dict[tuple[int, int, int], int]:
        return {scan[:3]: index for index, scan in enumerate(self.scans)}

    @cached_property
    def scored(self) -> set[int]:
        """The slices that have cells, and any others with the same pixels."""
        own = {self.slices[self.scans[cell.scan].slice].key for cell in self.cells}
        return {index for index, one in enumerate(self.slices) if one.key in own}

    def scan_of(self, slice: int, condition: int, seed: int) -> int:
        return self._places[slice, condition, seed]

    def stack(self, scan: int) -> dict[int, float]:
        """The offset in mm of each scan in this one's stack, by index. It is empty if alone."""
        own, condition, seed = self.scans[scan][:3]
        return {self.scan_of(other, condition, seed): mm for other, mm in self.slices[own].stack}

    def about(self, dataset: str) -> About:
        return next(one for one in self.datasets if one.name == dataset)

    @property
    def measures_regions(self) -> bool:
        return any(table.layout in ("regions", "combined") for table in self.tables)

    def geometry(self, scan: PlannedScan) -> Geometry:
        from frequencyct.simulate import Simulation, phase_contrast
        from frequencyct.tomography import Geometry

        one = self.slices[scan.slice]
        if one.scanner:
            return Geometry(**self.scanners[one.scanner]["geometry"])
        simulation = Simulation(**self.conditions[scan.condition].simulation)
        if one.specimen is not None:
            return phase_contrast.geometry(simulation.bins, simulation.views)
        return simulation.geometry(one.shape, one.pixel_mm)

    def shown(self, row: Row) -> Variant:
        return self.variants[row.variant]._replace(label=row.label, name=row.name)

    def scope(self, cell: Cell) -> str:
        """What the cell's method is fitted on."""
        return "scan" if cell.fit is None else self.fits[cell.fit].scope

    def variant_of(self, cell: Cell) -> Variant:
        return self.variants[cell.variant].fitted_on(self.scope(cell))

    def first_scan(self, job: Job) -> PlannedScan:
        """A cell's scan, or the first of a fit's."""
        return self.scans[job.scan if isinstance(job, Cell) else job.scans[0]]

    def describe(self, job: Job) -> str:
        scan = self.first_scan(job)
        where, condition = self.slices[scan.slice], self.conditions[scan.condition]
        if isinstance(job, Cell):
            what = f"{self.variant_of(job).title} on {where.patient} slice {where.number}"
        else:
            source = where.patient if job.scope == "volume" else f"{where.dataset}'s training set"
            what = f"{self.variants[job.variant].title} fit on {source}"
        parts = [
            f"{what}, dose {condition.dose}",
            condition.label,
            f"seed {scan.seed}" if scan.seed else "",
        ]
        return " ".join(filter(None, parts))


def _table(columns: list[list[Any]], rows: list[list[Any]], **rest: Any) -> TablePlan:
    return TablePlan(columns=[Column(*c) for c in columns], rows=[Row(*r) for r in rows], **rest)
