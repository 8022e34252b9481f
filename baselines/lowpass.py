"""The control for FrequencyCT: keep the band that it anchors, and drop the rest."""

from dataclasses import dataclass

import torch

from frequencyct import Denoiser, Scan
from frequencyct.tomography.spectrum import spectral_radius
from frequencyct.training import require_positive


@dataclass(frozen=True)
class Lowpass(Denoiser):
    """An ideal low-pass filter on the sinogram's 2-D spectrum.

    Attributes:
        radius: The band's edge, with each axis measured in its own Nyquist frequency.
    """

    name = "lowpass"
    control = True
    search_space = {"radius": (0.2, 1.0)}

    radius: float = 0.5

    def __post_init__(self) -> None:
        require_positive(self, "radius")

    def denoise(self, scan: Scan, rng: torch.Generator) -> torch.Tensor:
        p = scan.sinogram
        if not scan.geometry.full_turn:
            p = torch.cat([p, p.flip(0)])  # An FFT would join the last view to the first.
        kept = (spectral_radius(p.shape) <= self.radius).to(p.device)
        filtered = torch.fft.irfft2(torch.fft.rfft2(p) * kept, p.shape)
        return scan.reconstruct(filtered[: scan.geometry.views])
