"""Boosting: a change of variables that lets a short training run learn weak CT noise."""

from collections.abc import Callable, Iterable

import torch
from torch import nn
from torch.nn.functional import pad

from frequencyct.training.crops import trim
from frequencyct.training.networks import start_at_zero


class Boosted(nn.Module):
    """A network g as a denoiser of arrays in about [0, 1].

    With ``gain`` None that is g(y), or y + g(y) if ``residual``.

    A sinogram's noise is about a thousandth of its range, so from there Adam spends thousands of
    steps on learning to copy. With a gain, g sees y with its local differences multiplied by it.
    Its output is divided by it, starts at 0, and is added to y if ``residual``, or else to a 3x3
    blur of y.

    Attributes:
        margin: The samples that it loses on each side: 0 unless g has a ``margin`` itself.
    """

    def __init__(self, network: nn.Module, gain: float | None, residual: bool) -> None:
        super().__init__()
        self.network, self.gain, self.residual = network, gain, residual
        self.margin: int = getattr(network, "margin", 0)
        if gain:
            self.margin += bool(self.margin)
            start_at_zero(
                [layer for layer in network.modules() if isinstance(layer, nn.Conv2d)][-1]
            )

    @property
    def epsilon(self) -> float:
        """Adam's epsilon. The usual 1e-8 would swamp gradients that the gain has shrunk."""
        return 1e-8 / (self.gain or 1) ** 2

    def forward(self, y: torch.Tensor) -> torch.Tensor:
        """Denoise a batch (batch, 1, rows, columns)."""
        g: Callable[[torch.Tensor], torch.Tensor] = self.network
        if not self.gain:
            return g(y) + trim(y, self.margin) if self.residual else g(y)
        if self.margin:
            smooth, y = _blur(y), trim(y, 1)
        else:
            smooth = _blur(pad(y, (1, 1, 1, 1), "replicate"))
        start = trim(y if self.residual else smooth, max(self.margin - 1, 0))
        return start + g(smooth.lerp(y, self.gain) - 0.5) / self.gain


class CalibratedBoost(Boosted):
    """A `Boosted` network whose gain is taken from the training data, once they are known."""

    def __init__(self, network: nn.Module, boost: float | None, residual: bool) -> None:
        super().__init__(network, 1.0 if boost else None, residual)
        self.boost = boost

    def calibrate(self, arrays: Iterable[torch.Tensor]) -> None:
        """Set the gain from some noisy 2-D arrays, on the scale that the network will see."""
        self.gain = gain_for(arrays, self.boost)


def gain_for(arrays: Iterable[torch.Tensor], boost: float | None) -> float | None:
    """The gain that brings the local differences of these 2-D arrays to a mean of ``boost``."""
    if boost is None:
        return None
    padded = (pad(array[None, None], (1, 1, 1, 1), "replicate") for array in arrays)
    detail = torch.stack([(trim(y, 1) - _blur(y)).abs().mean() for y in padded]).median()
    return boost / max(float(detail), 1e-5)


def _blur(y: torch.Tensor) -> torch.Tensor:
    rows = torch.add(y[..., :-2, :] + y[..., 2:, :], y[..., 1:-1, :], alpha=2)
    return torch.add(rows[..., :-2] + rows[..., 2:], rows[..., 1:-1], alpha=2) / 16
