"""A sweep's cells as plain data. Reading a plan needs neither the methods nor the input files."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Slice(NamedTuple):
    """``number`` counts from the feet, within the series. ``key`` names the stored reference.

    ``stack`` has, for this slice and those adjacent, the index in the plan and the offset in mm.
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


class Condition(NamedTuple):
    """A dose on a scanner. ``label`` spells the simulation's swept fields."""

    dose: float
    simulation: dict[str, Any]
    label: str


class Variant(NamedTuple):
    """A method with its settings: ``overrides`` as typed, and all ``fields`` in canonical form."""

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

    @property
    def fits_on_stacks(self) -> bool:
        return "stack" in self.needs or "training-stack" in self.needs

    @property
    def title(self) -> str:
        return f"{self.method} {self.label}".strip()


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

    def to_json(self) -> dict[str, Any]:
        return {
            name: [item._asdict() for item in value] if isinstance(value, list) else value
            for name, value in vars(self).items()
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
        }
        lists = {
            name: [kind(**item) for item in data.get(name, [])] for name, kind in kinds.items()
        }
        return cls(data["experiment"], data["protocol"], **lists)

    def stack(self, scan: int) -> dict[int, float]:
        """The offset in mm of each scan in this one's stack, by index. It is empty if alone."""
        own = self.scans[scan].slice
        per_slice = len(self.scans) // len(self.slices)  # Each has the same doses and seeds.
        return {scan + (other - own) * per_slice: mm for other, mm in self.slices[own].stack}

    def scope(self, cell: Cell) -> str:
        """What the cell's method is fitted on."""
        return "scan" if cell.fit is None else self.fits[cell.fit].scope

    def variant_of(self, cell: Cell) -> Variant:
        """The cell's variant as tables name it: marked, if its fit is narrower than it asks for."""
        variant, scope = self.variants[cell.variant], self.scope(cell)
        if scope == variant.fit_scope:
            return variant
        zero_shot = scope == "scan" and variant.trained_on == "noisy-scans"
        return variant._replace(
            label=f"{variant.label} {_NARROWED[scope]}".strip(),
            trained_on="nothing" if zero_shot else variant.trained_on,
        )

    def describe(self, job: Job) -> str:
        scan = self.scans[job.scan if isinstance(job, Cell) else job.scans[0]]
        where, condition = self.slices[scan.slice], self.conditions[scan.condition]
        if isinstance(job, Cell):
            what = f"{self.variant_of(job).title} on {where.patient} slice {where.number}"
        else:
            source = where.patient if job.scope == "volume" else f"{where.dataset}'s training set"
            what = f"{self.variants[job.variant].title} fit on {source}"
        parts = [
            f"{what}, dose {condition.dose:g}",
            condition.label,
            f"seed {scan.seed}" if scan.seed else "",
        ]
        return " ".join(filter(None, parts))
