"""Filter2Noise."""

import math
from dataclasses import dataclass, field
from functools import cache
from itertools import combinations

import torch
from torch import nn
from torch.nn.functional import (
    conv2d,
    l1_loss,
    pad,
    pixel_shuffle,
    pixel_unshuffle,
    scaled_dot_product_attention,
    softplus,
)

from frequencyct import ArrayDenoiser, Geometry, Scan, Work, training
from frequencyct.baselines.zsn2n import diagonal_pair
from frequencyct.denoiser import Domain
from frequencyct.errors import require

PATCH, WIDEST = 8, 6.0

_FEATURES = 8
_PAIRS = torch.tensor(list(combinations(range(4), 2)))


def local_shuffle(x: torch.Tensor) -> torch.Tensor:
    """E: in each 2x2 cell of a batch, exchange the two pixels that are closest in value."""
    cells, pairs = pixel_unshuffle(x, 2), _PAIRS.to(x.device, non_blocking=True)
    closest = (cells[:, pairs[:, 0]] - cells[:, pairs[:, 1]]).abs().argmin(1)
    chosen = pairs[closest].permute(0, 3, 1, 2)
    return pixel_shuffle(cells.scatter(1, chosen, cells.gather(1, chosen.flip(1))), 2)


@cache
@torch.inference_mode(False)
def edge_kernel() -> torch.Tensor:
    """K: the 7x7 Gaussian of sigma 9 less that of sigma 10."""
    squares = (torch.arange(7.0, dtype=torch.float64) - 3) ** 2
    wide, wider = (torch.exp(-(squares[:, None] + squares) / (2 * s**2)) for s in (9, 10))
    return (wide / wide.sum() - wider / wider.sum()).float()[None, None]


class Attention(nn.Module):
    """Self-attention with one head, among the patches of an image."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.maps = nn.Linear(inputs, 3 * _FEATURES)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return scaled_dot_product_attention(*self.maps(tokens)[:, None].chunk(3, -1))[:, 0]


class Bilateral(nn.Module):
    """A bilateral filter whose three widths are predicted for each 8x8 patch.

    Args:
        tile: Patches attend only to those of their square of this side. None is the whole array.
        widest: The largest spatial width, in pixels.
        unit: What the width in value is counted in.
    """

    def __init__(self, tile: int | None, widest: float, unit: float) -> None:
        super().__init__()
        self.tile, self.widest, self.unit = tile, widest, unit
        self.predictor = nn.Sequential(
            Attention(PATCH**2),
            Attention(_FEATURES),
            nn.LayerNorm(_FEATURES),
            nn.Linear(_FEATURES, 3),
        )

    def widths(self, y: torch.Tensor) -> torch.Tensor:
        """Each patch's widths: across and down in pixels, and in value.

        The shape is (3, batch, patches down, 1, patches across, 1).
        """
        batch, _, rows, columns = y.shape
        down, across = (min(self.tile or side, side) // PATCH for side in (rows, columns))
        patches = pixel_unshuffle(y, PATCH)
        tiles = patches.reshape(batch, PATCH**2, -1, down, patches.shape[3] // across, across)
        tokens = tiles.permute(0, 2, 4, 3, 5, 1)
        found = self.predictor(tokens.reshape(-1, down * across, PATCH**2))
        found = found.view(*tokens.shape[:-1], 3).permute(5, 0, 1, 3, 2, 4)
        return softplus(found).reshape(3, batch, rows // PATCH, 1, -1, 1)

    def forward(self, y: torch.Tensor) -> torch.Tensor:
        widths, (rows, columns) = self.widths(y), y.shape[-2:]
        across, down = widths[:2].clamp(max=self.widest) + 1e-6
        value = self.unit * (widths[2].clamp(max=WIDEST) + 1e-6)
        reach = torch.maximum(across, down).detach().max().ceil()
        # Reading the reach waits for a GPU. On crops it is cheaper to mask the widest window.
        read = y.is_cpu or (y.is_cuda and not self.tile)
        radius = int(reach) if read else math.ceil(self.widest + 1e-6)
        padded, shape = (
            pad(y, [radius] * 4, "reflect"),
            (len(y), -1, PATCH, columns // PATCH, PATCH),
        )
        steps = torch.arange(-radius, radius + 1.0, device=y.device).view(-1, 1, 1, 1, 1, 1)
        spread, steep = -0.5 * (steps / across) ** 2, -0.5 / value**2
        total = weights = y.new_zeros(())
        for row in range(2 * radius + 1):  # A row of the window at a time, to save memory.
            shifted = padded[:, 0, row : row + rows].unfold(2, columns, 1).permute(2, 0, 1, 3)
            gap = (shifted - y[:, 0]).reshape(len(steps), *shape)
            near = spread - 0.5 * ((row - radius) / down) ** 2
            if not read:
                near = near.masked_fill(steps.abs().clamp(min=abs(row - radius)) > reach, -math.inf)
            weight = torch.addcmul(near, gap.square(), steep).clamp(min=-60).exp()
            total, weights = total + (weight * gap).sum(0), weights + weight.sum(0)
        return y + (total / weights).reshape(y.shape)


def loss(network: training.Map, y: torch.Tensor, edges: float) -> torch.Tensor:
    """Filter2Noise's loss: two halves of ``y`` should agree, and its edges should stay."""
    a1, a2 = network(local_shuffle(diagonal_pair(y))).chunk(2)
    denoised, kernel = network(y), edge_kernel().to(y.device, non_blocking=True)
    b1, b2 = diagonal_pair(denoised).chunk(2)
    agreement = l1_loss(a1, a2) + l1_loss(a1, b1) + l1_loss(a2, b2) + l1_loss(b1, b2)
    before, after = (conv2d(x, kernel, padding=3).abs() for x in (y, denoised))
    return agreement / 3 + edges * l1_loss(after, before)


@dataclass(frozen=True)
class Filter2Noise(ArrayDenoiser):
    """Two bilateral filters, whose widths attention predicts, are fitted to the noisy array.

    Attributes:
        edges: Lambda, the weight of the term that keeps edges. Without it the filters only blur.
        widest: The largest spatial width, in pixels.
        unit: The width in value is counted in so many of the noise's deviations. None counts it
            in the array's range, as the source does.
        steps: The number of AdamW steps.
        rate: The peak learning rate of the one-cycle schedule.
        crop: The side of the ``batch`` crops of each step, or None for the whole array.
    """

    name = "filter2noise"
    citation = "Sun, Schneider, Gu, Mei, Ye, Wagner, Bayer and Maier, arXiv:2504.13519"
    budgets = {
        "published": {
            "edges": 350.0,
            "widest": WIDEST,
            "unit": None,
            "steps": 500,
            "rate": 1e-3,
            "crop": None,
            "batch": 1,
        },
        "smoke": {"steps": 2, "batch": 1, "crop": 16},
    }
    search_space = {"edges": (30.0, 1500.0), "unit": (1.0, 10.0), "rate": (1e-3, 3e-2)}
    departures = (
        "Sides are padded to a multiple of 16, or at fast of the crop's side.",
        "Adam's first beta stays at 0.9, where torch's one-cycle schedule also cycles it.",
        "At fast, attention stays within squares of the crop's size, and the width in value "
        "starts near the noise's.",
    )

    domain: Domain = field(default="image", kw_only=True)
    edges: float = 91.3
    widest: float = 3.0
    unit: float | None = 5.72
    steps: int = 150
    rate: float = 0.0262
    crop: int | None = 32
    batch: int = 8

    def __post_init__(self) -> None:
        training.require_positive(self, "unit", "steps", "rate", "crop", "batch")
        require(self.edges >= 0, f"edges must be 0 or more, got {self.edges}")
        require(0 < self.widest <= WIDEST, f"widest must lie in (0, 6], got {self.widest}")
        require(not (self.crop or 0) % 16, f"crop must be a multiple of 16, got {self.crop}")

    def network(self, unit: float = 1.0) -> nn.Sequential:
        return nn.Sequential(*(Bilateral(self.crop, self.widest, unit) for _ in range(2)))

    def work(self, geometry: Geometry, alone: bool) -> Work:
        rows, columns = (16 * math.ceil(n / 16) for n in self.shape(geometry))
        shape = training.crop_shape((rows, columns), self.crop)
        return Work(1, self.network(), self.steps, shape, 1.5 * self.batch)

    def denoise_array(self, noisy: torch.Tensor, scan: Scan, rng: torch.Generator) -> torch.Tensor:
        unit = self.unit * self.noise_level(scan) if self.unit else 1.0
        network = training.build(lambda: self.network(unit), rng, scan.device)
        padded = training.pad_to_multiple(noisy[None, None], self.crop or 2 * PATCH)
        crops = training.Crops(padded[0, 0], self.crop, self.steps, self.batch, rng, align=2)
        training.fit(
            network,
            lambda step: loss(network, crops.cut(padded[0, 0], step), self.edges),
            steps=self.steps,
            rate=self.rate,
            schedule="one-cycle",
            decay=0.01,
            log=scan.log,
        )
        with torch.no_grad():
            denoised: torch.Tensor = network(padded)
        return denoised[0, 0, : noisy.shape[0], : noisy.shape[1]]
