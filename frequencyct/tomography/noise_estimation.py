"""Estimating the noise from a single sinogram, or a single image."""

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from frequencyct.errors import Declined
from frequencyct.tomography.counts import MAX_PHOTONS, Array, CountModel

_ORDER = 6  # Of the difference along views.
_STRATA = 24
_MEDIAN_OF_SQUARE = scipy.special.ndtri(0.75) ** 2  # Of a standard normal.
_PATCH = 16


def smoothed(sinogram: Array) -> Array:
    """The line integrals averaged over 5 views and 3 bins, before the logarithm to avoid bias."""
    transmission = scipy.ndimage.uniform_filter(np.exp(-sinogram.astype(np.float64)), (5, 3))
    return np.asarray(-np.log(np.maximum(transmission, 1e-30)))


def estimate_counts(sinogram: Array, smooth: Array) -> CountModel:
    """The count model that explains this sinogram's noise. ``smooth`` is its `smoothed` copy.

    An object of finite size puts almost nothing into the frequencies that are high along views and
    low along bins, so a filter for those leaves noise. Rays are sorted into strata by attenuation,
    and the model is fitted to each stratum's median, which edges hardly move.
    """
    if sinogram.shape[0] <= 2 * _ORDER or sinogram.shape[1] < 8:
        raise Declined(f"a sinogram of shape {sinogram.shape} is too small to estimate its noise")
    across = scipy.signal.windows.hann(7)[1:-1]
    residual = scipy.ndimage.convolve1d(
        np.diff(sinogram.astype(np.float64), _ORDER, axis=0), across
    )
    residual /= np.sqrt(scipy.special.comb(2 * _ORDER, _ORDER)) * np.linalg.norm(across)
    level = smooth[_ORDER // 2 : -_ORDER // 2]
    # Dividing by the trend lets one median serve a stratum's whole range of attenuation.
    scaled = (residual**2 * np.exp(-level)).ravel()
    level = level.ravel()
    strata = np.minimum((level - level.min()) / (np.ptp(level) + 1e-9) * _STRATA, _STRATA - 1)
    order = np.argsort(strata.astype(np.uint8), kind="stable")
    sizes = np.bincount(strata.astype(np.uint8))
    members = [rays for rays in np.split(order, np.cumsum(sizes)) if len(rays)]
    p = np.array([np.median(level[rays]) for rays in members])
    variance = np.array([np.median(scaled[rays]) for rays in members]) / _MEDIAN_OF_SQUARE
    variance = np.maximum(variance * np.exp(p), 1e-14)
    # Past a few thousand rays a stratum's error is the model's, not the sample's.
    weight = np.sqrt(np.minimum([len(rays) for rays in members], 4000) / 4000)

    def misfit(x: Array) -> Array:
        return np.asarray(weight * np.log(CountModel(np.exp(x[0]), x[1]).variance(p) / variance))

    start = np.clip(np.median(p - np.log(variance)), 1, 33)
    fit = scipy.optimize.least_squares(
        misfit, [start, 10], bounds=([0.01, 0], [34, np.inf]), loss="soft_l1", f_scale=0.05
    )
    return CountModel(float(np.exp(fit.x[0])), float(fit.x[1]))


def estimate_exposure(intensities: Array) -> CountModel:
    """The count model of phase-contrast projections (views, rows, bins), without readout noise.

    Fringes move fast from view to view, so differences are taken along every axis in turn.
    """
    residual, scale = intensities[:, : 4 * _ORDER].astype(np.float64), 1.0
    for axis, side in enumerate(residual.shape):
        order = min(_ORDER // 2, side - 1)
        residual, scale = (
            np.diff(residual, order, axis),
            scale * scipy.special.comb(2 * order, order),
        )
    variance = np.median(residual**2) / _MEDIAN_OF_SQUARE / scale
    photons = np.median(intensities[:, : 4 * _ORDER]) / max(variance, 1e-30)
    return CountModel(float(np.clip(photons, 1, MAX_PHOTONS)), 0)


class FlatPatches:
    """The most uniform ROIs of an image inside the mask ``body``. They hold little but noise.

    They are chosen by their coarse structure, with a limit wide enough to admit most that hold
    only noise. Noise much coarser than a patch is missed, and fine anatomy is counted as noise.
    """

    def __init__(self, image: Array, body: Array) -> None:
        if min(image.shape) < _PATCH:
            raise Declined(f"an image of shape {image.shape} is too small to estimate its noise")
        self._shape = image.shape
        inside = _patches(body).mean(axis=(1, 2))
        structure = _patches(scipy.ndimage.gaussian_filter(image, 2.5)).std(axis=(1, 2))
        candidates = np.flatnonzero(inside == inside.max())
        limit = 1.8 * np.quantile(structure[candidates], 0.1)
        self._chosen = candidates[structure[candidates] <= limit]

    def power(self, image: Array) -> Array:
        """The 2-D NPS in these patches of any image of that shape: the mean of |DFT|^2 / pixels.

        It is in the image's unit squared, for a pixel size of 1, so its mean is the variance.
        """
        flat = _patches(image)[self._chosen]
        flat = flat - flat.mean(axis=(1, 2), keepdims=True)
        taper = np.outer(*2 * [scipy.signal.windows.tukey(_PATCH + 2, 0.5)[1:-1]])
        return np.asarray((np.abs(np.fft.fft2(flat * taper)) ** 2 / np.sum(taper**2)).mean(0))

    def resized(self, power: Array) -> Array:
        """Interpolate the NPS from `power` to the frequencies of the whole image."""
        grid = np.meshgrid(*[np.arange(n) * _PATCH / n for n in self._shape], indexing="ij")
        return np.asarray(scipy.ndimage.map_coordinates(power, grid, order=1, mode="grid-wrap"))


def _patches(array: Array) -> Array:
    windows = sliding_window_view(array, (_PATCH, _PATCH))[:: _PATCH // 2, :: _PATCH // 2]
    return windows.reshape(-1, _PATCH, _PATCH)
