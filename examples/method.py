"""A denoiser: frequencyct sweep --plugin method.py method=fbp,median methods.median.size=3,5"""

from dataclasses import dataclass

from scipy import ndimage

from frequencyct import Denoiser


@dataclass(frozen=True)
class Median(Denoiser):
    """A median filter on the sinogram."""

    name = "median"
    size: int = 3

    def denoise(self, scan, rng):
        return scan.reconstruct(ndimage.median_filter(scan.sinogram.cpu().numpy(), self.size))
