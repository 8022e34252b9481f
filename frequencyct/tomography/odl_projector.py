"""The same geometry in ODL, on ASTRA's CPU code.

The simulator projects with it, so that no method is scored on its own forward model. It is also
the yardstick of the tests and of ``frequencyct bench``.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from frequencyct.errors import require
from frequencyct.tomography.geometry import Geometry

Array = NDArray[np.float32]


def require_installed() -> None:
    require(
        find_spec("odl") and find_spec("astra"),
        "ODL or ASTRA is not installed. Install odl and astra-toolbox (conda-forge has ASTRA for "
        "more platforms than PyPI), or set simulation.projector=native.",
    )


def project(mu: Array, geometry: Geometry) -> Array:
    """Line integrals (views, bins) of attenuation per mm. The angles must increase."""
    require_installed()
    if not np.isclose(*geometry.pixel_mm, rtol=1e-6, atol=0):
        return _project_oblong_pixels(mu, geometry)
    with _without_gpu_advice():
        return np.array(_ray_transform(geometry)(np.ascontiguousarray(mu[::-1].T)).data)


def fbp(sinogram: Array, geometry: Geometry) -> Array:
    """ODL's own ramp FBP."""
    require_installed()
    from odl.applications import tomo

    with _without_gpu_advice():
        return np.array(tomo.fbp_op(_ray_transform(geometry))(sinogram).data.T[::-1])


@lru_cache(maxsize=1)
def _ray_transform(geometry: Geometry) -> Any:
    import odl
    from odl.applications import tomo

    half = np.multiply(geometry.shape, geometry.pixel_mm)[::-1] / 2
    space = odl.uniform_discr(-half, half, geometry.shape[::-1], dtype="float32")
    angles = odl.nonuniform_partition(geometry.angles)
    edges = geometry.offset_mm + np.array([-0.5, 0.5]) * geometry.bins * geometry.bin_mm
    detector = odl.uniform_partition(*edges, geometry.bins)
    if geometry.source_mm is None or geometry.detector_mm is None:
        scanner = tomo.Parallel2dGeometry(angles, detector)
    else:
        behind = geometry.detector_mm - geometry.source_mm
        scanner = tomo.FanBeamGeometry(angles, detector, geometry.source_mm, behind)
    return tomo.RayTransform(space, scanner, impl="astra_cpu")


def _project_oblong_pixels(mu: Array, geometry: Geometry) -> Array:
    """ODL refuses oblong pixels, so give ASTRA's kernels a scanner squeezed to make them square."""
    import astra

    angles, pixel = np.array(geometry.angles), np.array(geometry.pixel_mm[::-1])
    across = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    along = np.stack([-np.sin(angles), np.cos(angles)], axis=1)
    if geometry.source_mm is None:
        kind, kernel, first = "parallel_vec", "linear", along
    else:
        kind, kernel, first = "fanflat_vec", "line_fanflat", -geometry.source_mm * along
    s = geometry.bin_positions()
    vectors = np.hstack([v / pixel for v in (first, s.mean() * across, geometry.pitch_mm * across)])
    scanner = astra.create_proj_geom(kind, geometry.bins, vectors)
    projector = astra.create_projector(kernel, scanner, astra.create_vol_geom(*geometry.shape))
    data, sinogram = astra.create_sino(mu, projector)
    astra.data2d.delete(data)
    astra.projector.delete(projector)
    rays = along[:, None] + (s * geometry.divergence)[:, None] * across[:, None]
    mm_per_unit = np.linalg.norm(rays, axis=-1) / np.linalg.norm(rays / pixel, axis=-1)
    return np.asarray(sinogram * mm_per_unit, np.float32)


@contextmanager
def _without_gpu_advice() -> Iterator[None]:
    # ASTRA's CUDA code would give another sinogram, and results must not depend on the machine.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The 'astra_cpu' backend may be too slow")
        yield
