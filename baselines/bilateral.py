"""The bilateral filter.

scikit-image's is not used: in 0.26 its table of spatial weights is one sample wider than its
window, so the weights fall on the wrong pixels and the image shifts.
"""

import math
from dataclasses import dataclass, field
from itertools import product

import torch

from frequencyct import ArrayDenoiser, Scan, training
from frequencyct.denoiser import Domain
from frequencyct.errors import require


@dataclass(frozen=True)
class Bilateral(ArrayDenoiser):
    """Averages the pixels that are both near and alike.

    Attributes:
        strength: The deviation of the weights in value, over the noise's.
        width: Their deviation in space, in samples.
    """

    name = "bilateral"
    control = True
    citation = "Tomasi and Manduchi, ICCV 1998"
    search_space = {"strength": (0.7, 6.0), "width": (0.6, 3.0), "domain": ["image", "sinogram"]}

    domain: Domain = field(default="image", kw_only=True)
    strength: float = 2.39
    width: float = 1.27

    def __post_init__(self) -> None:
        training.require_positive(self, "strength")
        require(0 < self.width <= 10, f"width must be above 0 and at most 10, got {self.width}")

    def denoise_array(self, noisy: torch.Tensor, scan: Scan, rng: torch.Generator) -> torch.Tensor:
        radius, spread = math.ceil(2.5 * self.width), self.strength * self.noise_level(scan)
        extended, (rows, columns) = training.extend(noisy, radius, self.wraps(scan)), noisy.shape
        change, total = torch.zeros_like(noisy), torch.zeros_like(noisy)
        for top, left in product(range(2 * radius + 1), repeat=2):
            gap = extended[top : top + rows, left : left + columns] - noisy
            distance = math.hypot(top - radius, left - radius) / self.width
            weight = (gap / spread).square_().add_(distance**2).clamp_(max=100).mul_(-0.5).exp_()
            change.addcmul_(weight, gap)
            total += weight
        return noisy + change / total
