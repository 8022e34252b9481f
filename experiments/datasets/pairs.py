"""Real low-dose images, matched to full-dose ones by position."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from frequencyct.errors import require
from frequencyct.experiments.store.picks import Twin
from frequencyct.io import Series
from frequencyct.io.series import Pixels

_SAME_PLACE_MM = 0.1
_SAME_ANATOMY = 0.15  # The error between two blurred slices, over their own deviation.


def twin_of(full: Series, lows: Sequence[Series]) -> Twin | None:
    """The low-dose series that has this one's grid and shows the same anatomy at its positions.

    IDs only rank the candidates: anonymisers give two doses different IDs, or everyone the same.
    """
    twins = [
        Twin(low, indices)
        for low in lows
        if low.shape == full.shape
        and np.allclose(low.pixel_mm, full.pixel_mm, rtol=1e-4)
        and (indices := _by_position(full, low))
    ]
    twins.sort(
        key=lambda twin: (
            (twin.series.patient_id or twin.series.patient) != (full.patient_id or full.patient),
            twin.series.thickness_mm != full.thickness_mm,
            twin.series.kernel != full.kernel,
            -len(twin.indices),
            twin.series.uid,
        )
    )
    return next((twin for twin in twins if _same_anatomy(*_middle(full, twin))), None)


def require_noisier(full: Series, twin: Twin) -> None:
    """Refuse low-dose images that are no noisier, as from swapped or repeated folders."""
    ours, theirs = (np.abs(ndimage.laplace(hu)).mean() for hu in _middle(full, twin))
    require(
        theirs > ours or twin.series.kernel != full.kernel,
        f"{full.patient}'s low-dose images are no noisier than its full-dose ones. Give the full "
        "dose to --data, and the low dose to --low-dose. In pairs of .npy files, the full dose is "
        "the target.",
    )


def _by_position(full: Series, low: Series) -> dict[int, int]:
    gaps = np.abs(np.subtract.outer(full.positions_mm, low.positions_mm))
    close = np.flatnonzero(gaps.min(1) <= _SAME_PLACE_MM)
    return dict(zip(close.tolist(), gaps[close].argmin(1).tolist(), strict=True))


def _middle(full: Series, twin: Twin) -> tuple[Pixels, Pixels]:
    index = list(twin.indices)[len(twin.indices) // 2]
    return full.read([index])[0], twin.series.read([twin.indices[index]])[0]


def _same_anatomy(full: Pixels, low: Pixels) -> bool:
    ours, theirs = (ndimage.gaussian_filter(hu, max(min(hu.shape) / 128, 2)) for hu in (full, low))
    return bool(np.sqrt(np.mean((ours - theirs) ** 2)) <= _SAME_ANATOMY * ours.std())
