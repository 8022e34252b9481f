"""Sinogram flicking."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import scipy
import torch
from torch.nn.functional import mse_loss

from frequencyct import Declined, Geometry, Scan, Work, training
from frequencyct.baselines.zsn2n import MARGIN, ZSN2N

_DRAWS = 4


def conjugates(geometry: Geometry) -> torch.Tensor:
    """For each ray, the flat index of the nearest one along the same line in the other direction.

    A ray whose conjugate misses the detector gets its own index.
    """
    s, turn = geometry.bin_positions(), 2 * math.pi
    angles = np.array(geometry.angles)
    opposite = angles[:, None] + math.pi - 2 * np.arctan(s * geometry.divergence)
    views = scipy.spatial.KDTree(angles[:, None] % turn % turn, boxsize=turn).query(
        opposite[..., None]
    )[1]
    bins = np.rint((-s - s[0]) / geometry.pitch_mm).astype(int)
    itself = np.arange(opposite.size).reshape(opposite.shape)
    seen = (bins >= 0) & (bins < geometry.bins)
    return torch.from_numpy(np.where(seen, views * geometry.bins + bins, itself))


def flicked(rays: torch.Tensor, others: torch.Tensor, rng: torch.Generator) -> torch.Tensor:
    """Two sinograms. Half the pairs are exchanged in the first, and the rest in the second."""
    itself = torch.arange(rays.numel()).view(rays.shape)
    heads = torch.rand(rays.numel(), generator=rng) < 0.5
    exchanged = heads[torch.minimum(itself, others)]
    picks = torch.stack([others.where(exchanged, itself), itself.where(exchanged, others)])
    return rays.flatten()[picks.to(rays.device)]


@dataclass(frozen=True)
class Flicking(ZSN2N):
    """A full turn measures each line twice. It learns to map one measurement to the other.

    The other options are ZS-N2N's.

    Attributes:
        rounds: Each after the first trains a new network on the last one's result.
    """

    name = "flicking"
    citation = (
        "Shi and Wang, Zero-shot low-dose CT denoising via sinogram flicking, arXiv:2504.07927"
    )
    budgets = {**ZSN2N.budgets, "published": {**ZSN2N.budgets["published"], "rounds": 2}}
    search_space = {"rate": (1e-3, 3e-2), "gain": (3.0, 300.0), "rounds": [1, 2]}
    departures = (
        "No code is published. The network and its training are ZS-N2N's, with a symmetric loss.",
        "The two sinograms of a pair are complementary. Independent ones would share half their "
        "rays, and pull the network halfway to the identity.",
        "In fan beam a conjugate falls between views, and the nearest is taken.",
    )

    domain: Literal["sinogram"] = field(default="sinogram", kw_only=True)
    rounds: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        training.require_positive(self, "rounds")

    def work(self, geometry: Geometry, alone: bool) -> Work:
        work, steps = super().work(geometry, alone), self.rounds * self.steps
        more = 2 * self.batch / work.passes
        return Work(1, work.network, steps, work.shape, 2 * self.batch, more * (work.at_once or 1))

    def denoise_array(self, noisy: torch.Tensor, scan: Scan, rng: torch.Generator) -> torch.Tensor:
        if not self.wraps(scan):
            raise Declined("it needs a full turn without phase contrast, to meet each line twice")
        if not scan.has_projections:
            raise Declined("a re-projected image has the same noise in both directions of a line")
        others = conjugates(scan.geometry)
        for _ in range(self.rounds):
            noisy = self._round(noisy, others, scan, rng)
        return noisy

    def _round(
        self, noisy: torch.Tensor, others: torch.Tensor, scan: Scan, rng: torch.Generator
    ) -> torch.Tensor:
        pairs = [training.extend(flicked(noisy, others, rng), MARGIN, True) for _ in range(_DRAWS)]
        crops = training.Crops(noisy, self.crop, self.steps, self.batch, rng)
        network = training.build(self.network, rng, scan.device)

        def error(pair: torch.Tensor) -> torch.Tensor:
            inputs, targets = (
                both.reshape(-1, 1, *pair.shape[2:]) for both in (pair, pair.flip(1))
            )
            return mse_loss(network(inputs), training.trim(targets, MARGIN))

        def loss(step: int) -> Iterator[torch.Tensor]:
            pair = crops.cut(pairs[step % _DRAWS], step, MARGIN)
            return training.accumulated(error, pair, self.pixels_at_once, MARGIN)

        training.fit(
            network, loss, steps=self.steps, rate=self.rate, schedule=self.schedule, log=scan.log
        )
        return self.apply(network, noisy, scan)
