"""BM3D, through its authors' package, which is licensed for non-commercial use only."""

from dataclasses import dataclass
from typing import Literal
from unittest import mock

import numpy as np
import torch
from numpy.typing import NDArray

from frequencyct import Declined, Denoiser, Geometry, Scan, Work
from frequencyct.tomography import Window
from frequencyct.training import require_positive

_BLOCK = 8
_TUNED_STRENGTH = {"spectrum": 1.2, "white": 1.7}


@dataclass(frozen=True)
class BM3D(Denoiser):
    """Block matching and 3-D filtering of the image. For non-commercial use only.

    Attributes:
        noise: ``spectrum`` gives it the scan's estimated noise spectrum, ``white`` only its level.
        strength: Multiplies the noise's deviation. None takes the tuned value for ``noise``.
        window: The filter of the FBP that it denoises. ``adaptct`` uses ``sharp``.
    """

    name = "bm3d"
    needs = ("cpu",)
    citation = "Dabov et al., IEEE TIP 2007; Makinen, Azzari and Foi, IEEE TIP 2020"
    search_space = {"strength": (0.7, 2.0), "noise": ["spectrum", "white"]}
    departures = (
        "One spectrum, measured inside the body, stands for noise that varies over the image.",
        "It runs on one thread, because with more its results vary from run to run.",
    )

    noise: Literal["spectrum", "white"] = "spectrum"
    strength: float | None = None
    window: Window = "ramp"

    def __post_init__(self) -> None:
        require_positive(self, "strength")

    def work(self, geometry: Geometry, alone: bool) -> Work:
        return Work(15 * geometry.shape[0] * geometry.shape[1] / 512**2)

    def denoise(self, scan: Scan, rng: torch.Generator) -> NDArray[np.floating]:
        try:
            import bm3d
        except (ImportError, OSError) as error:
            raise Declined(
                f"the bm3d package cannot load here ({type(error).__name__}); it has builds for "
                "x86-64 and Apple silicon, but none for Linux on ARM"
            ) from error
        if min(scan.geometry.shape) <= _BLOCK:
            raise Declined(f"BM3D needs an image of more than {_BLOCK} pixels a side")
        noisy, spectrum = self._noisy(scan)
        image = noisy.double().cpu().numpy()
        # Its block-matching thresholds assume values from 0 to 1.
        low, span = image.min(), np.ptp(image) or 1.0
        scale = (self.strength or _TUNED_STRENGTH[self.noise]) / span
        noise = (
            float(spectrum.mean().sqrt()) * scale
            if self.noise == "white"
            else spectrum.double().cpu().numpy() * image.size * scale**2
        )
        profile = bm3d.BM3DProfile()
        profile.num_threads = 1
        # It picks its thresholds for a spectrum with np.trapz, which NumPy 2.4 removed.
        with mock.patch.object(np, "trapz", np.trapezoid, create=True):
            return np.asarray(bm3d.bm3d((image - low) / span, noise, profile) * span + low)

    def _noisy(self, scan: Scan) -> tuple[torch.Tensor, torch.Tensor]:
        """The image, and its noise's spectrum."""
        if self.window == "ramp":
            return scan.image, scan.noise.spectrum
        if not scan.has_projections:
            raise Declined(f"window={self.window} needs a scan's own sinogram, not an image")
        image = scan.reconstruct(scan.sinogram, window=self.window)
        return image, scan.noise.spectrum_through(self.window)
