"""The default noise model: photon counts with electronic noise."""

from dataclasses import dataclass

import torch

from frequencyct.noise_model import NoiseModel, numpy_seed
from frequencyct.tomography import Geometry
from frequencyct.tomography.counts import CountModel


@dataclass(frozen=True)
class PoissonGaussian(NoiseModel):
    """Poisson counts plus normal readout noise, floored at one count before the logarithm.

    Attributes:
        photons: The mean count of a ray through air, at full dose.
        electronic_variance: The variance of the readout noise, in counts squared.
    """

    name = "poisson-gaussian"

    photons: float = 1e6
    electronic_variance: float = 10.0

    def sample(
        self, sinogram: torch.Tensor, geometry: Geometry, dose: float, rng: torch.Generator
    ) -> torch.Tensor:
        """Draw the counts of each ray, and return their post-log line integrals."""
        return torch.from_numpy(self.count_model(dose).measure(sinogram.numpy(), numpy_seed(rng)))

    def count_model(self, dose: float) -> CountModel:
        """The detector's count model at that fraction of the full dose."""
        return CountModel(dose * self.photons, self.electronic_variance)
