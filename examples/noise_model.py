"""A noise model: frequencyct sweep --plugin noise_model.py simulation.noise_model=rings"""

from dataclasses import dataclass

import torch

from frequencyct import NoiseModel


@dataclass(frozen=True)
class Rings(NoiseModel):
    """Poisson counts on a detector whose bins differ in gain."""

    name = "rings"
    photons: float = 1e6  # A sweep gives this field each dataset's own photon count.
    gain_error: float = 0.002  # Set it with noise_models.rings.gain_error=0.001,0.01.

    def sample(self, sinogram, geometry, dose, rng):
        in_air = dose * self.photons
        gains = 1 + self.gain_error * torch.randn(geometry.bins, generator=rng)
        counts = torch.poisson(in_air * gains * torch.exp(-sinogram), generator=rng)
        return torch.log(in_air / counts.clamp(min=1))
