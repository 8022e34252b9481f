"""What a method is given. It holds nothing of the reference image."""

from __future__ import annotations

import copy
import warnings
from collections import defaultdict
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from numpy.typing import ArrayLike

from frequencyct import tomography
from frequencyct.errors import Declined, require
from frequencyct.limits import MAX_LINE_INTEGRAL
from frequencyct.noise import Noise, RetrievedNoise
from frequencyct.stacks import PhaseStack, Stack
from frequencyct.tomography import Geometry, Optics, Window
from frequencyct.tomography.counts import CountModel
from frequencyct.tomography.geometry import PixelSize
from frequencyct.units import MU_WATER, hu_to_mu, mu_to_hu

Origin = Literal["simulated", "measured", "image"]
Device = torch.device | str | None


class Scan:
    """One noisy slice. Make one with a ``from_`` method, or with ``simulate_scan``.

    Attributes:
        given: What it was made from: `image` if its origin is ``image``, the intensities for
            phase contrast, and else `sinogram`.
        geometry: The scanner and the image grid.
        origin: ``simulated`` or ``measured``: `image` is the ramp FBP of `sinogram`.
            ``image``: `image` is the input itself, and `sinogram` is its re-projection.
        mu_water: Water's attenuation per mm, or None for a scan that has no HU scale.
        stack: The adjacent slices, if the method `needs` them and there are any. For phase
            contrast it is always the projections before retrieval.
        clean: The same scan without its noise. Only the training scans of a method that is
            trained on ``clean-pairs`` have one.
        curves: What `log` has kept.
    """

    def __init__(
        self,
        data: torch.Tensor,
        geometry: Geometry,
        origin: Origin,
        mu_water: float | None = MU_WATER,
        true_noise: CountModel | None = None,
        retrieval: tuple[Optics, int] | None = None,
    ) -> None:
        shape: tuple[int, ...] = geometry.shape if origin == "image" else geometry.sinogram_shape
        axes = "(rows, columns)" if origin == "image" else "(views, bins)"
        self.stack: Stack | PhaseStack | None = None
        if retrieval:
            (optics, row), rows = retrieval, data.shape[1] if data.ndim == 3 else 1
            require(geometry.beam == "parallel", "phase retrieval needs a parallel beam")
            require(0 <= row < rows, f"projections of shape {tuple(data.shape)} have no row {row}")
            shape, axes = (geometry.views, rows, geometry.bins), "(views, rows, bins)"
            self.stack = PhaseStack(data, row, optics, geometry.bin_mm)
        require(
            data.shape == shape,
            f"the geometry has {axes} = {shape}, but the array's shape is {tuple(data.shape)}",
        )
        require(data.isfinite().all(), "the array holds NaN or infinite values")
        require(mu_water is None or mu_water > 0, f"mu_water must be above 0, got {mu_water}")
        self.given = data
        self.geometry, self.origin, self.mu_water = geometry, origin, mu_water
        self._true_noise, self._retrieval = true_noise, retrieval
        self.clean: Scan | None = None
        self.curves: dict[str, list[float]] = defaultdict(list)

    @classmethod
    def from_sinogram(
        cls,
        sinogram: ArrayLike,
        geometry: Geometry,
        *,
        mu_water: float | None = MU_WATER,
        device: Device = None,
    ) -> Scan:
        """Measured post-log line integrals (views, bins). ``mu_water=None`` gives no HU scale."""
        scan = cls(_copy(sinogram, device), geometry, "measured", mu_water)
        peak = float(scan.sinogram.max())
        require(
            peak < MAX_LINE_INTEGRAL,
            f"line integrals up to {peak:g} look like counts: take -ln(I / I0)",
        )
        if scan.sinogram[:, [0, -1]].mean(0).max() > 0.1 * peak:
            warnings.warn("the object overhangs the detector: FBP will be biased", stacklevel=2)
        directions = np.round(np.exp(1j * np.array(geometry.angles)), 6)
        if len(np.unique(directions)) < geometry.views:
            warnings.warn("some views repeat an angle; FBP averages them", stacklevel=2)
        return scan

    @classmethod
    def from_image(cls, hu: ArrayLike, pixel_mm: PixelSize, *, device: Device = None) -> Scan:
        """A noisy image in HU. Its sinogram is a re-projection in the default geometry."""
        image = _copy(hu, device)
        require(image.ndim == 2, f"expected one 2-D slice, got shape {tuple(image.shape)}")
        return cls(image, Geometry.covering((image.shape[0], image.shape[1]), pixel_mm), "image")

    @classmethod
    def from_intensities(
        cls,
        intensities: ArrayLike,
        geometry: Geometry,
        optics: Optics,
        row: int,
        *,
        mu_water: float | None = None,
        device: Device = None,
    ) -> Scan:
        """One row of phase-contrast projections (views, rows, bins), which are 1 in air."""
        return cls(_copy(intensities, device), geometry, "measured", mu_water, None, (optics, row))

    def copy(self, device: Device = None, true_noise: CountModel | None = None) -> Scan:
        """It shares no array with this one, and has no adjacent slices."""
        given = self.given.to(device, copy=True)
        return Scan(given, self.geometry, self.origin, self.mu_water, true_noise, self._retrieval)

    def sparse(self, step: int) -> Scan:
        """The scan of every ``step``-th view. One that lacks views has no adjacent slices."""
        if step == 1:
            return self
        if self.geometry.views < 8 * step:
            raise Declined(f"{self.geometry.views} views are too few for view_step={step}")
        geometry = self.geometry.subset(slice(None, None, step))
        if self.origin == "image":
            return Scan(self.sinogram[::step], geometry, "measured", self.mu_water)
        how = self.origin, self.mu_water, self._true_noise, self._retrieval
        return Scan(self.given[::step], geometry, *how)

    def at_row(self, row: int) -> Scan:
        """For phase contrast, the scan of another row of the same projections."""
        assert self.phase
        retrieval = self.phase.optics, row
        scan = Scan(
            self.given, self.geometry, self.origin, self.mu_water, self._true_noise, retrieval
        )
        scan.clean = self.clean and self.clean.at_row(row)
        return scan

    @property
    def phase(self) -> PhaseStack | None:
        """The `stack` of a phase-contrast scan, and None for any other."""
        return self.stack if isinstance(self.stack, PhaseStack) else None

    @property
    def raw(self) -> torch.Tensor:
        """The data as a 2-D array in which no two samples share their noise.

        That is the `sinogram`, or for phase contrast the intensities, one projection below another.
        """
        return self.phase.to_strip(self.phase.intensities) if self.phase else self.sinogram

    def reconstruct_raw(self, raw: torch.Tensor) -> torch.Tensor:
        """The image of an array like `raw`."""
        phase = self.phase
        return self.reconstruct(phase.sinogram(phase.from_strip(raw)) if phase else raw)

    @property
    def device(self) -> torch.device:
        return self.given.device

    @cached_property
    def sinogram(self) -> torch.Tensor:
        """Post-log line integrals, float32, (views, bins). For phase contrast, as retrieved."""
        if self.phase:
            return self.phase.sinogram(self.given)
        return self.project(self.to_mu(self.given)) if self.origin == "image" else self.given

    @cached_property
    def image(self) -> torch.Tensor:
        """The noisy image: in HU, or in attenuation per mm for a scan that has no HU scale."""
        return self.given if self.origin == "image" else self.reconstruct(self.sinogram)

    @cached_property
    def noise(self) -> Noise:
        """Variance per ray, draws and spectrum, estimated from this scan."""
        # A shallow copy, since a reference cycle would keep each scan's arrays in memory.
        return (RetrievedNoise if self.phase else Noise)(copy.copy(self), self._true_noise)

    def reconstruct(
        self,
        sinogram: torch.Tensor,
        geometry: Geometry | None = None,
        *,
        window: Window = "ramp",
        cutoff: float = 1.0,
    ) -> torch.Tensor:
        """`fbp` in the units of `image`. Affine and differentiable."""
        return self.to_image_units(self.fbp(sinogram, geometry, window=window, cutoff=cutoff))

    def fbp(
        self,
        sinogram: torch.Tensor,
        geometry: Geometry | None = None,
        *,
        window: Window = "ramp",
        cutoff: float = 1.0,
    ) -> torch.Tensor:
        """FBP in attenuation per mm. Linear and differentiable. Split data give their geometry."""
        sinogram = torch.as_tensor(sinogram, device=self.device)
        return tomography.fbp(sinogram, geometry or self.geometry, window, cutoff)

    def project(self, mu: torch.Tensor, geometry: Geometry | None = None) -> torch.Tensor:
        """Line integrals of attenuation per mm. Linear and differentiable."""
        mu = torch.as_tensor(mu, device=self.device)
        return tomography.project(mu, geometry or self.geometry)

    def to_hu(self, mu: torch.Tensor) -> torch.Tensor:
        """Attenuation per mm to HU. Declines on a scan that has no HU scale."""
        if self.mu_water is None:
            raise Declined("this scan has no HU scale")
        return mu_to_hu(mu, self.mu_water)

    def to_image_units(self, mu: torch.Tensor) -> torch.Tensor:
        """Attenuation per mm to the units of `image`."""
        return mu if self.mu_water is None else self.to_hu(mu)

    def to_mu(self, image: torch.Tensor) -> torch.Tensor:
        """The units of `image` to attenuation per mm."""
        return image if self.mu_water is None else hu_to_mu(image, self.mu_water)

    def log(self, **values: float | torch.Tensor) -> None:
        """Append each value to the curve of that name. A sweep keeps the curves with the cell."""
        for name, value in values.items():
            self.curves[name].append(float(value.detach() if torch.is_tensor(value) else value))


def _copy(array: ArrayLike, device: Device) -> torch.Tensor:
    if not isinstance(array, torch.Tensor):
        array = torch.from_numpy(np.array(array, np.float32, order="C"))
    return array.to(device=device, dtype=torch.float32, copy=True)
