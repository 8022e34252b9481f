"""The slices that are picked from a series."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from frequencyct.io import Series
from frequencyct.simulate.lesions import Mark

_REACH = 2  # Slices on each side of a stack.
_ADJACENT_MM = 5.05


class NonImageSeries(Series):
    """A series that holds no images in HU, so its pixels are not searched for air or copies."""

    def with_object(self, indices: Sequence[int]) -> list[int]:
        """Those of ``indices`` whose slices show more than air."""
        return list(indices)


class Twin(NamedTuple):
    """The real low-dose images of a series. ``indices`` maps its slice indices to theirs."""

    series: Series
    indices: Mapping[int, int]


@dataclass(frozen=True)
class Pick:
    """The chosen slices of one series. ``number`` counts a patient's series, longest first.

    ``lesion`` is the diameter (mm) and contrast (HU) of the lesions to insert. ``rods`` are those
    of a phantom.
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
    """That slice and up to two neighbours on each side. A gap or an absent slice ends a side."""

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
    """The middle index of each of ``count`` equal parts, or every index without a ``count``."""
    count = min(count or len(indices), len(indices))
    return [indices[(2 * k + 1) * len(indices) // (2 * count)] for k in range(count)]
