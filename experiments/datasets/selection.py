"""What users choose of a dataset, and the slices that this picks."""

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from frequencyct.errors import require
from frequencyct.io import Series
from frequencyct.simulate.lesions import Mark

_REACH = 2  # Slices on each side of a stack.
_ADJACENT_MM = 5.05


class Reconstructed(Protocol):
    @property
    def thickness_mm(self) -> float | None: ...
    @property
    def kernel(self) -> str: ...


@dataclass(frozen=True)
class Selection:
    """The ``dataset.*`` and ``datasets.NAME.*`` options.

    Attributes:
        slices_per_patient: So many, evenly spaced, from each patient's longest series; one is the
            middle one. None takes every slice of every series.
        training_slices_per_patient: The same, for the patients that methods are trained on.
        patients, training_patients, tuning_patients: In place of the dataset's own splits.
        thickness_mm, kernel: Only such series. A kernel matches by its start, in any case.
        photons: At full dose. ``auto`` fits it, on patients outside the test set.
        lesion_hu, lesion_mm: The contrast and diameter of lesions to insert in scored slices.
        size: For generated lungs, the detector's columns and the views.
    """

    slices_per_patient: int | None = None
    training_slices_per_patient: int | None = None
    patients: list[str] | None = None
    training_patients: list[str] | None = None
    tuning_patients: list[str] | None = None
    thickness_mm: float | None = None
    kernel: str | None = None
    photons: float | Literal["auto"] | None = None
    lesion_hu: float | None = None
    lesion_mm: float = 6.0
    size: int = 256

    def __post_init__(self) -> None:
        for name in ("slices_per_patient", "training_slices_per_patient"):
            count = getattr(self, name)
            require(
                count is None or count >= 1, f"{name} must be 1 or more, or null for every slice"
            )
        for name in ("thickness_mm", "photons"):
            value = getattr(self, name)
            require(value in (None, "auto") or value > 0, f"{name} must be above 0, got {value}")
        require(self.lesion_hu != 0, "lesion_hu must not be 0. For no lesions, give null.")
        require(1 <= self.lesion_mm <= 30, f"lesion_mm must be from 1 to 30, got {self.lesion_mm}")
        require(self.patients != [], "patients is empty. Name some, or leave it out.")

    def admits(self, one: Reconstructed) -> bool:
        thick = not self.thickness_mm or math.isclose(
            one.thickness_mm or 0, self.thickness_mm, abs_tol=0.011
        )
        return thick and one.kernel.lower().startswith((self.kernel or "").lower())


class Twin(NamedTuple):
    """A series' real low-dose images. ``indices`` leads from its slices to theirs."""

    series: Series
    indices: Mapping[int, int]


@dataclass(frozen=True)
class Pick:
    """The chosen slices of one series. ``number`` counts a patient's series, longest first.

    ``lesion`` is the diameter and contrast of those to insert, and ``rods`` are a phantom's own.
    """

    series: Series
    number: int
    indices: list[int]
    twin: Twin | None = None
    lesion: tuple[float, float] | None = None
    rods: Sequence[Mark] = ()

    def stack(self, index: int) -> list[int]:
        """That slice and those adjacent to it. A folder may hold only some of a scan's slices."""
        held = self.twin.indices if self.twin else range(len(self.series))
        return adjacent(self.series.positions_mm, index, held)


def adjacent(positions_mm: Sequence[float], index: int, held: Container[int]) -> list[int]:
    """That slice, and the run of those ``held`` on each side of it that make its stack."""

    def joined(lower: int) -> bool:
        inside = lower in held and lower + 1 in held
        return inside and positions_mm[lower + 1] - positions_mm[lower] <= _ADJACENT_MM

    first = last = index
    while first > index - _REACH and joined(first - 1):
        first -= 1
    while last < index + _REACH and joined(last):
        last += 1
    return list(range(first, last + 1))


def evenly(indices: Sequence[int], count: int | None) -> list[int]:
    """The middle one of each of ``count`` equal parts, or all."""
    count = min(count or len(indices), len(indices))
    return [indices[(2 * k + 1) * len(indices) // (2 * count)] for k in range(count)]
