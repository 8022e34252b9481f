"""The training loop that all methods share."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, nullcontext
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

_VALIDATIONS = 100  # In one run.
_PATIENCE = 5  # Validations without a lower loss, after which the learning rate is halved.


def build(factory: Callable[[], Network], rng: torch.Generator, device: torch.device) -> Network:
    """Make a network whose initial weights come from ``rng``, the same on every device."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(torch.randint(2**62, (), generator=rng)))
        network = factory()
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network


def fit(
    network: nn.Module,
    loss: Callable[[Any], torch.Tensor | Iterator[torch.Tensor]],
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

    In a sweep it saves a checkpoint every 30 s, and an interrupted run goes on from there.

    Args:
        network: The network to train. It is already on its device.
        loss: Gives the loss of that step. For gradient accumulation it may instead yield parts
            that sum to the loss: see `accumulated`.
        steps: The number of Adam steps.
        rate: The learning rate.
        schedule: Maps the fraction of the steps that are done to a factor on the learning rate.
        beta1, beta2, epsilon: Adam's constants. A short run needs a lower ``beta2``, or its first,
            large gradients damp every later step.
        decay: AdamW's weight decay.
        validate: Gives the validation loss, after every 1% of the steps. The learning rate is
            halved when that has not improved for 5% of the steps, and the best weights are kept.
        stride: A run is resumed only at a multiple of this many steps. That suits a loss which
            keeps some state from one step to the next.
        replay: A promise that ``loss`` is tensor operations alone, with no random draws on the CPU
            and no branch on the step. On a GPU it then gets the step as a tensor of shape (1,),
            and is replayed as a CUDA graph.
        half: Compute the loss in float16 where torch holds that safe. Weights stay in float32.
        log: Such as ``scan.log``. It gets all the losses at the end, so that no step waits for it.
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
        first, plateau = len(saved["losses"]), _Plateau(**saved["plateau"])
        losses[:first] = saved["losses"]
        if half:
            scaler.load_state_dict(saved["scaler"])

    def descend(step: int | torch.Tensor) -> None:
        optimiser.zero_grad()
        parts, total = _parts(loss, step), None
        while True:
            with torch.autocast(device.type, torch.float16) if half else nullcontext():
                if (part := next(parts, None)) is None:
                    break
            scaler.scale(part).backward()  # type: ignore[no-untyped-call]
            total = part.detach() if total is None else total + part.detach()
        assert total is not None
        scaler.step(optimiser)
        scaler.update()
        losses[step] = total

    group, replay_step = optimiser.param_groups[0], None
    group["capturable"] = replay and not (validate or half) and graphs.available(device)
    with ExitStack() as stack, torch.enable_grad(), full_precision():
        # Adam's averages for dead units decay into denormal floats, which are slow on some CPUs.
        torch.set_flush_denormal(True)
        stack.callback(torch.set_flush_denormal, False)
        if group["capturable"]:
            rates = torch.tensor([rate * factor(k / steps) for k in range(steps)], device=device)
            counter, group["lr"] = torch.tensor([first], device=device), rates[0].clone()

            def advance() -> None:
                group["lr"].copy_(rates[counter][0])
                descend(counter)
                counter.add_(1)

            replay_step = stack.enter_context(graphs.replayed(advance, device))
            stack.callback(optimiser.zero_grad)  # The gradients lie in the graph's memory.
        network.train()
        for step in range(first, steps):
            if replay_step:
                replay_step()
            else:
                group["lr"] = rate * factor(step / steps) * plateau.factor
                descend(step)
            done = step + 1
            if validate and done * _VALIDATIONS // steps > step * _VALIDATIONS // steps:
                plateau.judge(network, validate)
            if checkpoints and (done == steps or (done % stride == 0 and checkpoints.due())):
                state = {
                    "network": network.state_dict(),
                    "optimiser": optimiser.state_dict(),
                    "scaler": scaler.state_dict(),
                    "plateau": vars(plateau),
                    "losses": losses[:done],
                }
                checkpoints.save(deepcopy(state))
    if plateau.weights:
        network.load_state_dict(plateau.weights)
    network.eval()
    if log:
        for number in losses.tolist():
            log(loss=number)


def _parts(loss: Callable[[Any], Any], step: int | torch.Tensor) -> Iterator[torch.Tensor]:
    result = loss(step)
    yield from [result] if isinstance(result, torch.Tensor) else result


@dataclass
class _Plateau:
    """The best validation loss so far, its weights, and the factor on the learning rate."""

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
