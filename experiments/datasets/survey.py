"""Finding, from their pixels, the slices that hold no object and those that are copies.

Short series are read whole. Of a long series a few slices are read first, and the rest only if
those suggest air or a copy.
"""

import hashlib
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeGuard

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, spatial

from frequencyct.experiments.store.picks import NonImageSeries, evenly
from frequencyct.io import Series
from frequencyct.io.series import Pixels
from frequencyct.units import AIR_HU

_SAMPLE_PIXELS = 2**22  # Of one series: 16 slices of 512x512.
_FEWEST_SAMPLED = 4
_AT_ONCE = 256
_TISSUE_HU = -160  # The floor of the soft-tissue window.
_COUCH_MM = 10  # No shell of a couch is as thick.
# Soft tissue, lung and bone: the lowest HU, and the least thickness in units of `_COUCH_MM`.
_MATERIALS = ((-500, 1), (-930, 3), (800, 0.4))
_SOLID_SHARE = 0.96  # Of a region's pixels. Noise takes the rest below the material's lowest HU.
_SAMPLES_ACROSS = 6  # The fewest pixels that are looked at across `_COUCH_MM`.
_THUMBNAIL = 16
_ALIKE = 0.3  # The error between two thumbnails of one body, over their standard deviation.


class SliceSummary(NamedTuple):
    """What is kept of one slice. Its copies have the same ``fingerprint`` in any file format."""

    has_object: bool
    fingerprint: bytes
    thumbnail: NDArray[np.float32]


class _Sample(NamedTuple):
    """Evenly spaced slices of a series, without those that hold no object."""

    is_whole: bool
    fingerprints: set[bytes]
    thumbnails: NDArray[np.float32]


def has_object(hu: Pixels, pixel_mm: tuple[float, float]) -> bool:
    """Whether a slice shows more than air and the couch, also in a soft-tissue window."""
    couch = np.minimum(_COUCH_MM / np.array(pixel_mm), np.array(hu.shape) / 40).clip(2)
    step = max(int(couch.min()) // _SAMPLES_ACROSS, 1)
    coarse = hu[::step, ::step]
    for floor_hu, thickness in _MATERIALS:
        sides = np.ceil(couch * thickness / step).clip(2).astype(int)
        share = ndimage.uniform_filter(coarse > floor_hu, sides, np.float32, mode="constant")
        if (coarse[share > _SOLID_SHARE] > _TISSUE_HU).any():
            return True
    return False


def _is_no_image(series: Series) -> TypeGuard[NonImageSeries]:
    return isinstance(series, NonImageSeries)


class Survey:
    """Reads each slice at most once, and keeps only its `SliceSummary`."""

    def __init__(self) -> None:
        self._summaries: dict[object, dict[int, SliceSummary]] = {}
        self._samples: dict[Series, _Sample] = {}

    def with_object(self, series: Series, indices: Sequence[int], count: int | None) -> list[int]:
        """Those of ``indices`` that hold an object, when ``count`` of them are to be chosen evenly.

        Air lies at a scan's ends. So if a long series' ends and chosen slices all hold an object,
        the others are not read.
        """
        if _is_no_image(series):
            return series.with_object(indices)
        if len(indices) > _sample_size(series):
            first = self._read(series, [indices[0], *evenly(indices, count), indices[-1]])
            if all(summary.has_object for summary in first.values()):
                return list(indices)
        return [index for index, found in self._read(series, indices).items() if found.has_object]

    def copied(self, series: Series, other: Series) -> set[int]:
        """The slices of ``series`` that ``other`` holds too. Slices with no object do not count."""
        if not _same_grid(series, other):
            return set()
        ours, theirs = self._sample(series), self._sample(other)
        # The kernels and doses of one study look alike, and a copy within it keeps its positions.
        if (ours.is_whole and theirs.is_whole) or (series.study and series.study == other.study):
            suspect = not ours.fingerprints.isdisjoint(theirs.fingerprints)
        else:
            distances = spatial.distance.cdist(ours.thumbnails, theirs.thumbnails) / _THUMBNAIL
            suspect = bool((distances <= _ALIKE * ours.thumbnails.std(1, keepdims=True)).any())
        if not (suspect or self._equal_at_one_position(series, other)):
            return set()
        held = {found.fingerprint for found in self._read(other, range(len(other))).values()}
        whole = self._read(series, range(len(series))).items()
        return {index for index, found in whole if found.has_object and found.fingerprint in held}

    def _equal_at_one_position(self, series: Series, other: Series) -> bool:
        """A copy of a few DICOM files keeps their positions, however far from any sample."""
        shared = series.instances and other.instances
        if not (places := sorted({*series.positions_mm} & {*other.positions_mm}) if shared else []):
            return False
        place = places[len(places) // 2]
        ours, theirs = (
            found
            for stack in (series, other)
            for found in self._read(stack, [stack.positions_mm.index(place)]).values()
        )
        return ours.has_object and ours.fingerprint == theirs.fingerprint

    def _sample(self, series: Series) -> _Sample:
        if series not in self._samples:
            indices = [0, *evenly(range(len(series)), _sample_size(series)), len(series) - 1]
            read = self._read(series, indices)
            found = [summary for summary in read.values() if summary.has_object]
            self._samples[series] = _Sample(
                len(read) == len(series),
                {summary.fingerprint for summary in found},
                np.reshape([summary.thumbnail for summary in found], (len(found), _THUMBNAIL**2)),
            )
        return self._samples[series]

    def _read(self, series: Series, indices: Iterable[int]) -> dict[int, SliceSummary]:
        known = self._summaries.setdefault((series.uid, series.files[0]), {})
        wanted = sorted(set(indices))
        missing = [index for index in wanted if index not in known]
        for start in range(0, len(missing), _AT_ONCE):
            some = missing[start : start + _AT_ONCE]
            for index, hu in zip(some, series.read(some), strict=True):
                known[index] = _summary(hu, series.pixel_mm)
        return {index: known[index] for index in wanted}


def _sample_size(series: Series) -> int:
    return max(_SAMPLE_PIXELS // math.prod(series.shape), _FEWEST_SAMPLED)


def _same_grid(series: Series, other: Series) -> bool:
    """A pixel size of 1 mm matches any, since a conversion that loses the size writes 1 mm."""
    if _is_no_image(series) or _is_no_image(other) or series.shape != other.shape:
        return False
    sizes = series.pixel_mm, other.pixel_mm
    return (1, 1) in sizes or all(
        math.isclose(*mm, rel_tol=1e-3) for mm in zip(*sizes, strict=True)
    )


def _summary(hu: Pixels, pixel_mm: tuple[float, float]) -> SliceSummary:
    # Formats round differently, and fill the corners with -1000 or -1024.
    plain = np.rint(hu.clip(AIR_HU))
    small = plain
    for axis, side in enumerate(hu.shape):
        starts = np.arange(_THUMBNAIL) * side // _THUMBNAIL
        sizes = np.diff(starts, append=side).clip(1)
        small = np.add.reduceat(small, starts, axis) / np.expand_dims(sizes, 1 - axis)
    fingerprint = hashlib.sha256(plain.astype(np.int16).tobytes()).digest()
    return SliceSummary(has_object(hu, pixel_mm), fingerprint, small.ravel().astype(np.float32))
