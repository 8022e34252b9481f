"""The description of measured projections: the keys of a geometry file."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from frequencyct.errors import require
from frequencyct.tomography import Geometry, Optics

Axis = Literal["energies", "views", "rows", "samples", "bins"]
"""``samples`` takes the place of ``rows`` for sinograms that are no neighbours of each other."""

_OPTICS = ("energy_kev", "propagation_mm", "delta_beta")


@dataclass(frozen=True)
class Scanner:
    """How a scan was measured and stored. docs/projections.md explains each field.

    What is left out may come from the scan's own file. Relative paths start from ``folder``.
    """

    beam: Literal["parallel", "fan", "cone", "auto"] = "auto"
    bin_mm: float | None = None
    source_mm: float | None = None
    detector_mm: float | None = None
    arc_degrees: float | None = None
    step_degrees: float | None = None
    angles_degrees: list[float] | str | None = None
    angles_radians: list[float] | str | None = None
    centre: float | Literal["auto"] = "auto"
    flat: float | str | None = None
    dark: float | str | None = None
    rings: bool | Literal["auto"] = "auto"
    pad: bool | Literal["auto"] = "auto"
    size: int | None = None
    pixel_mm: float | None = None
    mu_water: float | None = None
    variable: str | None = None
    axes: list[Axis] | None = None
    views: int | None = None
    bins: int | None = None
    rows: tuple[int, int] | None = None
    skip: list[int] | None = None
    energy_kev: float | None = None
    propagation_mm: float | None = None
    delta_beta: float | None = None
    folder: Path = Path()

    def __post_init__(self) -> None:
        for name in ("flat", "dark"):
            if re.fullmatch(r"\d+\.?\d*(e\+?\d+)?", str(getattr(self, name))):
                object.__setattr__(self, name, float(getattr(self, name)))  # It may be in quotes.
        lengths = "bin_mm", "source_mm", "detector_mm", "pixel_mm"
        for name in (*lengths, "size", "mu_water", *_OPTICS):
            value = getattr(self, name)
            require(value is None or value > 0, f"{name} must be above 0, got {value}")
        require(
            0.1 <= (self.energy_kev or 1) <= 1000,
            f"energy_kev is in keV, such as 70; got {self.energy_kev or 0:g}",
        )
        require(
            (self.delta_beta or 1) >= 1,
            f"delta_beta is delta over beta, such as 800; got {self.delta_beta or 0:g}",
        )
        ways = self.arc_degrees, self.step_degrees, self.angles_degrees, self.angles_radians
        require(
            sum(way is not None for way in ways) < 2,
            "give only one of arc_degrees, step_degrees, angles_degrees and angles_radians",
        )
        axes = self.axes or ["views", "bins"]
        require(
            {"views", "bins"} <= set(axes) and len(set(axes)) == len(axes),
            "axes must name views and bins, and no axis twice",
        )
        require(not {"rows", "samples"} <= set(axes), "axes can name rows or samples, not both")

    def completed(self, defaults: dict[str, Any]) -> "Scanner":
        """With ``defaults`` for the fields that were left out. It raises if some still lack."""
        defaults = {"beam": "parallel"} | defaults
        unset = {name: defaults[name] for name in defaults if getattr(self, name) in (None, "auto")}
        scanner = replace(self, **unset)
        scanner._require_complete()
        return scanner

    def _require_complete(self) -> None:
        distances = self.source_mm, self.detector_mm
        if self.beam == "parallel":
            require(not any(distances), "source_mm and detector_mm need beam: fan or cone")
            require(
                self.bin_mm or not (self.mu_water or self.pixel_mm),
                "mu_water and pixel_mm need bin_mm in the geometry",
            )
        else:
            require(
                all(distances) and self.bin_mm,
                f"a {self.beam} beam needs source_mm, detector_mm and bin_mm",
            )
        if any(getattr(self, name) for name in _OPTICS):
            lacking = [name for name in (*_OPTICS, "bin_mm") if not getattr(self, name)]
            require(not lacking, f"phase retrieval also needs {' and '.join(lacking)}")
            require(self.beam == "parallel", "phase retrieval needs a parallel beam")

    @property
    def optics(self) -> Optics | None:
        """The settings of phase retrieval, or None if that is not asked for."""
        return Optics(*(getattr(self, name) for name in _OPTICS)) if self.delta_beta else None

    @property
    def files(self) -> list[Path]:
        """The other files and folders that it names: flat fields, dark fields and angles."""
        names = self.flat, self.dark, self.angles_degrees, self.angles_radians
        texts = [name for name in names if isinstance(name, str) and not name.startswith(":")]
        paths = [self.located(text, self.folder)[0] for text in texts if text]
        return [
            file
            for path in paths
            for file in (path.parent.glob(path.name) if "*" in path.name else [path])
        ]

    def located(self, name: str, scan_file: Path) -> tuple[Path, str | None]:
        """The file and variable of ``FILE``, ``FILE:VARIABLE``, or ``:VARIABLE`` in the scan."""
        match = re.fullmatch(r"(|.*\.\w+):(.+)", name)
        file, variable = match.groups() if match else (name, None)
        return self.folder / Path(file).expanduser() if file else scan_file, variable

    def geometry(self, angles: NDArray[np.float64], bins: int) -> Geometry:
        """The geometry for ``angles`` in radians, with the isocentre on the detector's middle.

        By default the image spans the detector, in pixels as wide as a bin at the isocentre.
        """
        bin_mm = self.bin_mm or 1.0
        pitch = bin_mm * (self.source_mm or 1) / (self.detector_mm or 1)
        half_fan = math.atan(bins * pitch / 2 / (self.source_mm or math.inf))
        width = bins * pitch * math.cos(half_fan)
        pixel = self.pixel_mm or (width / self.size if self.size else pitch)
        side = self.size or max(round(width / pixel), 1)
        distances = self.source_mm, self.detector_mm
        return Geometry(
            (side, side), (pixel, pixel), tuple(angles), bins, bin_mm, *distances, partial=True
        )
