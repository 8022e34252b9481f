"""Neighbor2Inverse, for ordinary CT."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self

import torch

from frequencyct import Declined, Geometry, Scan, training
from frequencyct.baselines.neighbor2neighbor import draw_pairs, regularised, subsample
from frequencyct.errors import require


@dataclass(frozen=True, kw_only=True)
class Neighbor2Inverse(training.TrainedDenoiser):
    """Splits the data between neighbouring pixels, and learns to map one half's FBP to the other's.

    Attributes:
        subsampling: ``sinogram`` takes its 2x2 cells from two views, and ``projection`` from two
            adjacent slices. A scan alone always uses ``sinogram``.
        gamma: L_reg's weight at the end. It rises from 0 over 100 epochs. 0 leaves L_Nei alone.
        view_step: Only every so many views are used, in training and at inference.
    """

    name = "neighbor2inverse"
    citation = "Thalhammer et al., Neighbor2Inverse, arXiv:2605.01075"
    needs = ("training-stack",)
    budgets = {
        **training.TrainedDenoiser.budgets,
        "published": {
            "channels": 48,
            "depth": 5,
            "boost": None,
            "steps": 20_000,
            "scan_steps": 2000,
            "rate": 0.0005,
            "schedule": "constant",
            "adam_betas": (0.9, 0.999),
            "validation": 0.25,
            "crop": None,
            "batch": 16,
            "pool": 16,
            "reuse": 1,
            "subsampling": "projection",
            "gamma": 2.0,
        },
    }
    search_space = {
        **training.TrainedDenoiser.search_space,
        "subsampling": ["sinogram", "projection"],
        "gamma": [0.0, 2.0],
    }
    departures = (
        "In L_reg each residual meets only its own correction, not those of the whole batch.",
        "At fast, a draw of the halves, and its correction, serves many crops before it is "
        "renewed.",
        "It trains in float32, and validates on a share of the training slices.",
    )
    lack = (
        "no training slice has an adjacent one: give whole volumes, or use "
        "methods.neighbor2inverse.subsampling=sinogram"
    )

    domain: Literal["image"] = "image"
    boost: float | None = 0.681
    rate: float = 0.00514
    subsampling: Literal["sinogram", "projection"] = "sinogram"
    gamma: float = 0.0
    view_step: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        training.require_positive(self, "view_step")
        require(self.gamma >= 0, f"gamma must be 0 or more, got {self.gamma}")

    def alone(self) -> Self:
        return replace(super().alone(), subsampling="sinogram")

    def array(self, scan: Scan) -> torch.Tensor:
        if self.view_step == 1:
            return super().array(scan)
        return scan.fbp(scan.sinogram[:: self.view_step], self._geometry(scan))

    def usable(self, scan: Scan) -> bool:
        return self.subsampling == "sinogram" or scan.stack is not None

    def example(self, model: training.Model, scan: Scan, rng: torch.Generator) -> torch.Tensor:
        """x1 and x2, and for L_reg c1 - c2, by the network as it is now."""
        rows = [scan]
        if self.subsampling == "projection" and scan.stack:
            rows.append(scan.stack.neighbour(rng, reach=1))
        data = torch.stack([row.sinogram[:: self.view_step] for row in rows])
        pairs = draw_pairs(self._planes(data)[:1], rng)
        halves = self.halves(scan, data, pairs)
        if not self.gamma:
            return halves
        denoised = torch.stack([model.apply(self.array(row), row) for row in rows])
        c1, c2 = self.halves(scan, scan.project(denoised, self._geometry(scan)), pairs)
        return torch.cat([halves, (c1 - c2)[None]])

    def halves(self, scan: Scan, data: torch.Tensor, pairs: torch.Tensor) -> torch.Tensor:
        """The half-size FBPs of g1 and g2 of ``data``, (slices, views, bins), in attenuation."""
        split, geometry = subsample(self._planes(data), pairs), self._geometry(scan).binned(2)
        if self.subsampling == "projection":
            return scan.fbp(split[:, :, 0].transpose(0, 1), geometry)
        return scan.fbp(split[0], geometry.subset(slice(0, 2 * split.shape[2], 2)))

    def passes(self) -> float:
        """A whole example has half the slice's side. L_reg needs the whole slice too."""
        return 1 if self.crop else 1 / 4 + 2 / 3 * bool(self.gamma)

    def loss(
        self, network: training.Map, crops: torch.Tensor, done: float, rng: torch.Generator
    ) -> torch.Tensor:
        error = network(crops[:, :1]) - crops[:, 1:2]
        if not self.gamma:
            return error.square().mean()
        return regularised(error, crops[:, 2:], self.gamma * math.floor(100 * done) / 100)

    def _planes(self, data: torch.Tensor) -> torch.Tensor:
        """The batch of 2-D arrays in which the cells lie."""
        return (data.transpose(0, 1) if self.subsampling == "projection" else data)[:, None]

    def _geometry(self, scan: Scan) -> Geometry:
        if scan.geometry.views < 8 * self.view_step:
            raise Declined(
                f"{scan.geometry.views} views are too few for view_step={self.view_step}"
            )
        return scan.geometry.subset(slice(None, None, self.view_step))
