"""The slices that are picked from a series."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from frequencyct.io import Series
from frequencyct.simulate.lesions import Mark

_REACH = 2  # Slices on each side of a stack.
_ADJACENT_MM = 5.05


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
