"""What a method is given: one class for each kind of scan. None holds the reference image."""

from __future__ import annotations

import copy
import warnings
from collections import defaultdict
from functools import cached_property
from typing import ClassVar, Literal, cast

import numpy as np
import torch
from numpy.typing import ArrayLike

from frequencyct import arguments, tomography
from frequencyct.errors import Declined, require
from frequencyct.limits import MAX_LINE_INTEGRAL, MAX_MEAN_INTENSITY
from frequencyct.noise import Noise, ReprojectedNoise, RetrievedNoise
from frequencyct.options import require_known
from frequencyct.stacks import PhaseStack, Stack
from frequencyct.tomography import Geometry, Optics, Window
from frequencyct.tomography.counts import CountModel
from frequencyct.tomography.geometry import PixelSize
from frequencyct.units import MU_WATER, hu_to_mu, mu_to_hu

Origin = Literal["simulated", "measured", "image"]
Device = torch.device | str | None


class Scan:
    """One noisy slice. Make one with a ``from_`` method, or with ``simulate_scan``.

    This class is the scan of a sinogram. `ImageScan` and `PhaseScan` are the other two kinds.

    Attributes:
        given: The one array from which the scan is made, which keys hash. Here it is `sinogram`.
        geometry: The scanner and the image grid.
        origin: ``simulated`` or ``measured``: `image` is the ramp FBP of `sinogram`.
            ``image``: `image` is the input itself, and `sinogram` is its re-projection.
        mu_water: Water's attenuation per mm, or None for a scan that has no HU scale.
        stack: The adjacent slices, if the method `needs` them and there are any. For phase
            contrast it is always the projections before retrieval.
        phase: The `stack` of a phase-contrast scan, and None for any other.
        clean: The same scan without its noise. Only the training scans of a method that is
            trained on ``clean-pairs`` have one.
        curves: What `log` has kept.
        has_projections: Whether `sinogram` comes from a detector, and not from the image.
        independent_rays: Whether each ray of `sinogram` has noise that no other ray shares.
    """

    has_projections: ClassVar[bool] = True
    independent_rays: ClassVar[bool] = True
    phase: PhaseStack | None = None
    _ORIGINS: ClassVar[tuple[Origin, ...]] = ("simulated", "measured")

    def __init__(
        self,
        data: torch.Tensor,
        geometry: Geometry,
        origin: Origin,
        mu_water: float | None = MU_WATER,
        true_noise: CountModel | None = None,
    ) -> None:
        require_known("origin", origin, self._ORIGINS)
        arguments.require_instance("the data", data, torch.Tensor)
        arguments.require_instance("geometry", geometry, Geometry)
        self.given, self._true_noise = data, true_noise
        self.geometry, self.origin, self.mu_water = geometry, origin, mu_water
        axes, shape = self._layout()
        require(
            data.shape == shape,
            f"the geometry has {axes} = {shape}, but the array's shape is {tuple(data.shape)}",
        )
        require(data.isfinite().all(), "the array holds NaN or infinite values")
        if mu_water is not None:
            arguments.require_numbers(mu_water=mu_water)
            require(0 < mu_water < np.inf, f"mu_water must be above 0, got {mu_water}")
        self.stack: Stack[Scan] | PhaseStack | None = None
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
        """The scan of measured post-log line integrals (views, bins).

        ``mu_water`` is water's attenuation per mm. With None the scan has no HU scale.
        """
        scan = Scan(_copy(sinogram, device), geometry, "measured", mu_water)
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
        """The scan of a noisy image in HU. Its sinogram is re-projected in the default geometry."""
        image = _copy(hu, device)
        require(image.ndim == 2, f"expected one 2-D slice, got shape {tuple(image.shape)}")
        return ImageScan(image, Geometry.covering((image.shape[0], image.shape[1]), pixel_mm))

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
        """The scan of a row of phase-contrast projections (views, rows, bins), with 1 in air."""
        scan = PhaseScan(_copy(intensities, device), geometry, "measured", mu_water, optics, row)
        mean = float(scan.given.detach().mean())
        require(
            mean < MAX_MEAN_INTENSITY,
            f"intensities with a mean of {mean:g} look like counts: divide by the flat field",
        )
        return scan

    def copy(self, device: Device = None, true_noise: CountModel | None = None) -> Scan:
        """A copy on ``device`` that shares no array with this scan, and has no adjacent slices.

        With ``true_noise``, its `noise` takes that count model in place of an estimate.
        """
        return self._with_data(self.given.to(device, copy=True), self.geometry, true_noise)

    def sparse(self, step: int) -> Scan:
        """The scan of every ``step``-th view. If it lacks any views it has no adjacent slices."""
        step = arguments.whole_number("step", step, 1)
        if step == 1:
            return self
        if self.geometry.views < 8 * step:
            raise Declined(f"{self.geometry.views} views are too few for view_step={step}")
        return self._with_views(slice(None, None, step))

    def for_training(self, rng: torch.Generator) -> Scan:
        """The scan from which to make one training example. For ordinary CT it is this one."""
        return self

    @property
    def adjacent(self) -> Stack[Scan] | None:
        """The `stack` if it holds adjacent slices with independent noise, and otherwise None."""
        return cast("Stack[Scan] | None", self.stack)

    @property
    def raw(self) -> torch.Tensor:
        """The detector's data as a 2-D array. For ordinary CT that is the `sinogram`.

        No two of its samples share their noise, unless it was re-projected from an image.
        """
        return self.sinogram

    @property
    def raw_wraps(self) -> bool:
        """Whether the last row of `raw` neighbours its first, as the views of a full turn do."""
        return self.geometry.full_turn

    def raw_block_rows(self, raw: torch.Tensor) -> int:
        """How many rows of an array like `raw` form one picture. For a sinogram, all of them."""
        return len(raw)

    def reconstruct_raw(self, raw: torch.Tensor) -> torch.Tensor:
        """The image of an array like `raw`, in the units of `image`."""
        return self.reconstruct(raw)

    @property
    def device(self) -> torch.device:
        """The CPU or GPU that holds the scan's tensors."""
        return self.given.device

    @cached_property
    def sinogram(self) -> torch.Tensor:
        """Post-log line integrals, float32, (views, bins)."""
        return self.given

    @cached_property
    def image(self) -> torch.Tensor:
        """The noisy image: in HU, or in attenuation per mm for a scan that has no HU scale."""
        return self.reconstruct(self.sinogram)

    @cached_property
    def noise(self) -> Noise:
        """Each ray's variance, the image's NPS and new draws of noise, estimated from this scan."""
        # Of a shallow copy, since a reference cycle would keep each scan's arrays in memory.
        return copy.copy(self)._new_noise()

    def reconstruct(
        self,
        sinogram: torch.Tensor,
        geometry: Geometry | None = None,
        *,
        window: Window = "ramp",
        cutoff: float = 1.0,
    ) -> torch.Tensor:
        """Filtered back-projection like `fbp`, but in the units of `image`. Differentiable."""
        return self.to_image_units(self.fbp(sinogram, geometry, window=window, cutoff=cutoff))

    def fbp(
        self,
        sinogram: torch.Tensor,
        geometry: Geometry | None = None,
        *,
        window: Window = "ramp",
        cutoff: float = 1.0,
    ) -> torch.Tensor:
        """Filtered back-projection of (..., views, bins), in attenuation per mm.

        It is linear and differentiable. Give ``geometry`` for data with other views or bins than
        the scan's. ``cutoff`` is where ``window`` ends, as a fraction of the Nyquist frequency.
        """
        sinogram = torch.as_tensor(sinogram, device=self.device)
        return tomography.fbp(sinogram, geometry or self.geometry, window, cutoff)

    def project(self, mu: torch.Tensor, geometry: Geometry | None = None) -> torch.Tensor:
        """The sinogram of an image in attenuation per mm. Linear and differentiable."""
        mu = torch.as_tensor(mu, device=self.device)
        return tomography.project(mu, geometry or self.geometry)

    def to_hu(self, mu: torch.Tensor) -> torch.Tensor:
        """Convert attenuation per mm to HU. Raises `Declined` if the scan has no HU scale."""
        if self.mu_water is None:
            raise Declined("this scan has no HU scale")
        return mu_to_hu(mu, self.mu_water)

    def to_image_units(self, mu: torch.Tensor) -> torch.Tensor:
        """Convert attenuation per mm to the units of `image`."""
        return mu if self.mu_water is None else self.to_hu(mu)

    def to_mu(self, image: torch.Tensor) -> torch.Tensor:
        """Convert from the units of `image` to attenuation per mm."""
        return image if self.mu_water is None else hu_to_mu(image, self.mu_water)

    def log(self, **values: float | torch.Tensor) -> None:
        """Append each value to the curve of that name. A sweep keeps the curves with the cell."""
        for name, value in values.items():
            self.curves[name].append(float(value.detach() if torch.is_tensor(value) else value))

    def _layout(self) -> tuple[str, tuple[int, ...]]:
        """The names of the axes of `given`, and the shape that it must have."""
        return "(views, bins)", self.geometry.sinogram_shape

    def _with_data(
        self, data: torch.Tensor, geometry: Geometry, true_noise: CountModel | None
    ) -> Scan:
        """A scan of this kind, with ``data`` as its `given`."""
        return Scan(data, geometry, self.origin, self.mu_water, true_noise)

    def _with_views(self, views: slice) -> Scan:
        return self._with_data(self.given[views], self.geometry.subset(views), self._true_noise)

    def _new_noise(self) -> Noise:
        return Noise(self, self._true_noise)


class ImageScan(Scan):
    """The scan of a reconstructed image, which is its `given`. It re-projects in ``geometry``."""

    has_projections = independent_rays = False
    _ORIGINS = ("image",)

    def __init__(
        self,
        image: torch.Tensor,
        geometry: Geometry,
        mu_water: float | None = MU_WATER,
        true_noise: CountModel | None = None,
    ) -> None:
        super().__init__(image, geometry, "image", mu_water, true_noise)

    @cached_property
    def sinogram(self) -> torch.Tensor:
        """The re-projection of the image: line integrals, float32, (views, bins)."""
        return self.project(self.to_mu(self.given))

    @cached_property
    def image(self) -> torch.Tensor:
        """The image as it was given: in HU, or in attenuation per mm without an HU scale."""
        return self.given

    def _layout(self) -> tuple[str, tuple[int, ...]]:
        return "(rows, columns)", self.geometry.shape

    def _with_data(
        self, data: torch.Tensor, geometry: Geometry, true_noise: CountModel | None
    ) -> Scan:
        return ImageScan(data, geometry, self.mu_water, true_noise)

    def _with_views(self, views: slice) -> Scan:
        return Scan(self.sinogram[views], self.geometry.subset(views), "measured", self.mu_water)

    def _new_noise(self) -> Noise:
        return ReprojectedNoise(self, self._true_noise)


class PhaseScan(Scan):
    """One row of phase-contrast projections. Its `given` is the intensities (views, rows, bins).

    Retrieval shares noise along a view and between rows, so `raw` is the data before retrieval.
    """

    independent_rays = False
    phase: PhaseStack

    def __init__(
        self,
        intensities: torch.Tensor,
        geometry: Geometry,
        origin: Origin,
        mu_water: float | None,
        optics: Optics,
        row: int,
        true_noise: CountModel | None = None,
    ) -> None:
        super().__init__(intensities, geometry, origin, mu_water, true_noise)
        require(geometry.beam == "parallel", "phase retrieval needs a parallel beam")
        arguments.require_instance("optics", optics, Optics)
        shape, row = tuple(intensities.shape), arguments.whole_number("row", row)
        require(0 <= row < shape[1], f"projections of shape {shape} have no row {row}")
        self.stack = self.phase = PhaseStack(intensities, row, optics, geometry.bin_mm)

    def at_row(self, row: int) -> PhaseScan:
        """The scan of another row of the same projections."""
        common = self.geometry, self.origin, self.mu_water, self.phase.optics
        scan = PhaseScan(self.given, *common, row, self._true_noise)
        scan.clean = self.clean and cast(PhaseScan, self.clean).at_row(row)
        return scan

    def for_training(self, rng: torch.Generator) -> Scan:
        """The scan of a random row near this one. Each such row is another slice to learn from."""
        return self.at_row(self.phase.nearby_row(rng))

    @property
    def adjacent(self) -> None:
        """None, since adjacent slices share their noise after retrieval."""
        return None

    @property
    def raw(self) -> torch.Tensor:
        """The intensities, one projection below another: (views x rows, bins)."""
        return self.phase.to_strip(self.given)

    @property
    def raw_wraps(self) -> bool:
        """False, since the rows of `raw` are detector rows."""
        return False

    def raw_block_rows(self, raw: torch.Tensor) -> int:
        """The number of rows in one projection."""
        return self.given.shape[1]

    def reconstruct_raw(self, raw: torch.Tensor) -> torch.Tensor:
        """Retrieve and reconstruct an array like `raw`, in the units of `image`."""
        return self.reconstruct(self.phase.sinogram(self.phase.from_strip(raw)))

    @cached_property
    def sinogram(self) -> torch.Tensor:
        """The retrieved line integrals of the scan's row, float32, (views, bins)."""
        return self.phase.sinogram(self.given)

    def _layout(self) -> tuple[str, tuple[int, ...]]:
        rows = self.given.shape[1] if self.given.ndim == 3 else 1
        return "(views, rows, bins)", (self.geometry.views, rows, self.geometry.bins)

    def _with_data(
        self, data: torch.Tensor, geometry: Geometry, true_noise: CountModel | None
    ) -> Scan:
        optics, row = self.phase.optics, self.phase.own
        return PhaseScan(data, geometry, self.origin, self.mu_water, optics, row, true_noise)

    def _new_noise(self) -> Noise:
        return RetrievedNoise(self, self.phase, self._true_noise)


def _copy(array: ArrayLike, device: Device) -> torch.Tensor:
    if not isinstance(array, torch.Tensor) or array.is_complex() or array.dtype == torch.bool:
        real = arguments.real_array("the array", array)
        array = torch.from_numpy(np.array(real, np.float32, order="C"))
    return array.to(device=device, dtype=torch.float32, copy=True)
