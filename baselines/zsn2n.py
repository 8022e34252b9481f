"""Zero-Shot Noise2Noise."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import torch
from torch import nn
from torch.nn.functional import conv2d, leaky_relu, mse_loss

from frequencyct import ArrayDenoiser, Geometry, Scan, Work, training
from frequencyct.errors import require

MARGIN = 2


def diagonal_pair(x: torch.Tensor) -> torch.Tensor:
    """D1 x, then D2 x, along the batch axis: the means of the two diagonals of each 2x2 cell."""
    rising = x[..., 0::2, 1::2] + x[..., 1::2, 0::2]
    falling = x[..., 0::2, 0::2] + x[..., 1::2, 1::2]
    return torch.cat([rising, falling]) / 2


def pair_loss(network: nn.Module, crops: torch.Tensor) -> torch.Tensor:
    """The residual and the consistency loss, on crops with twice the network's margin.

    Inputs come from the first channel, and targets from the last.
    """
    x, halves = crops[:, :1], diagonal_pair(crops)
    denoised = network(halves[:, :1])
    others = training.trim(halves[:, -1:].roll(len(x), 0), MARGIN)
    full_size = network(training.trim(x, MARGIN))
    return mse_loss(denoised, others) + mse_loss(denoised, diagonal_pair(full_size))


class Network(nn.Module):
    """f(y) = y - g(y), with g a 3x3, a 3x3 and a 1x1 layer.

    A sinogram's noise is about a thousandth of its range, too little for Adam to find in a short
    run. So the first layer's response to local differences is multiplied by ``gain``, g is divided
    by it, and g starts at 0. The network can express the same functions whatever the gain.

    With no gain and not ``residual``, f is g itself.
    """

    def __init__(self, channels: int, gain: float | None, residual: bool = True) -> None:
        super().__init__()
        self.gain, self.residual = gain or 1.0, residual or bool(gain)
        self.first = nn.Conv2d(1, channels, 3)
        self.second = nn.Conv2d(channels, channels, 3)
        self.last = nn.Conv2d(channels, 1, 1)
        if gain:
            training.start_at_zero(self.last)

    def forward(self, y: torch.Tensor) -> torch.Tensor:
        weight = self.first.weight.mean((2, 3), keepdim=True).lerp(self.first.weight, self.gain)
        features = conv2d(y, weight, self.first.bias).contiguous(memory_format=torch.channels_last)
        features = leaky_relu(self.second(leaky_relu(features, 0.2, True)), 0.2, True)
        noise: torch.Tensor = self.last(features) / self.gain
        return training.trim(y, MARGIN) - noise if self.residual else noise


@dataclass(frozen=True)
class ZSN2N(ArrayDenoiser):
    """Learns to map one half-size copy of the array to another, whose noise is independent.

    Attributes:
        channels: The network's width.
        gain: How much local differences are amplified for the `Network`. None is the source's
            parameterisation and initial weights.
        steps: The number of Adam steps.
        rate: The learning rate.
        schedule: How the learning rate changes over the steps.
        crop: The side of the ``batch`` crops of each step, or None for the whole array.
        pixels_at_once: A step with more samples than this is taken in bands of rows, whose
            gradients are accumulated. That changes only the rounding.
    """

    name = "zsn2n"
    citation = "Mansour and Heckel, Zero-Shot Noise2Noise, CVPR 2023"
    budgets = {
        "published": {
            "channels": 48,
            "gain": None,
            "steps": 2000,
            "rate": 1e-3,
            "schedule": "halve-late",
            "crop": None,
            "batch": 1,
        },
        "smoke": {"steps": 10},
    }
    search_space = {"domain": ["sinogram", "image"], "rate": (1e-3, 3e-2), "gain": (3.0, 300.0)}
    departures: ClassVar[tuple[str, ...]] = (
        "Borders repeat the edge, or wrap along the views of a full turn, where the source pads "
        "with zeros.",
        "At fast, the first and last layers are rescaled so that a short run converges.",
    )

    channels: int = 24
    gain: float | None = 30.0
    steps: int = 800
    rate: float = 1e-2
    schedule: training.Schedule = "cosine"
    crop: int | None = 32
    batch: int = 4
    pixels_at_once: int = 2**23

    def __post_init__(self) -> None:
        training.require_positive(
            self, "channels", "gain", "steps", "rate", "batch", "pixels_at_once"
        )
        require(self.crop is None or self.crop >= 2, f"crop must be 2 or more, got {self.crop}")

    def network(self, residual: bool = True) -> Network:
        return Network(self.channels, self.gain, residual)

    def work(self, geometry: Geometry, alone: bool) -> Work:
        shape = training.crop_shape(self.shape(geometry), self.crop, 2 * MARGIN)
        at_once = min(self.batch, self.pixels_at_once / (shape[0] * shape[1]))
        return Work(0.3, self.network(), self.steps, shape, 1.5 * self.batch, 1.5 * at_once)

    def train(
        self, arrays: torch.Tensor, scan: Scan, rng: torch.Generator, residual: bool = True
    ) -> Network:
        """A new network, fitted with inputs from the first array and targets from the last."""
        extended = training.extend(arrays, 2 * MARGIN, self.wraps(scan))
        crops = training.Crops(arrays[0], self.crop, self.steps, self.batch, rng, align=2)
        network = training.build(lambda: self.network(residual), rng, scan.device)
        training.fit(
            network,
            lambda step: training.accumulated(
                partial(pair_loss, network),
                crops.cut(extended, step, 2 * MARGIN),
                self.pixels_at_once,
                2 * MARGIN,
            ),
            steps=self.steps,
            rate=self.rate,
            schedule=self.schedule,
            replay=bool(self.crop),
            log=scan.log,
        )
        return network

    def apply(self, network: Network, array: torch.Tensor, scan: Scan) -> torch.Tensor:
        """The trained network's output for a whole 2-D array in [0, 1]."""
        return training.apply_to_array(network, array, MARGIN, self.wraps(scan)).clamp(0, 1)

    def denoise_array(self, noisy: torch.Tensor, scan: Scan, rng: torch.Generator) -> torch.Tensor:
        return self.apply(self.train(noisy[None], scan, rng), noisy, scan)
