"""Networks that several methods can share."""

import torch
from torch import nn

from frequencyct.training.crops import trim


class PlainCNN(nn.Module):
    """3x3 layers with ReLU, then a 1x1 layer, with orthogonal weights and no padding.

    Without biases it is homogeneous: f(a x) = a f(x) for a > 0.

    Attributes:
        margin: The samples that it loses on each side.
    """

    def __init__(
        self, channels: int, layers: int, *, bias: bool = False, residual: bool = False
    ) -> None:
        super().__init__()
        self.margin, self.residual = layers, residual
        widths = [1] + [channels] * (layers - 1)
        hidden = [nn.Conv2d(width, channels, 3, bias=bias) for width in widths]
        last = nn.Conv2d(channels, 1, 1, bias=bias)
        for layer in (*hidden, last):
            nn.init.orthogonal_(layer.weight)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
        self.layers = nn.Sequential(*(m for conv in hidden for m in (conv, nn.ReLU(True))), last)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y: torch.Tensor = self.layers(x)
        return y + trim(x, self.margin) if self.residual else y
