"""Total variation, from scikit-image."""

from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray

from frequencyct import ArrayDenoiser, Scan
from frequencyct.denoiser import Domain
from frequencyct.training import require_positive


@dataclass(frozen=True)
class TotalVariation(ArrayDenoiser):
    """Trades the squared error against the total variation.

    Attributes:
        strength: The total variation's weight, over the noise's deviation.
    """

    name = "tv"
    needs = ("cpu",)
    control = True
    citation = "Rudin, Osher and Fatemi, Physica D 1992; Chambolle, J. Math. Imaging Vis. 2004"
    search_space = {"strength": (0.2, 2.0), "domain": ["image", "sinogram"]}

    domain: Domain = field(default="image", kw_only=True)
    strength: float = 1.24

    def __post_init__(self) -> None:
        require_positive(self, "strength")

    def denoise_array(
        self, noisy: torch.Tensor, scan: Scan, rng: torch.Generator
    ) -> NDArray[np.floating]:
        from skimage.restoration import denoise_tv_chambolle

        weight = self.strength * self.noise_level(scan)
        return np.asarray(denoise_tv_chambolle(noisy.cpu().numpy(), weight))
