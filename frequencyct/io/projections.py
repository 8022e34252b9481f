"""Measured projections, corrected and made into scans, a detector row and an energy at a time."""

from __future__ import annotations

import math
import warnings
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import torch

from frequencyct.errors import require
from frequencyct.io import arrays, projection_checks
from frequencyct.io.angles import read_angles
from frequencyct.io.scanner import Axis, Scanner
from frequencyct.io.series import Pixels
from frequencyct.limits import MAX_RAYS, MAX_VALUES
from frequencyct.scan import Device, Scan
from frequencyct.tomography import Geometry
from frequencyct.tomography.centre import find_centre
from frequencyct.tomography.rings import remove_rings

_AXES: list[Axis] = ["energies", "views", "rows", "bins"]
_USUAL: dict[int, list[Axis]] = {2: ["views", "bins"], 3: _AXES[1:], 4: _AXES}
_DATA = "exchange/data"
_FIELDS = {"flat": "exchange/data_white", "dark": "exchange/data_dark"}
FEWEST_VIEWS = 16


def is_dxchange(path: Path) -> bool:
    return (
        path.suffix.lower() in arrays.HDF5 and path.is_file() and _DATA in arrays.hdf5_shapes(path)
    )


class Projections:
    """A file of projections, or a folder of TIFF files. Making one reads only headers.

    Attributes:
        axes: Those of the array as it is stored.
        energies: How many energy bins it has.
        rows: The detector rows that are used.
        files: Everything that is read.
    """

    def __init__(self, path: Path, scanner: Scanner) -> None:
        self.path, self.scanner = path, scanner
        self._held = arrays.hdf5_shapes(path) if path.suffix.lower() in arrays.HDF5 else {}
        self._fields = {name: self._field(name) for name in _FIELDS}
        others = {one.path for one in self._fields.values() if isinstance(one, arrays.Stored)}
        if path.is_dir():
            apart = {one.resolve() for one in others}
            pages = [one for one in arrays.tiffs_in(path) if one.resolve() not in apart]
            self._stored = arrays.tiff_stack(path, pages)
        else:
            default = _DATA if _DATA in self._held else None
            self._stored, pages = arrays.open_array(path, scanner.variable or default), [path]
        self.files = [*pages, *sorted(others - {path})]
        shape = self._stored.shape
        self.axes = scanner.axes or _USUAL.get(len(shape), [])
        require(
            len(self.axes) == len(shape) > 1,
            f"{path} has the shape {shape}, which does not fit the axes {self.axes or _AXES}",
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
        require(
            sizes["views"] * sizes["bins"] <= MAX_RAYS,
            f"{path} has the shape {shape}: a sinogram is past the limit of {MAX_RAYS:,} rays",
        )
        require(
            sizes["views"] >= FEWEST_VIEWS,
            f"{path} has the shape {shape}, so with the axes {self.axes} only {sizes['views']} "
            "views. Give its order with `axes`.",
        )
        self.angles = read_angles(path, scanner, sizes["views"], self._held)
        claimed = {"views": scanner.views, "angles": len(self.angles), "bins": scanner.bins}
        projection_checks.require_sizes(path, claimed, sizes["views"], sizes["bins"])
        self._centred = scanner.geometry(self.angles, sizes["bins"])
        most = max(
            math.prod(self._centred.shape) * len(self.reconstructed),
            sizes["views"] * sizes["bins"] * len(self._read),
        )
        require(
            self.energies * most <= MAX_VALUES,
            f"{path} would take {self.energies * most:,} values, past the limit of "
            f"{MAX_VALUES:,}. Choose some rows with `rows: [first, last]`.",
        )

    @property
    def reconstructed(self) -> range:
        """The rows that give an image. A cone's other rows lie in no plane of the rotation."""
        if self.scanner.beam != "cone":
            return self.rows
        middle = self._all_rows // 2
        require(middle in self.rows, f"rows must include a cone's central one, {middle}")
        return range(middle, middle + 1)

    @cached_property
    def geometry(self) -> Geometry:
        """The centre and any overhang are found on the middle row of the first energy."""
        row = self.reconstructed[len(self.reconstructed) // 2]
        logged, centred = self._logged(0, row), self._centred
        if self.scanner.optics:  # Fringes and noise would hide the object.
            if self._fields["flat"] is None:
                projection_checks.require_logged(self.path, logged)
            logged = self._scan(0, row, centred, None).sinogram.numpy()
        ordered = bool(self.scanner.axes or self.scanner.optics)  # Noise can swamp a view's sum.
        overhangs = projection_checks.check(self.path, logged, centred, ordered)
        middle, centre = (centred.bins - 1) / 2, self.scanner.centre
        if centre == "auto":
            corrected = logged if self.scanner.optics else self.sinogram(0, row)
            centre = find_centre(corrected, centred) or middle
        require(
            abs(centre - middle) <= centred.bins / 4 + 1,
            f"centre: {centre:g} is not in the middle half of the {centred.bins} bins. It counts "
            "bins from the first one's middle.",
        )
        if centred.missing_degrees:
            message = f"the views lack {centred.missing_degrees:.0f} degrees of what FBP needs"
            warnings.warn(f"{self.path}: {message}, so the image will be smeared", stacklevel=2)
        pad = overhangs if self.scanner.pad == "auto" else self.scanner.pad
        return replace(
            centred,
            offset_mm=(middle - centre) * centred.bin_mm,
            padding=pad * (centred.bins // 2),
            interior=bool(pad and self.scanner.optics),
        )

    @property
    def centre(self) -> float:
        return (self.geometry.bins - 1) / 2 - self.geometry.offset_mm / self.geometry.bin_mm

    @property
    def summary(self) -> str:
        """What was read and found, for the user to check."""
        geometry = self.geometry
        length = self.scanner.optics.length_mm / geometry.bin_mm if self.scanner.optics else 0
        words = [
            f"{self.scanner.beam.capitalize()} beam, {geometry.views} views over "
            f"{np.degrees(np.ptp(self.angles)):.1f} degrees, {geometry.bins} bins, centre "
            f"{self.centre:g}.",
            "There is no bin_mm, so a bin counts as 1 mm." * (not self.scanner.bin_mm),
            f"Phase retrieval smooths over {length:.3g} pixels." * bool(length),
            "The object overhangs the detector, so FBP pads it." * bool(geometry.padding),
            f"Rows are taken one by one, and only the central one, {self.reconstructed[0]}, is "
            "reconstructed." * (self.scanner.beam == "cone"),
        ]
        return " ".join(filter(None, words))

    def scan(self, energy: int = 0, row: int | None = None, device: Device = None) -> Scan:
        """By default, of the first row that gives an image."""
        return self._scan(
            energy, self.reconstructed[0] if row is None else row, self.geometry, device
        )

    def given(self, energy: int, row: int) -> Pixels:
        """The row's `sinogram`, or for retrieval the intensities (views, rows, bins) near it."""
        if not self.scanner.optics:
            return self.sinogram(energy, row)
        near = range(max(row - self._reach, 0), min(row + self._reach, self._all_rows))
        return np.exp(-np.stack([self._corrected(energy, one) for one in near], 1))

    def sinogram(self, energy: int, row: int) -> Pixels:
        """Line integrals (views, bins), after every correction but phase retrieval."""
        logged = self._logged(energy, row)
        raw = self._fields["flat"] is not None
        rings = raw if self.scanner.rings == "auto" else self.scanner.rings
        return remove_rings(logged) if rings else logged

    def as_stored(self, sinograms: Pixels) -> Pixels:
        """(energies, rows, views, bins) in the input's order of axes."""
        spare = [name for name in _AXES if name not in self.axes]
        order = [("energies", "rows", "views", "bins").index(name) for name in (*self.axes, *spare)]
        turned = sinograms.transpose(order)
        return turned.reshape(turned.shape[: len(self.axes)])

    def _scan(self, energy: int, row: int, geometry: Geometry, device: Device) -> Scan:
        given, optics = torch.from_numpy(self.given(energy, row)).to(device), self.scanner.optics
        retrieval = (optics, min(row, self._reach)) if optics else None
        return Scan(given, geometry, "measured", self.scanner.mu_water, None, retrieval)

    def _logged(self, energy: int, row: int) -> Pixels:
        values, flat, dark = self._values
        at = energy, slice(None), row - self._read.start
        if flat is None:
            return np.array(values[at])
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
        flat, dark = (self._mean_field(name, values.shape) for name in _FIELDS)
        require(flat is not None or dark is None, f"{self.path}: `dark` needs a `flat` too")
        projection_checks.require_units(self.path, values, flat)
        return values, flat, np.zeros_like(values[:, :1]) if dark is None else dark

    def _arranged(self, stored: arrays.Stored, axes: list[Axis]) -> Pixels:
        rows = slice(self._read.start, self._read.stop)
        values = stored.read(tuple(rows if name == "rows" else slice(None) for name in axes))
        order = [*axes, *(name for name in _AXES if name not in axes)]
        values = values.reshape(*values.shape, *[1] * (4 - len(axes)))
        return values.transpose([order.index(name) for name in _AXES])

    def _mean_field(self, name: str, shape: tuple[int, ...]) -> Pixels | None:
        field, one_view = self._fields[name], (shape[0], 1, *shape[2:])
        if not isinstance(field, arrays.Stored):
            return None if field is None else np.full(one_view, field, np.float32)
        axes = [one for one in self.axes if one != "views" or len(field.shape) == len(self.axes)]
        sizes = dict(zip(self.axes, self._stored.shape, strict=True))
        require(
            len(axes) == len(field.shape)
            and all(
                one == "views" or sizes[one] == n for one, n in zip(axes, field.shape, strict=True)
            ),
            f"{name} has the shape {field.shape}, which does not fit projections of {sizes}",
        )
        return np.asarray(self._arranged(field, axes).mean(1, keepdims=True))

    def _field(self, name: str) -> arrays.Stored | float | None:
        given: float | str | None = getattr(self.scanner, name)
        if given is None and _FIELDS[name] in self._held:
            return arrays.open_array(self.path, _FIELDS[name])
        if isinstance(given, str):
            return arrays.open_array(*self.scanner.located(given, self.path))
        return given
