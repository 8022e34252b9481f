"""What measured frames show: an object or only air, and a view or a frame of another kind."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import ndimage

from frequencyct.io.series import Pixels

_NOISE_DEVIATIONS = 7  # Noise alone does not reach this in a billion blocks.
_DRIFT = 0.01, 0.2  # What air reads as, if the beam has changed a little or much since the flat.
_UNEVENNESS = 0.05  # The most that air varies across the detector, after the flat field.
_JUMP = 4  # A jump is this many times the change between the views next to it.
_CHECK_SHOTS = 8  # The most that come in a row.
_NO_BEAM = 3  # A line integral: 5% of the beam is left.


def show_an_object(sinograms: Iterable[Pixels]) -> list[bool]:
    """For each of one scan's rows of line integrals (views, bins), whether it is more than air.

    A row shows an object if it attenuates the whole beam, or if it varies across the detector by
    more than its noise. Each limit is lowered for a scan whose densest row is faint.
    """
    level, contrast = np.array([_signal(sinogram) for sinogram in sinograms]).T
    attenuates = level > np.clip((level + contrast).max() / 2, *_DRIFT)
    varies = contrast > _UNEVENNESS * min(contrast.max(), 1)
    return [bool(shows) for shows in attenuates | varies]


def _signal(sinogram: Pixels) -> tuple[float, float]:
    """The views' highest level, and the highest contrast across bins that is no noise."""
    views, bins = sinogram.shape
    levels, contrasts = [], []
    # Small blocks find a wire, and large ones a faint object.
    for height, width in ((4, 4), (16, 16), (views, 16)):
        height, width = min(height, views), max(min(width, bins // 16), 1)
        cropped = sinogram[: views // height * height, : bins // width * width]
        blocks = cropped.reshape(views // height, height, -1, width).mean((1, 3))
        level = np.median(blocks, axis=1, keepdims=True)
        curvature = np.diff(blocks, min(2, blocks.shape[1] - 1), axis=1)
        noise = scipy.stats.median_abs_deviation(curvature, axis=None, scale="normal") / np.sqrt(6)
        levels.append(float(level.max()))
        contrast = float(np.abs(blocks - level).max())
        contrasts.append(contrast if contrast > _NOISE_DEVIATIONS * noise else 0)
    return levels[1], max(contrasts)


def overhangs(sinogram: Pixels) -> bool:
    """Whether the object reaches past an end of the detector."""
    return bool(sinogram[:, [0, -1]].mean(0).max() > 0.1 * np.quantile(sinogram, 0.999))


def stray_frames(sinogram: Pixels, evenly_spaced: bool) -> list[int]:
    """The frames of (frames, bins) line integrals that are no views of the rotating object.

    Views change gradually, so the frames are cut into runs at every jump. A run is a stray if it
    shows no object or no beam. If the frames should be ``evenly_spaced`` in angle, so is a short
    run that shows the object from elsewhere: a check shot.
    """
    profiles = ndimage.uniform_filter1d(sinogram, max(sinogram.shape[1] // 32, 3), axis=1)
    changes = np.diff(profiles, axis=0)
    jumps = _jumps(np.abs(changes).mean(1))
    # A flicker of the beam shifts a whole view, and leaves its shape.
    reshaped = np.abs(changes - np.median(changes, axis=1, keepdims=True)).mean(1)
    contrast = np.abs(profiles - np.median(profiles, axis=1, keepdims=True)).mean(1)
    large = reshaped > max(_JUMP * np.median(reshaped), 0.05 * np.median(contrast))
    attenuation, brightest = np.abs(profiles).mean(1), np.quantile(profiles, 0.05, axis=1)
    strays: list[int] = []
    for start, stop in pairwise([0, *(np.flatnonzero(jumps) + 1), len(profiles)]):
        run, ends = slice(start, stop), slice(max(start - 1, 0), stop)
        is_flat = np.median(attenuation[run]) < 0.15 * np.median(attenuation)
        is_blank = np.median(contrast[run]) < 0.4 * np.median(contrast)
        is_dark = np.median(brightest[run]) > np.median(brightest) + _NO_BEAM
        is_check = evenly_spaced and stop - start <= _CHECK_SHOTS and (jumps & large)[ends].any()
        if is_flat or is_blank or is_dark or is_check:
            strays += range(start, stop)
    return strays


def _jumps(steps: Pixels) -> NDArray[np.bool_]:
    """Which steps are far larger than the usual one, and than the three before or after them."""
    threes = sliding_window_view(np.pad(steps, 3, constant_values=np.inf), 3).max(1)
    beside = np.minimum(threes[: len(steps)], threes[4:])
    return np.asarray(steps > _JUMP * np.maximum(beside, np.median(steps)))
