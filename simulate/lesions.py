"""Small discs to add to a slice before it is projected, and a phantom that is made for them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from frequencyct.simulate import phantoms
from frequencyct.tomography import Geometry

Image = NDArray[np.float32]
PixelSize = tuple[float, float]

ROD_MM, ROD_CONTRASTS_HU = 28.0, (-100.0, 50.0, 300.0, 900.0)

_SOFT_HU = 150  # Soft tissue lies within this of water.
_FLAT_HU = 45  # The most that the smoothed slice may vary round a site.
_SMOOTHING_MM = 1.2
_APART = 2.5  # Diameters between sites.
_SUBSAMPLES = 4
_PHANTOM_SIDE, _PHANTOM_PIXEL_MM, _WATER_MM, _RING_MM = 512, 0.68, 300.0, 190.0


class Mark(NamedTuple):
    """A disc that is added to a slice, centred on the pixel at ``row`` and ``column``.

    Its ``kind`` is ``rod``, for the MTF, or ``site``, for detection. A site without a lesion has a
    contrast of 0 HU.
    """

    kind: str
    row: int
    column: int
    diameter_mm: float
    contrast_hu: float


def phantom() -> tuple[Image, PixelSize, list[Mark]]:
    """A water cylinder of 300 mm, with a ring of two rods of each contrast.

    Returns its image in HU, its pixel size in mm, and the rods.
    """
    shape, pixel_mm = (_PHANTOM_SIDE, _PHANTOM_SIDE), (_PHANTOM_PIXEL_MM, _PHANTOM_PIXEL_MM)
    water = phantoms.render([phantoms.Disc(_WATER_MM / 2)], Geometry.covering(shape, pixel_mm))
    angles = (np.arange(8) + 0.3) * np.pi / 4
    places = np.stack([np.sin(angles), np.cos(angles)], 1) * _RING_MM / 2 / _PHANTOM_PIXEL_MM
    rods = [
        Mark("rod", row, column, ROD_MM, ROD_CONTRASTS_HU[k % 4])
        for k, (row, column) in enumerate((places + _PHANTOM_SIDE / 2).astype(int).tolist())
    ]
    return water + drawn(rods, shape, pixel_mm), pixel_mm, rods


def sites(
    hu: Image,
    pixel_mm: PixelSize,
    diameter_mm: float,
    contrast_hu: float,
    rods: Sequence[Mark] = (),
) -> list[Mark]:
    """As many sites as fit in the slice's uniform soft tissue. A random half get a lesion."""
    smooth = ndimage.gaussian_filter(hu, _SMOOTHING_MM / np.array(pixel_mm))
    side = 2 * reach(pixel_mm, diameter_mm) + 1
    # Beyond the image, and on a rod, nothing is flat.
    blocked = drawn([rod._replace(contrast_hu=1e6) for rod in rods], hu.shape, pixel_mm)
    top = ndimage.maximum_filter(smooth + blocked, side, mode="constant", cval=np.inf)
    free = (top - ndimage.minimum_filter(smooth, side) < _FLAT_HU) & (abs(smooth) < _SOFT_HU)
    random = np.random.RandomState(0)
    candidates, chosen = random.permutation(np.argwhere(free)), []
    while len(candidates):
        chosen.append(candidates[0].tolist())
        distances = np.linalg.norm((candidates - candidates[0]) * pixel_mm, axis=1)
        candidates = candidates[distances >= _APART * diameter_mm]
    filled = random.permutation(len(chosen)) % 2
    return [
        Mark("site", row, column, diameter_mm, contrast_hu * int(present))
        for (row, column), present in zip(chosen, filled, strict=True)
    ]


def reach(pixel_mm: PixelSize, diameter_mm: float) -> NDArray[np.int64]:
    """How many rows and columns a site's ROI has on each side of its centre: one diameter."""
    return np.asarray(np.ceil(diameter_mm / np.array(pixel_mm)), np.int64)


def disc(pixel_mm: PixelSize, diameter_mm: float) -> Image:
    """The fraction of each pixel of a site's ROI that its disc covers."""
    shifts = (np.arange(_SUBSAMPLES) + 0.5) / _SUBSAMPLES - 0.5
    y, x = (
        (np.arange(-n, n + 1)[:, None] + shifts) * mm
        for n, mm in zip(reach(pixel_mm, diameter_mm), pixel_mm, strict=True)
    )
    return np.asarray((np.add.outer(y**2, x**2) <= diameter_mm**2 / 4).mean((1, 3)), np.float32)


def around(image: Image, mark: Mark, pixel_mm: PixelSize) -> Image:
    """The ROI round a mark, as a view of ``image``. Leading axes are kept."""
    rows, columns = reach(pixel_mm, mark.diameter_mm)
    return image[
        ...,
        mark.row - rows : mark.row + rows + 1,
        mark.column - columns : mark.column + columns + 1,
    ]


def drawn(marks: Sequence[Mark], shape: tuple[int, ...], pixel_mm: PixelSize) -> Image:
    """An image of that shape, with the HU that these marks add."""
    added = np.zeros(shape, np.float32)
    for mark in marks:
        around(added, mark, pixel_mm)[:] += mark.contrast_hu * disc(pixel_mm, mark.diameter_mm)
    return added
