"""No denoising."""

from dataclasses import dataclass

import torch

from frequencyct import Denoiser, Scan
from frequencyct.errors import require
from frequencyct.tomography import Window


@dataclass(frozen=True)
class FBP(Denoiser):
    """Filtered back-projection: with the default ramp, the noisy image itself.

    Attributes:
        window: Multiplies the ramp.
        cutoff: Where the window ends, as a fraction of the detector's Nyquist frequency.
        view_step: Only every so many views are used.
    """

    name = "fbp"
    control = True
    citation = "Kak and Slaney, Principles of Computerized Tomographic Imaging, 1988"

    window: Window = "ramp"
    cutoff: float = 1.0
    view_step: int = 1

    def __post_init__(self) -> None:
        require(0 < self.cutoff <= 1, f"cutoff must be above 0 and at most 1, got {self.cutoff}")
        require(self.view_step >= 1, f"view_step must be 1 or more, got {self.view_step}")

    def denoise(self, scan: Scan, rng: torch.Generator) -> torch.Tensor:
        scan = scan.sparse(self.view_step)
        if self.window == "ramp" and self.cutoff == 1:
            return scan.image
        return scan.reconstruct(scan.sinogram, window=self.window, cutoff=self.cutoff)
