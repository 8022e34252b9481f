"""Non-local means, from scikit-image."""

from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray

from frequencyct import ArrayDenoiser, Scan
from frequencyct.denoiser import Domain
from frequencyct.training import require_positive


@dataclass(frozen=True)
class NonLocalMeans(ArrayDenoiser):
    """Averages the pixels whose patches are alike.

    Attributes:
        strength: The cut-off distance between patches, over the noise's deviation.
        patch_radius: The radius of a patch, in samples.
        search_radius: How far away similar patches are sought, in samples.
    """

    name = "nlm"
    needs = ("cpu",)
    control = True
    citation = "Buades, Coll and Morel, CVPR 2005"
    search_space = {"strength": (0.4, 2.0), "patch_radius": (1, 3), "domain": ["image", "sinogram"]}

    domain: Domain = field(default="image", kw_only=True)
    strength: float = 1.02
    patch_radius: int = 2
    search_radius: int = 6

    def __post_init__(self) -> None:
        require_positive(self, "strength", "patch_radius", "search_radius")

    def denoise_array(
        self, noisy: torch.Tensor, scan: Scan, rng: torch.Generator
    ) -> NDArray[np.floating]:
        from skimage.restoration import denoise_nl_means

        # Its integral images need float64: a sinogram's noise is lost in float32 sums.
        array, sigma = noisy.double().cpu().numpy(), self.noise_level(scan)
        patch, h = 2 * self.patch_radius + 1, self.strength * sigma
        return np.asarray(denoise_nl_means(array, patch, self.search_radius, h, sigma=sigma))
