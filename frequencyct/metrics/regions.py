"""Scores from square ROIs, which need no ground truth: SNR, CNR, the NPS and edge width."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from frequencyct.errors import require
from frequencyct.io.padding import padding
from frequencyct.metrics import spectra
from frequencyct.metrics.edges import fit_edge

Array = NDArray[np.floating]
Square = tuple[int, int, int]
"""A square ROI: its centre's row and column, and its side, in pixels."""

MIN_SIDE = 6
_FLATS, _EDGES, _TRIED = 8, 8, 40
_SEPARATE = 1.0  # The least gap between signal and background, in the noise's standard deviations.


@dataclass(frozen=True)
class Regions:
    """The ROIs of one slice.

    Attributes:
        signal: A uniform ROI, for SNR and CNR.
        background: A uniform ROI of another material, for CNR.
        flat: Uniform ROIs of one size, for the NPS.
        edges: ROIs that each hold one edge.
    """

    signal: Square | None = None
    background: Square | None = None
    flat: list[Square] = field(default_factory=list)
    edges: list[Square] = field(default_factory=list)

    def __post_init__(self) -> None:
        for name, square in self.named():
            require(
                square[2] >= MIN_SIDE,
                f"{name} is [row, column, side], with a side of {MIN_SIDE} or more; got "
                f"{list(square)}",
            )
        require(len({roi[2] for roi in self.flat}) < 2, "the flat squares must all have one side")

    def named(self) -> list[tuple[str, Square]]:
        """Every ROI, with the name of the field that holds it."""
        rois = [("signal", self.signal), ("background", self.background)]
        rois += [(name, roi) for name in ("flat", "edges") for roi in getattr(self, name)]
        return [(name, roi) for name, roi in rois if roi]

    def require_inside(self, shape: tuple[int, ...]) -> None:
        """Raise `InputError` if an ROI leaves an image of that many (rows, columns)."""
        for name, square in self.named():
            require(
                all(0 <= at.start < at.stop <= n for at, n in zip(box(square), shape, strict=True)),
                f"{name} {list(square)} leaves the image of {shape[0]} rows and {shape[1]} "
                "columns. "
                "It is [row, column, side], of the square's centre, counted from 0.",
            )


class Quality(NamedTuple):
    """The scores of one image in its ROIs.

    Attributes:
        snr, cnr: The signal-to-noise and contrast-to-noise ratios.
        noise_sd: The noise's standard deviation, in the image's unit.
        noise_frequency: The mean frequency of the NPS, in cycles per mm.
        edge_mm: The median distance over which an edge rises from 10% to 90%.
    """

    snr: float
    cnr: float
    noise_sd: float
    noise_frequency: float
    edge_mm: float


def box(square: Square) -> tuple[slice, slice]:
    """The rows and columns of an ROI, so that ``image[box(square)]`` is its pixels."""
    top, left = (at - square[2] // 2 for at in square[:2])
    return slice(top, top + square[2]), slice(left, left + square[2])


def noise_power(image: Array, regions: Regions, pixel_mm: tuple[float, float]) -> Array:
    """The 2-D NPS of the detrended flat ROIs, in the image's unit squared times mm squared."""
    squares = np.stack([image[box(roi)] for roi in regions.flat])
    return spectra.noise_power(spectra.detrended(squares), pixel_mm)


def quality(
    image: Array, regions: Regions, pixel_mm: tuple[float, float], air: float = -1000
) -> Quality:
    """Measure an image in its ROIs. A score is NaN if the ROIs that it needs are missing.

    SNR is the signal ROI's mean above the value of ``air``, divided by its standard deviation.
    CNR is the difference of the two ROIs' means, divided by the root of their mean variance.
    """
    signal, background = (
        image[box(roi)].astype(np.float64) if roi else np.full(2, np.nan)
        for roi in (regions.signal, regions.background)
    )
    noise = frequency = np.nan
    if regions.flat:
        power = noise_power(image, regions, pixel_mm)
        noise = np.sqrt(power.mean() / np.prod(pixel_mm))
        frequency = spectra.radial(power, pixel_mm).mean_frequency
    widths = [fit_edge(image[box(roi)], pixel_mm).width_mm for roi in regions.edges]
    with np.errstate(divide="ignore", invalid="ignore"):
        snr = (signal.mean() - air) / signal.std(ddof=1)
        spread = np.sqrt((signal.var(ddof=1) + background.var(ddof=1)) / 2)
        cnr = abs(signal.mean() - background.mean()) / spread
    return Quality(*map(float, (snr, cnr, noise, frequency, np.median(widths or [np.nan]))))


def find(
    noisy: Array,
    pixel_mm: tuple[float, float],
    air: float = -1000,
    given: Regions | None = None,
    valid: NDArray[np.bool_] | None = None,
    clean: Array | None = None,
) -> Regions:
    """Choose the ROIs that ``given`` lacks, within the ``valid`` pixels of the noisy image.

    ROIs are ranked on a blurred copy, so that the choice hardly depends on their noise. With
    a ``clean`` image they are ranked on that.
    """
    given, side = given or Regions(), int(np.clip(min(noisy.shape) // 25, 8, 32))
    given.require_inside(noisy.shape)
    valid = ~padding(noisy) & (True if valid is None else valid)
    guide = noisy if clean is None else clean
    smooth = ndimage.gaussian_filter(guide.astype(np.float64) - air, side / 8)
    level = ndimage.uniform_filter(smooth, side)
    rough = ndimage.maximum_filter(smooth, side) - ndimage.minimum_filter(smooth, side)
    inside = ndimage.minimum_filter(valid, side + 2, mode="constant")
    if not inside.any():
        return given
    dense = level >= 0.5 * np.median(
        level[inside & (level >= min(level[inside].mean(), level[inside].max()))]
    )
    flat = list(islice(_least(rough, inside & dense, side), _FLATS))
    # In anatomy only a few squares are flat.
    flat = [roi for roi in flat if rough[roi[:2]] <= 2 * rough[flat[0][:2]]]
    found = replace(given, signal=given.signal or next(iter(flat), None), flat=given.flat or flat)
    if found.signal and not found.background:
        apart = abs(level - level[found.signal[:2]]) > _SEPARATE * noisy[box(found.signal)].std()
        # Air is the last choice: scanners cut its noise off at their lowest value.
        tissue = inside & apart & dense & (rough <= 3 * rough[found.signal[:2]])
        others = tissue if tissue.any() else inside & apart
        found = replace(found, background=next(_least(rough, others, side), None))
    return replace(
        found, edges=given.edges or _edges(guide, pixel_mm, valid, max(side * 3 // 5, 8))
    )


def deepest(mask: NDArray[np.bool_]) -> Square | None:
    """The largest square ROI that stays three pixels inside the mask, if there is room for one."""
    depth = ndimage.distance_transform_cdt(np.pad(mask, 1))[1:-1, 1:-1]
    row, column = map(int, np.unravel_index(depth.argmax(), depth.shape))
    side = 2 * (int(depth.max()) - 3) - 1
    return (row, column, side) if side >= MIN_SIDE else None


def _edges(
    noisy: Array, pixel_mm: tuple[float, float], valid: NDArray[np.bool_], side: int
) -> list[Square]:
    """Of the ROIs with the steepest gradients, those that a single edge fits best."""
    steep = ndimage.gaussian_gradient_magnitude(noisy.astype(np.float64), 2)
    inside = ndimage.minimum_filter(valid, side + 6, mode="constant")
    tried = islice(_least(-steep, inside & (steep > 0), side), _TRIED)
    fits = {roi: fit_edge(noisy[box(roi)], pixel_mm) for roi in tried}
    room = side * min(pixel_mm)
    whole = [roi for roi, edge in fits.items() if edge.width_mm + 2 * abs(edge.offset_mm) < room]
    return sorted(
        (roi for roi in whole if fits[roi].clarity > 4), key=lambda roi: -fits[roi].clarity
    )[:_EDGES]


def _least(cost: Array, allowed: NDArray[np.bool_], side: int) -> Iterator[Square]:
    """ROIs that do not overlap, in order of rising cost."""
    cost = np.where(allowed, cost, np.inf)
    while True:
        row, column = map(int, np.unravel_index(cost.argmin(), cost.shape))
        if cost[row, column] == np.inf:
            return
        yield row, column, side
        cost[max(row - side + 1, 0) : row + side, max(column - side + 1, 0) : column + side] = (
            np.inf
        )
