"""A sweep's cells as plain data. Reading a plan needs neither the methods nor the input files."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple


class Slice(NamedTuple):
    """``number`` counts from the feet, within the series. ``key`` names the stored reference."""

    dataset: str
    split: str | None
    patient: str
    series: int
    number: int
    shape: tuple[int, int]
    pixel_mm: tuple[float, float]
    key: str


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
    """One method on one scan. ``scan`` and ``variant`` index the plan's lists."""

    scan: int
    variant: int
    key: str


@dataclass(frozen=True)
class Plan:
    experiment: str
    protocol: str
    slices: list[Slice]
    conditions: list[Condition]
    variants: list[Variant]
    scans: list[PlannedScan]
    cells: list[Cell]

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
        }
        lists = {name: [kind(**item) for item in data[name]] for name, kind in kinds.items()}
        return cls(data["experiment"], data["protocol"], **lists)

    def describe(self, cell: Cell) -> str:
        scan = self.scans[cell.scan]
        where, condition = self.slices[scan.slice], self.conditions[scan.condition]
        parts = [
            self.variants[cell.variant].title,
            f"on {where.patient} slice {where.number}, dose {condition.dose:g}",
            condition.label,
            f"seed {scan.seed}" if scan.seed else "",
        ]
        return " ".join(filter(None, parts))
