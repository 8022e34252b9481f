"""Projection, its adjoint and filtered back-projection: linear, differentiable, on any device."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from frequencyct import arguments
from frequencyct.errors import require
from frequencyct.tomography.filters import Window, filter_views
from frequencyct.tomography.geometry import Geometry
from frequencyct.tomography.sampling import Sampling
from frequencyct.tomography.symmetry import Symmetry

Map = Callable[[torch.Tensor], torch.Tensor]


def project(mu: torch.Tensor, geometry: Geometry) -> torch.Tensor:
    """Line integrals (..., views, bins) of attenuation per mm (..., rows, columns).

    Joseph's method: a ray takes one interpolated sample from each row or column it crosses.
    """
    arguments.require_instance("geometry", geometry, Geometry)
    mu = _checked(mu, geometry.shape, "an image of (rows, columns)")
    rays = _rays(geometry, mu.device)
    return _apply(mu, rays.forward, rays.transpose)


def adjoint(sinogram: torch.Tensor, geometry: Geometry) -> torch.Tensor:
    """Unfiltered back-projection: the exact transpose of `project`, as a matrix."""
    arguments.require_instance("geometry", geometry, Geometry)
    sinogram = _checked(sinogram, geometry.sinogram_shape, "a sinogram of (views, bins)")
    rays = _rays(geometry, sinogram.device)
    return _apply(sinogram, rays.transpose, rays.forward)


def fbp(
    sinogram: torch.Tensor, geometry: Geometry, window: Window = "ramp", cutoff: float = 1.0
) -> torch.Tensor:
    """Attenuation per mm (..., rows, columns) from line integrals (..., views, bins).

    Pixel-driven with linear interpolation, and the flat-detector fan weights of Kak and Slaney,
    *Principles of Computerized Tomographic Imaging*, section 3.4.2. ``cutoff`` is where the window
    ends, as a fraction of the detector's Nyquist frequency.
    """
    arguments.require_instance("geometry", geometry, Geometry)
    sinogram = _checked(sinogram, geometry.sinogram_shape, "a sinogram of (views, bins)")
    pixels = _pixels(geometry, sinogram.device)
    filtered = filter_views(sinogram * pixels.ray_weights, geometry, window, cutoff)
    image = _apply(filtered, pixels.forward, pixels.transpose)
    return image if pixels.field_of_view is None else image * pixels.field_of_view


class _Tables:
    """What both operators keep on a device for one geometry."""

    def __init__(self, geometry: Geometry, device: torch.device) -> None:
        self.geometry, self.device = geometry, device
        self.symmetry = Symmetry.of(geometry)
        self.slots = torch.from_numpy(self.symmetry.slots).to(device)

    def tensor(self, values: ArrayLike) -> torch.Tensor:
        return torch.from_numpy(np.ascontiguousarray(values, np.float32)).to(self.device)

    def to_lanes(self, sinogram: torch.Tensor) -> torch.Tensor:
        """(views, bins) to (base angles x bins, lanes): the transpose of `from_lanes`."""
        rays = len(self.symmetry.angles) * self.geometry.bins
        lanes = sinogram.new_zeros(rays * self.symmetry.width)
        return lanes.index_add_(0, self.slots.flatten(), sinogram.flatten()).view(rays, -1)

    def from_lanes(self, lanes: torch.Tensor) -> torch.Tensor:
        return lanes.flatten().index_select(0, self.slots.flatten()).view(self.slots.shape)


class _RayDriven(_Tables):
    """Ray-driven projection. Steep rays sample the image's rows, and the others its columns."""

    def __init__(self, geometry: Geometry, device: torch.device) -> None:
        super().__init__(geometry, device)
        angles, s = self.symmetry.angles[:, None], geometry.bin_positions()
        cos, sin, tilt = np.cos(angles), np.sin(angles), s * geometry.divergence
        # Each ray as a point and a direction, in (row, column) units from the image's centre.
        scale = np.array([[-geometry.pixel_mm[0]], [geometry.pixel_mm[1]]])
        point = np.stack([s * sin, s * cos]).reshape(2, -1) / scale
        direction_mm = np.stack([cos + tilt * sin, tilt * cos - sin]).reshape(2, -1)
        direction = direction_mm / scale
        major = np.abs(direction).argmax(axis=0)
        step_mm = np.linalg.norm(direction_mm, axis=0) / np.abs(direction).max(axis=0)
        self.step_mm = self.tensor(step_mm[:, None])
        self.groups = []
        for axis in (0, 1):
            rays = np.flatnonzero(major == axis)
            slope = direction[1 - axis, rays] / direction[axis, rays]
            intercept = point[1 - axis, rays] - slope * point[axis, rays]
            lines, width = geometry.shape[axis], geometry.shape[1 - axis]
            table = [(1, k - (lines - 1) / 2, (width - 1) / 2, 0, 0) for k in range(lines)]
            sampling = Sampling(self.tensor([intercept, slope]), self.tensor(table), width)
            self.groups.append((torch.from_numpy(rays).to(device), sampling))

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        lanes = self.symmetry.spread(image)
        sums = image.new_empty(len(self.step_mm), self.symmetry.width)
        for axis, (rays, sampling) in enumerate(self.groups):
            sums[rays] = sampling.gather(lanes.transpose(0, axis))
        return self.from_lanes(sums * self.step_mm)

    def transpose(self, sinogram: torch.Tensor) -> torch.Tensor:
        values = self.to_lanes(sinogram) * self.step_mm
        by_row, by_column = (sampling.scatter(values[rays]) for rays, sampling in self.groups)
        return self.symmetry.collect(by_row + by_column.transpose(0, 1))


class _PixelDriven(_Tables):
    """Pixel-driven back-projection, weighted by the inverse square distance from the source."""

    def __init__(self, geometry: Geometry, device: torch.device) -> None:
        super().__init__(geometry, device)
        s, pitch, k = geometry.bin_positions(), geometry.pitch_mm, geometry.divergence
        weights = geometry.ray_weights() * (1 / (pitch * np.hypot(1, k * s)))
        self.ray_weights = self.tensor(weights)
        self.field_of_view = self.tensor(geometry.field_of_view()) if geometry.interior else None
        cos, sin = np.cos(self.symmetry.angles), np.sin(self.symmetry.angles)
        table = np.broadcast_arrays(cos / pitch, sin / pitch, -s[0] / pitch, -k * sin, k * cos)
        points = self.tensor(geometry.pixel_positions()).flatten(1)
        self.sampling = Sampling(points, self.tensor(np.stack(table, axis=1)), geometry.bins)

    def forward(self, filtered: torch.Tensor) -> torch.Tensor:
        lines = self.to_lanes(filtered).view(len(self.symmetry.angles), self.geometry.bins, -1)
        return self.symmetry.collect(self.sampling.gather(lines).view(*self.geometry.shape, -1))

    def transpose(self, image: torch.Tensor) -> torch.Tensor:
        return self.from_lanes(self.sampling.scatter(self.symmetry.spread(image).flatten(0, 1)))


# Tables made under inference mode could never enter a later gradient.
_rays = lru_cache(maxsize=8)(torch.inference_mode(False)(lambda *key: _RayDriven(*key)))
_pixels = lru_cache(maxsize=8)(torch.inference_mode(False)(lambda *key: _PixelDriven(*key)))


class _Linear(torch.autograd.Function):
    """A linear map on the last two axes, whose gradient is its transpose."""

    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, forward: Map, transpose: Map) -> torch.Tensor:
        ctx.maps = transpose, forward
        planes = x.detach().reshape(-1, *x.shape[-2:])
        results = torch.stack([forward(plane) for plane in planes])
        return results.reshape(*x.shape[:-2], *results.shape[1:]).clone()

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        return _apply(gradients[0], *ctx.maps), None, None


_apply: Callable[[torch.Tensor, Map, Map], torch.Tensor] = _Linear.apply


def _checked(array: torch.Tensor, shape: tuple[int, int], what: str) -> torch.Tensor:
    array = torch.as_tensor(array)
    require(not array.is_complex(), "the array is complex: give its real part or its magnitude")
    require(
        array.shape[-2:] == shape,
        f"this geometry takes {what} = {shape}, got {tuple(array.shape)}",
    )
    return array.float()
