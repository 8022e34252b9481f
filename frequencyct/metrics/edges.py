"""The width of an edge in a square, from a fit of a blurred and gently curved step."""

from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

Array = NDArray[np.floating]

_TEN_TO_NINETY = 2 * scipy.special.ndtri(0.9)


class Edge(NamedTuple):
    """``clarity`` is the step's height over the root mean square of what the fit leaves."""

    width_mm: float
    clarity: float
    offset_mm: float


def fit_edge(square: Array, pixel_mm: tuple[float, float]) -> Edge:
    """The width is the distance from 10% to 90% of the step."""
    if not np.ptp(square):
        return Edge(np.nan, 0, 0)
    values, pixel = (square - square.mean()).ravel() / np.ptp(square), max(pixel_mm)
    centred = np.indices(square.shape).reshape(2, -1).T - (np.array(square.shape) - 1) / 2
    y, x = (centred * pixel_mm / pixel).T
    slopes = np.gradient(scipy.ndimage.gaussian_filter(square.astype(np.float64), 1), *pixel_mm)

    def misfit(guess: Array) -> Array:
        angle, offset, curvature, blur, height, level = guess
        across, along = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
        distance = across - offset - curvature * along**2
        return np.asarray(
            level + height * (scipy.special.ndtr(distance / np.exp(blur)) - 0.5) - values
        )

    start = np.arctan2(slopes[0].sum(), slopes[1].sum()), 0, 0, 0, 1, 0
    limits = np.array([np.inf, len(square) / 2, 0.2, 3, 2, 2])
    fit = scipy.optimize.least_squares(misfit, start, bounds=(-limits, limits), max_nfev=60)
    clarity = abs(fit.x[4]) / (np.sqrt(np.mean(fit.fun**2)) + 1e-12)
    return Edge(float(_TEN_TO_NINETY * np.exp(fit.x[3]) * pixel), float(clarity), fit.x[1] * pixel)
