"""The turns and mirrors under which a scan repeats itself.

A view of the image turned by a right angle is another view of the image itself. So up to eight
turned and mirrored copies are stacked as *lanes*, and one pass over an eighth of the angles gives
every view. Each ray's position is then worked out once for a whole SIMD register of data.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from frequencyct.tomography.geometry import Geometry

LANES = 8
_TICKS = 2**24  # Angles closer than a turn over this count as one.


@dataclass(frozen=True)
class Symmetry:
    """A geometry's views, as lanes of fewer base angles.

    Attributes:
        lanes: For each lane, its quarter turns and whether it is mirrored.
        angles: The base angles.
        slots: For each ray of the sinogram, its place in a flat (base angles, bins, LANES) array.
    """

    lanes: tuple[tuple[int, bool], ...]
    angles: NDArray[np.float64]
    slots: NDArray[np.int64]

    @classmethod
    def of(cls, geometry: Geometry) -> "Symmetry":
        square = len(set(geometry.shape)) == len(set(geometry.pixel_mm)) == 1
        lanes = tuple(
            (turns, mirrored)
            for mirrored in ((False, True) if geometry.offset_mm == 0 else (False,))
            for turns in range(0, 4, 1 if square else 2)
        )
        turns, mirrored = np.array(lanes).T
        bases = (np.array(geometry.angles)[:, None] - turns * np.pi / 2) * (1 - 2 * mirrored)
        ticks = np.round(bases / (2 * np.pi) * _TICKS) % _TICKS
        lane = ticks.argmin(axis=1)
        _, first, base = np.unique(ticks.min(axis=1), return_index=True, return_inverse=True)
        bins = np.arange(geometry.bins) * LANES
        slots = np.stack([bins, bins[::-1]])[mirrored[lane]]
        slots += (base * geometry.bins * LANES + lane)[:, None]
        return cls(lanes, bases[first, lane[first]], slots)

    def spread(self, image: torch.Tensor) -> torch.Tensor:
        """(rows, columns) to (rows, columns, LANES). Spare lanes hold zeros."""
        copies = [image.rot90(-turns) for turns, _ in self.lanes]
        copies = [c.flip(1) if m else c for c, (_, m) in zip(copies, self.lanes, strict=True)]
        return torch.stack(copies + [torch.zeros_like(image)] * (LANES - len(copies)), dim=-1)

    def collect(self, lanes: torch.Tensor) -> torch.Tensor:
        """The transpose of `spread`."""
        image = lanes.new_zeros(lanes.shape[:2])
        for copy, (turns, mirrored) in zip(lanes.unbind(-1), self.lanes, strict=False):
            image += (copy.flip(1) if mirrored else copy).rot90(turns)
        return image
