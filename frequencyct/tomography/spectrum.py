"""Frequencies in a sinogram's 2-D Fourier transform."""

from typing import Literal

import torch

RadiusUnit = Literal["nyquist", "index"]


def spectral_radius(shape: torch.Size, unit: RadiusUnit = "nyquist") -> torch.Tensor:
    """Each coefficient's distance from zero frequency, laid out as by ``torch.fft.rfft2``.

    ``nyquist`` measures each axis in its own Nyquist frequency. ``index`` counts coefficients, in
    units of half the shorter side.
    """
    views, bins = shape
    rows = torch.arange(views, dtype=torch.float64)
    rows, columns = torch.minimum(rows, views - rows), torch.arange(bins // 2 + 1).to(rows)
    height, width = (views, bins) if unit == "nyquist" else (min(shape), min(shape))
    return torch.hypot(2 * rows[:, None] / height, 2 * columns / width)
