"""Telling the direction of rotation of a fan beam from its opposite rays.

The ray at the view angle b and the fan angle g is measured again at b + pi - 2 g and -g. If the
scanner turned the other way, it is at b + pi + 2 g instead.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from frequencyct.tomography.geometry import Geometry

Array = NDArray[np.floating]

_BLOCKS = (1, 2, 4, 8)  # Sides of the blocks of rays that are averaged against noise.
_STANDARD_ERRORS = 5
_FEWEST_BLOCKS, _FEWEST_IN_A_BIN = 30, 4
_ROUNDING = 1e-6  # A mismatch below this share of the sinogram's variance is no evidence.
_CENTRE_ERRORS = sorted(np.arange(-4, 4.1, 0.5), key=abs)  # In bins, of up to 256.


class _Mismatch(NamedTuple):
    """The mean squared gap between opposite rays, and its standard error.

    ``motion`` is the variance of those rays from view to view, which is what can disagree.
    """

    mean: float
    error: float
    motion: float


def fits_better(sinograms: Sequence[Array], geometry: Geometry, rival: Geometry) -> bool:
    """Whether opposite rays agree clearly better under ``geometry`` than under ``rival``.

    It is False if the data cannot tell: for a round object on the axis, for too much noise, or for
    an arc that measures too few rays twice.
    """
    pairs = [_opposite_rays(sinogram, geometry) for sinogram in sinograms]
    mismatches = [_mismatch(pairs, side) for side in _BLOCKS]
    least = _ROUNDING * float(np.var(np.array(sinograms))) + 1e-30

    def beats(shift: float) -> bool:
        offset_mm = rival.offset_mm + shift * rival.bin_mm * max(rival.bins / 256, 1)
        shifted = replace(rival, offset_mm=offset_mm)
        rival_pairs = [_opposite_rays(sinogram, shifted) for sinogram in sinograms]
        return any(
            _clearly_less(mismatch, _mismatch(rival_pairs, side), least, geometry.full_turn)
            for side, mismatch in zip(_BLOCKS, mismatches, strict=True)
        )

    # On a short arc the centre is less certain, and the rival must not lose because of that.
    return all(map(beats, [0] if geometry.full_turn else _CENTRE_ERRORS))


def _clearly_less(low: _Mismatch, high: _Mismatch, least: float, full_turn: bool) -> bool:
    floor = max(low.mean, 0)
    # A true mismatch adds to its own standard error, so that is capped.
    error = math.hypot(low.error, min(high.error, 2 * low.error))
    if high.mean - floor <= max(_STANDARD_ERRORS * error, least):
        return False
    if full_turn:
        return high.mean > 1.25 * (floor + low.error)
    # On a short arc the two compare different rays, and rays that see nothing move always agree.
    share = (floor + low.error) / max(low.motion, least)
    high_share = high.mean / max(high.motion, least)
    return low.motion > high.motion / 4 and share < min(0.25, high_share / 2)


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


def _mismatch(pairs: Sequence[Array], side: int) -> _Mismatch:
    """Over blocks of rays. The even views' gap times the odd ones' is its square without noise."""
    products, view_sums, motions = [], [], []
    for pair in pairs:
        views, bins = (count // side for count in pair.shape[2:])
        cropped = pair[..., : views * side, : bins * side]
        blocks = cropped.reshape(2, 2, views, side, bins, side).mean((3, 5))
        measured = np.isfinite(blocks).all((0, 1))
        measured &= measured.sum(0) >= _FEWEST_IN_A_BIN
        # Uneven bins, and an error in the centre, add a gap that is the same in every view.
        blocks = np.where(measured, blocks, 0)
        blocks -= blocks.sum(2, keepdims=True) / np.maximum(measured.sum(0), 1) * measured
        even, odd = blocks[:, 0] - blocks[:, 1]
        products.append((even * odd)[measured])
        view_sums.append((even * odd).sum(1))
        motions.append((blocks[0] * blocks[1]).mean(0)[measured])
    product = np.concatenate(products)
    if len(product) < _FEWEST_BLOCKS:
        return _Mismatch(0, math.inf, 0)
    # A flicker of the source moves a whole view, so the views' sums may vary more than the rays'
    # own noise explains. Each pair of rays is met from both of its ends, hence the factor 2.
    by_view = np.sum(np.diff(np.concatenate(view_sums)) ** 2) / 2
    error = math.sqrt(2 * max(product.var() * len(product), by_view)) / len(product)
    return _Mismatch(float(product.mean()), error, float(np.concatenate(motions).mean()))
