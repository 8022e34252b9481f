"""The one fit loop."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import nn

from frequencyct.errors import require
from frequencyct.training import graphs
from frequencyct.training.checkpoints import ACTIVE
from frequencyct.training.precision import full_precision
from frequencyct.training.schedules import SCHEDULES, Schedule

Network = TypeVar("Network", bound=nn.Module)


_EPOCHS, _PATIENCE = 100, 5


def build(factory: Callable[[], Network], rng: torch.Generator, device: torch.device) -> Network:
    """Make a network whose initial weights come from ``rng``, the same on every device."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(torch.randint(2**62, (), generator=rng)))
        network = factory()
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network


def fit(
    network: nn.Module,
    loss: Callable[[Any], torch.Tensor],
    *,
    steps: int,
    rate: float,
    schedule: Schedule | Callable[[float], float] = "cosine",
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    decay: float = 0.0,
    validate: Callable[[], float] | None = None,
    stride: int = 1,
    replay: bool = False,
    half: bool = False,
    log: Callable[..., None] | None = None,
) -> None:
    """Minimise ``loss(step)`` with Adam, and leave the network in evaluation mode.

    In a sweep it saves its state at times, and an interrupted run goes on from there.

    Args:
        schedule: Maps the fraction of steps done to a factor on ``rate``.
        beta2: A short run wants a lower one, or its first, large gradients damp every later step.
        decay: AdamW's.
        validate: Gives the validation loss, after each hundredth of the steps. The rate is halved
            after five without a better one, and the weights of the best are kept.
        stride: A run is resumed only at a multiple of this, for a loss that keeps state between.
        replay: A promise that ``loss`` is tensor operations alone, with no draws on the CPU and no
            branch on the step. On a GPU the step is then a tensor of shape (1,), and is replayed
            as a CUDA graph.
        half: Compute the loss in float16 where torch holds that safe. Weights stay in float32.
        log: Such as ``scan.log``. It gets the losses at the end, so that no GPU waits for it.
    """
    factor = schedule if callable(schedule) else SCHEDULES[schedule]
    optimiser = torch.optim.AdamW(
        network.parameters(), rate, (beta1, beta2), epsilon, decay, fused=True
    )
    device = next(network.parameters()).device
    losses = torch.zeros(steps, device=device)
    scaler = torch.GradScaler(device.type, enabled=half)
    first, plateau, checkpoints = 0, _Plateau(), ACTIVE.get()
    if checkpoints and (saved := checkpoints.begin()):
        network.load_state_dict(saved["network"])
        optimiser.load_state_dict(saved["optimiser"])
        first, plateau = len(saved["losses"]), saved["plateau"]
        losses[:first] = saved["losses"]
        if half:
            scaler.load_state_dict(saved["scaler"])

    def descend(step: int | torch.Tensor) -> None:
        optimiser.zero_grad()
        with torch.autocast(device.type, torch.float16) if half else nullcontext():
            value = loss(step)
        scaler.scale(value).backward()  # type: ignore[no-untyped-call]
        scaler.step(optimiser)
        scaler.update()
        losses[step] = value.detach()

    group, graphed = optimiser.param_groups[0], None
    group["capturable"] = replay and not (validate or half) and graphs.available(device)
    if group["capturable"]:
        rates = torch.tensor([rate * factor(step / steps) for step in range(steps)], device=device)
        at, group["lr"] = torch.tensor([first], device=device), rates[0].clone()

        def advance() -> None:
            group["lr"].copy_(rates[at][0])
            descend(at)
            at.add_(1)

        graphed = graphs.replayed(advance)
    # Adam's averages for dead units decay into denormal floats, which some CPUs crawl through.
    torch.set_flush_denormal(True)
    try:
        with torch.enable_grad(), full_precision():
            network.train()
            for step in range(first, steps):
                if graphed:
                    graphed()
                else:
                    group["lr"] = rate * factor(step / steps) * plateau.factor
                    descend(step)
                done = step + 1
                if validate and done * _EPOCHS // steps > step * _EPOCHS // steps:
                    plateau.judge(network, validate)
                if checkpoints and (done == steps or (done % stride == 0 and checkpoints.due())):
                    state = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
                    state["scaler"] = scaler.state_dict()
                    checkpoints.save(
                        deepcopy(state | {"plateau": plateau, "losses": losses[:done]})
                    )
    finally:
        torch.set_flush_denormal(False)
    if plateau.weights:
        network.load_state_dict(plateau.weights)
    network.eval()
    if log:
        for number in losses.tolist():
            log(loss=number)


@dataclass
class _Plateau:
    factor: float = 1.0
    best: float = math.inf
    waited: int = 0
    weights: dict[str, torch.Tensor] | None = None

    @torch.no_grad()
    def judge(self, network: nn.Module, validate: Callable[[], float]) -> None:
        network.eval()
        loss, self.waited = validate(), self.waited + 1
        network.train()
        if loss < self.best:
            self.best, self.waited, self.weights = loss, 0, deepcopy(network.state_dict())
        elif self.waited == _PATIENCE:
            self.factor, self.waited = self.factor / 2, 0


def require_positive(method: object, *names: str) -> None:
    """Check that each named field of ``method`` is above 0, or None."""
    for name in names:
        value = getattr(method, name)
        require(value is None or 0 < value < math.inf, f"{name} must be above 0, got {value}")
