"""Where the pixels, the source and the detector are.

x runs along an image's columns and y runs up, against its rows, from the isocentre, which is the
image's centre. At the view angle t the detector's axis is (cos t, sin t), and the central ray
travels along (-sin t, cos t). Lengths are in mm and angles in radians.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Set
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal, SupportsFloat

import numpy as np
from numpy.typing import ArrayLike, NDArray

from frequencyct import arguments
from frequencyct.errors import InputError, require
from frequencyct.limits import MAX_RAYS, MAX_SIDE

Beam = Literal["fan", "parallel"]
PixelSize = float | tuple[float, float]


@dataclass(frozen=True)
class Geometry:
    """A 2-D scan: parallel beam, or fan beam onto a flat detector.

    Attributes:
        shape: The image's (rows, columns).
        pixel_mm: The distance between rows, and between columns.
        angles: Each view's angle in radians.
        bins: The number of detector bins.
        bin_mm: A bin's width, on the detector.
        source_mm: From the source to the isocentre. None in parallel beam.
        detector_mm: From the source to the detector. None in parallel beam.
        offset_mm: How far the detector's middle lies from the central ray, along its axis.
        partial: Whether FBP takes views that fall short of a full turn, or in parallel beam of a
            half. Rays that were measured twice then share their weight smoothly.
        padding: Bins that FBP adds at each end, fading from the last value, for an object that
            is wider than the detector.
        interior: Whether that padding goes to the mean of both ends instead, and FBP gives 0
            outside the `field_of_view`.
    """

    shape: tuple[int, int]
    pixel_mm: tuple[float, float]
    angles: tuple[float, ...] = field(repr=False)
    bins: int
    bin_mm: float
    source_mm: float | None = None
    detector_mm: float | None = None
    offset_mm: float = 0.0
    partial: bool = False
    padding: int = 0
    interior: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", _sides(self.shape))
        object.__setattr__(self, "pixel_mm", _pixel_pair(self.pixel_mm))
        object.__setattr__(self, "angles", _floats(self.angles))
        object.__setattr__(self, "bins", arguments.whole_number("bins", self.bins))
        object.__setattr__(self, "padding", arguments.whole_number("padding", self.padding, 0))
        arguments.require_numbers(bin_mm=self.bin_mm, offset_mm=self.offset_mm)
        arguments.require_flags(partial=self.partial, interior=self.interior)
        _check_rays(self.views, self.bins)
        _check_radians(np.array(self.angles))
        require(abs(self.offset_mm) < math.inf, f"offset_mm must be finite, got {self.offset_mm}")
        require(0 < self.bin_mm < math.inf, f"bin_mm must be above 0, got {self.bin_mm}")
        require(
            (self.source_mm is None) == (self.detector_mm is None),
            "give both source_mm and detector_mm for a fan beam, or neither for a parallel one",
        )
        if self.source_mm is not None and self.detector_mm is not None:
            _check_fan(_radius(self.shape, self.pixel_mm), self.source_mm, self.detector_mm)

    @classmethod
    def covering(
        cls,
        shape: tuple[int, int],
        pixel_mm: PixelSize,
        *,
        beam: Beam = "fan",
        views: int = 1440,
        bins: int = 720,
        arc_degrees: float = 360.0,
        source_mm: float = 595.0,
        detector_mm: float = 1085.6,
    ) -> Geometry:
        """Make a scan of evenly spaced views, with a detector that spans the image's diagonal."""
        require(beam in ("fan", "parallel"), f"beam must be fan or parallel, got {beam!r}")
        views, bins = arguments.whole_number("views", views), arguments.whole_number("bins", bins)
        _check_rays(views, bins)
        arguments.require_numbers(arc_degrees=arc_degrees)
        shape, pixel = _sides(shape), _pixel_pair(pixel_mm)
        radius = _radius(shape, pixel)
        angles = _floats(np.arange(views) * math.radians(arc_degrees) / views)
        if beam == "parallel":
            return cls(shape, pixel, angles, bins, 2 * radius / bins)
        _check_fan(radius, source_mm, detector_mm)
        width = 2 * detector_mm * math.tan(math.asin(radius / source_mm))
        return cls(shape, pixel, angles, bins, width / bins, source_mm, detector_mm)

    @property
    def views(self) -> int:
        """The number of views."""
        return len(self.angles)

    @property
    def sinogram_shape(self) -> tuple[int, int]:
        """(views, bins)."""
        return self.views, self.bins

    @property
    def beam(self) -> Beam:
        """Either ``parallel`` or ``fan``."""
        return "parallel" if self.source_mm is None else "fan"

    @property
    def divergence(self) -> float:
        """1 / source_mm, which is 0 in parallel beam, so that one formula serves both."""
        return 0.0 if self.source_mm is None else 1 / self.source_mm

    @property
    def magnification(self) -> float:
        """From the isocentre to the detector: detector_mm / source_mm, or 1 in parallel beam."""
        return 1.0 if self.detector_mm is None else self.detector_mm * self.divergence

    @property
    def pitch_mm(self) -> float:
        """A bin's width as seen at the isocentre."""
        return self.bin_mm / self.magnification

    @property
    def full_turn(self) -> bool:
        """Whether the views go right round, so that the last one neighbours the first."""
        return _closes(self.angles, 2 * math.pi)

    def bin_positions(self) -> NDArray[np.float64]:
        """Each bin's middle in mm, as seen at the isocentre."""
        return centred(self.bins, self.pitch_mm) + self.offset_mm / self.magnification

    @property
    def missing_degrees(self) -> float:
        """How far the views fall short of half a turn, which the image's centre needs."""
        return 0.0 if _closes(self.angles, math.pi) else max(180 - math.degrees(self._arc()[2]), 0)

    def field_of_view(self) -> NDArray[np.bool_]:
        """A mask of the pixels that every view sees."""
        reach = np.abs(self.bin_positions()[[0, -1]]).min() + self.pitch_mm / 2
        radius = reach / math.hypot(1, reach * self.divergence)
        return np.asarray(np.hypot(*self.pixel_positions()) <= radius)

    def ray_weights(self) -> NDArray[np.float64]:
        """Each ray's weight in FBP, in radians: (views, bins).

        On a full arc they are the `view_weights`. On a ``partial`` one, a ray with the taper c and
        its opposite with c' share their view's arc as c / (c + c'): Noo et al. (2002).
        """
        if not self.partial or _closes(self.angles, self._period):
            return np.repeat(self.view_weights()[:, None], self.bins, 1)
        along, arcs, span = self._arc()

        def taper(angle: NDArray[np.float64]) -> NDArray[np.float64]:
            inside = np.minimum(angle, span - angle) / min(span / 4, math.radians(30))
            return np.asarray(np.sin(np.pi / 2 * inside.clip(0, 1)) ** 2)

        fan = np.arctan(self.bin_positions() * self.divergence)
        direct = taper(along[:, None]) + 1e-12
        opposite = taper((along[:, None] + math.pi - 2 * fan) % (2 * math.pi))
        return np.asarray(arcs[:, None] * direct / (direct + opposite))

    def _arc(self) -> tuple[NDArray[np.float64], NDArray[np.float64], float]:
        """For an open arc: each view's angle from its start, each view's share, and its length."""
        distinct, which, repeats = np.unique(
            np.mod(self.angles, 2 * math.pi).round(7), return_inverse=True, return_counts=True
        )
        first = (np.diff(distinct, append=distinct[0] + 2 * math.pi).argmax() + 1) % len(distinct)
        along = np.roll((distinct - distinct[first]) % (2 * math.pi), -first)
        arcs = np.gradient(along)
        back = (which - first) % len(distinct)
        return along[back] + arcs[0] / 2, arcs[back] / repeats[which], float(arcs.sum())

    @property
    def _period(self) -> float:
        return math.pi if self.beam == "parallel" else 2 * math.pi

    def view_weights(self) -> NDArray[np.float64]:
        """The angle in radians that each view stands for in FBP. They sum to pi."""
        period = self._period
        require(
            _closes(self.angles, period),
            f"{self.beam}-beam FBP needs views over {math.degrees(period):.0f} degrees, but these "
            f"span {math.degrees(np.ptp(self.angles)):.0f}. Angles are in radians.",
        )
        # Views at one angle share its arc equally, which gives the least noise.
        ticks = np.round(np.array(self.angles) / period * 2**22) % 2**22
        distinct, which, repeats = np.unique(ticks, return_inverse=True, return_counts=True)
        gaps = np.diff(distinct, append=distinct[0] + 2**22)
        arcs = (gaps + np.roll(gaps, 1)) / 2 / repeats
        return np.asarray(arcs[which] * math.pi / 2**22)

    def subset(self, views: slice | ArrayLike) -> Geometry:
        """The geometry of ``sinogram[views]``."""
        index = views if isinstance(views, slice) else np.asarray(views)
        try:
            angles = np.array(self.angles)[index]
        except (IndexError, TypeError, ValueError) as error:
            raise InputError(f"views must be a slice, indices or a mask: {error}") from None
        return replace(self, angles=_floats(angles))

    def binned(self, factor: int) -> Geometry:
        """The same scan with bins and pixels that are ``factor`` times as wide.

        Bin k stands for bins ``factor * k`` to ``factor * (k + 1) - 1``; any left over at the
        end are dropped. The image keeps its centre.
        """
        factor = arguments.whole_number("the binning factor", factor, 1)
        return replace(
            self,
            shape=(self.shape[0] // factor, self.shape[1] // factor),
            pixel_mm=(self.pixel_mm[0] * factor, self.pixel_mm[1] * factor),
            bins=self.bins // factor,
            bin_mm=self.bin_mm * factor,
            offset_mm=self.offset_mm - self.bins % factor * self.bin_mm / 2,
            padding=self.padding // factor,
        )

    def pixel_positions(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """x and y of each pixel's centre in mm, each of the image's shape."""
        rows, columns = map(centred, self.shape, self.pixel_mm)
        x, y = np.meshgrid(columns, -rows)
        return x, y


def centred(count: int, step: float) -> NDArray[np.float64]:
    """``count`` positions, ``step`` apart, with their middle at 0."""
    return (np.arange(count, dtype=np.float64) - (count - 1) / 2) * step


def _floats(values: Iterable[SupportsFloat]) -> tuple[float, ...]:
    if not isinstance(values, str | bytes | Set):
        with suppress(TypeError, ValueError):
            return tuple(map(float, values))
    raise InputError(f"angles must list each view's angle in radians, got {values!r:.60}")


def _sides(shape: tuple[int, int]) -> tuple[int, int]:
    sides = arguments.real_array("shape", shape)
    require(
        sides.shape == (2,) and all(1 <= n <= MAX_SIDE and n == int(n) for n in sides.tolist()),
        f"an image needs two sides of 1 to {MAX_SIDE} pixels, got {shape}",
    )
    return int(sides[0]), int(sides[1])


def _pixel_pair(pixel_mm: PixelSize) -> tuple[float, float]:
    sizes = arguments.real_array("pixel_mm", pixel_mm).ravel().astype(float)
    require(
        sizes.size in (1, 2) and all(0 < size < math.inf for size in sizes),
        f"pixel_mm must be one or two sizes above 0, got {pixel_mm}",
    )
    return float(sizes[0]), float(sizes[-1])


def _radius(shape: tuple[int, int], pixel_mm: tuple[float, float]) -> float:
    return math.hypot(shape[0] * pixel_mm[0], shape[1] * pixel_mm[1]) / 2


def _check_rays(views: int, bins: int) -> None:
    require(
        views >= 1 and bins >= 2 and views * bins <= MAX_RAYS,
        f"a scan needs at least 1 view and 2 bins, and at most {MAX_RAYS:,} rays; "
        f"got views={views} and bins={bins}",
    )


def _check_radians(angles: NDArray[np.float64]) -> None:
    """Degrees would wrap round the circle, and reconstruct to nonsense without any error."""
    require(np.isfinite(angles).all(), "angles must be finite, in radians")
    span = float(np.ptp(angles))
    step = span / max(len(angles) - 1, 1)
    # Golden-angle scans take steps of about 2 radians, so they may end near 180 by chance.
    tolerance = 0.5 if step < 1.5 else 1e-3
    require(
        all(abs(arc - turn) > tolerance for arc in (span, span + step) for turn in (180, 360)),
        f"angles are in radians, but these span {span:g} and look like degrees: use np.radians",
    )


def _check_fan(radius: float, source_mm: float, detector_mm: float) -> None:
    arguments.require_numbers(source_mm=source_mm, detector_mm=detector_mm)
    require(
        radius < source_mm,
        f"the image's corners lie {radius:.0f} mm from its centre, so the source at "
        f"{source_mm:g} mm would pass through it. Raise source_mm and detector_mm, or use "
        "beam=parallel.",
    )
    require(
        source_mm <= detector_mm < math.inf,
        f"detector_mm ({detector_mm:g}) is measured from the source, so it cannot be less than "
        f"source_mm ({source_mm:g})",
    )


def _closes(angles: tuple[float, ...], period: float) -> bool:
    """Whether the angles, wrapped onto ``period``, leave no gap that stands out."""
    wrapped = np.sort(np.mod(angles, period))
    gaps = np.sort(np.diff(wrapped, append=wrapped[0] + period))
    return len(gaps) == 1 or bool(gaps[-1] <= max(2.001 * gaps[-2], math.radians(5)))
