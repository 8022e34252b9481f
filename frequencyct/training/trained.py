"""The base class of the methods that train one network on a set of scans."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

import torch
from torch import nn
from torch.nn.functional import mse_loss

from frequencyct.denoiser import Denoiser, Domain, TrainedOn, Work
from frequencyct.errors import require
from frequencyct.scan import Scan
from frequencyct.scan_set import scan_alone, scope_of
from frequencyct.tomography import Geometry
from frequencyct.training import loop
from frequencyct.training.accumulation import accumulated, crops_at_once
from frequencyct.training.boost import CalibratedBoost
from frequencyct.training.crops import crop_shape, extend, in_parts, trim
from frequencyct.training.networks import UNet
from frequencyct.training.pool import Example, Map, Pool
from frequencyct.training.precision import full_precision
from frequencyct.training.schedules import Schedule

_BOOST = 0.3
_BORDER = 16  # Samples added round a whole array, to keep the network's own padding away.
_PROBES = 5  # Scans from which the scale is taken.
_VALIDATION_STEPS = 8

BOOSTED_SMOKE = {"steps": 10, "scan_steps": 10, "rate": 3e-4, "boost": 1.0}
"""``budget=smoke`` for a boosted network. At a full learning rate its mean would not settle."""


@dataclass(frozen=True, kw_only=True)
class TrainedDenoiser(Denoiser):
    """Trains one network on crops. A subclass gives `network`, `example` or `loss`.

    Called on a scan alone, it fits on that scan: its zero-shot adaptation.

    Attributes:
        domain: Whether the network sees the raw data or the image's attenuation.
        channels, depth: The network's width and number of levels.
        boost: For a `boosted` network: the mean size to which the input's local differences are
            amplified. None is the source's parameterisation and initial weights.
        residual: For a `boosted` network: whether its output is added to its input.
        steps: The number of Adam steps on a set of scans.
        scan_steps: The number on one scan alone.
        rate: The learning rate.
        schedule: How the learning rate changes over the steps.
        adam_betas: Adam's two decay rates.
        validation: The share of the scans that only steer the learning rate and pick the weights.
        crop: A crop's side in pixels, or None for the whole array.
        batch: The number of crops in each step.
        pixels_at_once: A step with more pixels than this is taken in parts, whose gradients are
            accumulated. Batch normalisation then sees one part at a time. None is no limit.
        pool: The number of scans whose examples are in memory at once.
        reuse: The number of crops that are cut from an example, on average, before it is replaced.
    """

    fit_scope = "training-set"
    trained_on: ClassVar[TrainedOn] = "noisy-scans"
    # A network that starts from random weights needs this long to learn to keep the mean.
    budgets = {"smoke": {"steps": 200, "scan_steps": 200}}
    search_space = {"rate": (5e-4, 2e-2), "boost": (0.05, 2.0)}
    lack: ClassVar[str] = "no scan gives a training example"

    domain: Domain = "image"
    channels: int = 12
    depth: int = 2
    boost: float | None = _BOOST
    residual: bool = True
    steps: int = 4000
    scan_steps: int = 600
    rate: float = 3e-3
    schedule: Schedule = "warm-linear"
    adam_betas: tuple[float, float] = (0.9, 0.95)
    validation: float = 0.0
    crop: int | None = 32
    batch: int = 4
    pixels_at_once: int | None = None
    pool: int = 16
    reuse: int = 200

    def __post_init__(self) -> None:
        names = "channels depth boost steps scan_steps rate batch pixels_at_once pool reuse"
        loop.require_positive(self, *names.split())
        require(self.crop is None or self.crop >= 8, f"crop must be 8 or more, got {self.crop}")
        require(0 <= self.validation < 1, f"validation must lie in [0, 1), got {self.validation}")
        require(all(0 <= beta < 1 for beta in self.adam_betas), "adam_betas must lie in [0, 1)")

    def network(self) -> nn.Module:
        """A new network that maps a noisy batch to a denoised one of the same size.

        It is trained exactly as it is returned. The default is a `boosted` U-Net.
        """
        return self.boosted(UNet(self.channels, self.depth, he_scale=1.0 if self.boost else 0.1))

    def boosted(self, network: nn.Module) -> nn.Module:
        """Wrap a network so that the options ``boost`` and ``residual`` act on it.

        That helps a short run. It sets the network's last convolution to zero: see `Boosted`.
        """
        return CalibratedBoost(network, self.boost, self.residual)

    def array(self, scan: Scan) -> torch.Tensor:
        """The 2-D array that is denoised: ``scan.raw``, or the attenuation per mm."""
        return scan.raw if self.domain == "sinogram" else scan.to_mu(scan.image)

    def headroom(self) -> float:
        """The network sees arrays whose 99th percentile is scaled to 1 / headroom."""
        return 1.0

    def usable(self, scan: Scan) -> bool:
        """Whether the scan gives an example. If none does, the fit declines with `lack`."""
        return True

    def example(self, model: Model, scan: Scan, rng: torch.Generator) -> Example:
        """A scan's training example: aligned arrays (layers, rows, columns) in `array`'s units.

        It may instead be a `WholeLoss`, which takes the place of `loss` and itself divides by
        ``model.unit``.
        """
        return self.array(scan)[None]

    def loss(
        self, network: Map, crops: torch.Tensor, done: float, rng: torch.Generator
    ) -> torch.Tensor:
        """The mean loss on a batch of crops of examples, which are scaled to about [0, 1].

        ``done`` is the fraction of the steps that are done. The default is the squared error in
        mapping the first layer to the second.
        """
        return mse_loss(network(crops[:, :1]), crops[:, 1:2])

    def infer(self, model: Model, scan: Scan, rng: torch.Generator) -> torch.Tensor:
        """Apply the fitted ``model``, and return the denoised `array` in the same units."""
        return model.apply(self.array(scan), scan)

    def alone(self) -> Self:
        """The method with the options of its zero-shot adaptation, which has no adjacent slices.

        That is a short run, so a `boosted` network always gets a boost.
        """
        return replace(self, boost=self.boost or _BOOST)

    def passes(self) -> float:
        """How often `loss` runs the network on a crop. A pass without gradients counts a third."""
        return 1

    def work(self, geometry: Geometry, alone: bool) -> Work:
        """The size of its training, for estimates of time and memory."""
        method, steps = (self.alone(), self.scan_steps) if alone else (self, self.steps)
        array = geometry.sinogram_shape if method.domain == "sinogram" else geometry.shape
        shape, passes = crop_shape(array, method.crop), method.passes()
        at_once = method.batch_at_once(shape) * passes
        return Work(1, method.network(), steps, shape, method.batch * passes, at_once)

    def batch_at_once(self, shape: tuple[int, int]) -> int:
        """How many of a step's crops, of that (rows, columns), go through the network together."""
        limit = self.pixels_at_once
        return min(self.batch, crops_at_once(shape, limit)) if limit else self.batch

    def denoise(self, scan: Scan, rng: torch.Generator) -> torch.Tensor:
        """The zero-shot adaptation: fit on this scan alone, and denoise it."""
        return self.fit(scan_alone(scan), rng).denoise(scan, rng)

    def fit(self, scans: Sequence[Scan], rng: torch.Generator) -> Model:
        """Train a new network on ``scans``. A plain list is a training set, however short it is."""
        require(len(scans), "fit needs at least one scan")
        if scope_of(scans) == "scan" and scans[0].adjacent is None:
            return self.alone()._train(scans, self.scan_steps, rng)
        return self._train(scans, self.steps, rng)

    def _train(self, scans: Sequence[Scan], steps: int, rng: torch.Generator) -> Model:
        order = torch.randperm(len(scans), generator=rng).tolist()
        model = self._model([self.array(scans[k]) for k in order[:_PROBES]], rng)

        def pool(indices: list[int], rng: torch.Generator, reuse: int) -> Pool:
            def make(index: int) -> Example | None:
                scan = scans[index].for_training(rng)
                made = self.example(model, scan, rng) if self.usable(scan) else None
                return made / model.unit if isinstance(made, torch.Tensor) else made

            sizes = {"size": self.pool, "reuse": reuse, "batch": self.batch}
            return Pool(make, indices, **sizes, crop=self.crop, lack=self.lack)

        def loss(pool: Pool, rng: torch.Generator, step: int) -> Iterator[torch.Tensor]:
            drawn, network, done = pool.cut(step, rng), model.network, step / steps
            if isinstance(drawn, list):
                return (whole(network) / len(drawn) for whole in drawn)
            return accumulated(
                lambda crops: self.loss(network, crops, done, rng), drawn, self.pixels_at_once
            )

        def validate() -> float:
            same = torch.Generator().manual_seed(0)
            held_out = pool(order[:held], same, self.batch * _VALIDATION_STEPS)
            return sum(float(sum(loss(held_out, same, 0))) for _ in range(_VALIDATION_STEPS))

        def has_examples(indices: list[int]) -> bool:
            return any(self.usable(scans[index]) for index in indices)

        held = int(self.validation * len(order))
        # Asking for a scan simulates it and counts it as seen, so ask for all only if need be.
        if held and not (has_examples(order[:held]) and has_examples(order[held:])):
            order = [index for index in order if self.usable(scans[index])] or order
            held = int(self.validation * len(order))
        examples = pool(order[held:], rng, self.reuse)
        loop.fit(
            model.network,
            partial(loss, examples, rng),
            steps=steps,
            rate=self.rate,
            schedule=self.schedule,
            beta1=self.adam_betas[0],
            beta2=self.adam_betas[1],
            epsilon=model.network.epsilon if isinstance(model.network, CalibratedBoost) else 1e-8,
            validate=validate if held else None,
            stride=examples.period,
            log=scans[order[0]].log,
        )
        return model

    def _model(self, probes: list[torch.Tensor], rng: torch.Generator) -> Model:
        # A high quantile, since metal and starved rays would set the maximum.
        tops = [array.flatten().kthvalue(1 + int(0.99 * array.numel())).values for array in probes]
        unit = self.headroom() * max(float(torch.stack(tops).median()), 1e-9)
        network = loop.build(self.network, rng, probes[0].device)
        if isinstance(network, CalibratedBoost):
            network.calibrate(array / unit for array in probes)
        return Model(self, network, unit)


@dataclass(frozen=True)
class Model:
    """A fitted `TrainedDenoiser`. Arrays are divided by ``unit`` before the network sees them."""

    method: TrainedDenoiser
    network: nn.Module
    unit: float

    @torch.no_grad()
    def apply(self, array: torch.Tensor, scan: Scan, network: Map | None = None) -> torch.Tensor:
        """The network's output for a whole 2-D array of this scan, in the array's units."""
        raw = self.method.domain == "sinogram"
        wraps = raw and scan.raw_wraps
        parts = in_parts(array, scan.raw_block_rows(array)) if raw else [array]

        def through(part: torch.Tensor) -> torch.Tensor:
            extended = extend(part / self.unit, _BORDER, wraps)[None, None]
            return trim((self.network if network is None else network)(extended)[0, 0], _BORDER)

        with full_precision():
            return torch.cat([through(part) for part in parts]) * self.unit

    def denoise(self, scan: Scan, rng: torch.Generator) -> torch.Tensor:
        """The denoised image, in the units of ``scan.image``."""
        self.network.to(scan.device)
        denoised = self.method.infer(self, scan, rng)
        if self.method.domain == "sinogram":
            return scan.reconstruct_raw(denoised)
        return scan.to_image_units(denoised)
