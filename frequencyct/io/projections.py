"""Measured projections, corrected and made into scans, a detector row and an energy at a time."""

from __future__ import annotations

import math
import warnings
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
import torch

from frequencyct import keys
from frequencyct.errors import InputError, require
from frequencyct.io import arrays, projection_checks, projection_content
from frequencyct.io.angles import Angles, even_angles, listed_angles
from frequencyct.io.projection_formats import Frames, format_of
from frequencyct.io.projection_formats.plain import FEWEST_VIEWS
from frequencyct.io.scanner import Axis, Scanner
from frequencyct.io.series import Pixels
from frequencyct.limits import MAX_RAYS, MAX_VALUES
from frequencyct.scan import Device, PhaseScan, Scan
from frequencyct.tomography import Geometry
from frequencyct.tomography.centre import find_centre
from frequencyct.tomography.direction import fits_better
from frequencyct.tomography.rings import remove_rings

_AXES: list[Axis] = ["energies", "views", "rows", "bins"]
_USUAL: dict[int, list[Axis]] = {2: ["views", "bins"], 3: _AXES[1:], 4: _AXES}
_SAMPLES_APART_MM = 1000.0  # So far that no method takes them for adjacent slices.
_DIRECTION_ROWS = 3
_REVERSED = (
    "Opposite rays show that the scan turns the other way than its angles say, so their signs are "
    "reversed. If the detector's bins are in reverse order instead, the image is mirrored."
)


class Projections:
    """A file of projections, or a folder of TIFF files. Making one reads only headers.

    Attributes:
        scanner: The user's description, completed by what the file says.
        axes: Those of the array as it is stored. Samples count as rows.
        angles: Each view's angle in radians, as it was given. `geometry` has those that are used.
        energies: How many energy bins it has.
        rows: The detector rows that are used.
        files: Everything that is read.
    """

    def __init__(self, path: Path, scanner: Scanner) -> None:
        self.path = path
        self._recording = recording = format_of(path).read(scanner)
        self.scanner = scanner = scanner.completed(recording.defaults)
        self._stored = recording.views.array
        self._flat = self._field(scanner.flat, recording.flat)
        self._dark = self._field(scanner.dark, recording.dark)
        fields = [field for field in (self._flat, self._dark) if isinstance(field, Frames)]
        read = [self._stored, *(field.array for field in fields)]
        self.files = list(dict.fromkeys(file for array in read for file in array.files))
        shape = self._stored.shape
        axes = scanner.axes or recording.views.axes or _USUAL.get(len(shape), [])
        self._has_samples = "samples" in axes
        self.axes: list[Axis] = ["rows" if axis == "samples" else axis for axis in axes]
        require(
            len(self.axes) == len(shape) > 1 and "views" in axes,
            f"{path} has the shape {shape}, which does not fit the axes {axes or _AXES}",
        )
        sizes = dict.fromkeys(_AXES, 1) | dict(zip(self.axes, shape, strict=True))
        self.energies, self._all_rows = sizes["energies"], sizes["rows"]
        first, last = scanner.rows or (0, self._all_rows - 1)
        require(
            0 <= first <= last < self._all_rows,
            f"rows: [{first}, {last}] does not fit {path}, which has rows 0 to "
            f"{self._all_rows - 1}",
        )
        self.rows = range(first, last + 1)
        self._reach = scanner.optics.reach(scanner.bin_mm or 1) if scanner.optics else 0
        self._read = range(max(first - self._reach, 0), min(last + 1 + self._reach, self._all_rows))
        self._corrected = lru_cache(maxsize=2 * self._reach)(self.sinogram)
        frames, bins = sizes["views"], sizes["bins"]
        require(
            frames * bins <= MAX_RAYS,
            f"{path} has the shape {shape}: a sinogram is past the limit of {MAX_RAYS:,} rays",
        )
        require(
            all(0 <= frame < frames for frame in scanner.skip or ()),
            f"skip: {scanner.skip} does not fit {path}, which has frames 0 to {frames - 1}",
        )
        self._kept = np.delete(np.arange(frames), scanner.skip or [])
        views = len(self._kept)
        require(
            views >= FEWEST_VIEWS,
            f"{path} has the shape {shape}, so with the axes {axes} only {views} "
            "views. Give its order with `axes`.",
        )
        if scanner.skip:
            self._stored = self._stored.take(self.axes.index("views"), self._kept)
        self._evenly_spaced = even_angles(scanner, views) is not None
        self.angles = self._read_angles(frames) + recording.rotation
        claimed = {"views": scanner.views, "angles": len(self.angles), "bins": scanner.bins}
        projection_checks.require_sizes(path, claimed, views, bins, recording.note)
        self._centred = scanner.geometry(self.angles, bins)
        most = max(
            math.prod(self._centred.shape) * len(self.reconstructed), views * bins * len(self._read)
        )
        require(
            self.energies * most <= MAX_VALUES,
            f"{path} would take {self.energies * most:,} values, past the limit of "
            f"{MAX_VALUES:,}. Choose some rows with `rows: [first, last]`.",
        )

    @property
    def length_unit(self) -> Literal["mm", "bins"]:
        """The unit of every length in `geometry`. Without ``bin_mm`` it is a bin's width."""
        return "mm" if self.scanner.bin_mm else "bins"

    @property
    def row_step_mm(self) -> float:
        """The distance between rows at the isocentre."""
        return _SAMPLES_APART_MM if self._has_samples else self._centred.pitch_mm

    @property
    def reconstructed(self) -> range:
        """The rows that give an image. A cone's other rows lie in no plane of the rotation."""
        if self.scanner.beam != "cone":
            return self.rows
        middle = self._all_rows // 2
        require(middle in self.rows, f"rows must include a cone's central one, {middle}")
        return range(middle, middle + 1)

    @cached_property
    def rows_with_object(self) -> list[int]:
        """Those of the `reconstructed` rows that show more than air, at the first energy."""
        rows = self.reconstructed
        if self.scanner.optics:  # The sample may absorb nothing, and fringes look like noise.
            return list(rows)
        shown = projection_content.show_an_object(self._logged(0, row) for row in rows)
        return [row for row, shows in zip(rows, shown, strict=True) if shows]

    @cached_property
    def content_key(self) -> str:
        """A hash of the measured values. It is equal for copies, under any name and format."""
        return keys.digest(*np.moveaxis(self._values[0], 2, 0))

    @cached_property
    def geometry(self) -> Geometry:
        """The geometry, with the centre, direction and overhang that the data show.

        They are found at the first energy, on the row with an object that is nearest the middle.
        """
        rows, middle_row = self.reconstructed, self.reconstructed[len(self.reconstructed) // 2]
        filled = self.rows_with_object or rows
        row = min(filled, key=lambda row: abs(row - middle_row))
        logged, centred = self._checked(row), self._centred
        corrected = logged if self.scanner.optics else self.sinogram(0, row)
        geometry = self._with_centre(centred, corrected)
        if geometry.beam == "fan":
            reverse = self._with_centre(replace(centred, angles=tuple(-self.angles)), corrected)
            spread = {row, *filled[:: math.ceil(len(filled) / _DIRECTION_ROWS)]}
            if fits_better([self.sinogram(0, row) for row in sorted(spread)], reverse, geometry):
                warnings.warn(_REVERSED, stacklevel=2)
                geometry = reverse
        if centred.missing_degrees:
            message = f"the views lack {centred.missing_degrees:.0f} degrees of what FBP needs"
            unchecked = " and the direction of rotation cannot be checked" * (centred.beam == "fan")
            warnings.warn(f"{message}, so the image will be smeared{unchecked}", stacklevel=2)
        pad = self.scanner.pad
        pad = projection_content.overhangs(logged) if pad == "auto" else pad
        return replace(
            geometry, padding=pad * (centred.bins // 2), interior=bool(pad and self.scanner.optics)
        )

    @property
    def centre(self) -> float:
        """The bin onto which the isocentre falls, from 0 at the first bin's middle."""
        return (self.geometry.bins - 1) / 2 - self.geometry.offset_mm / self.geometry.bin_mm

    @property
    def summary(self) -> str:
        """What was read and found, for the user to check. It names no file."""
        geometry = self.geometry
        length = self.scanner.optics.length_mm / geometry.bin_mm if self.scanner.optics else 0
        words = [
            f"{self.scanner.beam.capitalize()} beam, {geometry.views} views over "
            f"{np.degrees(np.ptp(self.angles)):.1f} degrees, {geometry.bins} bins, centre "
            f"{self.centre:g}.",
            self._recording.note,
            "The direction of rotation is reversed." * (geometry.angles != self._centred.angles),
            "There is no bin_mm, so lengths are in bins." * (self.length_unit == "bins"),
            f"Phase retrieval smooths over {length:.3g} pixels." * bool(length),
            "The object overhangs the detector, so FBP pads it." * bool(geometry.padding),
            f"Rows are taken one by one, and only the central one, {self.reconstructed[0]}, is "
            "reconstructed." * (self.scanner.beam == "cone"),
        ]
        return " ".join(filter(None, words))

    def scan(self, energy: int = 0, row: int | None = None, device: Device = None) -> Scan:
        """The scan of one row and energy. By default it is the first row that gives an image."""
        return self._scan(
            energy, self.reconstructed[0] if row is None else row, self.geometry, device
        )

    def given(self, energy: int, row: int) -> Pixels:
        """The row's `sinogram`, or for retrieval the intensities (views, rows, bins) near it."""
        if not self.scanner.optics:
            return self.sinogram(energy, row)
        near = range(max(row - self._reach, 0), min(row + self._reach, self._all_rows))
        return np.exp(-np.stack([self._corrected(energy, other) for other in near], 1))

    def sinogram(self, energy: int, row: int) -> Pixels:
        """Line integrals (views, bins), after every correction but phase retrieval."""
        logged = self._logged(energy, row)
        rings = self._flat is not None if self.scanner.rings == "auto" else self.scanner.rings
        return remove_rings(logged) if rings else logged

    def as_stored(self, sinograms: Pixels) -> Pixels:
        """Rearrange (energies, rows, views, bins) into the input's order of axes."""
        spare = [name for name in _AXES if name not in self.axes]
        order = [("energies", "rows", "views", "bins").index(name) for name in (*self.axes, *spare)]
        turned = sinograms.transpose(order)
        return turned.reshape(turned.shape[: len(self.axes)])

    def _read_angles(self, frames: int) -> Angles:
        """The user's, or else the file's. A list may include the frames that are skipped."""
        recording = self._recording
        if (angles := even_angles(self.scanner, len(self._kept))) is not None:
            return np.asarray(angles + recording.first_angle * angles[1])
        if (angles := listed_angles(self.scanner, self.path)) is None:
            if not recording.angles:
                raise InputError(f"{self.path} has no angles. {recording.angles_advice}")
            angles = recording.angles()
        return angles[self._kept] if len(angles) == frames else angles

    def _checked(self, row: int) -> Pixels:
        """The row's line integrals, after any phase retrieval, if they fit the description."""
        scanner, recording = self.scanner, self._recording
        sinogram = frames = self._logged(0, row)
        if scanner.optics:  # Fringes and noise would hide the object.
            if self._flat is None:
                projection_checks.require_logged(self.path, frames)
            sinogram = self._scan(0, row, self._centred, None).sinogram.numpy()
        views, bins = sinogram.shape
        counted = views != bins and (not self._evenly_spaced or scanner.views)
        # Under phase contrast, noise can swamp the sums that show the order.
        order_is_known = any((scanner.axes, recording.views.axes, counted, scanner.optics))
        projection_checks.require_sinogram(self.path, sinogram, order_is_known)
        if scanner.skip is None:
            strays = projection_content.stray_frames(frames, self._evenly_spaced)
            projection_checks.require_no_strays(self.path, strays, recording.frame_names)
        projection_checks.require_arc(self.path, sinogram, self._centred)
        return sinogram

    def _with_centre(self, centred: Geometry, sinogram: Pixels) -> Geometry:
        middle, centre = (centred.bins - 1) / 2, self.scanner.centre
        if centre == "auto":
            centre = find_centre(sinogram, centred) or middle
        require(
            abs(centre - middle) <= centred.bins / 4 + 1,
            f"centre: {centre:g} is not in the middle half of the {centred.bins} bins. It counts "
            "bins from the first one's middle.",
        )
        return replace(centred, offset_mm=(middle - centre) * centred.bin_mm)

    def _scan(self, energy: int, row: int, geometry: Geometry, device: Device) -> Scan:
        given, optics = torch.from_numpy(self.given(energy, row)).to(device), self.scanner.optics
        mu_water = self.scanner.mu_water
        if optics:
            return PhaseScan(given, geometry, "measured", mu_water, optics, min(row, self._reach))
        return Scan(given, geometry, "measured", mu_water)

    def _logged(self, energy: int, row: int) -> Pixels:
        values, flat, dark = self._values
        at = energy, slice(None), row - self._read.start
        if flat is None:
            return np.asarray(values[at] * self._recording.scale)
        gain = flat[at] - dark[at]
        transmission = (values[at] - dark[at]) / np.where(gain > 0, gain, np.inf)
        least = transmission.min(initial=1, where=transmission > 0)
        logged = -np.log(np.maximum(transmission, least))
        alive = gain[0] > 0
        require(
            alive.mean() > 0.5, f"{self.path}: flat is no brighter than dark. Are they swapped?"
        )
        for view in logged if not alive.all() else ():
            view[~alive] = np.interp(np.flatnonzero(~alive), np.flatnonzero(alive), view[alive])
        return np.asarray(logged, np.float32)

    @cached_property
    def _values(self) -> tuple[Pixels, Pixels | None, Pixels]:
        """The data, and the mean flat and dark fields, each (energies, views, rows, bins)."""
        values = self._arranged(self._stored, self.axes)
        flat, dark = (
            self._mean_field(name, field, values.shape)
            for name, field in (("flat", self._flat), ("dark", self._dark))
        )
        require(flat is not None or dark is None, f"{self.path}: `dark` needs a `flat` too")
        projection_checks.require_units(self.path, values, flat)
        return values, flat, np.zeros_like(values[:, :1]) if dark is None else dark

    def _arranged(self, stored: arrays.Stored, axes: list[Axis]) -> Pixels:
        rows = slice(self._read.start, self._read.stop)
        values = stored.read(tuple(rows if name == "rows" else slice(None) for name in axes))
        order = [*axes, *(name for name in _AXES if name not in axes)]
        values = values.reshape(*values.shape, *[1] * (4 - len(axes)))
        return values.transpose([order.index(name) for name in _AXES])

    def _mean_field(
        self, name: str, field: Frames | float | None, shape: tuple[int, ...]
    ) -> Pixels | None:
        if not isinstance(field, Frames):
            return None if field is None else np.full((shape[0], 1, *shape[2:]), field, np.float32)
        sides = field.array.shape
        axes = [axis for axis in self.axes if axis != "views" or len(sides) == len(self.axes)]
        if field.axes and not self.scanner.axes:
            axes = field.axes
        sizes = dict(zip(self.axes, self._stored.shape, strict=True))
        require(
            len(axes) == len(sides)
            and all(
                axis == "views" or sizes.get(axis) == side
                for axis, side in zip(axes, sides, strict=True)
            ),
            f"{name} has the shape {sides}, which does not fit projections of {sizes}",
        )
        return np.asarray(self._arranged(field.array, axes).mean(1, keepdims=True))

    def _field(self, given: float | str | None, recorded: Frames | None) -> Frames | float | None:
        """The user's flat or dark field, or else the file's."""
        if isinstance(given, str):
            return Frames(arrays.open_array(*self.scanner.located(given, self.path)))
        return recorded if given is None else given
