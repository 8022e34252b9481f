"""Networks that several methods can share."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import nn
from torch.nn.functional import interpolate, max_pool2d, pad

from frequencyct.training.crops import trim

_SKIP = 4  # The channels of each skip connection of an hourglass.


class PlainCNN(nn.Module):
    """Unpadded 3x3 layers with a ReLU of negative ``slope``, then a 1x1 layer.

    Its initial weights are orthogonal. Without biases it is homogeneous: f(a x) = a f(x) for a > 0.

    Attributes:
        margin: The samples that it loses on each side.
    """

    def __init__(
        self,
        channels: int,
        layers: int,
        *,
        bias: bool = False,
        residual: bool = False,
        slope: float = 0.0,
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
        activation = nn.LeakyReLU(slope, True) if slope else nn.ReLU(True)
        self.layers = nn.Sequential(*(m for conv in hidden for m in (conv, activation)), last)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """Map a batch (batch, 1, rows, columns) to one that is ``margin`` smaller on each side."""
        y: torch.Tensor = self.layers(x)
        return y + trim(x, self.margin) if self.residual else y


class UNet(nn.Module):
    """The U-Net of Noise2Noise (Lehtinen et al., ICML 2018), for arrays of any size.

    Args:
        channels: The encoder's width. The decoder and the head have twice as many.
        depth: How often the size is halved.
        transposed: Upsample with transposed convolutions, or else by repeating samples.
        slope: The negative slope of the leaky ReLUs.
        he_scale: Start from He's normal weights times this. None keeps torch's own.
    """

    def __init__(
        self,
        channels: int = 48,
        depth: int = 5,
        *,
        transposed: bool = True,
        slope: float = 0.2,
        he_scale: float | None = None,
    ) -> None:
        super().__init__()

        def layers(*widths: int, size: int = 3) -> nn.Sequential:
            convolutions = (
                nn.Conv2d(widths[k], width, size, padding=size // 2)
                for k, width in enumerate(widths[1:])
            )
            return nn.Sequential(*(m for c in convolutions for m in (c, nn.LeakyReLU(slope, True))))

        def upsampling(width: int) -> nn.Module:
            if transposed:
                return nn.ConvTranspose2d(width, width, 2, 2, bias=False)
            return nn.Upsample(scale_factor=2)

        w = channels
        below, skips = [w] + [2 * w] * (depth - 1), [w] * (depth - 1) + [1]
        self.down = nn.ModuleList([layers(1, w, w), *(layers(w, w) for _ in range(depth - 1))])
        self.bottom = layers(w, w)
        self.up = nn.ModuleList(map(upsampling, below))
        self.merge = nn.ModuleList(
            layers(a + b, 2 * w, 2 * w) for a, b in zip(below, skips, strict=True)
        )
        self.head = layers(2 * w, 2 * w, 2 * w, size=1).append(nn.Conv2d(2 * w, 1, 1))
        if he_scale is not None:
            for name, values in self.named_parameters():
                if name.endswith("bias"):
                    nn.init.zeros_(values)
                else:
                    nn.init.kaiming_normal_(values).data.mul_(he_scale)

    def forward(self, y: torch.Tensor) -> torch.Tensor:
        """Map a batch (batch, 1, rows, columns) to one of the same shape."""
        skips = [pad_to_multiple(y, 2 ** len(self.down))]
        for block in self.down:
            skips.append(max_pool2d(block(skips[-1]), 2))
        x = self.bottom(skips.pop())
        for up, merge in zip(self.up, self.merge, strict=True):
            x = merge(torch.cat([up(x), skips.pop()], 1))
        output: torch.Tensor = self.head(x)
        return output[..., : y.shape[-2], : y.shape[-1]]


class Hourglass(nn.Module):
    """Deep Image Prior's network (Ulyanov, Vedaldi and Lempitsky, CVPR 2018), for any size.

    Args:
        inputs: The number of input channels.
        widths: The number of channels at each level, from the finest.
        smooth: Upsample bilinearly and pad by reflection, or else by repetition and zeros.
        squash: End with a sigmoid.
    """

    def __init__(self, inputs: int, widths: Sequence[int], smooth: bool, squash: bool) -> None:
        super().__init__()
        self.mode, self.squash = "bilinear" if smooth else "nearest", squash
        border: Literal["reflect", "zeros"] = "reflect" if smooth else "zeros"

        def layer(before: int, after: int, size: int, stride: int = 1) -> nn.Sequential:
            kind = border if size > 1 else "zeros"
            convolution = nn.Conv2d(before, after, size, stride, size // 2, padding_mode=kind)
            return nn.Sequential(convolution, nn.BatchNorm2d(after), nn.LeakyReLU(0.2, True))

        above, below = [inputs, *widths[:-1]], [*widths[1:], widths[-1]]
        self.skips = nn.ModuleList(layer(width, _SKIP, 1) for width in above)
        self.down = nn.ModuleList(
            layer(a, w, 3, 2) + layer(w, w, 3) for a, w in zip(above, widths, strict=True)
        )
        self.up = nn.ModuleList(
            nn.Sequential(nn.BatchNorm2d(b + _SKIP)) + layer(b + _SKIP, w, 3) + layer(w, w, 1)
            for b, w in zip(below, widths, strict=True)
        )
        self.last = nn.Conv2d(widths[0], 1, 1)

    def forward(self, y: torch.Tensor) -> torch.Tensor:
        """Map a batch (batch, inputs, rows, columns) to one with a single channel."""
        multiple = 2 ** len(self.down)
        # Batch norm and reflection need two samples a side at the lowest level.
        x = pad_to_multiple(y, multiple * (1 + (min(y.shape[-2:]) <= multiple)))
        skipped = []
        for skip, down in zip(self.skips, self.down, strict=True):
            skipped.append(skip(x))
            x = down(x)
        for up in reversed(self.up):
            x = up(torch.cat([skipped.pop(), interpolate(x, scale_factor=2, mode=self.mode)], 1))
        output: torch.Tensor = self.last(x)[..., : y.shape[-2], : y.shape[-1]]
        return output.sigmoid() if self.squash else output


def start_at_zero(layer: nn.Module) -> None:
    """Set a last layer's weights to zero, so that a residual network starts as the identity."""
    for values in layer.parameters():
        nn.init.zeros_(values)


def pad_to_multiple(x: torch.Tensor, multiple: int) -> torch.Tensor:
    """Repeat the last row and column of a batch until each side is a multiple."""
    rows, columns = (-side % multiple for side in x.shape[-2:])
    padded = pad(x, (0, columns, 0, rows), "replicate") if rows or columns else x
    # With one channel the two layouts coincide, and torch would take the slower.
    return torch.empty_like(padded, memory_format=torch.channels_last).copy_(padded)
