"""A first estimate, from a small network that is fitted to recorrupted copies of the data.

For new noise z, the data plus a z and the data minus z / a have uncorrelated noise, so predicting
one from the other learns the clean image (Pang, Zheng, Quan and Ji, CVPR 2021).
"""

from collections.abc import Callable, Sequence

import torch
from scipy import ndimage
from torch import nn
from torch.nn.functional import normalize, relu

from frequencyct import training
from frequencyct.training.precision import full_precision

FEATURES = 4
_ADDED = 0.5  # The factor a on the added noise.
_IN_BODY = 0.85  # The share of crops that are placed in the body.
_UNSCORED = 2  # Pixels at a crop's edge.


class Network(nn.Module):
    """A residual U-Net of two levels, which starts by giving zero."""

    def __init__(self, channels: int) -> None:
        super().__init__()

        def layer(inputs: int, outputs: int) -> nn.Conv2d:
            return nn.Conv2d(inputs, outputs, 3, padding=1)

        self.first, self.last = layer(FEATURES, channels), layer(channels, 1)
        self.before, self.after = layer(channels, channels), layer(channels, channels)
        self.down = nn.Conv2d(channels, 2 * channels, 2, 2)
        self.below = nn.ModuleList(layer(2 * channels, 2 * channels) for _ in range(2))
        self.up = nn.ConvTranspose2d(2 * channels, channels, 2, 2)
        training.start_at_zero(self.last)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """The correction to the guide, from a batch of features (batch, 4, rows, columns)."""
        fine = self.first(training.pad_to_multiple(features, 2))
        fine = fine + self.before(relu(fine))
        coarse = self.down(fine)
        for layer in self.below:
            coarse = coarse + layer(relu(coarse))
        fine = fine + self.up(coarse)
        output: torch.Tensor = self.last(fine + self.after(relu(fine)))
        return output[..., : features.shape[-2], : features.shape[-1]]


class Example:
    """One scan as the network sees it, in units of its own noise.

    Args:
        images: The data and the guide.
        noise: Draws of the data's noise, (draws, rows, columns).

    Attributes:
        layers: The data, the guide, then the network's features.
    """

    def __init__(self, images: torch.Tensor, noise: torch.Tensor) -> None:
        smooth = _blur(images[1], 2).clamp(min=0)
        self._bulk = max(float(smooth[smooth >= min(smooth.mean(), smooth.max())].median()), 1e-9)
        self.body = smooth >= min(0.1 * self._bulk, float(smooth.max()))
        deviation = _blur(noise.square().mean(0), 4).sqrt() + 1e-6 * self._bulk
        self.unit = float(deviation[self.body].median())
        self.layers = torch.cat([self.linear(images), (deviation / self.unit).log()[None]])
        self.layers[-2] -= 1.5

    def linear(self, images: torch.Tensor) -> torch.Tensor:
        """The `layers` that noise adds to: all but the last, which maps its deviation."""
        data, guide = images / self.unit
        smooth = _blur(guide, 2)
        level = smooth * (2 * self.unit / self._bulk)
        return torch.stack([data, guide, guide - smooth, (data - guide) / 2, level])


def fit(
    network: Network,
    examples: Sequence[tuple[Example, torch.Tensor]],
    rng: torch.Generator,
    *,
    steps: int,
    rate: float,
    crop: int,
    batch: int,
    log: Callable[..., None],
) -> None:
    """Train the network. ``rate`` is the learning rate, and ``crop`` a crop's side in pixels.

    Each example comes with draws of its images' noise, which are mixed anew for each crop.
    """
    sources = []
    for example, draws in examples:
        added = [example.linear(draw) for draw in draws]
        crops = training.Crops(
            draws[0, 0], crop, steps, batch, rng, focus=example.body, share=_IN_BODY
        )
        mixes = normalize(torch.randn(steps, batch, len(draws), generator=rng), dim=2)
        sources.append((crops, example.layers, torch.cat(added), mixes.to(draws.device)))

    def loss(step: int) -> torch.Tensor:
        crops, layers, added, mixes = sources[step % len(sources)]
        x = crops.cut(layers, step)
        draws = torch.unflatten(crops.cut(added, step), 1, (-1, len(layers) - 1))
        z = (draws * mixes[step][..., None, None, None]).sum(1)
        noisier = torch.cat([x[:, :-1] + _ADDED * z, x[:, -1:]], 1)
        errors = (_predict(network, noisier) - (x[:, :1] - z[:, :1] / _ADDED)).square()
        return training.trim(errors, min(_UNSCORED, min(errors.shape[2:]) // 4)).mean()

    training.fit(network, loss, steps=steps, rate=rate, schedule="warm-linear", beta2=0.95, log=log)


@torch.no_grad()
def estimate(network: Network, example: Example) -> torch.Tensor:
    """The trained network's estimate of the whole image, in attenuation per mm."""
    with full_precision():
        return _predict(network, example.layers[None])[0, 0] * example.unit


def _predict(network: Network, layers: torch.Tensor) -> torch.Tensor:
    # There are no turns or mirrors: the network does better for knowing which way the streaks run.
    change: torch.Tensor = network(layers[:, 2:])
    return layers[:, 1:2] + change


def _blur(image: torch.Tensor, width: float) -> torch.Tensor:
    return image.new_tensor(ndimage.gaussian_filter(image.cpu().numpy(), width))
