"""Neighbor2Neighbor."""

import math
from dataclasses import dataclass

import torch
from torch.nn.functional import pixel_unshuffle

from frequencyct import training
from frequencyct.denoiser import Domain
from frequencyct.errors import require


def draw_pairs(like: torch.Tensor, rng: torch.Generator) -> torch.Tensor:
    """For each 2x2 cell of a batch, two of its pixels (0 to 3, by rows) that share an edge."""
    batch, _, rows, columns = like.shape
    pair = torch.randint(8, (batch, 1, rows // 2, columns // 2), generator=rng)
    pair = pair.to(like.device, non_blocking=True)
    first = pair // 2
    return torch.cat([first, first ^ (1 + pair % 2)], 1)


def subsample(x: torch.Tensor, pairs: torch.Tensor) -> torch.Tensor:
    """g1 x and g2 x, as two channels. One draw may serve the whole batch."""
    cells = pixel_unshuffle(x[..., : 2 * pairs.shape[2], : 2 * pairs.shape[3]], 2)
    return cells.gather(1, pairs.expand(len(x), -1, -1, -1))


def regularised(error: torch.Tensor, gap: torch.Tensor, weight: float) -> torch.Tensor:
    """The squared error, and the squared error less the ``gap`` in the pair's own signal."""
    return error.square().mean() + weight * (error - gap).square().mean()


@dataclass(frozen=True, kw_only=True)
class Neighbor2Neighbor(training.TrainedDenoiser):
    """Learns to map one random pixel of each 2x2 cell to its neighbour.

    Attributes:
        gamma: The regulariser's weight at the end. It rises from 0 over 100 epochs.
    """

    name = "neighbor2neighbor"
    citation = "Huang, Li, Jia, Lu and Liu, Neighbor2Neighbor, CVPR 2021"
    budgets = {
        "smoke": training.BOOSTED_SMOKE,
        "published": {
            "channels": 48,
            "depth": 5,
            "boost": None,
            "steps": 1_108_200,
            "scan_steps": 2000,
            "rate": 0.0003,
            "schedule": "halve-fifths",
            "adam_betas": (0.9, 0.999),
            "crop": 256,
            "batch": 4,
            "pool": 256,
            "reuse": 200,
        },
    }
    search_space = {**training.TrainedDenoiser.search_space, "domain": ["sinogram", "image"]}
    departures = ("A scan keeps its noise, where the source draws new noise at each visit.",)

    domain: Domain = "sinogram"
    boost: float | None = 0.416
    residual: bool = False
    steps: int = 3500
    rate: float = 0.00313
    crop: int | None = 48
    gamma: float = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.gamma >= 0, f"gamma must be 0 or more, got {self.gamma}")

    def passes(self) -> float:
        return 1 / 4 + 1 / 3

    def loss(
        self, network: training.Map, crops: torch.Tensor, done: float, rng: torch.Generator
    ) -> torch.Tensor:
        pairs = draw_pairs(crops, rng)
        first, second = subsample(crops, pairs).chunk(2, 1)
        with torch.no_grad():
            gap = -subsample(network(crops), pairs).diff(dim=1)
        epoch = math.floor(100 * done) + 1
        return regularised(network(first) - second, gap, self.gamma * epoch / 100)
