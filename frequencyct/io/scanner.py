"""What a user says of measured projections: the keys of a geometry file."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from frequencyct.errors import require
from frequencyct.tomography import Geometry, Optics

Axis = Literal["energies", "views", "rows", "bins"]

_OPTICS = ("energy_kev", "propagation_mm", "delta_beta")


@dataclass(frozen=True)
class Scanner:
    """docs/projections.md has each field. The files that it names start from ``folder``."""

    beam: Literal["parallel", "fan", "cone"] = "parallel"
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
    energy_kev: float | None = None
    propagation_mm: float | None = None
    delta_beta: float | None = None
    folder: Path = Path()

    def __post_init__(self) -> None:
        lengths = "bin_mm", "source_mm", "detector_mm", "pixel_mm"
        for name in (*lengths, "size", "mu_water", *_OPTICS):
            value = getattr(self, name)
            require(value is None or value > 0, f"{name} must be above 0, got {value}")
        distances = self.source_mm, self.detector_mm
        if self.beam == "parallel":
            require(not any(distances), "source_mm and detector_mm need beam: fan or cone")
            require(self.bin_mm or not (self.mu_water or self.pixel_mm), "it needs bin_mm")
        else:
            require(
                all(distances) and self.bin_mm,
                f"a {self.beam} beam needs source_mm, detector_mm and bin_mm",
            )
        if any(getattr(self, name) for name in _OPTICS):
            lacking = [name for name in (*_OPTICS, "bin_mm") if not getattr(self, name)]
            require(not lacking, f"phase retrieval also needs {' and '.join(lacking)}")
            require(self.beam == "parallel", "phase retrieval needs a parallel beam")
            assert self.energy_kev and self.delta_beta
            require(
                0.1 <= self.energy_kev <= 1000,
                f"energy_kev is in keV, such as 70; got {self.energy_kev:g}",
            )
            require(
                self.delta_beta >= 1,
                f"delta_beta is delta over beta, such as 800; got {self.delta_beta:g}",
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

    @property
    def optics(self) -> Optics | None:
        """For phase retrieval, if that is asked for."""
        return Optics(*(getattr(self, name) for name in _OPTICS)) if self.delta_beta else None

    @property
    def files(self) -> list[Path]:
        """The other files that it names."""
        names = self.flat, self.dark, self.angles_degrees, self.angles_radians
        texts = [name for name in names if isinstance(name, str) and not name.startswith(":")]
        return [self.located(text, self.folder)[0] for text in texts if text]

    def located(self, name: str, own: Path) -> tuple[Path, str | None]:
        """The file and variable of ``path``, ``path:variable``, or ``:variable`` in ``own``."""
        match = re.fullmatch(r"(|.*\.\w+):(.+)", name)
        file, variable = match.groups() if match else (name, None)
        return self.folder / Path(file).expanduser() if file else own, variable

    def geometry(self, angles: NDArray[np.float64], bins: int) -> Geometry:
        """With the axis on the detector's middle. By default the image spans the detector."""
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
