"""Neighbor2Inverse, on ordinary CT and on phase contrast."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, Self, cast

import torch
from torch.nn.functional import mse_loss

from frequencyct import Geometry, Scan, Work, training
from frequencyct.baselines.neighbor2neighbor import draw_pairs, regularised, subsample
from frequencyct.errors import require
from frequencyct.stacks import PhaseStack
from frequencyct.tomography import project

Subsampling = Literal["sinogram", "projection"]

_WHOLE = 4  # Steps on crops that a step on a whole slice replaces.


class Halves:
    """Two half-size scans, from one draw of the paper's subsamplers g1 and g2.

    All images are in attenuation per mm.

    Args:
        scans: The scan, and for projection subsampling an adjacent one.

    Attributes:
        images: The two half-size reconstructions, x1 and x2.
        data: The row of g2 p that x2 comes from, as the detector gave it.
        measure: P A, from a half-size image to the like of ``data``.
    """

    def __init__(self, scans: Sequence[Scan], subsampling: Subsampling, rng: torch.Generator):
        self._scans, self._by_rows = scans, subsampling == "projection"
        stack, row = self._projections()
        self._geometry = scans[0].geometry.binned(2)
        if self._by_rows:
            row = min(row, stack.shape[1] - 2 - stack.shape[1] % 2) // 2
        else:
            self._geometry = self._geometry.subset(slice(0, len(stack) // 2 * 2, 2))
        self._row, self._pairs = row, draw_pairs(self._planes(stack)[:1], rng)
        split = self._split(stack, self._pairs)
        self.data = split[1, :, row].clone()
        self.images = scans[0].fbp(self._line_integrals(split)[:, :, row], self._geometry)
        self.measure = self._forward_model()

    @staticmethod
    def has_two_rows(scan: Scan) -> bool:
        """Whether the scan allows projection subsampling."""
        return scan.adjacent is not None

    def full_size(self) -> torch.Tensor:
        """The slices that the halves' row lies between, or for sinograms the scan's own."""
        return torch.stack([row.to_mu(row.image) for row in self._scans])

    def of_slices(self, slices: torch.Tensor) -> torch.Tensor:
        """R g A of slices like `full_size`, by the same draw."""
        scan, row = self._scans[0], self._row
        pairs = self._pairs[:, :, row : row + 1] if self._by_rows else self._pairs
        split = self._split(scan.project(slices).transpose(0, 1), pairs)
        return scan.fbp(split[:, :, 0], self._geometry)

    def _projections(self) -> tuple[torch.Tensor, int]:
        """The data (views, rows, bins), and the scan's row in them."""
        return torch.stack([scan.sinogram for scan in self._scans], 1), 0

    def _line_integrals(self, split: torch.Tensor) -> torch.Tensor:
        return split

    def _forward_model(self) -> training.Map:
        return partial(project, geometry=self._geometry)

    def _planes(self, stack: torch.Tensor) -> torch.Tensor:
        """The batch of 2-D arrays in which the cells lie."""
        return (stack if self._by_rows else stack.transpose(0, 1))[:, None]

    def _split(self, stack: torch.Tensor, pairs: torch.Tensor) -> torch.Tensor:
        """(views, rows, bins) to (2, views, rows, bins), with two of those axes halved."""
        split = subsample(self._planes(stack), pairs)
        return split.transpose(0, 1) if self._by_rows else split.permute(1, 2, 0, 3)


class PhaseHalves(Halves):
    """The halves of one phase-contrast scan. Its intensities are split before retrieval."""

    @staticmethod
    def has_two_rows(scan: Scan) -> bool:
        """Whether the scan's projections have more than one row."""
        return scan.given.shape[1] > 1

    def full_size(self) -> torch.Tensor:
        """The retrieved slices that the halves' row lies between, or the scan's own."""
        if not self._by_rows:
            return super().full_size()
        rows = self._stack.retrieve(self._stack.intensities)[:, 2 * self._row : 2 * self._row + 2]
        return self._scans[0].fbp(rows.transpose(0, 1))

    @property
    def _stack(self) -> PhaseStack:
        return cast(PhaseStack, self._scans[0].stack)

    def _projections(self) -> tuple[torch.Tensor, int]:
        return self._stack.intensities, self._stack.own

    def _line_integrals(self, split: torch.Tensor) -> torch.Tensor:
        return self._stack.retrieve(split, (1 + self._by_rows, 2))

    def _forward_model(self) -> training.Map:
        # It is kept with each example, so it must not hold on to the intensities.
        bare = replace(self._stack, intensities=self.data.new_empty(0))
        projected = super()._forward_model()
        return lambda image: bare.propagate(projected(image)[:, None], (2, 2))[:, 0]


def halves_for(scan: Scan) -> type[Halves]:
    """The class that splits this scan."""
    return PhaseHalves if scan.phase else Halves


@dataclass(frozen=True, kw_only=True)
class Neighbor2Inverse(training.TrainedDenoiser):
    """Splits the data between neighbouring pixels, and learns to map one half's FBP to the other's.

    Attributes:
        subsampling: ``sinogram`` takes its 2x2 cells from two views, and ``projection`` from two
            adjacent slices or rows. A scan alone always uses ``sinogram``.
        gamma: L_reg's weight at the end. It rises from 0 over 100 epochs. 0 leaves L_Nei alone.
        fidelity: A term on the data, in L_reg's place. It needs whole slices, so with a ``crop``
            there are a quarter as many steps, each on one slice.
        weight: That term's weight. At 1 it equals L_Nei before any denoising.
        view_step: Only every so many views are used, in training and at inference.
    """

    name = "neighbor2inverse"
    citation = "Thalhammer et al., Neighbor2Inverse, arXiv:2605.01075"
    needs = ("training-stack",)
    budgets = {
        "smoke": training.BOOSTED_SMOKE,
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
            "pixels_at_once": 2**21,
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
        "Retrieval, propagation and FBP are in physical units, with the halves' true pixel size.",
        "L_origSino compares with g2 p, as the paper says, and not with the input's own data.",
        "A fidelity term's weight is relative to L_Nei, since the paper's hold only in its units.",
        "Retrieval gets every row within its reach, where the paper gives it 14.",
    )
    lack = (
        "no training slice has an adjacent one: give whole volumes, or use "
        "methods.neighbor2inverse.subsampling=sinogram"
    )

    domain: Literal["image"] = "image"
    boost: float | None = 0.681
    rate: float = 0.00514
    subsampling: Subsampling = "sinogram"
    gamma: float = 0.0
    fidelity: Literal["origSino", "virtSino"] | None = None
    weight: float = 1.0
    view_step: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        training.require_positive(self, "view_step")
        require(self.gamma >= 0, f"gamma must be 0 or more, got {self.gamma}")
        require(self.weight >= 0, f"weight must be 0 or more, got {self.weight}")

    def alone(self) -> Self:
        return replace(super().alone(), subsampling="sinogram")

    def array(self, scan: Scan) -> torch.Tensor:
        return super().array(scan.sparse(self.view_step))

    def usable(self, scan: Scan) -> bool:
        return self.subsampling == "sinogram" or halves_for(scan).has_two_rows(scan)

    def fit(self, scans: Sequence[Scan], rng: torch.Generator) -> training.Model:
        return training.TrainedDenoiser.fit(self._sized(), scans, rng)

    def work(self, geometry: Geometry, alone: bool) -> Work:
        work = training.TrainedDenoiser.work(self._sized(), geometry, alone)
        if not self._sized().crop:  # An example has half the slice's side.
            half = work.shape[0] // 2, work.shape[1] // 2
            work = work._replace(at_once=(1 if self.fidelity else self.batch_at_once(half)) / 4)
        return work._replace(seconds=10) if self.gamma or self.fidelity else work

    def example(self, model: training.Model, scan: Scan, rng: torch.Generator) -> training.Example:
        """x1 and x2, and for L_reg c1 - c2, by the network as it is now."""
        halves = halves_for(scan)(self._rows(scan, rng), self.subsampling, rng)
        if self.fidelity:
            return self._with_fidelity(halves, model.unit)
        if not self.gamma:
            return halves.images
        denoised = [model.apply(image, scan) for image in halves.full_size()]
        c1, c2 = halves.of_slices(torch.stack(denoised))
        return torch.cat([halves.images, (c1 - c2)[None]])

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

    def _with_fidelity(self, halves: Halves, unit: float) -> training.WholeLoss:
        x1, x2 = halves.images
        measure = halves.measure
        target = halves.data if self.fidelity == "origSino" else measure(x2)
        weight = self.weight * mse_loss(x1, x2) / (mse_loss(measure(x1), target) + 1e-30)

        def loss(network: training.Map) -> torch.Tensor:
            denoised = network(x1[None, None] / unit)[0, 0] * unit
            return (mse_loss(denoised, x2) + weight * mse_loss(measure(denoised), target)) / unit**2

        return loss

    def _sized(self) -> Self:
        if not (self.fidelity and self.crop):
            return self
        steps, reuse = max(self.steps // _WHOLE, 1), math.ceil(self.reuse / (_WHOLE * self.batch))
        return replace(self, crop=None, batch=1, steps=steps, reuse=reuse)

    def _rows(self, scan: Scan, rng: torch.Generator) -> list[Scan]:
        rows = [scan]
        if self.subsampling == "projection" and scan.adjacent:
            rows.append(scan.adjacent.neighbour(rng, reach=1))
        return [row.sparse(self.view_step) for row in rows]
