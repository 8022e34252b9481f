"""A Gaussian blur."""

from dataclasses import dataclass

import numpy as np
import scipy
import torch
from numpy.typing import NDArray

from frequencyct import Denoiser, Scan
from frequencyct.training import require_positive

_WIDTHS = (0.2, 8.0)  # In pixels.


@dataclass(frozen=True)
class Gaussian(Denoiser):
    """Blurs the image by the width whose error is least, by Stein's estimate from the noise.

    Attributes:
        strength: Multiplies the noise's deviation.
    """

    name = "gaussian"
    needs = ("cpu",)
    control = True
    search_space = {"strength": (0.5, 2.0)}

    strength: float = 0.975

    def __post_init__(self) -> None:
        require_positive(self, "strength")

    def denoise(self, scan: Scan, rng: torch.Generator) -> NDArray[np.floating]:
        image = scan.image.double().cpu().numpy()
        noise = self.strength * scan.noise.draw_image(rng).double().cpu().numpy()

        def risk(width: float) -> float:
            change = scipy.ndimage.gaussian_filter(image, width) - image
            return float(
                np.mean(change**2 + 2 * noise * scipy.ndimage.gaussian_filter(noise, width))
            )

        width = scipy.optimize.minimize_scalar(risk, bounds=_WIDTHS, options={"xatol": 0.005}).x
        scan.log(width=width)
        return np.asarray(scipy.ndimage.gaussian_filter(image, width))
