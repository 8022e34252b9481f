"""The width of an edge in a square ROI, from a fit of a blurred and gently curved step."""

from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

Array = NDArray[np.floating]

_TEN_TO_NINETY = 2 * scipy.special.ndtri(0.9)


class Edge(NamedTuple):
    """A fitted edge.

    Attributes:
        width_mm: The distance over which it rises from 10% to 90% of its height.
        clarity: Its height, divided by the root mean square of the fit's residual.
        offset_mm: Its signed distance from the ROI's centre.
    """

    width_mm: float
    clarity: float
    offset_mm: float


def fit_edge(square: Array, pixel_mm: tuple[float, float]) -> Edge:
    """Fit one edge to the pixels of a square ROI. The width is NaN if they are all equal."""
    if not np.ptp(square):
        return Edge(np.nan, 0, 0)
    values, pixel = (square - square.mean()).ravel() / np.ptp(square), max(pixel_mm)
    centred = np.indices(square.shape).reshape(2, -1).T - (np.array(square.shape) - 1) / 2
    y, x = (centred * pixel_mm / pixel).T
    slopes = np.gradient(scipy.ndimage.gaussian_filter(square.astype(np.float64), 1), *pixel_mm)

    def residual(guess: Array) -> Array:
        angle, offset, curvature, blur, height, level = guess
        across, along = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
        distance = across - offset - curvature * along**2
        return np.asarray(
            level + height * (scipy.special.ndtr(distance / np.exp(blur)) - 0.5) - values
        )

    start = np.arctan2(slopes[0].sum(), slopes[1].sum()), 0, 0, 0, 1, 0
    limits = np.array([np.inf, len(square) / 2, 0.2, 3, 2, 2])
    fit = scipy.optimize.least_squares(residual, start, bounds=(-limits, limits), max_nfev=60)
    clarity = abs(fit.x[4]) / (np.sqrt(np.mean(fit.fun**2)) + 1e-12)
    return Edge(float(_TEN_TO_NINETY * np.exp(fit.x[3]) * pixel), float(clarity), fit.x[1] * pixel)
