"""How long a method's training step takes on a device, and how much arithmetic it is."""

import math
import time
from statistics import median

import torch
from torch.utils.flop_counter import FlopCounterMode

from frequencyct.denoiser import Work
from frequencyct.training.precision import full_precision

_PROBED = {"cpu": 192**2, "cuda": 1024**2}  # The most samples in a timed step.
_MAX_STEPS, _MAX_SECONDS = 12, 0.15  # Timing ends after either.


def step_seconds(work: Work, device: torch.device) -> float:
    """The median time of a few training steps. A large step is timed on a part, and scaled."""
    network, sample, scale = _probe(work, device)
    optimiser, times = torch.optim.AdamW(network.parameters(), 0, fused=True), list[float]()
    while len(times) < 2 or (len(times) < _MAX_STEPS and sum(times) < _MAX_SECONDS):
        start = time.perf_counter()
        with full_precision():
            loss = network(sample).square().mean()
            loss.backward()
        optimiser.step()
        loss.item()  # This waits for a GPU.
        times.append(time.perf_counter() - start)
    return median(times[1:]) * scale


def step_operations(work: Work, device: torch.device) -> float:
    """The floating-point operations of one step's convolutions and matrix products."""
    network, sample, scale = _probe(work, device)
    with FlopCounterMode(display=False) as counter:
        network(sample).sum().backward()
    return float(counter.get_total_flops()) * scale


def _probe(work: Work, device: torch.device) -> tuple[torch.nn.Module, torch.Tensor, float]:
    """The network, an input for it, and how many times as large a whole step's is."""
    assert work.network
    most = _PROBED[device.type]
    rows, columns = (min(side, math.isqrt(most)) for side in work.shape)
    batch = max(min(round(work.passes), most // (rows * columns)), 1)
    network = work.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    sample = torch.rand(batch, 1, rows, columns, device=device)
    return network, sample, work.passes * math.prod(work.shape) / sample.numel()
