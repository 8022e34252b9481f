"""Deep Image Prior."""

from dataclasses import dataclass, field

import torch
from scipy import ndimage
from torch import nn
from torch.nn.functional import mse_loss

from frequencyct import ArrayDenoiser, Geometry, Scan, Work, training
from frequencyct.denoiser import Domain
from frequencyct.errors import require

_SETBACK = 10**0.5  # A loss that grows by 5 dB.
_SAVED_EVERY = 100


class TrainingState(nn.Module):
    """The network with all else that a checkpoint must keep.

    Attributes:
        average, weight: The running sum of the outputs, and of their weights.
        saved, saved_loss: Earlier parameters, to which a run that blows up goes back.
    """

    z: torch.Tensor
    average: torch.Tensor
    weight: torch.Tensor
    saved: torch.Tensor
    saved_loss: torch.Tensor

    def __init__(self, network: training.Hourglass, inputs: int, shape: torch.Size) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("z", 0.1 * torch.rand(1, inputs, *shape), persistent=False)
        self.register_buffer("average", torch.zeros(shape))
        self.register_buffer("weight", torch.zeros(()))
        self.register_buffer("saved", self._flat())
        self.register_buffer("saved_loss", torch.tensor(torch.inf))

    def forward(
        self, jitter: torch.Tensor, target: torch.Tensor, past: float, step: int
    ) -> torch.Tensor:
        """That step's loss. If it has blown up, the step is taken from the saved parameters."""
        # Reading the outcome would wait for a GPU, so there the first pass is always only a trial.
        with torch.set_grad_enabled(target.is_cpu):
            output = self.network(self.z + jitter)[0, 0]
            loss = mse_loss(output, target)
        sound = loss <= _SETBACK * self.saved_loss
        if not (target.is_cpu and sound):
            parts = torch.split(self.saved, [values.numel() for values in self.parameters()])
            for values, saved in zip(self.parameters(), parts, strict=True):
                values.detach().copy_(values.detach().where(sound, saved.view(values.shape)))
            output = self.network(self.z + jitter)[0, 0]
            loss = mse_loss(output, target)
        if step % _SAVED_EVERY == 0:
            self.saved, self.saved_loss = self._flat(), loss.detach()
        self.average.lerp_(output.detach(), 1 - past)
        self.weight.lerp_(torch.ones_like(self.weight), 1 - past)
        return loss

    def _flat(self) -> torch.Tensor:
        return torch.cat([values.detach().flatten() for values in self.parameters()])


@dataclass(frozen=True)
class DIP(ArrayDenoiser):
    """Fits a network's output, from a random input, to the noisy array, and stops early.

    Attributes:
        channels, depth: The hourglass's width and levels.
        inputs: The random input's channels.
        jitter: The deviation of the noise that is added to that input at each step.
        steps: The number of Adam steps. It sets the strength: in the end the noise is fitted too.
        rate: The learning rate.
        past: The past's share in the running average of the outputs, which is the result.
        blur: The network fits only what a Gaussian blur of this width takes from the array, and
            starts at 0. None has it fit the array itself, as the source does.
    """

    name = "dip"
    citation = "Ulyanov, Vedaldi and Lempitsky, Deep Image Prior, CVPR 2018"
    budgets = {
        "published": {
            "channels": 128,
            "depth": 5,
            "inputs": 32,
            "steps": 3000,
            "rate": 0.01,
            "past": 0.99,
            "blur": None,
        },
        "smoke": {"steps": 3},
    }
    search_space = {"blur": (0.5, 2.0), "rate": (3e-3, 5e-2), "jitter": (0.003, 0.05)}
    departures = ("At fast it starts from a blur of the array, and fits only the rest.",)

    domain: Domain = field(default="image", kw_only=True)
    channels: int = 16
    depth: int = 3
    inputs: int = 8
    jitter: float = 1 / 30
    steps: int = 150
    rate: float = 0.02
    past: float = 0.9
    blur: float | None = 1.0

    def __post_init__(self) -> None:
        training.require_positive(self, "channels", "depth", "inputs", "steps", "rate", "blur")
        require(self.jitter >= 0, f"jitter must be 0 or more, got {self.jitter}")
        require(0 <= self.past < 1, f"past must lie in [0, 1), got {self.past}")

    def network(self) -> training.Hourglass:
        widths = [self.channels] * self.depth
        network = training.Hourglass(self.inputs, widths, smooth=True, squash=not self.blur)
        if self.blur:
            training.start_at_zero(network.last)
        return network

    def work(self, geometry: Geometry, alone: bool) -> Work:
        network = nn.Sequential(nn.Conv2d(1, self.inputs, 1), self.network())
        return Work(0.3, network, self.steps, self.shape(geometry))

    def denoise_array(self, noisy: torch.Tensor, scan: Scan, rng: torch.Generator) -> torch.Tensor:
        start, scale = torch.zeros_like(noisy), 1.0
        if self.blur:
            start = noisy.new_tensor(ndimage.gaussian_filter(noisy.cpu().numpy(), self.blur))
            scale = float((noisy - start).std()) + 1e-9
        target = (noisy - start) / scale
        state = training.build(
            lambda: TrainingState(self.network(), self.inputs, noisy.shape), rng, scan.device
        )

        def loss(step: int) -> torch.Tensor:
            drawn = torch.randn(1, *noisy.shape, self.inputs, generator=rng)
            drawn = drawn.to(scan.device, non_blocking=True)
            return state.forward(self.jitter * drawn.permute(0, 3, 1, 2), target, self.past, step)

        training.fit(
            state, loss, steps=self.steps, rate=self.rate, schedule="constant", log=scan.log
        )
        detail = scale * state.average / state.weight
        return start + detail - detail.mean() if self.blur else detail
