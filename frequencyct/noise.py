"""What a method may know about its scan's noise."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import Protocol

import numpy as np
import torch
from scipy import ndimage

from frequencyct.stacks import PhaseStack
from frequencyct.tomography import Geometry, Window, noise_estimation
from frequencyct.tomography.counts import MAX_PHOTONS, Array, CountModel

Draw = Callable[[torch.Generator], torch.Tensor]

_DRAWS = 4


class _Scan(Protocol):
    """The members of a `Scan` from which its noise is estimated."""

    geometry: Geometry

    @property
    def device(self) -> torch.device: ...
    @property
    def sinogram(self) -> torch.Tensor: ...
    @property
    def image(self) -> torch.Tensor: ...
    @property
    def raw(self) -> torch.Tensor: ...
    def reconstruct(self, sinogram: torch.Tensor, *, window: Window) -> torch.Tensor: ...
    def to_image_units(self, mu: torch.Tensor) -> torch.Tensor: ...
    def to_mu(self, image: torch.Tensor) -> torch.Tensor: ...


class Noise:
    """The noise of a sinogram's scan, estimated from that scan when it is first asked for.

    Attributes:
        estimated: False where the run supplied the true count model.
    """

    def __init__(self, scan: _Scan, true_model: CountModel | None = None) -> None:
        self._scan, self._true_model = scan, true_model
        self.estimated = true_model is None

    @cached_property
    def model(self) -> CountModel:
        """The photon count in air, and the electronic noise's variance in counts squared."""
        return self._true_model or self._estimated_model()

    @cached_property
    def variance(self) -> torch.Tensor:
        """The variance of each line integral of the sinogram: (views, bins)."""
        return self._tensor(self.model.variance(self._level))

    def draw(self, rng: torch.Generator) -> torch.Tensor:
        """New sinogram noise: normal, independent between rays, with that variance."""
        return _draw(self.variance, rng)

    @property
    def raw_variance(self) -> torch.Tensor:
        """The variance of each sample of ``scan.raw``."""
        return self.variance

    def draw_raw(self, rng: torch.Generator) -> torch.Tensor:
        """New normal noise with `raw_variance`, in the shape and units of ``scan.raw``."""
        return _draw(self.raw_variance, rng)

    def draw_image(self, rng: torch.Generator) -> torch.Tensor:
        """New image noise, in the image's units: a `draw`, reconstructed."""
        return self._reconstructed(self.draw(rng))

    @cached_property
    def spectrum(self) -> torch.Tensor:
        """The noise power spectrum (NPS) inside the body, in the image's units squared.

        It is E |DFT(noise)|^2 / pixels with zero frequency at [0, 0], so its mean is the variance.
        """
        return self.spectrum_through("ramp")

    def spectrum_through(self, window: Window) -> torch.Tensor:
        """The `spectrum` of the sinogram's reconstruction with that window."""
        return self._tensor(self._propagated(self.draw, window))

    @property
    def sigma(self) -> float:
        """The image noise's standard deviation inside the body, in the image's units."""
        return float(self.spectrum.mean().sqrt())

    @cached_property
    def _level(self) -> Array:
        return noise_estimation.smoothed(_numpy(self._scan.sinogram))

    @cached_property
    def body(self) -> Array:
        """1 where the smoothed attenuation is over half that of the object's bulk, else 0."""
        mu = np.maximum(ndimage.gaussian_filter(_numpy(self._scan.to_mu(self._scan.image)), 2), 0)
        bulk = np.median(mu[mu >= min(mu.mean(), mu.max())])
        return np.asarray(mu >= bulk / 2, np.float32)

    def _estimated_model(self) -> CountModel:
        return noise_estimation.estimate_counts(_numpy(self._scan.sinogram), self._level)

    def _propagated(self, draw: Draw, window: Window = "ramp") -> Array:
        """The spectrum that such sinogram noise gives inside the body."""
        images = self._reconstructed(_draws(draw), window)
        taper = ndimage.gaussian_filter(self.body, 2, mode="constant")
        power = np.abs(np.fft.fft2(_numpy(images) * taper)) ** 2 / np.sum(taper**2)
        widths = np.divide(taper.shape, 256)
        return np.asarray(ndimage.gaussian_filter(power.mean(0), widths, mode="wrap"))

    def _reconstructed(self, noise: torch.Tensor, window: Window = "ramp") -> torch.Tensor:
        image = self._scan.reconstruct(noise, window=window)
        return image - self._scan.to_image_units(noise.new_zeros(()))

    def _tensor(self, array: Array) -> torch.Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self._scan.device)


class ReprojectedNoise(Noise):
    """The noise of an image's scan. It is read off the image, since the rays' noise is lost."""

    @cached_property
    def spectrum(self) -> torch.Tensor:
        """The NPS of the image's flattest patches, in the form of `Noise.spectrum`."""
        image = _numpy(self._scan.image)
        flat = noise_estimation.FlatPatches(image, self.body)
        return self._tensor(flat.resized(flat.power(image)))

    def _estimated_model(self) -> CountModel:
        """The photon count that would give the image's noise level."""
        trial = CountModel(1e9, 0)
        draw = partial(_draw, self._tensor(trial.variance(self._level)))
        ratio = self._propagated(draw).mean() / max(self.sigma**2, 1e-30)
        return CountModel(float(np.clip(trial.photons * ratio, 1, MAX_PHOTONS)), 0)


class RetrievedNoise(Noise):
    """The noise of a phase-contrast scan: independent before retrieval, and correlated after."""

    def __init__(self, scan: _Scan, stack: PhaseStack, true_model: CountModel | None) -> None:
        super().__init__(scan, true_model)
        self._stack = stack

    @cached_property
    def variance(self) -> torch.Tensor:
        """The variance of the retrieved line integrals, averaged over the views: (views, bins)."""
        return _draws(self.draw).square().mean((0, 1)).expand_as(self._scan.sinogram)

    @property
    def raw_variance(self) -> torch.Tensor:
        """The variance of each intensity of ``scan.raw``, which is 1 in air."""
        photons, readout = self.model.photons, self.model.electronic_variance
        return self._scan.raw.clamp(min=0) / photons + readout / photons**2

    def draw(self, rng: torch.Generator) -> torch.Tensor:
        """New sinogram noise: what a `draw_raw` adds to the line integrals after retrieval."""
        noisier = self._stack.intensities + self._stack.from_strip(self.draw_raw(rng))
        return self._stack.sinogram(noisier) - self._scan.sinogram

    @cached_property
    def body(self) -> Array:
        """1 in the field of view, else 0. A lung's tissue is too thin to measure an NPS in."""
        return np.asarray(self._scan.geometry.field_of_view(), np.float32)

    def _estimated_model(self) -> CountModel:
        return noise_estimation.estimate_exposure(_numpy(self._stack.intensities))


def _draws(draw: Draw) -> torch.Tensor:
    rng = torch.Generator().manual_seed(0)
    return torch.stack([draw(rng) for _ in range(_DRAWS)])


def _draw(variance: torch.Tensor, rng: torch.Generator) -> torch.Tensor:
    # Drawn on the CPU, so that every device meets the same noise.
    return variance.sqrt() * torch.randn(variance.shape, generator=rng).to(variance.device)


def _numpy(tensor: torch.Tensor) -> Array:
    return tensor.detach().cpu().numpy()
