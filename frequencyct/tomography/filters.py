"""The ramp filter of FBP and its windows."""

from collections.abc import Callable
from functools import lru_cache
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.fft import next_fast_len

from frequencyct import arguments
from frequencyct.errors import require
from frequencyct.tomography.geometry import Geometry

Window = Literal["ramp", "shepp-logan", "cosine", "hamming", "hann", "sharp"]

Array = NDArray[np.float64]

_FADE = (0.35, 0.65)  # In cycles a pixel.


def _sharp(f: Array, pixel: float) -> Array:
    """The inverse of the MTF of linear interpolation and of a pixel, up to the image's Nyquist."""
    f = np.minimum(f, 1) / 2
    fade = np.interp(f * pixel, _FADE, (1, 0))
    return np.asarray(fade / (np.sinc(f) ** 2 * np.sinc(np.minimum(f * pixel, _FADE[1]))))


# Each takes the frequency, with the detector's Nyquist frequency as 1, and a pixel's width in bins.
WINDOWS: dict[Window, Callable[[Array, float], Array]] = {
    "ramp": lambda f, _: np.ones_like(f),
    "shepp-logan": lambda f, _: np.sinc(f / 2),
    "cosine": lambda f, _: np.cos(np.pi * f / 2),
    "hamming": lambda f, _: 0.54 + 0.46 * np.cos(np.pi * f),
    "hann": lambda f, _: 0.5 + 0.5 * np.cos(np.pi * f),
    "sharp": _sharp,
}


def blended(array: torch.Tensor, width: int, axis: int) -> torch.Tensor:
    """Add ``width`` samples at each end, which go from that end's value to the mean of both ends'.

    The result is smoothly periodic.
    """
    share = (1 - torch.linspace(0, torch.pi / 2, width, device=array.device).cos()) / 2
    share = share.view(-1, *[1] * (-1 - axis))
    first, last = array.narrow(axis, 0, 1), array.narrow(axis, -1, 1)
    gap = last - first
    return torch.cat([first + share.flip(0) * gap, array, last - share * gap], axis)


def filter_views(
    sinogram: torch.Tensor, geometry: Geometry, window: Window, cutoff: float
) -> torch.Tensor:
    """Convolve each view of (..., views, bins) with the windowed ramp filter, for a pitch of 1.

    ``cutoff`` is where the window ends, as a fraction of the detector's Nyquist frequency.
    """
    known = isinstance(window, str) and window in WINDOWS
    require(known, f"unknown window {window!r}; choose from {', '.join(WINDOWS)}")
    arguments.require_numbers(cutoff=cutoff)
    require(0 < cutoff <= 1, f"cutoff must be above 0 and at most 1, got {cutoff}")
    pixel, padding = min(geometry.pixel_mm) / geometry.pitch_mm, geometry.padding
    if geometry.interior:
        sinogram = blended(sinogram, padding, -1)
    elif padding:
        fade = torch.hann_window(2 * padding + 1, False, device=sinogram.device)[:padding]
        ends = sinogram[..., :1] * fade, sinogram[..., -1:] * fade.flip(0)
        sinogram = torch.cat([ends[0], sinogram, ends[1]], -1)
    bins = sinogram.shape[-1]
    size = 2 * next_fast_len(bins, real=True)
    spectrum = torch.fft.rfft(sinogram, size) * _response(
        size, window, cutoff, pixel, sinogram.device
    )
    filtered: torch.Tensor = torch.fft.irfft(spectrum, size)
    return filtered[..., padding : bins - padding]


@lru_cache(maxsize=64)
@torch.inference_mode(False)
def _response(
    size: int, window: Window, cutoff: float, pixel: float, device: torch.device
) -> torch.Tensor:
    # The ramp is sampled in space. Sampling |f| instead would shift every CT number.
    kernel = np.zeros(size)
    odd = np.arange(1, size, 2)
    kernel[0], kernel[odd] = 0.25, -1 / (np.pi * np.minimum(odd, size - odd)) ** 2
    frequency = np.linspace(0, 1, size // 2 + 1) / cutoff
    response = np.fft.rfft(kernel).real * WINDOWS[window](frequency, pixel) * (frequency <= 1)
    return torch.tensor(response, dtype=torch.float32, device=device)
