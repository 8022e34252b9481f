"""SDCNN."""

from dataclasses import dataclass
from itertools import product
from typing import Literal, cast

import torch
from torch import nn
from torch.nn.functional import conv2d, mse_loss, relu

from frequencyct import training
from frequencyct.errors import require

_SOBEL = torch.tensor(
    [
        [[-1.0, -2, -1], [0, 0, 0], [1, 2, 1]],
        [[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]],
        [[-2, -1, 0], [-1, 0, 1], [0, 1, 2]],
        [[0, 1, 2], [-1, 0, 1], [-2, -1, 0]],
    ]
)[:, None]
_MIXES = [(0, 0), (1, 0), *(s for s in product((-1, 0, 1), repeat=2) if s not in ((0, 0), (1, 0)))]
_MAIN, _AUGMENTED, _PRIORS = 1.5, 0.4, 1e-4


def _unit(width: int, outputs: int) -> nn.Sequential:
    first, second = nn.Conv2d(width, width, 1), nn.Conv2d(width, outputs, 3, padding=1)
    return nn.Sequential(first, nn.LeakyReLU(0.01, True), second, nn.LeakyReLU(0.01, True))


def _plain(*widths: int) -> nn.Sequential:
    layers = (nn.Conv2d(widths[k], width, 3, padding=1) for k, width in enumerate(widths[1:]))
    return nn.Sequential(*(module for layer in layers for module in (layer, nn.ReLU(True))))


class Noises(nn.Module):
    """Parts y - c into w, which depends on the signal c, and b, which does not."""

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.trunk = _plain(1, *[width] * (depth + 3))
        self.heads = nn.ModuleList(
            _plain(*[width] * (1 + (depth + 1) // 2)).append(nn.Conv2d(width, 1, 1)) for _ in "wb"
        )
        for name, values in self.named_parameters():
            nn.init.zeros_(values) if name.endswith("bias") else nn.init.xavier_uniform_(values)
        few = max(width // 16, 1)
        self.channels = nn.Sequential(
            nn.Linear(width, few, bias=False), nn.ReLU(), nn.Linear(few, width, bias=False)
        )
        self.places = nn.Conv2d(2, 1, 7, padding=3, bias=False)

    def forward(self, rest: torch.Tensor, clean: torch.Tensor) -> torch.Tensor:
        """w and b, as two channels of mean 0."""
        both = torch.cat([rest, clean]).contiguous(memory_format=torch.channels_last)
        noise, signal = self.trunk(both).chunk(2)
        gate = (self.channels(signal.mean((2, 3))) + self.channels(signal.amax((2, 3)))).sigmoid()
        gated = gate[..., None, None] * noise
        where = self.places(torch.stack([gated.mean(1), gated.amax(1)], 1)).sigmoid()
        parts = torch.cat([self.heads[0](where * noise), self.heads[1](noise)], 1)
        return parts - parts.mean((2, 3), keepdim=True)


class Network(nn.Module):
    """Called, it gives c. Only training needs its ``noises``."""

    sobel: torch.Tensor

    def __init__(self, width: int, depth: int, boosted: bool) -> None:
        super().__init__()
        self.noises = Noises(width, depth)
        self.register_buffer("sobel", _SOBEL.repeat(width // 4, 1, 1, 1))
        self.gains = nn.Parameter(torch.ones(width))
        self.biases = nn.Parameter(torch.zeros(width))
        self.first = nn.Conv2d(1, width, 1)
        self.edges, self.main = (
            nn.ModuleList(_unit(width, width) for _ in range(depth)) for _ in range(2)
        )
        self.last = _unit(width, 1)[: 3 if boosted else 4]

    def forward(self, y: torch.Tensor) -> torch.Tensor:
        y = training.pad_to_multiple(y, 1)
        edge = conv2d(y, self.sobel * self.gains.view(-1, 1, 1, 1), self.biases, padding=1)
        main = relu(self.first(y))
        for edge_unit, main_unit in zip(self.edges, self.main, strict=True):
            edge, main = edge_unit(edge), main_unit(main + edge)
        clean: torch.Tensor = self.last(main + edge)
        return clean


def split(network: training.Boosted, y: torch.Tensor) -> torch.Tensor:
    """F: c, w and b, as three channels."""
    clean, gain = network(y), network.gain or 1
    noises = cast(Network, network.network).noises(gain * (y - clean), clean)
    return torch.cat([clean, noises / gain], 1)


@dataclass(frozen=True, kw_only=True)
class SDCNN(training.TrainedDenoiser):
    """Parts an image into signal and two noises, such that any new mix of them parts the same way.

    Attributes:
        depth: The units in each branch. The noise trunk has three more layers.
    """

    name = "sdcnn"
    citation = "Liu, Shu, Chi et al., SDCNN, IEEE TIM 2025"
    budgets = {
        "smoke": {**training.BOOSTED_SMOKE, "steps": 2, "scan_steps": 2},
        "published": {
            "channels": 64,
            "depth": 7,
            "boost": None,
            "steps": 65_000,
            "scan_steps": 2000,
            "rate": 0.0001,
            "schedule": "constant",
            "adam_betas": (0.9, 0.999),
            "crop": 128,
            "batch": 2,
            "pool": 256,
        },
    }
    departures = (
        "The clean image is not floored at 0, which would raise the mean of air.",
        "It uses plain Adam at a constant rate. The source's AMSGrad, weight decay of 1e-9 and "
        "decay of 1% every ten epochs are left out.",
        "At fast the clean image starts as a 3x3 blur.",
    )

    domain: Literal["image"] = "image"
    channels: int = 8
    depth: int = 2
    residual: Literal[False] = False
    steps: int = 600
    scan_steps: int = 150
    boost: float | None = 0.0575
    rate: float = 0.000569
    batch: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.channels % 4 == 0, f"channels must be a multiple of 4, got {self.channels}")

    def network(self) -> nn.Module:
        return self.boosted(Network(self.channels, self.depth, bool(self.boost)))

    def headroom(self) -> float:
        """The source divides by 4096 HU, and its priors depend on that scale."""
        return 3.5

    def passes(self) -> float:
        return 11 * 3  # The noises take twice as long as the clean image.

    def loss(
        self, network: training.Map, crops: torch.Tensor, done: float, rng: torch.Generator
    ) -> torch.Tensor:
        assert isinstance(network, training.Boosted)
        y = training.reoriented(crops, rng)
        parts = split(network, y)
        clean, w, b = parts.chunk(3, 1)
        mixes = torch.tensor([(1, s, t) for s, t in _MIXES] + [(0, 0, 1)]).to(y, non_blocking=True)
        wanted = mixes[:, None, :, None, None] * parts
        found = split(network, wanted.sum(2, keepdim=True).flatten(0, 1)).view_as(wanted)
        errors = (found - wanted).square().mean((1, 3, 4))
        main = mse_loss(clean + w + b, y) + errors[:2].sum() + errors[-1, ::2].sum()
        slopes = conv2d(clean, _SOBEL[:2].to(y.device, non_blocking=True)).abs()
        smooth = (slopes * torch.exp(-slopes)).sum(1).mean()
        apart = relu(1 - (clean - parts[:, 1:]).norm(dim=3)).square().mean((0, 2)).sum()
        return _MAIN * main + _AUGMENTED * errors[2:-1].sum() + _PRIORS * (smooth + apart)
