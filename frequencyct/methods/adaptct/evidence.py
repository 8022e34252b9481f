"""What a scan says about its image, and how noisy that is. Images are in attenuation per mm."""

from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from scipy import ndimage
from scipy.fft import next_fast_len
from torch.nn.functional import pad

from frequencyct import Scan
from frequencyct.methods.adaptct import rays
from frequencyct.methods.adaptct.image_noise import ImageNoise
from frequencyct.noise import Draw
from frequencyct.tomography import Window

_BANDS = (0, 0.02, 0.05, 0.1, 0.17, 0.26, 0.37, 0.5)  # Their middles, in cycles a bin.
_BORDER = 40  # Bins, which keep the detector's two ends apart in a Fourier transform.
_GUIDE = 0.5  # The guide keeps half of a band where this times the noise's power is the signal's.
_DAMPING = 0.05  # The data lose 3 dB of a band where this times the noise's power is the signal's.
_LEAST_SIGNAL = 0.05  # Of the noise's power.


class Evidence(Protocol):
    """``images`` holds the data, which are nearly unbiased, and a guide that is less noisy."""

    images: torch.Tensor

    def draw(self, rng: torch.Generator, layers: int) -> torch.Tensor:
        """New noise for that many of the `images`."""

    def against(self, estimate: torch.Tensor) -> torch.Tensor:
        """The data, with what their reconstruction loses taken from ``estimate``."""

    def finished(self, estimate: torch.Tensor) -> torch.Tensor:
        """The result, from the last estimate. By default it is that estimate."""
        return estimate


class FromRays(Evidence):
    """Reconstructions in which each band of each ray counts by its signal and its noise."""

    def __init__(self, scan: Scan, window: Window, counts: bool, adaptive: bool) -> None:
        self._scan, self._window = scan, window
        self._rays, self._variance = (
            rays.unbiased(scan.sinogram, scan.noise.model)
            if counts
            else (scan.sinogram, scan.noise.variance)
        )
        self._length = next_fast_len(scan.geometry.bins + 2 * _BORDER, real=True)
        frequencies = np.fft.rfftfreq(self._length)
        hats = [np.interp(frequencies, _BANDS, peak) for peak in np.eye(len(_BANDS))]
        self._hats = self._rays.new_tensor(np.stack(hats))[1:, None]
        bands = self._bands(self._rays)
        variance = self._variance if adaptive else self._variance.median()
        ratio = variance / self._signal(bands)[:, None, None]
        kept = (1 + (_DAMPING * ratio) ** 2).rsqrt(), 1 / (1 + _GUIDE * ratio)
        self._lost = [1 - share for share in kept]
        self.images = self._reconstructed(self._rays, bands, 2)

    def draw(self, rng: torch.Generator, layers: int) -> torch.Tensor:
        """New noise for the first ``layers`` of `images`, reconstructed as they were."""
        white = torch.randn(self._rays.shape, generator=rng).to(self._rays.device)
        noise = white * self._variance.sqrt()
        return self._reconstructed(noise, self._bands(noise), layers)

    def against(self, estimate: torch.Tensor) -> torch.Tensor:
        """The data, plus what reconstructing the projection of ``estimate`` loses."""
        if not self._scan.geometry.field_of_view().all():  # The image cannot explain the rays.
            return self.images[0]
        residual = self._rays - self._scan.project(estimate)
        data = self.images[0]
        change = estimate + self._reconstructed(residual, self._bands(residual), 1)[0] - data
        # With few views a whole step overshoots, so it is cut to what fits the rays best.
        weights, effect = 1 / (self._variance + self._variance.mean()), self._scan.project(change)
        step = (weights * effect * self._misfit).sum() / ((weights * effect**2).sum() + 1e-30)
        return data + step.clamp(0, 1) * change

    @cached_property
    def _misfit(self) -> torch.Tensor:
        return self._rays - self._scan.project(self.images[0])

    def _bands(self, sinogram: torch.Tensor) -> torch.Tensor:
        """All but the lowest, which is never damped, so that means are kept."""
        bins = sinogram.shape[1]
        padded = pad(sinogram, (_BORDER, self._length - bins - _BORDER), "replicate")
        bands: torch.Tensor = torch.fft.irfft(torch.fft.rfft(padded) * self._hats, self._length)
        return bands[..., _BORDER : _BORDER + bins]

    def _signal(self, bands: torch.Tensor) -> torch.Tensor:
        """Each band's power, as the variance of white noise, on the object's quieter rays."""
        inside = self._rays >= min(0.3 * self._rays.mean(), self._rays.max())
        quiet = (inside & (self._variance <= self._variance[inside].median())).flatten().float()
        quiet /= quiet.sum()
        noise = self._variance.flatten() @ quiet
        total = bands.square().flatten(1) @ quiet / (self._hats.square().mean((1, 2)) + 1e-9)
        return torch.maximum(total - noise, _LEAST_SIGNAL * noise)

    def _reconstructed(
        self, sinogram: torch.Tensor, bands: torch.Tensor, layers: int
    ) -> torch.Tensor:
        damped = [sinogram - (lost * bands).sum(0) for lost in self._lost[:layers]]
        return self._scan.fbp(torch.stack(damped), window=self._window)


class _WithoutRays(Evidence):
    """The image of a scan that has no independent rays. ``draw`` makes new noise for it."""

    def __init__(self, scan: Scan, draw: Draw) -> None:
        image = scan.to_mu(scan.image)
        scale = scan.to_mu(image.new_ones(())) - scan.to_mu(image.new_zeros(()))
        noise = scan.noise.spectrum * scale**2
        spectrum = torch.fft.fft2(image, norm="ortho")
        power = ndimage.gaussian_filter(spectrum.abs().square().cpu().numpy(), 4, mode="wrap")
        signal = torch.maximum(image.new_tensor(power) - noise, _LEAST_SIGNAL * noise) + 1e-30
        self._kept, self._draw = signal / (signal + _GUIDE * noise), draw
        self.images = self._with_guide(image)

    def draw(self, rng: torch.Generator, layers: int) -> torch.Tensor:
        """New noise for the first ``layers`` of `images`."""
        return self._with_guide(self._draw(rng))[:layers]

    def _with_guide(self, image: torch.Tensor) -> torch.Tensor:
        return torch.stack([image, torch.fft.ifft2(torch.fft.fft2(image) * self._kept).real])

    def against(self, estimate: torch.Tensor) -> torch.Tensor:
        """The data as they are, since there are no rays to compare ``estimate`` with."""
        return self.images[0]


class FromRetrieval(_WithoutRays):
    """An image as phase retrieval made it. Its noise is drawn before retrieval."""

    def __init__(self, scan: Scan) -> None:
        super().__init__(scan, lambda rng: scan.fbp(scan.noise.draw(rng)))


class FromImage(_WithoutRays):
    """An image as it was given. ``texture`` and ``keep_mean`` are AdaptCT's options."""

    def __init__(self, scan: Scan, texture: float = 0.0, keep_mean: bool = False) -> None:
        super().__init__(scan, ImageNoise(scan).draw)
        self._texture, self._keep_mean = texture, keep_mean

    def finished(self, estimate: torch.Tensor) -> torch.Tensor:
        """The estimate with the input's mean, and a share of its texture, if those are wanted."""
        data = self.images[0]
        if self._keep_mean:
            estimate = estimate + (data - estimate).mean()
        return estimate.lerp(data, self._texture)
