"""What lies outside a reconstruction's circle, where no tag says so."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from frequencyct.io.series import PADDING_BELOW_HU, Pixels
from frequencyct.units import AIR_HU

_CORNERS = [0, 0, -1, -1], [0, -1, 0, -1]


def padding(image: Pixels) -> NDArray[np.bool_]:
    """A mask of the padding: connected pixels that have the corners' value and touch a corner."""
    alike = image == image[0, 0]
    return np.asarray(from_corners(alike) & alike[_CORNERS].all())


def from_corners(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The connected regions of a mask that touch a corner of the image."""
    regions, _ = ndimage.label(mask)
    return np.asarray(mask & np.isin(regions, regions[_CORNERS]))


def filled(hu: Pixels) -> NDArray[np.bool_]:
    """The areas of each slice that lie far below air. Single pixels that low are only noise."""
    low, flat = hu < PADDING_BELOW_HU, (1,) * (hu.ndim - 2)
    solid = ndimage.binary_erosion(low, np.ones((*flat, 3, 3)), border_value=1)
    return np.asarray(ndimage.binary_propagation(solid, np.ones((*flat, 3, 3)), low))


def restored(stored_hu: Pixels, result: Pixels) -> NDArray[np.bool_]:
    """Where a file's value was read as air, and is padding or was left so by the method."""
    return np.asarray(filled(stored_hu) | ((stored_hu < PADDING_BELOW_HU) & (result == AIR_HU)))
