"""Telling the direction of rotation of a fan beam from its opposite rays.

The ray at the view angle b and the fan angle g is measured again at b + pi - 2 g and -g. If the
scanner turned the other way, it is at b + pi + 2 g instead.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from frequencyct.tomography.geometry import Geometry

Array = NDArray[np.floating]

_BLOCKS = (1, 2, 4, 8)  # Sides of the blocks of rays that are averaged against noise.
_STANDARD_ERRORS = 5
_FEWEST_BLOCKS, _FEWEST_IN_A_BIN = 30, 4
_ROUNDING = 1e-5  # A mismatch below this share of the rays' variance is no evidence.
_CENTRE_ERRORS = sorted(np.arange(-4, 4.1, 0.5), key=abs)  # In bins, of up to 256.


def fits_better(sinograms: Sequence[Array], geometry: Geometry, rival: Geometry) -> bool:
    """Whether opposite rays agree clearly better under ``geometry`` than under ``rival``.

    It is False if the data cannot tell: for a round object on the axis, for too much noise, or for
    an arc that measures too few rays twice.
    """
    pairs = [_opposite_rays(sinogram, geometry) for sinogram in sinograms]
    mismatches = [_mismatch(pairs, side) for side in _BLOCKS]
    # On a short arc the two geometries compare different rays, and the centre is less certain.
    ratio, shifts = (1.25, [0.0]) if geometry.full_turn else (2, _CENTRE_ERRORS)

    def beats(shift: float) -> bool:
        offset_mm = rival.offset_mm + shift * rival.bin_mm * max(rival.bins / 256, 1)
        shifted = replace(rival, offset_mm=offset_mm)
        rival_pairs = [_opposite_rays(sinogram, shifted) for sinogram in sinograms]
        for side, (mismatch, error, spread) in zip(_BLOCKS, mismatches, strict=True):
            rival_mismatch, rival_error, rival_spread = _mismatch(rival_pairs, side)
            # A true mismatch adds to its own standard error, so that is capped.
            uncertainty = math.hypot(error, min(rival_error, 2 * error))
            significant = rival_mismatch - max(mismatch, 0) > _STANDARD_ERRORS * uncertainty
            # Air agrees with air under any geometry, so each is also set against its rays' spread.
            relative = ratio * (max(mismatch, 0) + error) * rival_spread < rival_mismatch * spread
            consistent = geometry.full_turn or spread > max(10 * mismatch, rival_spread / 4)
            if significant and relative and consistent and rival_mismatch > _ROUNDING * spread:
                return True
        return False

    return all(map(beats, shifts))


def _opposite_rays(sinogram: Array, geometry: Geometry) -> Array:
    """(2, 2, views / 2, bins): for the even and for the odd views, each ray and its opposite.

    Both halves are interpolated to the same angles, and their noise is independent. Rays whose
    opposite was not measured are NaN.
    """
    turned = np.mod(geometry.angles, 2 * math.pi).round(7) % round(2 * math.pi, 7)
    angles, views = np.unique(turned, return_index=True)
    positions = geometry.bin_positions()
    fan = np.arctan(positions * geometry.divergence)
    mirrored = np.array(
        [np.interp(-positions, positions, view, np.nan, np.nan) for view in sinogram[views]]
    )
    at = ((angles[:-1:2] + angles[1::2]) / 2)[:, None] + np.zeros_like(fan)
    return np.array(
        [
            [
                _at_angles(sinogram[views][half::2], angles[half::2], at),
                _at_angles(mirrored[half::2], angles[half::2], at + math.pi - 2 * fan),
            ]
            for half in (0, 1)
        ]
    )


def _at_angles(sinogram: Array, angles: Array, wanted: Array) -> Array:
    """Each bin at its own ``wanted`` angles, interpolated round the circle. NaN in a wide gap."""
    wanted = (wanted - angles[0]) % (2 * math.pi) + angles[0]
    gaps = np.diff(angles, append=angles[0] + 2 * math.pi)
    before = np.searchsorted(angles, wanted, "right") - 1
    share, bins = (wanted - angles[before]) / gaps[before], np.arange(sinogram.shape[1])
    values = (1 - share) * sinogram[before, bins] + share * sinogram[(before + 1) % len(gaps), bins]
    return np.where(gaps[before] <= 2.5 * np.quantile(gaps, 0.75), values, np.nan)


def _mismatch(pairs: Sequence[Array], side: int) -> tuple[float, float, float]:
    """The mean squared gap between opposite rays, its standard error, and the rays' variance.

    The product of the even and the odd views' gaps estimates their square without its noise.
    """
    products, view_sums, rays = [], [], []
    for pair in pairs:
        views, bins = (count // side for count in pair.shape[2:])
        cropped = pair[..., : views * side, : bins * side]
        blocks = cropped.reshape(2, 2, views, side, bins, side).mean((3, 5))
        gaps = blocks[:, 0] - blocks[:, 1]
        measured = np.isfinite(gaps).all(0)
        measured &= measured.sum(0) >= _FEWEST_IN_A_BIN
        # Uneven bins, and an error in the centre, add a gap that is the same in every view.
        gaps = np.where(measured, gaps, 0)
        gaps -= gaps.sum(1, keepdims=True) / np.maximum(measured.sum(0), 1)
        products.append((gaps[0] * gaps[1])[measured])
        view_sums.append((gaps[0] * gaps[1] * measured).sum(1))
        rays.append(blocks.mean(0)[:, measured].ravel())
    product = np.concatenate(products)
    if len(product) < _FEWEST_BLOCKS:
        return 0.0, math.inf, 0.0
    # A flicker of the source moves a whole view, so the views' sums may vary more than the rays'
    # own noise explains. Each pair of rays is met from both of its ends, hence the factor 2.
    by_view = np.sum(np.diff(np.concatenate(view_sums)) ** 2) / 2
    variance = max(product.var() * len(product), by_view)
    error = math.sqrt(2 * variance) / len(product)
    return float(product.mean()), float(error), float(np.concatenate(rays).var())
