"""The Poisson-Gaussian model of a detector's counts."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from frequencyct.errors import require

Array = NDArray[np.floating]

MAX_PHOTONS = 1e15  # Well inside what NumPy's Poisson sampler takes.


@dataclass(frozen=True)
class CountModel:
    """Quantum and electronic noise on a ray with the true line integral p.

    The count is N = Poisson(photons exp(-p)) + Normal(0, electronic_variance), and the measured
    line integral is y = -ln(max(N, 1) / photons).

    Attributes:
        photons: The mean count of a ray through air, at this scan's dose.
        electronic_variance: The readout noise's variance, in counts squared.
    """

    photons: float
    electronic_variance: float = 10.0

    def __post_init__(self) -> None:
        require(
            1 <= self.photons <= MAX_PHOTONS,
            f"dose times photons must lie between 1 and {MAX_PHOTONS:g}, got {self.photons:g}",
        )
        require(
            0 <= self.electronic_variance < math.inf,
            f"electronic_variance must be 0 or more, got {self.electronic_variance}",
        )

    def counts(self, line_integrals: Array, seed: int) -> Array:
        """Draw the counts N. They may be below 1, or negative."""
        # NumPy freezes RandomState's samplers, unlike Generator's: a seed keeps its noise.
        random = np.random.RandomState(np.random.PCG64(seed))
        mean = self.photons * np.exp(-line_integrals.astype(np.float64))
        readout = random.normal(0, math.sqrt(self.electronic_variance), mean.shape)
        return np.asarray(random.poisson(mean) + readout)

    def measure(self, line_integrals: Array, seed: int) -> NDArray[np.float32]:
        """Draw the measured line integrals y."""
        counts = np.maximum(self.counts(line_integrals, seed), 1)
        return np.asarray(np.log(self.photons / counts), np.float32)

    def variance(self, line_integrals: Array) -> Array:
        """The variance of the measured line integral y, for each true one.

        That is (N + electronic_variance) / N^2 at a high mean count N. Under photon starvation
        the floor of 1 count holds it near 1, so it is integrated numerically, with normal counts.
        """
        mean = np.geomspace(1e-2, 100 * self.photons, 256)
        normal = ndtri((np.arange(1024) + 0.5) / 1024)[:, None]
        counts = mean + np.sqrt(mean + self.electronic_variance) * normal / normal.std()
        table = np.log(np.maximum(counts, 1)).var(axis=0) + np.finfo(np.float32).tiny
        log_mean = math.log(self.photons) - line_integrals
        return np.asarray(np.exp(np.interp(log_mean, np.log(mean), np.log(table))))
