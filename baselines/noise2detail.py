"""Noise2Detail."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import torch

from frequencyct import Geometry, Scan, Work
from frequencyct.baselines.zsn2n import ZSN2N


def interleaved(h: Callable[[torch.Tensor], torch.Tensor], y: torch.Tensor, k: int) -> torch.Tensor:
    """Apply h to each of the k^2 arrays of every k-th sample, and put them back together."""
    result = torch.empty_like(y)
    for row, column in product(*(range(min(k, side)) for side in y.shape)):
        result[row::k, column::k] = h(y[row::k, column::k])
    return result


def blend(h: Callable[[torch.Tensor], torch.Tensor], y: torch.Tensor) -> torch.Tensor:
    """The second stage. Taking samples apart breaks up what noise their neighbours share."""
    return (h(y) + h(interleaved(h, y, 2)) + h(interleaved(h, y, 4))) / 3


@dataclass(frozen=True)
class Noise2Detail(ZSN2N):
    """ZS-N2N, a smoother blend of its results, then a second network that restores detail.

    Its options are ZS-N2N's, and hold for each of the two networks.
    """

    name = "noise2detail"
    citation = "Chobola, Schnabel and Peng, Noise2Detail, MICCAI 2025"
    budgets = {
        **ZSN2N.budgets,
        "published": {**ZSN2N.budgets["published"], "schedule": "halve-midway"},
    }

    gain: float | None = 4.55
    rate: float = 0.00631

    def work(self, geometry: Geometry, alone: bool) -> Work:
        return super().work(geometry, alone)._replace(steps=2 * self.steps)

    def denoise_array(self, noisy: torch.Tensor, scan: Scan, rng: torch.Generator) -> torch.Tensor:
        first = self.train(noisy[None], scan, rng)
        smooth = blend(lambda array: self.apply(first, array, scan), noisy)
        second = self.train(torch.stack([smooth, noisy]), scan, rng, residual=False)
        return self.apply(second, smooth, scan)
