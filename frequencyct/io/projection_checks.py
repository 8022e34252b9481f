"""The usual mistakes in describing projections. Each would give a wrong image, not a crash."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from scipy import ndimage

from frequencyct.errors import require
from frequencyct.io.series import Pixels
from frequencyct.limits import MAX_LINE_INTEGRAL
from frequencyct.tomography import Geometry

_TRANSPOSE = "Give its order, such as `axes: [bins, views]`."


def require_sizes(path: Path, claimed: Mapping[str, int | None], views: int, bins: int) -> None:
    for name, count in claimed.items():
        own, other = (bins, views) if name == "bins" else (views, bins)
        require(
            count in (None, own),
            f"the geometry has {count} {name}, but {path} has {views} views of {bins} bins. "
            + (f"It looks transposed. {_TRANSPOSE}" if count == other else "Is it another scan's?"),
        )


def require_units(path: Path, values: Pixels, flat: Pixels | None) -> None:
    peak = float(values.max())
    if flat is None:
        require(
            peak < MAX_LINE_INTEGRAL,
            f"{path} has values up to {peak:g}, which look like counts, not line integrals. In the "
            "geometry, give `flat`: a file of flat fields, or the count in air.",
        )
    else:
        require(
            peak >= MAX_LINE_INTEGRAL or np.median(flat) < 10 * peak,
            f"{path} has values up to {peak:g}, far below its flat field. If they are line "
            "integrals, leave `flat` out.",
        )
        require(
            np.median(values) < 2 * flat.max(),
            f"{path} is much brighter than its flat field. Is `flat` from this scan?",
        )


def require_logged(path: Path, sinogram: Pixels) -> None:
    """Phase contrast's samples absorb so little that transmission is near 1 everywhere."""
    require(
        abs(np.median(sinogram) - 1) > 0.1 or sinogram.mean(0).min() < 0.7,
        f"{path} is near 1 everywhere, so it looks like transmission. Give `flat: 1`.",
    )


def check(path: Path, sinogram: Pixels, geometry: Geometry, axes_given: bool) -> bool:
    """Raises if the sinogram cannot be of that geometry. Returns whether the object overhangs."""
    by_view, by_bin = sinogram.mean(1), sinogram.mean(0)
    ends = by_bin[[0, 1, -2, -1]].mean()
    # Every view of a whole object has about the same sum, and the detector's ends see air.
    require(
        axes_given or not (by_view.std() > 4 * by_bin.std() and by_view.min() < by_view.max() / 2),
        f"{path} looks transposed: its sum changes from view to view, not from bin to bin. "
        f"{_TRANSPOSE}",
    )
    require(
        not (
            abs(ends - 1) < 0.1
            and by_bin.max() < 1.1
            and np.median(by_bin) < ends - 0.05 - by_bin[:2].std()
        ),
        f"{path} is 1 in air and less inside, so it looks like transmission. Give `flat: 1`.",
    )
    if geometry.full_turn:
        smooth = ndimage.uniform_filter1d(
            sinogram[np.argsort(np.mod(geometry.angles, 2 * np.pi))], 5
        )
        steps = np.abs(smooth - np.roll(smooth, 1, 0)).mean(1)
        mirrored = np.abs(smooth[0] - smooth[-1, ::-1]).mean()
        require(
            steps[0] <= 4 * steps[1:].max() or steps[0] <= mirrored,
            f"the geometry has a full turn, but the last view of {path} is more like its first "
            "one mirrored. It looks like a half turn: give `arc_degrees: 180`.",
        )
    return bool(sinogram[:, [0, -1]].mean(0).max() > 0.1 * np.quantile(sinogram, 0.999))
