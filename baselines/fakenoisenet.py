"""FakeNoiseNet: supervised training on noise from a Wasserstein GAN."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import cast

import torch
from torch import nn
from torch.nn.functional import avg_pool2d, conv2d

from frequencyct import Declined, Geometry, Scan, Work, options, training
from frequencyct.baselines.supervised import Supervised
from frequencyct.errors import require
from frequencyct.training.pool import Pool
from frequencyct.training.precision import full_precision

_PENALTY, _CRITIC_STEPS = 10, 5
_SHARED = 5  # The side of the kernel through which neighbours may share noise.
_SCANS, _REUSE = 12, 200  # The size and the reuse of the GAN's `Pool`.


def penalty(critic: training.Map, between: torch.Tensor) -> torch.Tensor:
    """The gradient penalty of Gulrajani et al.: the critic's gradient should have length 1."""
    between = between.detach().requires_grad_()
    (slope,) = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
    return _PENALTY * (slope.flatten(1).square().sum(1).add(1e-12).sqrt() - 1).square().mean()


class Generator(nn.Module):
    """Adds noise to raw data: normal draws, through a kernel, at the level that a U-Net gives.

    Args:
        level, spread: The raw data's mean and deviation.
        detail: The size of their local differences, at which the noise starts.
    """

    def __init__(self, unet: training.UNet, level: float, spread: float, detail: float) -> None:
        super().__init__()
        self.unet, self.level, self.spread, self.detail = unet, level, spread, detail
        self.kernel = nn.Parameter(nn.init.dirac_(torch.empty(1, 1, _SHARED, _SHARED)))
        training.start_at_zero(unet.head[-1])

    def forward(self, clean: torch.Tensor, rng: torch.Generator) -> torch.Tensor:
        z = torch.randn(clean.shape, generator=rng).to(clean.device, non_blocking=True)
        size = self.unet((clean - self.level) / self.spread).clamp(-10, 10).exp()
        noise: torch.Tensor = size * conv2d(z, self.kernel / self.kernel.norm(), padding="same")
        return clean + self.detail * noise

    def features(self, raw: torch.Tensor) -> torch.Tensor:
        """What the critic sees. Noise would be lost in the data's range, so the two are parted."""
        smooth = avg_pool2d(raw, 5, 1)
        detail = (training.trim(raw, 2) - smooth) / self.detail
        return torch.cat([detail.asinh(), (smooth - self.level) / self.spread], 1)

    @torch.no_grad()
    def twin(self, clean: Scan, rng: torch.Generator) -> torch.Tensor:
        """The image of the clean scan with generated noise, in attenuation."""
        parts = training.in_parts(clean.raw)
        raw = torch.cat([self(part[None, None], rng)[0, 0] for part in parts])
        return clean.to_mu(clean.reconstruct_raw(raw))


def make_critic(width: int) -> nn.Sequential:
    """The GAN's critic. It has no batch norm, since the penalty takes each sample by itself."""
    layers = nn.Conv2d(2, width, 3), nn.Conv2d(width, width, 3), nn.Conv2d(width, width, 1)
    hidden = (module for layer in layers for module in (layer, nn.LeakyReLU(0.2)))
    return nn.Sequential(*hidden, nn.Conv2d(width, 1, 1), _Sum())


class _Sum(nn.Module):
    """The sum over the root of the count, so that the gradient's length is that of any crop."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        scores: torch.Tensor = x.sum((1, 2, 3)) / x[0].numel() ** 0.5
        return scores


@dataclass(frozen=True, kw_only=True)
class FakeNoiseNet(Supervised):
    """Learns to add noise to clean projections, then to remove it from their images.

    It needs clean scans, though never beside their noisy ones.

    Attributes:
        gan_channels, gan_depth: The size of the generator's U-Net. The critic is wider.
        gan_steps: The generator's number of steps. The critic takes five for each.
        gan_rate: The learning rate of both.
        gan_crop: The side of the ``gan_batch`` crops of each of their steps, in samples.
    """

    name = "fakenoisenet"
    citation = (
        "A baseline of Thalhammer et al., Neighbor2Inverse, arXiv:2605.01075; Gulrajani, Ahmed, "
        "Arjovsky, Dumoulin and Courville, NeurIPS 2017"
    )
    budgets = {
        "smoke": {**Supervised.budgets["smoke"], "gan_steps": 2},
        "published": {
            **Supervised.budgets["published"],
            "gan_channels": 48,
            "gan_depth": 5,
            "gan_steps": 20_000,
            "gan_rate": 1e-4,
            "gan_crop": 128,
            "gan_batch": 16,
        },
    }
    departures = (
        "No code is published. The generator's U-Net sets the level of normal noise, which goes "
        "through a learnt 5x5 kernel.",
        "The critic is a small network without batch norm, not EfficientNetV2-S.",
        "Its clean scans are noiseless, where the paper's are long exposures.",
    )

    gan_channels: int = 4
    gan_depth: int = 1
    gan_steps: int = 200
    gan_rate: float = 5e-3
    gan_crop: int = 24
    gan_batch: int = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        names = "gan_channels", "gan_depth", "gan_steps", "gan_rate", "gan_batch"
        training.require_positive(self, *names)
        require(self.gan_crop >= 12, f"gan_crop must be 12 or more, got {self.gan_crop}")

    def work(self, geometry: Geometry, alone: bool) -> Work:
        work = super().work(geometry, alone)
        samples = self.gan_steps * _CRITIC_STEPS * self.gan_batch * self.gan_crop**2
        return work._replace(steps=work.steps + samples // (self.batch * math.prod(work.shape)))

    def fit(self, scans: Sequence[Scan], rng: torch.Generator) -> training.Model:
        require(len(scans), "fit needs at least one scan")
        if scans[0].clean is None:
            raise Declined(self.lack)
        if not scans[0].has_projections:
            raise Declined("it learns the noise of projections, and these scans are images")
        generator = self.generator(scans, rng)
        fields = {name: getattr(self, name) for name in options.declared(Supervised)}
        model = _OnTwins(**fields, twin=generator.twin, make_network=self.network).fit(scans, rng)
        return replace(model, method=self)

    def generator(self, scans: Sequence[Scan], rng: torch.Generator) -> Generator:
        """Train the GAN. Noisy and clean crops are drawn apart, so it never sees a pair."""
        first = scans[0].raw
        detail = 1 / (training.gain_for([first], 1) or 1)
        scale = float(first.mean()), float(first.std()) + 1e-9, detail
        generator = training.build(
            lambda: Generator(training.UNet(self.gan_channels, self.gan_depth, he_scale=1), *scale),
            rng,
            first.device,
        )
        critic = training.build(lambda: make_critic(self.gan_channels + 12), rng, first.device)
        order = torch.randperm(len(scans), generator=rng).tolist()

        def crops(raw: Callable[[Scan], torch.Tensor]) -> Callable[[int], torch.Tensor]:
            sizes = {"size": _SCANS, "reuse": _REUSE, "batch": self.gan_batch}
            pool = Pool(lambda k: raw(scans[k])[None], order, **sizes, crop=self.gan_crop, lack="")
            return lambda step: cast(torch.Tensor, pool.cut(step, rng))

        noisy, clean = crops(lambda scan: scan.raw), crops(lambda scan: (scan.clean or scan).raw)
        generator_adam, critic_adam = (
            torch.optim.Adam(network.parameters(), betas=(0.0, 0.9), fused=True)
            for network in (generator, critic)
        )

        def descend(optimiser: torch.optim.Adam, loss: torch.Tensor, step: int) -> None:
            optimiser.param_groups[0]["lr"] = self.gan_rate * (1 - step / self.gan_steps)
            optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            optimiser.step()

        def forged(step: int) -> torch.Tensor:
            return generator.features(generator(clean(step), rng))

        distances = first.new_zeros(self.gan_steps)  # Logged at the end, so that no step waits.
        with torch.enable_grad(), full_precision():
            for step in range(self.gan_steps):
                for _ in range(_CRITIC_STEPS):
                    with torch.no_grad():
                        real, fake = generator.features(noisy(step)), forged(step)
                    share = torch.rand(len(real), 1, 1, 1, generator=rng)
                    between = real.lerp(fake, share.to(real.device, non_blocking=True))
                    distance = critic(real).mean() - critic(fake).mean()
                    descend(critic_adam, penalty(critic, between) - distance, step)
                descend(generator_adam, -critic(forged(step)).mean(), step)
                distances[step] = distance.detach()
        for value in distances.tolist():
            scans[order[0]].log(distance=value)
        return generator.eval()


@dataclass(frozen=True, kw_only=True)
class _OnTwins(training.TrainedDenoiser):
    twin: Callable[[Scan, torch.Generator], torch.Tensor]
    make_network: Callable[[], nn.Module]

    def network(self) -> nn.Module:
        return self.make_network()

    def example(self, model: training.Model, scan: Scan, rng: torch.Generator) -> torch.Tensor:
        assert scan.clean
        return torch.stack([self.twin(scan.clean, rng), self.array(scan.clean)])
