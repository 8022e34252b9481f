"""Small discs to add to a real slice before it is projected."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

_SOFT_HU = 150  # Soft tissue lies within this of water.
_FLAT_HU = 45  # The most that the smoothed slice may vary round a site.
_SMOOTHING_MM = 1.2
_APART = 3  # Diameters between sites.
_SUBSAMPLES = 4


def sites(
    hu: NDArray[np.floating], pixel_mm: tuple[float, float], diameter_mm: float, seed: int = 0
) -> NDArray[np.int64]:
    """As many random (row, column) places as fit, each amid two diameters of even soft tissue."""
    smooth = ndimage.gaussian_filter(hu, _SMOOTHING_MM / np.array(pixel_mm))
    side = np.round(diameter_mm / np.array(pixel_mm)).astype(int) * 2 + 1
    top = ndimage.maximum_filter(smooth, side, mode="constant", cval=np.inf)
    free = (top - ndimage.minimum_filter(smooth, side) < _FLAT_HU) & (abs(smooth) < _SOFT_HU)
    candidates, chosen = np.random.RandomState(seed).permutation(np.argwhere(free)), []
    while len(candidates):
        chosen.append(candidates[0])
        distances = np.linalg.norm((candidates - candidates[0]) * pixel_mm, axis=1)
        candidates = candidates[distances >= _APART * diameter_mm]
    return np.array(chosen, np.int64).reshape(-1, 2)


def discs(
    shape: tuple[int, ...],
    pixel_mm: tuple[float, float],
    places: NDArray[np.int64],
    diameter_mm: float,
) -> NDArray[np.float32]:
    """The share of each pixel that discs at those places cover."""
    reach = np.ceil(diameter_mm / 2 / np.array(pixel_mm)).astype(int)
    shifts = (np.arange(_SUBSAMPLES) + 0.5) / _SUBSAMPLES - 0.5
    y, x = (
        (np.arange(-n, n + 1)[:, None] + shifts) * mm for n, mm in zip(reach, pixel_mm, strict=True)
    )
    disc = (np.add.outer(y**2, x**2) <= diameter_mm**2 / 4).mean((1, 3))
    centres = np.zeros(shape, np.float32)
    centres[tuple(places.T)] = 1
    return np.asarray(ndimage.convolve(centres, disc, mode="constant"))
