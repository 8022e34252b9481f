"""What lies above and below a scan: adjacent slices, or for phase contrast the detector's rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, NoReturn

import torch

from frequencyct.errors import Declined
from frequencyct.tomography import phase
from frequencyct.tomography.phase import Optics

if TYPE_CHECKING:
    from frequencyct.scan import Scan


class Stack(NamedTuple):
    """A scan among its neighbours, from the feet to the head. Each has noise of its own.

    Attributes:
        scans: The scan itself, and up to two on each side.
        own: Its index in ``scans``.
        offsets_mm: How far each lies from it.
    """

    scans: Sequence[Scan]
    own: int
    offsets_mm: tuple[float, ...]

    def neighbour(self, rng: torch.Generator, reach: int = 2) -> Scan:
        """One of the others at random, up to ``reach`` slices away."""
        near = [k for k in range(len(self.scans)) if 0 < abs(k - self.own) <= reach]
        return self.scans[near[int(torch.randint(len(near), (), generator=rng))]]


@dataclass(frozen=True, eq=False)
class PhaseStack:
    """The projections from which a phase-contrast scan's sinogram is retrieved.

    Attributes:
        intensities: (views, rows, bins), with 1 in air. Each sample has noise of its own.
        own: The row of the scan.
        pixel_mm: A detector pixel's side.
    """

    intensities: torch.Tensor
    own: int
    optics: Optics
    pixel_mm: float

    def retrieve(self, intensities: torch.Tensor, binned: tuple[int, int] = (1, 1)) -> torch.Tensor:
        """Line integrals of (..., rows, bins). Rows and bins are ``binned`` times as far apart."""
        return phase.retrieve(intensities, self.optics, self._pixel(binned))

    def propagate(self, integrals: torch.Tensor, binned: tuple[int, int] = (1, 1)) -> torch.Tensor:
        """The inverse of `retrieve`."""
        return phase.propagate(integrals, self.optics, self._pixel(binned))

    def sinogram(self, intensities: torch.Tensor) -> torch.Tensor:
        """The scan's row of `retrieve`."""
        return self.retrieve(intensities)[..., self.own, :].contiguous()

    def nearby_row(self, rng: torch.Generator) -> int:
        """One at random, near enough to the scan's own for the stack to serve it too."""
        most, rows = self.optics.reach(self.pixel_mm) // 2, self.intensities.shape[1]
        first, last = max(self.own - most, 0), min(self.own + most, rows - 1)
        return int(torch.randint(first, last + 1, (), generator=rng))

    def to_strip(self, projections: torch.Tensor) -> torch.Tensor:
        """One below another, with every second upside down, so that like rows meet at each seam."""
        turned = projections.clone()
        turned[1::2] = projections[1::2].flip(1)
        return turned.flatten(0, 1)

    def from_strip(self, strip: torch.Tensor) -> torch.Tensor:
        shape = self.intensities.shape
        return self.to_strip(strip.reshape(shape)).view(shape)

    @property
    def scans(self) -> NoReturn:
        raise Declined("it needs adjacent slices, which share their noise after phase retrieval")

    def neighbour(self, rng: torch.Generator, reach: int = 2) -> Scan:
        return self.scans

    def _pixel(self, binned: tuple[int, int]) -> tuple[float, float]:
        return self.pixel_mm * binned[0], self.pixel_mm * binned[1]
