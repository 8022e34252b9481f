"""Whether an image shows its scan at all: in the same units, and the same way up."""

from collections.abc import Callable

import numpy as np
import scipy
from numpy.typing import NDArray

UNCHANGED = 0.1
"""Output nearly equals input if it moved by less than this share of the input's error."""

_BLOCKS = 128  # Along the shorter side. Larger images are averaged in blocks first.
_FINE, _COARSE = 1 / 64, 1 / 12
_SLOPES = (0.8, 1.25)
_OFFSET = 0.1  # Of the noisy image's range, once blurred: about 120 HU.

_TURNS: dict[str, Callable[[NDArray[np.floating]], NDArray[np.floating]]] = {
    "transposed": np.transpose,
    "upside down": np.flipud,
    "mirrored left to right": np.fliplr,
    "turned by 180 degrees": lambda image: np.rot90(image, 2),
    "turned to the left": lambda image: np.rot90(image, -1),
    "turned to the right": np.rot90,
}


def scale_problem(image: NDArray[np.floating], noisy: NDArray[np.floating]) -> str | None:
    """Why ``image`` cannot be a denoised ``noisy``, or None. It needs no reference.

    Both are blurred until the noise is gone, so a poor denoiser passes and a wrong scale does not.
    """
    ours, theirs = (_blurred(array, _FINE) for array in (noisy, image))
    if np.ptp(ours) == 0:
        return None
    if np.ptp(theirs) == 0:
        return f"it is {theirs.flat[0]:g} everywhere"
    # Where a slice holds only noise, removing that noise leaves nothing to compare.
    noise = np.median(np.abs(np.diff(noisy[:: len(noisy) // _BLOCKS + 1], axis=1)))
    if _distance(ours, theirs) < noise:
        return None
    correlation = np.corrcoef(ours.ravel(), theirs.ravel())[0, 1]
    for name, undo in _TURNS.items():
        if (turned := undo(theirs)).shape == ours.shape:
            # By a wide margin, since a body is nearly symmetric.
            misfit = 1 - np.corrcoef(ours.ravel(), turned.ravel())[0, 1] ** 2
            if 3 * misfit + 1e-4 < 1 - correlation**2:
                return f"it looks {name}"
    # Smoothing lowers the contrast of fine structure, such as a lung's, but not that of the bulk.
    our_bulk, their_bulk = (_blurred(array, _COARSE) for array in (noisy, image))
    # A bias well below the image's own contrast is a poor result, which must be scored as such.
    contrast = _distance(_blurred(noisy, 0), our_bulk)
    if _distance(our_bulk, their_bulk) < max(noise, contrast / 2):
        return None
    slope, intercept = np.polyfit(our_bulk.ravel(), their_bulk.ravel(), 1)
    offset = abs(theirs.mean() - ours.mean())
    if not _SLOPES[0] <= slope <= _SLOPES[1] or offset > _OFFSET * np.ptp(ours):
        return (
            f"its values follow {slope:.3g} x the scan's {intercept:+.4g}: "
            "undo any scaling, offset or display window"
        )
    return "it shows something else than this scan" if correlation < 0.9 else None


def _blurred(image: NDArray[np.floating], share: float) -> NDArray[np.float64]:
    """By a Gaussian whose standard deviation is that share of the shorter side."""
    block = max(min(image.shape) // _BLOCKS, 1)
    rows, columns = (side // block for side in image.shape)
    blocks = image[: rows * block, : columns * block].reshape(rows, block, columns, block)
    means = blocks.mean((1, 3), dtype=np.float64)
    return np.asarray(scipy.ndimage.gaussian_filter(means, share * min(rows, columns)))


def _distance(first: NDArray[np.float64], second: NDArray[np.float64]) -> float:
    return float(np.sqrt(np.mean((first - second) ** 2)))
