"""The angles of measured projections: from the geometry file, or from the scan's own file."""

import math
import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from frequencyct.errors import InputError, require
from frequencyct.io import arrays, hdf5
from frequencyct.io.scanner import Scanner

Angles = NDArray[np.float64]

_TURN = 2 * math.pi


def even_angles(scanner: Scanner, views: int) -> Angles | None:
    """Radians from ``arc_degrees`` or ``step_degrees``, or None if the geometry has neither."""
    if scanner.arc_degrees is None and scanner.step_degrees is None:
        return None
    step = scanner.step_degrees or (scanner.arc_degrees or 0) / views
    name = "step_degrees times the views" if scanner.step_degrees else "arc_degrees"
    return _in_radians(np.arange(views) * step, True, name)


def listed_angles(scanner: Scanner, scan_file: Path) -> Angles | None:
    """Radians from ``angles_degrees`` or ``angles_radians``, or None if it has neither."""
    for name in ("angles_degrees", "angles_radians"):
        if (given := getattr(scanner, name)) is not None:
            is_file = isinstance(given, str)
            angles = _listed(*scanner.located(given, scan_file)) if is_file else np.array(given)
            require(angles.size, f"{name} is empty")
            return _in_radians(angles, name == "angles_degrees", name)
    return None


def stored_angles(
    contents: hdf5.Contents, name: str, frames: NDArray[np.intp] | slice = slice(None)
) -> Angles:
    """Radians from those frames of an HDF5 array, by its ``units`` attribute."""
    angles, unit = contents.values(name)[frames], contents.attribute(name, "units").lower()
    require(np.isfinite(angles).all(), f"{name} in {contents.path} holds NaN. Give the angles.")
    # The formats ask for degrees, but files that name no unit are often in radians.
    degrees = "deg" in unit or ("rad" not in unit and np.ptp(angles) > 7)
    return _in_radians(angles, degrees, f"{name} in {contents.path}")


def _listed(path: Path, variable: str | None) -> NDArray[np.floating]:
    if path.suffix.lower() in arrays.SUFFIXES:
        return arrays.open_array(path, variable).read().ravel()
    from charset_normalizer import from_path

    require(path.is_file() and path.stat().st_size < 2**24, f"{path} is no list of angles")
    text = str(from_path(path).best() or "").lstrip("\ufeff")
    try:
        return np.array(re.findall(r"[^\s,;]+", re.sub("#.*", "", text)), float)
    except ValueError:
        raise InputError(f"{path} must hold only numbers, with decimal points") from None


def _in_radians(angles: NDArray[np.floating], degrees: bool, name: str) -> Angles:
    """Refuses angles whose span fits only the other unit."""
    span = float(np.ptp(angles))
    if degrees:
        require(span > _TURN + 0.5, f"{name} spans only {span:.3g} degrees: are these radians?")
        require(span <= 1440, f"{name} spans {span:.0f} degrees, which is over four turns")
    else:
        require(span < 4 * _TURN, f"{name} spans {span:.0f} radians: these look like degrees")
        require(span > 0.1, f"{name} spans only {span:.3g} radians")
    return np.asarray(angles, np.float64) * (math.pi / 180 if degrees else 1)
