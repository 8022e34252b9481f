"""Objects whose line integrals are known in closed form."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from frequencyct.tomography import Geometry
from frequencyct.units import AIR_HU, MU_WATER

_SUBSAMPLES = 4


@dataclass(frozen=True)
class Disc:
    """A disc that adds ``contrast_hu`` to what lies under it. In air, 1000 makes water."""

    radius_mm: float
    x_mm: float = 0.0
    y_mm: float = 0.0
    contrast_hu: float = 1000.0


def body(radius_mm: float) -> list[Disc]:
    """A water disc with lung, bone and soft-tissue inserts. It has no symmetry."""
    inserts = [
        (0.30, -0.45, 0.25, -800),
        (0.12, 0.15, -0.60, 700),
        (0.20, 0.50, 0.20, 60),
        (0.06, 0.10, 0.65, 250),
        (0.10, -0.30, -0.40, -90),
    ]
    scaled = [Disc(r * radius_mm, x * radius_mm, y * radius_mm, hu) for r, x, y, hu in inserts]
    return [Disc(radius_mm), *scaled]


def render(discs: Sequence[Disc], geometry: Geometry) -> NDArray[np.float32]:
    """The ground truth: an image of the discs in air, in HU, with partial volume at their edges."""
    x, y = geometry.pixel_positions()
    shifts = (np.arange(_SUBSAMPLES) + 0.5) / _SUBSAMPLES - 0.5
    image = np.full(geometry.shape, AIR_HU)
    for disc in discs:
        for dy in shifts * geometry.pixel_mm[0]:
            for dx in shifts * geometry.pixel_mm[1]:
                inside = (x + dx - disc.x_mm) ** 2 + (y + dy - disc.y_mm) ** 2 <= disc.radius_mm**2
                image += inside * (disc.contrast_hu / _SUBSAMPLES**2)
    return image.astype(np.float32)


def line_integrals(discs: Sequence[Disc], geometry: Geometry) -> NDArray[np.float32]:
    """The exact sinogram (views, bins): the sum of each disc's chord times its attenuation."""
    angles, s = np.array(geometry.angles)[:, None], geometry.bin_positions()
    tilt = s * geometry.divergence
    total = np.zeros(geometry.sinogram_shape)
    for disc in discs:
        across = disc.x_mm * np.cos(angles) + disc.y_mm * np.sin(angles)
        along = disc.y_mm * np.cos(angles) - disc.x_mm * np.sin(angles)
        miss = (across - s - tilt * along) / np.hypot(1, tilt)
        chord = 2 * np.sqrt(np.maximum(disc.radius_mm**2 - miss**2, 0))
        total += chord * MU_WATER * disc.contrast_hu / 1000
    return total.astype(np.float32)
