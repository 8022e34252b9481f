"""The usual mistakes in describing projections. Each would give a wrong image, not a crash."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage

from frequencyct.errors import require
from frequencyct.io.series import Pixels
from frequencyct.limits import MAX_LINE_INTEGRAL
from frequencyct.tomography import Geometry

_TRANSPOSE = "Give its order, such as `axes: [bins, views]`."


def require_sizes(
    path: Path, claimed: Mapping[str, int | None], views: int, bins: int, note: str
) -> None:
    """Raise unless the geometry's counts of views, angles and bins are the array's."""
    for name, count in claimed.items():
        actual, other = (bins, views) if name == "bins" else (views, bins)
        cause = f"It looks transposed. {_TRANSPOSE}" if count == other else "Is it another scan's?"
        require(
            count in (None, actual),
            f"the geometry has {count} {name}, but {path} has {views} views of {bins} bins. "
            + f"{cause} {note}".strip(),
        )


def require_no_strays(path: Path, strays: Sequence[int], names: Sequence[str]) -> None:
    """Raise if some frames are no views. ``names`` has each frame's file, if it has its own."""
    files = [names[frame] for frame in strays] if names else []
    listed = f" ({', '.join(files[:6])}{', ...' * bool(files[6:])})" * bool(files)
    require(
        not strays,
        f"{len(strays)} of the frames in {path} do not continue the rotation{listed}. They look "
        "like flat fields, dark fields or check shots. To leave them out, give "
        f"`skip: [{','.join(map(str, strays))}]` in the geometry. If they are views, give "
        "`skip: []`.",
    )


def require_units(path: Path, values: Pixels, flat: Pixels | None) -> None:
    """Raise for counts without a flat field, and for a flat field that does not fit the data."""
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
    """Raise for transmission in place of line integrals, if the sample absorbs very little."""
    require(
        abs(np.median(sinogram) - 1) > 0.1 or sinogram.mean(0).min() < 0.7,
        f"{path} is near 1 everywhere, so it looks like transmission. Give `flat: 1`.",
    )


def require_sinogram(path: Path, sinogram: Pixels, order_is_known: bool) -> None:
    """Raise if an array of (views, bins) looks transposed, or like transmission."""
    by_view, by_bin = sinogram.mean(1), sinogram.mean(0)
    ends = by_bin[[0, 1, -2, -1]].mean()
    # Every view of a whole object has about the same sum, and the detector's ends see air.
    require(
        order_is_known
        or not (by_view.std() > 4 * by_bin.std() and by_view.min() < by_view.max() / 2),
        f"{path} looks transposed: its sum changes from view to view, not from bin to bin. "
        f"{_TRANSPOSE} If it is in the usual order, and the object is wider than the detector, "
        "give that order as `axes`.",
    )
    require(
        not (
            abs(ends - 1) < 0.1
            and by_bin.max() < 1.1
            and np.median(by_bin) < ends - 0.05 - by_bin[:2].std()
        ),
        f"{path} is 1 in air and less inside, so it looks like transmission. Give `flat: 1`.",
    )


def require_arc(path: Path, sinogram: Pixels, geometry: Geometry) -> None:
    """Raise if the geometry has a full turn, and the sinogram only half of one."""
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
