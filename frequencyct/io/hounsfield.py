"""Whether an image's values are Hounsfield units, and the rescaling that makes them so."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from frequencyct import arguments
from frequencyct.errors import InputError, require
from frequencyct.io.series import FAT_HU, PADDING_BELOW_HU, Pixels, Series
from frequencyct.units import AIR_HU

REMEDY = (
    "Give the scale and offset of HU = hu_scale * value + hu_offset, such as hu_offset=-1024 for "
    "a scanner's stored values. In a sweep they are dataset.hu_scale and dataset.hu_offset. If "
    "the values are true HU, say so with hu_offset=0."
)

_NEAR_AIR_HU = 300
_MOST_LABELS = 64  # In one slice of a segmentation.


@dataclass(frozen=True)
class Rescale:
    """The user's HU = ``hu_scale`` * value + ``hu_offset``, after a file's own slope and intercept.

    None leaves the values as they are.
    """

    hu_scale: float | None = None
    hu_offset: float | None = None

    def __post_init__(self) -> None:
        given = {name: value for name, value in vars(self).items() if value is not None}
        arguments.require_numbers(**given)
        require(
            self.hu_scale is None or 0 < self.hu_scale < np.inf,
            f"hu_scale must be above 0, got {self.hu_scale}",
        )
        require(np.isfinite(self.hu_offset or 0), f"hu_offset must be finite, got {self.hu_offset}")

    @property
    def vouches(self) -> bool:
        """Whether the user says that the values are HU as they are. They are then not checked."""
        return self.hu_offset == 0 and self.hu_scale in (None, 1)

    def to_hu(self, values: NDArray[Any]) -> Pixels:
        """A file's values in HU."""
        if (self.hu_scale or 1, self.hu_offset or 0) != (1, 0):
            values = values.astype(np.float64) * (self.hu_scale or 1) + (self.hu_offset or 0)
        return np.asarray(values, np.float32)

    def from_hu(self, hu: Pixels) -> Pixels:
        """HU in the file's own units."""
        return np.asarray((hu - (self.hu_offset or 0)) / (self.hu_scale or 1), np.float32)


def checked(series: Series, sample: Pixels, rescale: Rescale) -> Series:
    """The series, with any display window that a sample slice shows.

    Raises `InputError` if the sample is a CT image whose values are not HU.
    """
    if rescale.vouches or not np.isfinite(sample).all():  # `Series.read` refuses NaN.
        return series
    if (air := misplaced_air(sample)) is not None:
        raise InputError(
            f"{series.files[len(series) // 2]} is not in HU: its air is near {air:.0f}, where it "
            f"should be near -1000. {REMEDY}"
        )
    return replace(series, window_hu=clipped_to(sample))


def is_mask(values: NDArray[Any]) -> bool:
    """Whether a slice, as it is stored, holds only the few whole numbers of a segmentation."""
    levels = np.unique(values)
    return len(levels) <= _MOST_LABELS and bool(np.isin(levels, np.arange(256)).all())


def lacks_air_and_fat(hu: Pixels) -> bool:
    """Whether a slice has nothing below -50 HU, as normalised CT, MR and PET images have not."""
    return not (hu < FAT_HU).any()


def require_air_or_fat(path: Path, hu: Pixels, rescale: Rescale) -> None:
    """Refuse an array that has nothing below -50 HU, unless the user vouches for it."""
    require(
        rescale.vouches or not lacks_air_and_fat(hu),
        f"{path} is not in HU: its values run from {hu.min():g} to {hu.max():g}. {REMEDY}",
    )


def misplaced_air(hu: Pixels) -> float | None:
    """The value of air, if a slice is a CT image with the wrong offset or scale.

    Such a slice shows air, and soft tissue about 1000 above it, but its air is far from -1000.
    """
    values = _without_padding(hu)
    if not values.size:
        return None
    air = float(np.quantile(values, 0.02))
    if abs(air - AIR_HU) < _NEAR_AIR_HU:
        return None
    if np.median(values) > 600 or np.quantile(values, 0.1) < 4 * AIR_HU:
        return air
    dense = values[values > air + 500]
    if dense.size < 0.03 * values.size:
        return None
    if air < AIR_HU and np.mean(values > AIR_HU / 2) > 0.03:
        return None  # Resampling has blurred the padding, and the tissue is where it should be.
    lower, middle, upper = np.quantile(dense, [0.25, 0.5, 0.75])
    return air if 800 < middle - air < 1250 and upper - lower < 300 else None


def clipped_to(hu: Pixels) -> tuple[float, float] | None:
    """The lowest and highest HU of a slice, if it was clipped to a display window.

    A window gives many pixels one value, at a floor far above air or at a ceiling below dense bone.
    """
    low, high = float(hu.min()), float(hu.max())
    between = (hu > max(low, AIR_HU / 2)) & (hu < high)
    # The flat regions of a drawn phantom are no sign of clipping.
    textured = (between & (hu != np.roll(hu, 1, 1))).sum() > between.sum() / 2
    floor = low > AIR_HU + 200 and np.mean(hu == low) > 0.02
    ceiling = high < 1000 and (hu == high).sum() > max(0.002 * hu.size, 4)
    return (low, high) if textured and (floor or ceiling) else None


def _without_padding(hu: Pixels) -> Pixels:
    """The lowest value is taken for padding, unless it is air that surrounds the object."""
    low, (row, column) = hu.min(), np.array(hu.shape) // 2
    near_edges = hu[[1 % len(hu), -2 % len(hu)], column], hu[row, 1 :: max(hu.shape[1] - 3, 1)]
    surrounds = low >= PADDING_BELOW_HU and low in np.concatenate(near_edges)
    return hu.ravel() if surrounds else hu[hu > low]
