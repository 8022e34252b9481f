"""The small phantom and scanners on which plugins are checked."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage

from frequencyct import tomography
from frequencyct.scan import Scan
from frequencyct.stacks import Stack
from frequencyct.tomography import Geometry
from frequencyct.tomography.counts import CountModel
from frequencyct.units import AIR_HU, hu_to_mu

CASES = {
    "fan beam": Geometry.covering((64, 64), 3.0, views=180, bins=112),
    "parallel beam": Geometry.covering(
        (64, 64), 3.0, beam="parallel", arc_degrees=180, views=120, bins=112
    ),
    "odd sizes": Geometry.covering((57, 71), (3.4, 2.7), views=151, bins=109),
}
_DISCS = ((85, 0, 0, 1000), (16, -42, 35, -700), (9, 20, -58, 600))  # Radius, x, y and HU.
_PHOTONS = 2e4


def make_scan(geometry: Geometry, seed: int = 0, stack: bool = False) -> Scan:
    """A noisy scan of water with a lung and a bone insert. In a stack, slices differ by noise."""
    noisy = CountModel(_PHOTONS).measure(clean_sinogram(geometry).numpy(), seed)
    scan = Scan(torch.from_numpy(noisy), geometry, "simulated")
    if stack:
        below, above = (make_scan(geometry, seed + shift) for shift in (100, 200))
        scan.stack = Stack([below, scan, above], 1, (-1.0, 0.0, 1.0))
    return scan


def clean_sinogram(geometry: Geometry) -> torch.Tensor:
    """The noiseless line integrals of the `phantom`."""
    return tomography.project(hu_to_mu(torch.from_numpy(phantom(geometry))), geometry)


def phantom(geometry: Geometry) -> NDArray[np.float32]:
    """The ground truth in HU."""
    x, y = geometry.pixel_positions()
    hu = AIR_HU + sum(hu * (np.hypot(x - a, y - b) < r) for r, a, b, hu in _DISCS)
    return np.asarray(ndimage.gaussian_filter(hu, 0.7), np.float32)
