"""The same geometry in ODL, on ASTRA's CPU code.

The simulator projects with it, so that no method is scored on its own forward model. It is also
the reference for the tests and for ``frequencyct bench``.
"""

import operator
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache, partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from frequencyct.errors import require
from frequencyct.tomography.geometry import Geometry

Array = NDArray[np.float32]

# Exact path lengths through each pixel. ODL's default in parallel beam is the methods' own model.
_KERNELS = {"fan": "line_fanflat", "parallel": "line"}


def require_installed() -> None:
    """Raise `InputError` unless ODL and ASTRA are installed."""
    require(
        find_spec("odl") and find_spec("astra"),
        "ODL or ASTRA is not installed. Install odl and astra-toolbox, or where ASTRA has no "
        "build set simulation.projector=native.",
    )


def project(mu: Array, geometry: Geometry, threads: int = 1) -> Array:
    """Line integrals (views, bins) of attenuation per mm. The angles must increase.

    ASTRA's CPU code uses one thread, so ``threads`` share out the views. That changes no value.
    """
    require_installed()
    shares = np.array_split(range(geometry.views), np.clip(geometry.views // 16, 1, threads))
    parts = [geometry.subset(views) for views in shares]
    square = np.isclose(*geometry.pixel_mm, rtol=1e-6, atol=0)
    if geometry.offset_mm or geometry.views == 1 or not square:
        jobs = [partial(_project_without_odl, mu, part) for part in parts]
    else:
        kernel = _KERNELS[geometry.beam]
        jobs = [partial(_project_with_odl, mu, _ray_transform(part), kernel) for part in parts]
    with _without_gpu_advice(), ThreadPoolExecutor(threads) as pool:
        return np.concatenate(list(pool.map(operator.call, jobs)))


def fbp(sinogram: Array, geometry: Geometry) -> Array:
    """Attenuation per mm by ODL's ramp FBP, for square pixels and a centred detector."""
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
    edge = geometry.bins * geometry.bin_mm / 2
    detector = odl.uniform_partition(-edge, edge, geometry.bins)
    if geometry.source_mm is None or geometry.detector_mm is None:
        scanner = tomo.Parallel2dGeometry(angles, detector)
    else:
        behind = geometry.detector_mm - geometry.source_mm
        scanner = tomo.FanBeamGeometry(angles, detector, geometry.source_mm, behind)
    return tomo.RayTransform(space, scanner, impl="astra_cpu")


def _project_with_odl(mu: Array, transform: Any, kernel: str) -> Array:
    return np.array(transform(np.ascontiguousarray(mu[::-1].T), astra_proj_type=kernel).data)


def _project_without_odl(mu: Array, geometry: Geometry) -> Array:
    """The same ASTRA kernels, on a scanner squeezed so that the pixels are square.

    ODL refuses oblong pixels and a single view, and ignores a parallel detector's offset.
    """
    import astra

    angles, pixel = np.array(geometry.angles), np.array(geometry.pixel_mm[::-1])
    across = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    along = np.stack([-np.sin(angles), np.cos(angles)], axis=1)
    if geometry.source_mm is None:
        kind, first = "parallel_vec", along
    else:
        kind, first = "fanflat_vec", -geometry.source_mm * along
    s = geometry.bin_positions()
    vectors = np.hstack([v / pixel for v in (first, s.mean() * across, geometry.pitch_mm * across)])
    scanner = astra.create_proj_geom(kind, geometry.bins, vectors)
    grid = astra.create_vol_geom(*geometry.shape)
    projector = astra.create_projector(_KERNELS[geometry.beam], scanner, grid)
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
