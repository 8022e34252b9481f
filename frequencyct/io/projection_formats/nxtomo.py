"""NeXus' NXtomo, as the ESRF and Diamond write it."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from frequencyct.errors import require
from frequencyct.io import arrays, hdf5
from frequencyct.io.angles import Angles, stored_angles
from frequencyct.io.projection_formats.base import Frames, Recording
from frequencyct.io.scanner import Scanner

_VIEW, _FLAT, _DARK = 0, 1, 2  # In image_key. 3 is an invalid frame, and -1 an alignment shot.
_MM = {"m": 1e3, "cm": 10, "mm": 1, "um": 1e-3, "µm": 1e-3, "μm": 1e-3, "micron": 1e-3, "nm": 1e-6}
_PREFIXES = {"centi": "c", "milli": "m", "micro": "u", "nano": "n", "": ""}


@dataclass(frozen=True)
class NXtomo:
    """All frames are in one array (frames, rows, bins), and ``image_key`` says what each one is.

    Attributes:
        detectors: The groups that hold such a pair, such as ``entry/instrument/detector/``.
    """

    contents: hdf5.Contents
    detectors: list[str]

    @classmethod
    def recognise(cls, contents: hdf5.Contents) -> Self | None:
        """A reader, if the file has frames with an ``image_key`` beside them."""
        names = [*contents.shapes, *contents.broken]
        groups = [name[: -len("image_key")] for name in names if name.endswith("image_key")]
        groups = [group for group in groups if f"{group}data" in contents]
        # The group NXdata repeats the detector's arrays.
        detectors = [group for group in groups if "instrument/" in group] or groups
        return cls(contents, detectors) if detectors else None

    def read(self, scanner: Scanner) -> Recording:
        """Sort the frames by their key. ``variable`` chooses among several entries."""
        detector = self._detector(scanner.variable)
        entry = _entry(detector)
        named = scanner.variable and scanner.variable.strip("/") != entry.strip("/")
        frames = arrays.hdf5_array(self.contents, scanner.variable if named else f"{detector}data")
        # The ESRF marks alignment shots only in image_key_control.
        key_name = self._first(f"{detector}image_key_control", f"{detector}image_key") or ""
        keys = self._per_frame(key_name, frames.shape[0])
        views = np.flatnonzero(keys == _VIEW)
        require(len(views), f"{self.contents.path} has no views: {key_name} is nowhere 0")

        def of_kind(key: int) -> Frames | None:
            kept = np.flatnonzero(keys == key)
            if not len(kept):
                return None
            return Frames(
                frames.take(0, kept), ["views", "rows", "bins"] if frames.shape[2:] else None
            )

        angle_name = self._first(f"{entry}sample/rotation_angle", f"{entry}data/rotation_angle")

        def angles() -> Angles:
            assert angle_name
            if len(self.contents.values(angle_name)) == len(views):
                return stored_angles(self.contents, angle_name)
            self._per_frame(angle_name, len(keys))
            return stored_angles(self.contents, angle_name, views)

        unused = np.count_nonzero(~np.isin(keys, (_VIEW, _FLAT, _DARK)))
        view_frames = of_kind(_VIEW)
        assert view_frames
        return Recording(
            view_frames,
            of_kind(_FLAT),
            of_kind(_DARK),
            angles if angle_name else None,
            self._lengths(scanner, entry, detector, frames.shape[-1]),
            note=f"Invalid frames and alignment shots left out: {unused}." * bool(unused),
        )

    def _detector(self, variable: str | None) -> str:
        """The only one, or that of the entry in which ``variable`` lies."""
        name = (variable or "").strip("/").replace(".", "/") + "/"
        chosen = [group for group in self.detectors if name.startswith(group)] or [
            group for group in self.detectors if name.startswith(_entry(group))
        ]
        chosen = chosen or self.detectors
        require(
            len(chosen) == 1,
            f"{self.contents.path} holds {len(chosen)} scans. In the geometry, give `variable` as "
            f"one of: {', '.join(f'{group}data' for group in chosen[:20])}.",
        )
        return chosen[0]

    def _lengths(self, scanner: Scanner, entry: str, detector: str, bins: int) -> dict[str, Any]:
        """Defaults for the pixel size and the distances, where the file gives them with units."""
        pixel = self._mm(f"{detector}x_pixel_size")
        source = self._mm(f"{entry}instrument/source/distance")
        behind = self._mm(f"{detector}distance")
        detector_mm = source + behind if source and behind else None
        # A synchrotron gives its source's distance too, but its rays spread by under a bin.
        spread = (bins / 2) ** 2 * pixel / detector_mm if pixel and detector_mm else 0
        diverges = scanner.beam == "auto" and spread > 1 and not scanner.delta_beta
        if diverges or scanner.beam in ("fan", "cone"):
            distances = {"source_mm": source, "detector_mm": detector_mm}
            return {"beam": "cone", "bin_mm": pixel} | distances
        return {
            "bin_mm": self._mm(f"{entry}sample/x_pixel_size") or pixel,
            "propagation_mm": behind if scanner.delta_beta else None,
        }

    def _mm(self, name: str) -> float | None:
        if name not in self.contents.shapes:
            return None
        unit = self.contents.attribute(name, "units").strip().lower().removesuffix("s")
        if spelled := re.fullmatch("(.*)met(?:er|re)", unit):
            unit = _PREFIXES.get(spelled[1], "?") + "m"
        lengths = np.abs(self.contents.values(name)) * float(_MM.get(unit, 0))
        return float(lengths[0]) if len(lengths) and 0 < lengths[0] < np.inf else None

    def _first(self, *names: str) -> str | None:
        return next((name for name in names if name in self.contents), None)

    def _per_frame(self, name: str, frames: int) -> NDArray[Any]:
        values = self.contents.values(name)
        require(
            len(values) == frames,
            f"{self.contents.path} has {frames} frames, but {len(values)} values in {name}. "
            "Was the scan cut short?",
        )
        return values


def _entry(detector: str) -> str:
    """``entry/`` for ``entry/instrument/detector/``, and for ``entry/data/``."""
    return re.sub(r"(instrument/)?[^/]+/$", "", detector)
