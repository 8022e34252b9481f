"""The noise of a reconstructed image, read off that image: its kernel, and where it streaks."""

import numpy as np
import torch

from frequencyct import Geometry, Scan, tomography
from frequencyct.tomography.noise_estimation import FlatPatches

_EXPONENT = 0.7  # A bow-tie filter and a modulated tube current keep it below 1.
_DEEPEST = 8.0  # The line integral past which a scanner's own filters hold the noise down.
_VIEWS, _BINS_A_PIXEL = 600, 1.4
_DRAWS = 2


class ImageNoise:
    """Rays whose variance is exp(0.7 p), back-projected, and then filtered.

    p comes from projecting the image. The filter gives that noise the image's own spectrum in the
    image's flattest patches, so it stands for the unknown kernel and dose.
    """

    def __init__(self, scan: Scan) -> None:
        image, (rows, columns) = scan.to_mu(scan.image), scan.geometry.shape
        self._geometry = Geometry.covering(
            (rows, columns),
            scan.geometry.pixel_mm,
            beam="parallel",
            arc_degrees=180,
            views=_VIEWS,
            bins=round(_BINS_A_PIXEL * np.hypot(rows, columns)),
        )
        flat = FlatPatches(image.cpu().numpy(), scan.noise.body)
        depth = tomography.project(image.clamp(min=0), self._geometry).clamp(max=_DEEPEST)
        self._deviation = (_EXPONENT * depth / 2).exp()
        rng = torch.Generator().manual_seed(0)
        model = np.mean([flat.power(self._unfiltered(rng).cpu().numpy()) for _ in range(_DRAWS)], 0)
        self._filter = image.new_tensor(
            flat.resized(flat.power(image.cpu().numpy()) / model)
        ).sqrt()

    def draw(self, rng: torch.Generator) -> torch.Tensor:
        """New noise for the image, in attenuation per mm."""
        noise: torch.Tensor = torch.fft.ifft2(torch.fft.fft2(self._unfiltered(rng)) * self._filter)
        return noise.real

    def _unfiltered(self, rng: torch.Generator) -> torch.Tensor:
        white = torch.randn(self._deviation.shape, generator=rng).to(self._deviation.device)
        return tomography.fbp(white * self._deviation, self._geometry, "hann")
