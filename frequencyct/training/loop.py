"""The one fit loop."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Literal, TypeVar

import torch
from torch import nn

from frequencyct.errors import require

Schedule = Literal["cosine", "linear", "warm-linear", "constant", "halve-late"]
Network = TypeVar("Network", bound=nn.Module)

SCHEDULES: dict[Schedule, Callable[[float], float]] = {
    "cosine": lambda done: (1 + math.cos(math.pi * done)) / 2,
    "linear": lambda done: 1 - done,
    "warm-linear": lambda done: min(1, 0.04 + done / 0.05) * (1 - done),
    "constant": lambda done: 1,
    "halve-late": lambda done: 1 if done < 0.75 else 0.5,
}


def exact_convolutions() -> AbstractContextManager[None]:
    """Keep cuDNN in float32 and repeatable. Its default TF32 errs by 0.1%, which is 1 HU."""
    return torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)


def build(factory: Callable[[], Network], rng: torch.Generator, device: torch.device) -> Network:
    """Make a network whose initial weights come from ``rng``, the same on every device."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(torch.randint(2**62, (), generator=rng)))
        network = factory()
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network


def fit(
    network: nn.Module,
    loss: Callable[[int], torch.Tensor],
    *,
    steps: int,
    rate: float,
    schedule: Schedule | Callable[[float], float] = "cosine",
    beta2: float = 0.999,
    log: Callable[..., None] | None = None,
) -> None:
    """Minimise ``loss(step)`` with Adam, and leave the network in evaluation mode.

    A schedule maps the fraction of steps done to a factor on ``rate``. A short run wants a lower
    ``beta2``, or its first, large gradients damp every later step. ``log``, such as ``scan.log``,
    gets each step's loss after the last step, so that a GPU never waits for it.
    """
    factor = schedule if callable(schedule) else SCHEDULES[schedule]
    optimiser = torch.optim.Adam(network.parameters(), rate, (0.9, beta2), fused=True)
    losses = torch.zeros(steps, device=next(network.parameters()).device)
    network.train()
    # Adam's averages for dead units decay into denormal floats, which some CPUs crawl through.
    torch.set_flush_denormal(True)
    try:
        with torch.enable_grad(), exact_convolutions():
            for step in range(steps):
                optimiser.param_groups[0]["lr"] = rate * factor(step / steps)
                optimiser.zero_grad()
                value = loss(step)
                value.backward()  # type: ignore[no-untyped-call]
                optimiser.step()
                losses[step] = value.detach()
    finally:
        torch.set_flush_denormal(False)
    network.eval()
    if log:
        for number in losses.tolist():
            log(loss=number)


def require_positive(method: object, *names: str) -> None:
    """Check that each named field of ``method`` is above 0, or None."""
    for name in names:
        value = getattr(method, name)
        require(value is None or 0 < value < math.inf, f"{name} must be above 0, got {value}")
