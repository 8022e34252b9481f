"""Blind2Unblind."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import torch
from torch.nn.functional import conv2d, pad

from frequencyct import Scan, training
from frequencyct.denoiser import Domain
from frequencyct.errors import require


def masks(like: torch.Tensor, period: int) -> torch.Tensor:
    """The lattices that together cover a batch once: (period^2, 1, 1, rows, columns)."""
    rows, columns = (torch.arange(side, device=like.device) % period for side in like.shape[-2:])
    lattices = torch.arange(period**2, device=like.device).view(-1, 1, 1, 1, 1)
    return rows[:, None] * period + columns == lattices


def neighbours_mean(y: torch.Tensor) -> torch.Tensor:
    """The weighted mean of each pixel's eight neighbours, for a batch (batch, 1, rows, columns)."""
    weights = torch.tensor([[[[1, 2, 1], [2, 0, 2], [1, 2, 1]]]]).to(y, non_blocking=True) / 12
    return conv2d(pad(y, (1, 1, 1, 1), "reflect"), weights)


def blind_estimate(
    network: training.Map, y: torch.Tensor, period: int, at_once: bool = True
) -> torch.Tensor:
    """h(y): each pixel as the network gives it while that pixel is replaced by its neighbours."""
    filled, hidden = neighbours_mean(y), masks(y, period)
    copies = torch.where(hidden, filled, y)
    if at_once:
        return (network(copies.flatten(0, 1)).view_as(copies) * hidden).sum(0)
    return (torch.stack([network(copy) for copy in copies]) * hidden).sum(0)


@dataclass(frozen=True, kw_only=True)
class Blind2Unblind(training.TrainedDenoiser):
    """Learns with blind spots, under a loss that lets it then run without them.

    Attributes:
        period: The distance between the pixels that are hidden together.
        beta: The visible term's weight at the start and at the end.
        hold: The share of the steps for which beta keeps its first value.
        output: ``plain`` is f(y), ``blind`` is h(y), and ``mixed`` weighs them as the loss does.
    """

    name = "blind2unblind"
    citation = "Wang, Liu, Li and Han, Blind2Unblind, CVPR 2022"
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
            "crop": 128,
            "batch": 4,
            "pool": 256,
            "reuse": 200,
            "hold": 0.4,
        },
    }
    search_space = {
        **training.TrainedDenoiser.search_space,
        "domain": ["sinogram", "image"],
        "hold": [0.4, 0.8],
    }
    departures = (
        "A hidden pixel at the border is filled from mirrored neighbours, where the source "
        "darkens it with zeros.",
        "The weight decay of 1e-8 is left out.",
    )

    domain: Domain = "sinogram"
    channels: int = 8
    residual: bool = False
    steps: int = 2500
    scan_steps: int = 300
    rate: float = 1e-3  # The loss holds f(y) only loosely, and at a higher rate it can drift away.
    crop: int | None = 24
    period: int = 4
    beta: tuple[float, float] = (2.0, 20.0)
    hold: float = 0.4
    output: Literal["plain", "blind", "mixed"] = "plain"

    def __post_init__(self) -> None:
        super().__post_init__()
        require(2 <= self.period <= 8, f"period must be from 2 to 8, got {self.period}")
        require(min(self.beta) >= 0, f"beta must be 0 or more, got {list(self.beta)}")
        require(0 <= self.hold < 1, f"hold must lie in [0, 1), got {self.hold}")

    def network(self) -> torch.nn.Module:
        scale = 1.0 if self.boost else None
        unet = training.UNet(self.channels, self.depth, transposed=False, slope=0.1, he_scale=scale)
        return self.boosted(unet)

    def passes(self) -> float:
        return self.period**2 + 1 / 3

    def loss(
        self, network: training.Map, crops: torch.Tensor, done: float, rng: torch.Generator
    ) -> torch.Tensor:
        first, last = self.beta
        beta = first + (last - first) * max(done - self.hold, 0) / (1 - self.hold)
        blind = blind_estimate(network, crops, self.period) - crops
        with torch.no_grad():
            visible = network(crops) - crops
        return (blind + beta * visible).square().mean() + blind.square().mean()

    def infer(self, model: training.Model, scan: Scan, rng: torch.Generator) -> torch.Tensor:
        y = self.array(scan)
        if self.output == "plain":
            return model.apply(y, scan)
        h = partial(blind_estimate, model.network, period=self.period, at_once=False)
        blind, beta = model.apply(y, scan, h), self.beta[1]
        return (
            blind if self.output == "blind" else (blind + beta * model.apply(y, scan)) / (1 + beta)
        )
