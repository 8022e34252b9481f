"""The turns and mirrors under which a scan repeats itself.

A view of the image turned by a right angle is another view of the image itself. So up to eight
turned and mirrored copies are stacked as *lanes*, and one pass over an eighth of the angles gives
every view. Each ray's position is then worked out once for a whole SIMD register of data.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from numpy.typing import NDArray

from frequencyct.tomography.geometry import Geometry

_TICKS = 2**24  # Angles closer than a turn over this count as one.
_POSITION = 6  # Working out a ray's position costs as much as this many lanes.

Lane = tuple[int, bool]


@dataclass(frozen=True)
class Symmetry:
    """A geometry's views, as lanes of fewer base angles.

    Attributes:
        lanes: For each lane, its quarter turns and whether it is mirrored.
        width: Their number, with spare ones that make it a power of two.
        angles: The base angles.
        slots: For each ray of the sinogram, its place in a flat (base angles, bins, width) array.
    """

    lanes: tuple[Lane, ...]
    width: int
    angles: NDArray[np.float64]
    slots: NDArray[np.int64]

    @classmethod
    def of(cls, geometry: Geometry) -> Symmetry:
        """Find the symmetry that makes the least work. An odd number of views has no turns."""
        square = len(set(geometry.shape)) == len(set(geometry.pixel_mm)) == 1
        steps = (1, 2, 4) if square else (2, 4)
        mirrors = [[False]] if geometry.offset_mm else [[False], [False, True]]
        options = (
            _assigned(geometry, [(turns, flip) for flip in flips for turns in range(0, 4, step)])
            for step, flips in product(steps, mirrors)
        )
        lanes, angles, base, lane = min(
            options, key=lambda option: len(option[1]) * (_POSITION + len(option[0]))
        )
        width = max(1 << (len(lanes) - 1).bit_length(), 2)
        bins = np.arange(geometry.bins) * width
        slots = np.stack([bins, bins[::-1]])[np.array(lanes)[lane, 1]]
        slots += (base * geometry.bins * width + lane)[:, None]
        return cls(lanes, width, angles, slots)

    def spread(self, image: torch.Tensor) -> torch.Tensor:
        """Stack an image's turned and mirrored copies: (rows, columns, width). The rest is 0."""
        copies = image.new_zeros(self.width, *image.shape)
        for copy, (turns, mirrored) in zip(copies, self.lanes, strict=False):
            copy[:] = image.rot90(-turns).flip(1) if mirrored else image.rot90(-turns)
        return copies.permute(1, 2, 0)

    def collect(self, lanes: torch.Tensor) -> torch.Tensor:
        """The transpose of `spread`."""
        image = lanes.new_zeros(lanes.shape[:2])
        for copy, (turns, mirrored) in zip(lanes.unbind(-1), self.lanes, strict=False):
            image += (copy.flip(1) if mirrored else copy).rot90(turns)
        return image


def _assigned(
    geometry: Geometry, allowed: list[Lane]
) -> tuple[tuple[Lane, ...], NDArray[np.float64], NDArray[np.intp], NDArray[np.intp]]:
    """The lanes that are used and the base angles, then each view's place among the two."""
    turns, mirrored = np.array(allowed).T
    bases = (np.array(geometry.angles)[:, None] - turns * np.pi / 2) * (1 - 2 * mirrored)
    ticks = np.round(bases / (2 * np.pi) * _TICKS) % _TICKS
    chosen = ticks.argmin(axis=1)
    _, first, base = np.unique(ticks.min(axis=1), return_index=True, return_inverse=True)
    used, lane = np.unique(chosen, return_inverse=True)
    return tuple(allowed[k] for k in used), bases[first, chosen[first]], base, lane
