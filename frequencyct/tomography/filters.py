"""The ramp filter of FBP and its windows."""

from collections.abc import Callable
from functools import lru_cache
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.fft import next_fast_len

from frequencyct.errors import require

Window = Literal["ramp", "shepp-logan", "cosine", "hamming", "hann"]

WINDOWS: dict[Window, Callable[[NDArray[np.float64]], NDArray[np.float64]]] = {
    "ramp": np.ones_like,
    "shepp-logan": lambda f: np.sinc(f / 2),
    "cosine": lambda f: np.cos(np.pi * f / 2),
    "hamming": lambda f: 0.54 + 0.46 * np.cos(np.pi * f),
    "hann": lambda f: 0.5 + 0.5 * np.cos(np.pi * f),
}


def filter_views(sinogram: torch.Tensor, window: Window, cutoff: float) -> torch.Tensor:
    """Convolve each view with the windowed ramp, for a bin pitch of 1."""
    require(window in WINDOWS, f"unknown window {window!r}; choose from {', '.join(WINDOWS)}")
    require(0 < cutoff <= 1, f"cutoff must be above 0 and at most 1, got {cutoff}")
    bins = sinogram.shape[-1]
    size = 2 * next_fast_len(bins, real=True)
    spectrum = torch.fft.rfft(sinogram, size) * _response(size, window, cutoff, sinogram.device)
    filtered: torch.Tensor = torch.fft.irfft(spectrum, size)
    return filtered[..., :bins]


@lru_cache(maxsize=64)
@torch.inference_mode(False)
def _response(size: int, window: Window, cutoff: float, device: torch.device) -> torch.Tensor:
    # The ramp is sampled in space. Sampling |f| instead would shift every CT number.
    kernel = np.zeros(size)
    odd = np.arange(1, size, 2)
    kernel[0], kernel[odd] = 0.25, -1 / (np.pi * np.minimum(odd, size - odd)) ** 2
    frequency = np.linspace(0, 1, size // 2 + 1) / cutoff
    response = np.fft.rfft(kernel).real * WINDOWS[window](frequency) * (frequency <= 1)
    return torch.tensor(response, dtype=torch.float32, device=device)
