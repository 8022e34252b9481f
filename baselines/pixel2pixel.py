"""Pixel2Pixel."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn.functional import l1_loss, mse_loss

from frequencyct import ArrayDenoiser, Geometry, Scan, Work, training
from frequencyct.errors import require

Array = NDArray[np.float32]

PATCH = 7
_ROWS, _COLUMNS = 32, 128  # A tile's distances stay in the first two caches.


def pixel_bank(y: torch.Tensor, size: int, window: int = 40, squared: bool = True) -> torch.Tensor:
    """For each pixel, the centres of the ``size`` most similar patches in its window, best first.

    The first is the pixel itself, and a tie goes to the nearer patch. The array is mirrored at its
    borders. Besides the bank and a padded copy, it needs only a tile's worth of memory a thread.
    """
    steps = np.arange(window) - window // 2
    offsets = np.stack(np.meshgrid(steps, steps, indexing="ij"), -1).reshape(-1, 2)
    # Near patches tend to be the similar ones, so that few of the later ones displace them.
    offsets = offsets[np.argsort((offsets**2).sum(1), kind="stable")] + window // 2
    padded = np.pad(y.cpu().numpy(), window // 2 + PATCH // 2, "reflect")
    bank, search = np.empty((size, *y.shape), np.float32), _compiled()

    def band(top: int) -> None:
        for left in range(0, y.shape[1], _COLUMNS):
            tile = bank[:, top : top + _ROWS, left : left + _COLUMNS]
            tile[:] = search(padded, top, left, *tile.shape, offsets, squared)

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        list(pool.map(band, range(0, len(y), _ROWS)))
    return torch.from_numpy(bank).to(y.device)


@cache
def _compiled() -> Callable[..., Array]:
    """numba loads only now, so that listing the methods does not wait for it."""
    from numba import njit

    return njit(_search, nogil=True, cache=True)  # type: ignore[no-any-return]


def _search(
    padded: Array,
    top: int,
    left: int,
    size: int,
    rows: int,
    columns: int,
    offsets: NDArray[np.int64],
    squared: bool,
) -> Array:
    """One tile of the bank. Sums are direct: a running one would lose flat regions to rounding."""
    distances = np.full((rows, columns, size), np.inf, np.float32)
    values = np.empty((rows, columns, size), np.float32)
    worst = np.full((rows, columns), np.inf, np.float32)
    errors = np.empty((rows + PATCH - 1, columns + PATCH - 1), np.float32)
    across = np.empty((rows + PATCH - 1) * errors.shape[1], np.float32)
    totals = np.empty(columns, np.float32)
    flat, stride, middle = errors.ravel(), errors.shape[1], offsets[0, 0]
    for down, right in offsets:
        for r in range(len(errors)):
            here = padded[top + middle + r, left + middle :]
            other, line = padded[top + down + r, left + right :], errors[r]
            for c in range(stride):
                gap = here[c] - other[c]
                line[c] = gap * gap if squared else abs(gap)
        for c in range(len(flat) - PATCH + 1):
            total = flat[c]
            for k in range(1, PATCH):
                total += flat[c + k]
            across[c] = total
        for r in range(rows):
            block, limits, better = across[r * stride :], worst[r], 0
            for c in range(columns):
                total = block[c]
                for k in range(1, PATCH):
                    total += block[np.uint64(c + k * stride)]
                totals[c] = total
                better += total < limits[c]
            for c in range(columns if better else 0):
                if totals[c] < limits[c]:
                    k = size - 1
                    while k and distances[r, c, k - 1] > totals[c]:
                        distances[r, c, k] = distances[r, c, k - 1]
                        values[r, c, k] = values[r, c, k - 1]
                        k -= 1
                    distances[r, c, k] = totals[c]
                    centre = top + down + r + PATCH // 2, left + right + c + PATCH // 2
                    values[r, c, k], limits[c] = padded[centre], distances[r, c, size - 1]
    return values.transpose(2, 0, 1)


def draw_layers(size: int, shape: torch.Size, rng: torch.Generator) -> torch.Tensor:
    """For each pixel of a batch, the input's layer and the target's, as two channels."""
    i, j = torch.randint(size, (2, *shape), generator=rng)
    return torch.cat([i, torch.where(i == j, (j + 1) % size, j)], 1)


@dataclass(frozen=True)
class Pixel2Pixel(ArrayDenoiser):
    """Learns to map one random choice among each pixel's look-alikes to another.

    Attributes:
        bank: The look-alikes that are kept for each pixel, itself included.
        window: The side of the square in which they are sought.
        norm: Of the distance between patches, and of the loss.
        channels, layers: The network's size.
        boost: The mean size to which `Boosted` brings local differences. None is the source's
            parameterisation and initial weights.
        steps: The number of AdamW steps.
        rate: The learning rate.
        schedule: How the learning rate changes over the steps.
        adam_beta2: The decay rate of Adam's mean of squared gradients.
        crop: The side of the ``batch`` crops of each step, or None for the whole array.
        pixels_at_once: A step with more samples than this is taken in bands of rows, whose
            gradients are accumulated. That changes only the rounding.
    """

    name = "pixel2pixel"
    citation = "Ma, Jiang, Zhou, Liang, Liu and Ma, Pixel2Pixel, IEEE TPAMI 2025"
    budgets = {
        "published": {
            "channels": 64,
            "boost": None,
            "steps": 3000,
            "rate": 1e-3,
            "schedule": "halve-thrice",
            "adam_beta2": 0.999,
            "crop": None,
            "batch": 1,
        },
        "smoke": {"steps": 10},
    }
    search_space = {
        "domain": ["sinogram", "image"],
        "bank": (2, 20),
        "rate": (5e-4, 2e-2),
        "boost": (0.05, 2.0),
    }
    departures = (
        "The network has no final sigmoid, as in the source's script for real noise.",
        "Borders repeat the edge, or wrap along the views of a full turn, where the source pads "
        "with zeros.",
    )

    bank: int = 6
    window: int = 40
    norm: Literal["l2", "l1"] = "l2"
    channels: int = 16
    layers: int = 5
    boost: float | None = 0.958
    steps: int = 1000
    rate: float = 0.005
    schedule: training.Schedule = "warm-linear"
    adam_beta2: float = 0.95
    crop: int | None = 28
    batch: int = 4
    pixels_at_once: int = 2**22

    def __post_init__(self) -> None:
        names = "channels layers boost steps rate crop batch pixels_at_once"
        training.require_positive(self, *names.split())
        require(2 <= self.window <= 256, f"window must be from 2 to 256, got {self.window}")
        most = min(self.window**2, 64)
        require(2 <= self.bank <= most, f"bank must be from 2 to {most}, got {self.bank}")
        require(0 <= self.adam_beta2 < 1, f"adam_beta2 must lie in [0, 1), got {self.adam_beta2}")

    def network(self) -> nn.Module:
        return training.PlainCNN(self.channels, self.layers, bias=True, slope=0.2)

    def work(self, geometry: Geometry, alone: bool) -> Work:
        shape = training.crop_shape(self.shape(geometry), self.crop, self.layers)
        bank = math.prod(self.shape(geometry)) * self.window**2 / 7e8
        at_once = min(self.batch, self.pixels_at_once / math.prod(shape))
        return Work(bank, self.network(), self.steps, shape, self.batch, at_once)

    def denoise_array(self, noisy: torch.Tensor, scan: Scan, rng: torch.Generator) -> torch.Tensor:
        gain = training.gain_for([noisy], self.boost)
        network = training.build(
            lambda: training.Boosted(self.network(), gain, residual=False), rng, scan.device
        )
        bank = pixel_bank(noisy, self.bank, self.window, self.norm == "l2")
        bank = training.extend(bank, network.margin, self.wraps(scan))
        crops = training.Crops(noisy, self.crop, self.steps, self.batch, rng)
        distance = mse_loss if self.norm == "l2" else l1_loss

        def error(pairs: torch.Tensor) -> torch.Tensor:
            inputs, targets = pairs.chunk(2, 1)
            return distance(network(inputs), training.trim(targets, network.margin))

        def loss(step: int) -> Iterator[torch.Tensor]:
            layers = crops.cut(bank, step, network.margin)
            picks = draw_layers(self.bank, layers[:, :1].shape, rng)
            pairs = layers.gather(1, picks.to(scan.device, non_blocking=True))
            return training.accumulated(error, pairs, self.pixels_at_once, network.margin)

        training.fit(
            network,
            loss,
            steps=self.steps,
            rate=self.rate,
            schedule=self.schedule,
            beta2=self.adam_beta2,
            epsilon=network.epsilon,
            decay=0.01,
            log=scan.log,
        )
        return training.apply_to_array(network, noisy, network.margin, self.wraps(scan)).clamp(0, 1)
