"""Noisier2Noise."""

from dataclasses import dataclass

import torch
from torch import nn

from frequencyct import Scan, training
from frequencyct.denoiser import Domain
from frequencyct.errors import require


def corrected(output: torch.Tensor, z: torch.Tensor, alpha: float) -> torch.Tensor:
    """The clean estimate. f(z) alone still holds the scan's own share of z's noise."""
    return ((1 + alpha**2) * output - z) / alpha**2


@dataclass(frozen=True, kw_only=True)
class Noisier2Noise(training.TrainedDenoiser):
    """Learns to remove noise that it added itself, and then steps on to remove the scan's.

    Attributes:
        depth: The number of DnCNN's layers.
        alpha: The added noise's deviation over the scan's own.
        draws: The noisier copies whose results are averaged. 0 gives the network the scan itself.
    """

    name = "noisier2noise"
    citation = "Moran, Schmidt, Zhong and Coady, Noisier2Noise, CVPR 2020"
    budgets = {
        "smoke": training.BOOSTED_SMOKE,
        "published": {
            "channels": 64,
            "depth": 17,
            "boost": None,
            "residual": False,
            "steps": 250_000,
            "scan_steps": 2000,
            "rate": 0.001,
            "schedule": "late-linear",
            "adam_betas": (0.5, 0.999),
            "crop": 256,
            "batch": 4,
            "pool": 4,
            "reuse": 1,
        },
    }
    search_space = {
        **training.TrainedDenoiser.search_space,
        "domain": ["sinogram", "image"],
        "draws": [0, 4, 10],
    }
    departures = (
        "The added noise is normal, with each ray's variance as estimated from the scan.",
        "No code is published. The network is the DnCNN that matches FrequencyCT's parameter "
        "count.",
        "At fast the network is residual, since the correction doubles any error in copying.",
    )

    domain: Domain = "image"
    channels: int = 16
    depth: int = 6
    boost: float | None = 0.0617
    rate: float = 0.00979
    alpha: float = 1.0
    draws: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        training.require_positive(self, "alpha")
        require(self.depth >= 2, f"depth must be 2 or more, got {self.depth}")
        require(self.draws >= 0, f"draws must be 0 or more, got {self.draws}")

    def network(self) -> nn.Module:
        def convolution(before: int, after: int) -> nn.Conv2d:
            layer = nn.Conv2d(before, after, 3, padding=1, bias=False)
            nn.init.orthogonal_(layer.weight)
            return layer

        width = self.channels
        layers = nn.Sequential(convolution(1, width), nn.ReLU(True))
        for _ in range(self.depth - 2):
            layers += nn.Sequential(convolution(width, width), nn.BatchNorm2d(width), nn.ReLU(True))
        return self.boosted(layers.append(convolution(width, 1)))

    def noisier(self, scan: Scan, rng: torch.Generator) -> torch.Tensor:
        """z: the array with more noise, drawn from the scan's estimated noise model."""
        if self.domain == "sinogram":
            return self.array(scan) + self.alpha * scan.noise.draw_raw(rng)
        return self.array(scan) + scan.fbp(self.alpha * scan.noise.draw(rng))

    def example(self, model: training.Model, scan: Scan, rng: torch.Generator) -> torch.Tensor:
        return torch.stack([self.noisier(scan, rng), self.array(scan)])

    def infer(self, model: training.Model, scan: Scan, rng: torch.Generator) -> torch.Tensor:
        total = torch.zeros_like(y := self.array(scan))
        for _ in range(self.draws or 1):
            z = self.noisier(scan, rng) if self.draws else y
            total += corrected(model.apply(z, scan), z, self.alpha)
        return total / (self.draws or 1)
