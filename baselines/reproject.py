"""The control for images as input: what the trip through a sinogram does by itself."""

from dataclasses import dataclass

import torch

from frequencyct import Denoiser, Scan


@dataclass(frozen=True)
class Reproject(Denoiser):
    """Projects the noisy image and reconstructs it, with no denoising. That alone blurs."""

    name = "reproject"
    control = True

    def denoise(self, scan: Scan, rng: torch.Generator) -> torch.Tensor:
        return scan.reconstruct(scan.project(scan.to_mu(scan.image)))
