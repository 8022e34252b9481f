"""What lies above and below a scan: adjacent slices, or for phase contrast the detector's rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, NoReturn, TypeVar

import torch

from frequencyct.errors import Declined
from frequencyct.tomography import phase
from frequencyct.tomography.phase import Optics

ScanT = TypeVar("ScanT")

_NO_ADJACENT_SLICES = "it needs adjacent slices, which share their noise after phase retrieval"


class Stack(NamedTuple, Generic[ScanT]):
    """A scan among its neighbours, from the feet to the head. Their noise is independent.

    Attributes:
        scans: The scan itself, and up to two on each side.
        own: Its index in ``scans``.
        offsets_mm: How far each lies from it along the patient, in mm.
    """

    scans: Sequence[ScanT]
    own: int
    offsets_mm: tuple[float, ...]

    def neighbour(self, rng: torch.Generator, reach: int = 2) -> ScanT:
        """One of the other scans at random, up to ``reach`` slices away."""
        near = [k for k in range(len(self.scans)) if 0 < abs(k - self.own) <= reach]
        return self.scans[near[int(torch.randint(len(near), (), generator=rng))]]


@dataclass(frozen=True, eq=False)
class PhaseStack:
    """The projections from which a phase-contrast scan's sinogram is retrieved.

    Attributes:
        intensities: (views, rows, bins), with 1 in air. Each sample's noise is independent.
        own: The row of the scan.
        optics: The beam, the propagation distance and the material.
        pixel_mm: A detector pixel's side, in mm.
    """

    intensities: torch.Tensor
    own: int
    optics: Optics
    pixel_mm: float

    def retrieve(self, intensities: torch.Tensor, binned: tuple[int, int] = (1, 1)) -> torch.Tensor:
        """Line integrals from intensities (..., rows, bins), by Paganin's filter.

        ``binned`` says how many times as far apart as the detector's the rows and bins are.
        """
        return phase.retrieve(intensities, self.optics, self._pixel(binned))

    def propagate(self, integrals: torch.Tensor, binned: tuple[int, int] = (1, 1)) -> torch.Tensor:
        """Intensities from line integrals (..., rows, bins): the inverse of `retrieve`."""
        return phase.propagate(integrals, self.optics, self._pixel(binned))

    def sinogram(self, intensities: torch.Tensor) -> torch.Tensor:
        """The line integrals (views, bins) of the scan's row, retrieved from these intensities."""
        return self.retrieve(intensities)[..., self.own, :].contiguous()

    def nearby_row(self, rng: torch.Generator) -> int:
        """A random row, so near to the scan's that the stack has enough rows to retrieve it."""
        most, rows = self.optics.reach(self.pixel_mm) // 2, self.intensities.shape[1]
        first, last = max(self.own - most, 0), min(self.own + most, rows - 1)
        return int(torch.randint(first, last + 1, (), generator=rng))

    def to_strip(self, projections: torch.Tensor) -> torch.Tensor:
        """Projections (views, rows, bins) as one 2-D array, one below another.

        Every second one is upside down, so that the same detector rows meet at each seam.
        """
        turned = projections.clone()
        turned[1::2] = projections[1::2].flip(1)
        return turned.flatten(0, 1)

    def from_strip(self, strip: torch.Tensor) -> torch.Tensor:
        """The inverse of `to_strip`: projections (views, rows, bins)."""
        shape = self.intensities.shape
        return self.to_strip(strip.reshape(shape)).view(shape)

    @property
    def scans(self) -> NoReturn:
        """Raises `Declined`, so that a method that needs adjacent slices is skipped."""
        raise Declined(_NO_ADJACENT_SLICES)

    def neighbour(self, rng: torch.Generator, reach: int = 2) -> NoReturn:
        """Raises `Declined`, as `scans` does."""
        raise Declined(_NO_ADJACENT_SLICES)

    def _pixel(self, binned: tuple[int, int]) -> tuple[float, float]:
        return self.pixel_mm * binned[0], self.pixel_mm * binned[1]
