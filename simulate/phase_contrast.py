"""Simulate a phase-contrast scan of a lung: project it, propagate, and draw photon counts."""

import math
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch.nn.functional import avg_pool2d

from frequencyct import arguments, options
from frequencyct.scan import Device, PhaseScan, Scan
from frequencyct.simulate.lowdose import DoseAndSeed, Simulation
from frequencyct.simulate.lung import PIXEL_MM, WIDTH, Lung
from frequencyct.tomography import Geometry, project
from frequencyct.tomography.counts import CountModel
from frequencyct.tomography.phase import Optics, propagate
from frequencyct.units import AIR_HU

Array = NDArray[np.float32]

OPTICS = Optics()
MU_TISSUE = OPTICS.attenuation(1e-11)
"""The tissue's attenuation per mm, which is 0 HU in these scans."""

_FINE = 2  # Samples per pixel, along each axis.
_BLUR = 0.7  # The standard deviation of the source's and the scintillator's blur, in pixels.
_MARGIN = 3  # Pixels that are simulated beyond the detector, for the fringes and that blur.
_REACH = OPTICS.reach(PIXEL_MM)
_PHOTONS = 256_000  # Photons per pixel at full dose, summed over all views.

ROWS = 2 * _REACH
"""The number of detector rows in each projection."""


def geometry(size: int, views: int) -> Geometry:
    """Half a turn in parallel beam, with a pixel for each of the detector's columns."""
    angles = tuple(np.arange(views) * math.pi / views)
    pixel = PIXEL_MM, PIXEL_MM
    return Geometry((size, size), pixel, angles, size, PIXEL_MM, padding=size // 2, interior=True)


def true_slice(lung: Lung) -> Array:
    """The ground truth in HU, with air outside the circle that every view sees."""
    heights = (np.arange(_FINE) - (_FINE - 1) / 2) / _FINE
    planes = torch.stack([lung.plane(height, _FINE * lung.size, _FINE) for height in heights])
    share = avg_pool2d(planes, _FINE).mean(0).numpy() * geometry(lung.size, 1).field_of_view()
    return np.asarray(AIR_HU * (1 - share), np.float32)


def clean_intensities(lung: Lung, views: int) -> Array:
    """Noiseless intensities (views, rows, bins), 1 in air, made on a finer grid than methods'."""
    step, side = PIXEL_MM / _FINE, _FINE * math.ceil(WIDTH * lung.size / 2 + 2) * 2
    bins = _FINE * (lung.size + 2 * _MARGIN)
    fine = replace(
        geometry(lung.size, views),
        shape=(side, side),
        pixel_mm=(step, step),
        bins=bins,
        bin_mm=step,
    )
    ends = _FINE * (_REACH + _MARGIN)
    heights = (np.arange(-ends, ends) + 0.5) / _FINE - 0.5
    rows = [project(MU_TISSUE * lung.plane(height, side, _FINE), fine) for height in heights]

    def detected(view: int) -> torch.Tensor:
        fringes = propagate(torch.stack([row[view] for row in rows]), OPTICS, (step, step))
        blurred = torch.from_numpy(ndimage.gaussian_filter(fringes.numpy(), _FINE * _BLUR))
        return avg_pool2d(blurred[None], _FINE)[0, _MARGIN:-_MARGIN, _MARGIN:-_MARGIN]

    return torch.stack([detected(view) for view in range(views)]).clamp(min=0).numpy()


def simulation(size: int, photons: float | None = None) -> Simulation:
    """The lung's scanner, with ``size`` views and bins, and ``photons`` per pixel at full dose.

    The default photon count keeps the image's noise about the same at any size.
    """
    photons = round(_PHOTONS / size) if photons is None else photons
    return Simulation(
        photons, beam="parallel", views=size, bins=size, arc_degrees=180, projector="native"
    )


def noisy_scan(clean: Array, counts: CountModel, key: str, device: Device = None) -> Scan:
    """The scan of noiseless intensities with photon noise, which the hexadecimal ``key`` seeds."""
    with np.errstate(divide="ignore"):
        drawn = counts.counts(-np.log(clean), int(key, 16))
    return scan_of(np.asarray(drawn / counts.photons, np.float32), device)


def scan_of(intensities: Array, device: Device = None) -> Scan:
    """The scan of the middle row of a lung's intensities (views, rows, bins), with 1 in air."""
    views, _, size = intensities.shape
    given = torch.from_numpy(intensities).to(device)
    return PhaseScan(given, geometry(size, views), "simulated", MU_TISSUE, OPTICS, _REACH)


def simulate_lung(
    specimen: int = 0,
    size: int = 256,
    dose: float = 0.075,
    seed: int = 0,
    *,
    photons: float | None = None,
    device: Device = None,
    with_clean: bool = False,
) -> Scan:
    """A phase-contrast scan of a generated lung: the very one that a sweep makes of that specimen.

    ``size`` is the image's side in pixels, ``dose`` the fraction of the full exposure, and ``seed``
    picks the noise. ``photons`` is the mean count of a pixel in air at full dose.

    ``with_clean`` puts the noiseless scan in ``scan.clean``, as for training on clean pairs. That
    is the ground truth, so give no such scan to a method that is to be scored on it.
    """
    arguments.require_flags(with_clean=with_clean)
    if photons is not None:
        arguments.require_numbers(photons=photons)
    lung = options.build(Lung, {"size": size, "seed": specimen}, "")
    draw = options.build(DoseAndSeed, {"dose": dose, "seed": seed}, "")
    scanner = simulation(lung.size, photons)
    counts, clean = scanner.count_model(draw.dose), clean_intensities(lung, scanner.views)
    scan = noisy_scan(clean, counts, scanner.scan_key(lung.key, draw.dose, draw.seed), device)
    scan.clean = scan_of(clean, device) if with_clean else None
    return scan
