"""Noise2Sim."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import scipy
import torch
from torch import nn
from torch.nn.functional import avg_pool2d, max_pool2d, mse_loss, pad, unfold

from frequencyct import Scan, training
from frequencyct.denoiser import Domain
from frequencyct.errors import require

_BOX = 7


def similar(first_hu: torch.Tensor, second_hu: torch.Tensor, threshold_hu: float) -> torch.Tensor:
    """Where two slices' 7x7 means differ by no more than the threshold."""
    difference = (first_hu - second_hu)[None]
    means = avg_pool2d(difference, _BOX, 1, _BOX // 2, count_include_pad=False)[0]
    return means.abs() <= threshold_hu


def descriptors(image: torch.Tensor) -> torch.Tensor:
    """Each pixel's eight neighbours, (pixels, 8)."""
    patches = unfold(pad(image[None, None], (1, 1, 1, 1), "reflect"), 3)[0]
    return patches[[0, 1, 2, 3, 5, 6, 7, 8]].T


def non_local_bank(image: torch.Tensor, size: int, slack: float) -> torch.Tensor:
    """The image, then the values of the ``size`` other pixels with the nearest descriptors."""
    points, size = descriptors(image).double().cpu().numpy(), min(size, image.numel() - 1)
    # A tree cannot split equal points, as noiseless air gives, and would compare every pair.
    points += 1e-10 * (np.ptp(points) or 1) * np.random.default_rng(0).random(points.shape)
    tree = scipy.spatial.KDTree(points, balanced_tree=False)
    found = torch.empty(len(points), size + 1, dtype=torch.long)
    # In the tree's own order, each query finds its leaves still in the cache.
    _, nearest = tree.query(
        points[tree.indices], size + 1, eps=slack, workers=torch.get_num_threads()
    )
    found[tree.indices] = torch.from_numpy(nearest)
    # An approximate search need not find the pixel itself.
    itself = torch.arange(len(points))[:, None]
    rest = found.gather(1, (found == itself).argsort(dim=1, stable=True))[:, :size]
    return image.flatten()[torch.cat([itself, rest], 1).T.to(image.device)].view(-1, *image.shape)


class Network(nn.Module):
    """A U-Net with batch normalisation, whose width doubles at each of ``depth`` poolings."""

    def __init__(self, channels: int, depth: int) -> None:
        super().__init__()

        def block(before: int, after: int) -> nn.Sequential:
            layers = nn.Sequential()
            for width in (before, after):
                layers += nn.Sequential(
                    nn.Conv2d(width, after, 3, padding=1), nn.BatchNorm2d(after), nn.ReLU(True)
                )
            return layers

        widths = [channels * 2**level for level in range(depth)]
        self.first = block(1, channels)
        self.down = nn.ModuleList(block(w, 2 * w) for w in widths)
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * w, w, 2, 2) for w in widths[::-1])
        self.merge = nn.ModuleList(block(2 * w, w) for w in widths[::-1])
        self.last = nn.Conv2d(channels, 1, 1)

    def forward(self, y: torch.Tensor) -> torch.Tensor:
        skips = [self.first(training.pad_to_multiple(y, 2 ** len(self.down)))]
        for block in self.down:
            skips.append(block(max_pool2d(skips[-1], 2)))
        x = skips.pop()
        for up, merge in zip(self.up, self.merge, strict=True):
            x = merge(torch.cat([up(x), skips.pop()], 1))
        output: torch.Tensor = self.last(x)
        return output[..., : y.shape[-2], : y.shape[-1]]


@dataclass(frozen=True, kw_only=True)
class Noise2Sim(training.TrainedDenoiser):
    """Learns to map a slice to an adjacent one where they are alike, or pixels to similar ones.

    Attributes:
        pairs: ``adjacent`` slices or ``non-local`` pixels. A scan alone always uses the second.
        scan_domain: The ``domain`` on a scan alone. In an image, neighbours share their noise.
        threshold_hu: Adjacent slices count as alike where their local means differ by no more.
        window_hu: Inputs and targets are clipped to it. None leaves them whole.
        bank: The similar pixels that are found for each pixel.
        slack: Those may be 1 + slack times as far as the nearest are. 0 is an exact search.
    """

    name = "noise2sim"
    citation = "Niu, Li, Fan, Wu, Guo, Lyu and Wang, Noise2Sim, IEEE TMI 2023"
    needs = ("training-stack",)
    budgets = {
        "smoke": training.BOOSTED_SMOKE,
        "published": {
            "channels": 96,
            "depth": 2,
            "boost": None,
            "steps": 18_750,
            "scan_steps": 2000,
            "rate": 0.0005,
            "schedule": "cosine-ramps",
            "adam_betas": (0.1, 0.99),
            "crop": None,
            "batch": 32,
            "pixels_at_once": 2**21,
            "pool": 256,
            "reuse": 64,
            "slack": 0.0,
        },
    }
    search_space = {**training.TrainedDenoiser.search_space, "depth": (1, 3)}
    departures = (
        "Slices are not clipped to [-160, 240] HU, which would erase lung and bone.",
        "At published, gradients are accumulated over parts of the batch, so batch normalisation "
        "sees 8 slices of 512x512 at a time, and not 32.",
        "At fast, the search for non-local pixels is approximate.",
    )
    lack = (
        "no training slice has an adjacent one: give whole volumes, or use "
        "methods.noise2sim.pairs=non-local"
    )

    channels: int = 8
    boost: float | None = 0.0585
    rate: float = 0.00436
    pairs: Literal["adjacent", "non-local"] = "adjacent"
    scan_domain: Domain = "sinogram"
    threshold_hu: float = 30.0
    window_hu: tuple[float, float] | None = None
    bank: int = 8
    slack: float = 4.0

    def __post_init__(self) -> None:
        super().__post_init__()
        training.require_positive(self, "threshold_hu", "bank")
        require(self.slack >= 0, f"slack must be 0 or more, got {self.slack}")
        require(
            self.domain == "image" or (self.pairs == "non-local" and self.window_hu is None),
            "pairs=adjacent and window_hu work in HU, so they need domain=image",
        )

    def network(self) -> nn.Module:
        return self.boosted(Network(self.channels, self.depth))

    def alone(self) -> Self:
        domain = "image" if self.window_hu else self.scan_domain
        reuse = self.scan_steps * self.batch  # The bank is not random, so it is made only once.
        return replace(super().alone(), pairs="non-local", domain=domain, reuse=reuse)

    def array(self, scan: Scan) -> torch.Tensor:
        mu = super().array(scan)
        return mu if self.window_hu is None else scan.to_mu(scan.to_hu(mu).clamp(*self.window_hu))

    def usable(self, scan: Scan) -> bool:
        return self.pairs == "non-local" or scan.stack is not None

    def example(self, model: training.Model, scan: Scan, rng: torch.Generator) -> torch.Tensor:
        """The bank; or the slice, an adjacent one, and their mask."""
        image = self.array(scan)
        if self.pairs == "non-local":
            return non_local_bank(image, self.bank, self.slack)
        assert scan.stack
        other = self.array(scan.stack.neighbour(rng))
        mask = similar(scan.to_hu(image), scan.to_hu(other), self.threshold_hu)
        return torch.stack([image, other, mask])

    def loss(
        self, network: training.Map, crops: torch.Tensor, done: float, rng: torch.Generator
    ) -> torch.Tensor:
        crops = training.reoriented(crops, rng, transpose=self.domain == "image")
        if self.pairs == "adjacent":
            y, target, mask = crops.chunk(3, 1)
            return 10 * ((mask > 0) * (network(y) - target).abs()).mean()
        picks = torch.randint(crops.shape[1], (len(crops), 2, *crops.shape[2:]), generator=rng)
        y, target = crops.gather(1, picks.to(crops.device, non_blocking=True)).chunk(2, 1)
        return mse_loss(network(y), target)
