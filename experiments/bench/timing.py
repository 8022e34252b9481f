"""The clock, and the alternative that several benchmarks share."""

from collections.abc import Callable
from statistics import median

import torch
from torch import nn

from frequencyct.experiments import measure


def seconds(work: Callable[[], object], device: torch.device, repeats: int) -> float:
    """The median, after a warm-up."""
    times = []
    for _ in range(1 + repeats):
        with measure.measured(device) as cost:
            work()
        times.append(cost.seconds)
    return median(times[1:])


def plain_published_step(sinogram: torch.Tensor) -> Callable[[], None]:
    """One training step of the paper's network, written as anyone would first write it."""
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
