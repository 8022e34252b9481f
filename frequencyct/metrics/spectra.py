"""The noise power spectrum (NPS) and the task-based MTF, as in the report of AAPM TG-233."""

from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

Array = NDArray[np.floating]
PixelSize = tuple[float, float]

_SAMPLES = 4  # Samples of an edge's profile per pixel.
_REACH = 10  # Pixels on each side of an edge.


class Curve(NamedTuple):
    """Values against spatial frequency, in cycles per mm."""

    frequencies: Array
    values: Array

    @property
    def mean_frequency(self) -> float:
        """The mean of the frequencies, weighted by the values, in cycles per mm."""
        total = self.values.sum()
        return float(self.frequencies @ self.values / total) if total else np.nan

    def falls_to(self, level: float) -> float:
        """The frequency in cycles per mm at which the curve first falls to ``level``, or NaN."""
        below = np.flatnonzero(self.values < level)
        if not len(below) or below[0] == 0:
            return np.nan
        pair = [below[0], below[0] - 1]
        return float(np.interp(level, self.values[pair], self.frequencies[pair]))


def detrended(squares: Array) -> Array:
    """ROIs (count, rows, columns), each minus the quadratic surface that fits it best."""
    y, x = np.indices(squares.shape[1:]).reshape(2, -1) / max(squares.shape[1:])
    basis = np.linalg.qr(np.stack([x**0, x, y, x * x, x * y, y * y], 1)).Q
    flat = squares.reshape(len(squares), -1).astype(np.float64)
    return np.asarray(flat - flat @ basis @ basis.T).reshape(squares.shape)


def noise_power(noise: Array, pixel_mm: PixelSize) -> Array:
    """The 2-D NPS of noise ROIs (count, rows, columns), in their unit squared times mm squared.

    Zero frequency is at the centre, and the integral over frequency is the variance.
    """
    power = (np.abs(np.fft.fft2(noise, norm="ortho")) ** 2).mean(0) * np.prod(pixel_mm)
    return np.asarray(np.fft.fftshift(power))


def radial(power: Array, pixel_mm: PixelSize) -> Curve:
    """The radial NPS: the mean of a `noise_power` in rings, up to the Nyquist frequency."""
    axes = (
        np.fft.fftshift(np.fft.fftfreq(n, mm)) for n, mm in zip(power.shape, pixel_mm, strict=True)
    )
    radii = np.hypot(*np.meshgrid(*axes, indexing="ij")).ravel()
    step = 1 / np.multiply(power.shape, pixel_mm).min()
    edges = np.arange(-step / 2, 0.5 / max(pixel_mm) + step * 0.51, step)
    return Curve(*scipy.stats.binned_statistic(radii, [radii, power.ravel()], bins=edges).statistic)


def transfer(image: Array, pixel_mm: PixelSize, centres: Array, radius_mm: float) -> Curve:
    """The task-based MTF, from the edges of equal discs (Richard et al., 2012).

    ``centres`` holds each disc's (row, column) in pixels. The curve is 1 at zero frequency.
    """
    pixel = max(pixel_mm)
    reach, step = min(_REACH * pixel, 0.7 * radius_mm), pixel / _SAMPLES
    places = np.moveaxis(np.indices(image.shape), 0, -1)
    distances = np.min(
        [np.linalg.norm((places - centre) * pixel_mm, axis=-1) for centre in centres], 0
    )
    near = np.abs(distances - radius_mm) < reach + step
    grid = np.arange(-reach, reach + step / 2, step)
    samples = distances[near] - radius_mm, image[near]
    at, values = scipy.stats.binned_statistic(samples[0], samples, bins=grid).statistic
    held = ~np.isnan(at)
    line = np.diff(np.interp(grid, at[held], values[held]))
    # The window is flat in its middle, so that it damps noise without narrowing the line.
    spectrum = np.abs(np.fft.rfft(line * scipy.signal.windows.tukey(len(line), 0.5), 8 * len(line)))
    frequencies = np.fft.rfftfreq(8 * len(line), step)
    values = spectrum / spectrum[0] / np.sinc(frequencies * step) ** 2  # Bins and differences.
    return Curve(frequencies[frequencies <= 0.75 / pixel], values[frequencies <= 0.75 / pixel])
