"""Finding the bin onto which the rotation axis falls."""

import math

import numpy as np
import scipy
from numpy.typing import NDArray

from frequencyct.tomography.geometry import Geometry

Array = NDArray[np.floating]

_VIEWS = 60  # Those that are compared with their opposites.
_OVERLAP = math.radians(20)  # Beyond half a turn, which a fan beam needs.


def find_centre(sinogram: Array, geometry: Geometry) -> float | None:
    """Where each ray best equals the one that runs the other way, in bins from the first's middle.

    It is sought in the detector's middle half, and is None for an arc that is too short to tell.
    """
    angles, views = np.unique(geometry.angles, return_index=True)
    angles -= angles[0]
    # Noise would otherwise draw the answer to where interpolation smooths it most.
    smooth = scipy.ndimage.gaussian_filter1d(sinogram[views], 1.5, axis=1)
    spare, bins = angles[-1] - math.pi, np.arange(geometry.bins)
    rays = scipy.interpolate.RegularGridInterpolator(
        (angles, bins), smooth, bounds_error=False, fill_value=None
    )
    if spare >= _OVERLAP:
        own = np.linspace(0, min(spare, math.pi), _VIEWS)[:, None]
    elif geometry.beam == "parallel" and spare > -2.5 * np.median(np.diff(angles)):
        own = np.array([[spare / 2]])  # Both ends of a half turn are carried on until they meet.
    else:
        return None
    forward = rays((own, bins))

    def mismatch(centre: float) -> float:
        fan = np.arctan((bins - centre) * geometry.pitch_mm * geometry.divergence)
        at, mirrored = own + math.pi - 2 * fan, 2 * centre - bins
        seen = (mirrored >= 0) & (mirrored <= bins[-1]) & (at <= angles[-1] - min(spare, 0) + 1e-9)
        gaps = (forward - rays((at, mirrored)))[seen]
        return float(np.mean(gaps**2) / (forward[seen].var() + 1e-20))

    best = min(range(geometry.bins // 4, geometry.bins * 3 // 4 + 1), key=mismatch)
    return round(float(scipy.optimize.minimize_scalar(mismatch, bounds=(best - 1, best + 1)).x), 2)
