"""Line integrals whose noise is centred and close to normal, even where few photons arrive."""

import math

import numpy as np
import torch
from scipy import ndimage, special

from frequencyct.tomography.counts import Array, CountModel

_SHIFT = 30.0  # Counts. The logarithm is kept well above this, and its tangent is used below.
_NEAR, _FAR = (2, 1), (6, 3)  # Widths, in views and bins, over which counts are averaged.
_STARVED = (3.0, 18.0)  # Between these mean counts the wide average gives way to the narrow one.


def unbiased(sinogram: torch.Tensor, model: CountModel) -> tuple[torch.Tensor, torch.Tensor]:
    """The line integrals, and the variance of each.

    The logarithm of a low count reads high and has a long tail, and the floor at one count reads
    low. So each count is measured from its local mean, on a scale that is logarithmic at high
    counts and linear at low ones, and only that mean is corrected for the floor.
    """
    counts = model.photons * np.exp(-sinogram.double().cpu().numpy())
    local = _local_mean(counts)
    arrived, slope, variance = _without_floor(local, model.electronic_variance)
    shifted = local + _SHIFT
    excess = shifted * np.log((counts + _SHIFT) / shifted) + variance / (2 * shifted)
    line_integrals = np.log(model.photons / arrived) - excess / (arrived * slope)
    return (
        sinogram.new_tensor(line_integrals),
        sinogram.new_tensor(variance / (arrived * slope) ** 2),
    )


def _local_mean(counts: Array) -> Array:
    near = ndimage.gaussian_filter(counts, _NEAR)
    if near.min() < 2 * _STARVED[1]:
        far = ndimage.gaussian_filter(counts, _FAR)
        near = far + np.interp(far, _STARVED, (0, 1)) * (near - far)
    return np.asarray(near)


def _without_floor(floored: Array, electronic_variance: float) -> tuple[Array, Array, Array]:
    """From E max(N, 1): E N, the first's slope against it, and the variance of max(N, 1).

    These are the moments of a rectified normal variable. Far above the floor it has no effect.
    """
    mean = np.geomspace(0.2, 100 + 10 * math.sqrt(electronic_variance), 256)
    deviation = np.sqrt(mean + electronic_variance)
    z = (mean - 1) / deviation
    above, density = special.ndtr(z), np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
    first = deviation * (z * above + density)
    second = deviation**2 * ((z**2 + 1) * above + z * density)
    tables = mean, np.gradient(first, mean), second - first**2
    results = floored.copy(), np.ones_like(floored), floored + electronic_variance
    low = floored < mean[-1]
    for result, table in zip(results, tables, strict=True):
        result[low] = np.interp(floored[low], 1 + first, table)
    return results
