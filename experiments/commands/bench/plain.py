"""The alternatives that need only torch, written as anyone would first write them."""

from collections.abc import Callable

import torch
from torch import nn

from frequencyct.baselines.pixel2pixel import PATCH

_WINDOW = 40


def published_step(sinogram: torch.Tensor) -> Callable[[], None]:
    """One training step of FrequencyCT's published network."""
    layers: list[nn.Module] = []
    for width in (1, 64, 64, 64, 64):
        layers += [nn.Conv2d(width, 64, 3, padding=1, bias=False), nn.ReLU()]
    network = nn.Sequential(*layers, nn.Conv2d(64, 1, 1, bias=False)).to(sinogram.device)
    optimiser = torch.optim.Adam(network.parameters(), 1e-3)
    sample = sinogram.clamp(0, 1)[None, None]

    def step() -> None:
        optimiser.zero_grad()
        nn.functional.mse_loss(network(sample), sample).backward()  # type: ignore[no-untyped-call]
        optimiser.step()

    return step


def pixel_bank(block: torch.Tensor, size: int) -> torch.Tensor:
    """Pixel2Pixel's, with every patch of every window held at once."""
    margin = _WINDOW // 2 + PATCH // 2
    padded = nn.functional.pad(block[None, None], (margin, margin - 1) * 2, "reflect")
    patches = nn.functional.unfold(padded, PATCH).view(1, PATCH**2, len(block) + _WINDOW - 1, -1)
    windows = nn.functional.unfold(patches, _WINDOW).view(PATCH**2, _WINDOW**2, -1)
    distances = (windows - windows[:, _WINDOW // 2 * (_WINDOW + 1), None]).square().sum(0)
    best = distances.topk(size, 0, largest=False).indices
    return windows[PATCH**2 // 2].gather(0, best).view(-1, *block.shape)
