"""The best that a reconstruction filter alone can do."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage

from frequencyct import Denoiser, Scan
from frequencyct.errors import require
from frequencyct.training import require_positive

_RINGS = 32  # Between 0 and the detector's Nyquist frequency.


@dataclass(frozen=True)
class TunedFBP(Denoiser):
    """FBP with the ramp times a Wiener filter, from the scan's own spectrum and its noise's.

    Attributes:
        strength: Multiplies the noise's deviation.
        sharpen: The blur that it undoes, as a power of sinc(frequency x bin width). 2 is that of
            back-projection's interpolation, and 0 only smooths.
    """

    name = "fbp-tuned"
    control = True
    search_space = {"strength": (0.5, 2.0), "sharpen": (0.0, 5.0)}

    strength: float = 1.13
    sharpen: float = 2.31

    def __post_init__(self) -> None:
        require_positive(self, "strength")
        require(0 <= self.sharpen <= 10, f"sharpen must be from 0 to 10, got {self.sharpen}")

    def window(self, scan: Scan, rng: torch.Generator) -> NDArray[np.float64]:
        """The factor on the ramp, at even steps from 0 to the detector's Nyquist frequency."""
        geometry = scan.geometry
        rows, columns = map(np.fft.fftfreq, geometry.shape, geometry.pixel_mm)
        rings = np.round(np.hypot(rows[:, None], columns) * 2 * geometry.pitch_mm * _RINGS)
        present = np.unique(rings)
        sinograms = scan.sinogram, self.strength * scan.noise.draw(rng)
        powers = (torch.fft.fft2(scan.fbp(p)).abs().square().cpu().numpy() for p in sinograms)
        total, noise = (ndimage.sum_labels(power, rings, present) for power in powers)
        kept = np.where(present > 0, 1 - noise / np.maximum(total, noise + 1e-30), 1)
        steps = np.arange(_RINGS + 1)
        return np.interp(steps, present, kept) / np.sinc(steps / (2 * _RINGS)) ** self.sharpen

    def denoise(self, scan: Scan, rng: torch.Generator) -> torch.Tensor:
        window, bins = self.window(scan, rng), scan.geometry.bins
        for value in window:
            scan.log(window=value)
        factors = np.interp(np.linspace(0, _RINGS, bins + 1), np.arange(_RINGS + 1), window)
        mirrored = torch.cat([scan.sinogram, scan.sinogram.flip(1)], 1)
        spectrum = torch.fft.rfft(mirrored) * scan.sinogram.new_tensor(factors)
        return scan.reconstruct(torch.fft.irfft(spectrum)[:, :bins])
