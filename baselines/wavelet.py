"""Wavelet shrinkage, from scikit-image."""

from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray

from frequencyct import ArrayDenoiser, Scan
from frequencyct.training import extend, require_positive


@dataclass(frozen=True)
class Wavelet(ArrayDenoiser):
    """Soft thresholds by BayesShrink, averaged over shifts of the array.

    Attributes:
        strength: Multiplies the noise's deviation.
        shifts: The number of shifts along each axis.
    """

    name = "wavelet"
    needs = ("cpu",)
    control = True
    citation = "Chang, Yu and Vetterli, IEEE TIP 2000; Coifman and Donoho, 1995"
    search_space = {
        "strength": (0.6, 2.5),
        "wavelet": ["haar", "db2", "sym4"],
        "domain": ["image", "sinogram"],
    }

    strength: float = 1.25
    wavelet: Literal["haar", "db2", "sym4", "sym8", "coif1"] = "haar"
    shifts: int = 4

    def __post_init__(self) -> None:
        require_positive(self, "strength", "shifts")

    def denoise_array(
        self, noisy: torch.Tensor, scan: Scan, rng: torch.Generator
    ) -> NDArray[np.floating]:
        from skimage.restoration import denoise_wavelet

        # The margin lets every shift see the true borders, which rolling would join.
        margin, sigma = self.shifts - 1, self.strength * self.noise_level(scan)
        extended = extend(noisy, margin, self.wraps(scan)).cpu().numpy()
        total, (rows, columns) = np.zeros(noisy.shape), noisy.shape
        for top, left in product(range(self.shifts), repeat=2):
            denoised = denoise_wavelet(extended[top:, left:], sigma, self.wavelet)
            total += denoised[margin - top :, margin - left :][:rows, :columns]
        return total / self.shifts**2
