"""Finding the bin onto which the isocentre falls."""

import math

import numpy as np
import scipy
from numpy.typing import NDArray

from frequencyct.tomography.geometry import Geometry

Array = NDArray[np.floating]

_VIEWS = 60  # Those that are compared with their opposites.
_LEAST_OVERLAP = math.radians(20)  # Beyond half a turn, which a fan beam needs.


def find_centre(sinogram: Array, geometry: Geometry) -> float | None:
    """The centre of rotation on the detector, in bins from the first bin's middle.

    It is where each ray best equals the one that runs the other way. It is sought in the detector's
    middle half. The result is None if the arc is too short to tell.
    """
    angles, views = np.unique(geometry.angles, return_index=True)
    angles -= angles[0]
    # Noise would otherwise draw the answer to where interpolation smooths it most.
    smooth = scipy.ndimage.gaussian_filter1d(sinogram[views], 1.5, axis=1)
    overlap, bins = angles[-1] - math.pi, np.arange(geometry.bins)
    rays = scipy.interpolate.RegularGridInterpolator(
        (angles, bins), smooth, bounds_error=False, fill_value=None
    )
    if overlap >= _LEAST_OVERLAP:
        compared = np.linspace(0, min(overlap, math.pi), _VIEWS)[:, None]
    elif geometry.beam == "parallel" and overlap > -2.5 * np.median(np.diff(angles)):
        compared = np.array([[overlap / 2]])  # Both ends are extrapolated until they meet.
    else:
        return None
    forward = rays((compared, bins))

    def mismatch(centre: float) -> float:
        fan = np.arctan((bins - centre) * geometry.pitch_mm * geometry.divergence)
        at, mirrored = compared + math.pi - 2 * fan, 2 * centre - bins
        last_angle = angles[-1] - min(overlap, 0) + 1e-9
        seen = (mirrored >= 0) & (mirrored <= bins[-1]) & (at <= last_angle)
        gaps = (forward - rays((at, mirrored)))[seen]
        return float(np.mean(gaps**2) / (forward[seen].var() + 1e-20))

    best = min(range(geometry.bins // 4, geometry.bins * 3 // 4 + 1), key=mismatch)
    return round(float(scipy.optimize.minimize_scalar(mismatch, bounds=(best - 1, best + 1)).x), 2)
