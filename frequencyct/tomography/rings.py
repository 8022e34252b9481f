"""Removing the stripes that uneven detector bins leave in a sinogram, which FBP makes rings."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

_WINDOW, _BLUR = 21, 4  # In bins.


def remove_rings(sinogram: NDArray[np.float32]) -> NDArray[np.float32]:
    """Remove the stripes from line integrals (views, bins).

    Each bin is shifted by its median change under the sorting method of Vo, Atwood and Drakopoulos
    (2018). The whole change would add streaks, and mix the noise of neighbouring rays.
    """
    from algotom.prep.removal import remove_stripe_based_sorting

    # It also flattens the top of a centred cylinder, as it does once any stripes are blurred away.
    shift, flattening = (
        np.median(remove_stripe_based_sorting(rays, _WINDOW) - rays, axis=0)
        for rays in (sinogram, ndimage.gaussian_filter1d(sinogram, _BLUR, axis=1))
    )
    return np.asarray(sinogram + shift - flattening, np.float32)
