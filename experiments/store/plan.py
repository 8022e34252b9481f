"""A sweep's cells as plain data. Reading a plan needs neither the methods nor the input files."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from frequencyct import keys

if TYPE_CHECKING:
    from frequencyct.scan_set import FitScope

Dose = float | Literal["real", "measured"]
FITTED = "fitted to the published FBP row"


class Slice(NamedTuple):
    """One slice of a dataset.

    Attributes:
        series, number: The patient's series, longest first, and the slice from the feet. From 0.
        key: Names it by its contents.
        stack: For this slice and those adjacent, the index in the plan and the offset in mm.
        details: What its `Acquisition` remembers of it. No other code reads them.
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
    thickness_mm: float | None = None
    kernel: str = ""
    details: Mapping[str, Any] = {}


class PlannedNoise(NamedTuple):
    """A noise model other than the default one.

    Attributes:
        overrides, label: Its options as they were given, and as a caption spells them.
        key: Hashes its code, its fields and ``files``.
        files: The version of the other files that it reads.
        uses_photons: Whether it takes the simulation's photon count.
        counts: The fields of its true `CountModel` at this dose, if it has one.
    """

    name: str
    overrides: dict[str, Any]
    label: str
    key: str
    files: str
    uses_photons: bool
    counts: Sequence[float] | None


class Condition(NamedTuple):
    """A dose on a scanner.

    Attributes:
        simulation: The fields of a `Simulation`. For real images it only gives the re-projection.
        label: Spells the fields that are swept.
        kind: The name of its `Acquisition`.
    """

    dose: Dose
    simulation: dict[str, Any]
    label: str
    kind: str
    noise_model: PlannedNoise | None = None

    @property
    def uses_photons(self) -> bool:
        """Whether any simulated noise depends on the photon count."""
        return not self.noise_model or self.noise_model.uses_photons


class PlannedMetric(NamedTuple):
    """What tables must know of a `Metric`. ``key`` and ``files`` are as in `PlannedNoise`."""

    name: str
    unit: str
    higher_is_better: bool
    log_scale: bool
    key: str
    overrides: dict[str, Any] = {}
    files: str = ""

    @property
    def title(self) -> str:
        """Its column's header, such as "PSNR (dB)"."""
        return self.name.upper() + f" ({self.unit})" * bool(self.unit)

    @property
    def scale(self) -> int:
        """From a value in metrics.csv to that in a table."""
        return 100 if self.unit == "%" else 1


class Variant(NamedTuple):
    """A method with its settings: ``overrides`` as typed, and all ``fields`` in canonical form.

    Where the user gave it a ``name``, ``label`` starts with that. ``files`` is the version of the
    files that a plugin reads.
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
    files: str = ""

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
    """One noisy scan.

    Attributes:
        slice, condition: Indices in the plan's lists.
        sinogram: Names the stored noiseless sinogram, if it is simulated.
        key: Seeds the noise and the methods.
        noisy: Names the stored noisy sinogram, if a plugin adds the noise.
    """

    slice: int
    condition: int
    seed: int
    sinogram: str
    key: str
    noisy: str = ""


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
    scope: FitScope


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
    """A variant as one table names it. ``added`` marks a control that only some columns have."""

    variant: int
    label: str
    name: str = ""
    fixed: str = ""
    varying: str = ""
    added: bool = False


TableLayout = Literal["methods", "datasets", "ablation", "cost", "regions", "task", "combined"]


class LayoutTraits(NamedTuple):
    """What a table's layout asks of the sweep.

    Attributes:
        scores: It holds the metrics against a reference.
        rois: It holds the scores that are measured in ROIs.
        lesions: It needs inserted lesions.
        costs: It holds time and memory, on its first column that has data.
        transposed: Datasets are its rows and methods its columns, so no control is added to it.
        shows_options: Each row's fixed and varying options have columns of their own.
    """

    scores: bool = False
    rois: bool = False
    lesions: bool = False
    costs: bool = False
    transposed: bool = False
    shows_options: bool = False


LAYOUTS: dict[TableLayout, LayoutTraits] = {
    "methods": LayoutTraits(scores=True),
    "datasets": LayoutTraits(scores=True, transposed=True),
    "ablation": LayoutTraits(scores=True, shows_options=True),
    "combined": LayoutTraits(scores=True, rois=True),
    "regions": LayoutTraits(rois=True),
    "task": LayoutTraits(lesions=True),
    "cost": LayoutTraits(costs=True),
}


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
    def traits(self) -> LayoutTraits:
        return LAYOUTS[self.layout]


_NARROWED = {"scan": "(zero-shot adaptation)", "volume": "(fitted on its own volume)"}


@dataclass(frozen=True)
class Plan:
    """One study: what a sweep scores, how, and in which tables."""

    experiment: str
    protocol: str
    slices: list[Slice]
    conditions: list[Condition] = field(default_factory=list)
    variants: list[Variant] = field(default_factory=list)
    scans: list[PlannedScan] = field(default_factory=list)
    cells: list[Cell] = field(default_factory=list)
    fits: list[Fit] = field(default_factory=list)
    datasets: list[About] = field(default_factory=list)
    tables: list[TablePlan] = field(default_factory=list)
    metrics: list[PlannedMetric] = field(default_factory=list)
    view: dict[str, Any] = field(default_factory=dict)
    scanners: dict[str, dict[str, Any]] = field(default_factory=dict)
    regions: dict[str, dict[str, Any]] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        values = {part.name: getattr(self, part.name) for part in fields(self)}
        return {
            name: [item._asdict() for item in value] if isinstance(value, list) else value
            for name, value in values.items()
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Plan:
        kinds: dict[str, Any] = {
            "slices": Slice,
            "conditions": _condition,
            "variants": Variant,
            "scans": PlannedScan,
            "cells": Cell,
            "fits": Fit,
            "datasets": About,
            "tables": _table,
            "metrics": PlannedMetric,
        }
        lists: dict[str, Any] = {
            name: [kind(**item) for item in data[name]] for name, kind in kinds.items()
        }
        mappings = {name: data[name] for name in ("view", "scanners", "regions")}
        return cls(data["experiment"], data["protocol"], **lists, **mappings)

    @cached_property
    def variant_indices(self) -> dict[str, int]:
        """The place of each variant, by its identity. Whoever adds a variant adds it here too."""
        return {variant.identity: index for index, variant in enumerate(self.variants)}

    @cached_property
    def _places(self) -> dict[tuple[int, int, int], int]:
        return {scan[:3]: index for index, scan in enumerate(self.scans)}

    @cached_property
    def scored(self) -> set[int]:
        """The slices that have cells, and any others with the same pixels."""
        scored = {self.slices[self.scans[cell.scan].slice].key for cell in self.cells}
        return {index for index, where in enumerate(self.slices) if where.key in scored}

    def scan_of(self, slice: int, condition: int, seed: int) -> int:
        return self._places[slice, condition, seed]

    def stack(self, scan: int) -> dict[int, float]:
        """The offset in mm of each scan in this one's stack, by index. It is empty if alone."""
        where, condition, seed = self.scans[scan][:3]
        stack = self.slices[where].stack
        return {self.scan_of(other, condition, seed): mm for other, mm in stack}

    def about(self, dataset: str) -> About:
        return next(about for about in self.datasets if about.name == dataset)

    @property
    def measures_rois(self) -> bool:
        return any(table.traits.rois for table in self.tables)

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


def _condition(noise_model: list[Any] | None, **rest: Any) -> Condition:
    return Condition(noise_model=PlannedNoise(*noise_model) if noise_model else None, **rest)


def _table(columns: list[list[Any]], rows: list[list[Any]], **rest: Any) -> TablePlan:
    return TablePlan(columns=[Column(*c) for c in columns], rows=[Row(*r) for r in rows], **rest)
