"""The angles of measured projections: from the geometry file, a list of its own, or DXchange."""

import math
import re
from collections.abc import Container
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from frequencyct.errors import InputError, require
from frequencyct.io import arrays
from frequencyct.io.scanner import Scanner
from frequencyct.io.series import reading

_THETA = "exchange/theta"
_TURN = 2 * math.pi


def read_angles(
    path: Path, scanner: Scanner, views: int, held: Container[str]
) -> NDArray[np.float64]:
    """In radians. ``held`` names the arrays in ``path``, if that is an HDF5 file."""
    if scanner.arc_degrees is not None or scanner.step_degrees is not None:
        step = scanner.step_degrees or (scanner.arc_degrees or 0) / views
        name = "step_degrees times the views" if scanner.step_degrees else "arc_degrees"
        return _in_radians(np.arange(views) * step, True, name)
    for name in ("angles_degrees", "angles_radians"):
        if (given := getattr(scanner, name)) is not None:
            angles = (
                _listed(*scanner.located(given, path))
                if isinstance(given, str)
                else np.array(given)
            )
            require(angles.size, f"{name} is empty")
            return _in_radians(angles, name == "angles_degrees", name)
    if _THETA not in held:
        raise InputError(
            f"{path} has no angles. In the geometry, give arc_degrees (such as 180 or "
            "360), step_degrees, angles_degrees or angles_radians."
        )
    import h5py

    with reading(path), h5py.File(path) as file:
        theta, unit = file[_THETA][()].ravel(), str(file[_THETA].attrs.get("units", "")).lower()
    # DXchange asks for degrees, but files that name no unit are often in radians.
    degrees = "deg" in unit or ("rad" not in unit and np.ptp(theta) > 7)
    return _in_radians(theta, degrees, f"{_THETA} in {path}")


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


def _in_radians(angles: NDArray[np.floating], degrees: bool, name: str) -> NDArray[np.float64]:
    """Refuses angles whose span fits only the other unit."""
    span = float(np.ptp(angles))
    if degrees:
        require(span > _TURN + 0.5, f"{name} spans only {span:.3g} degrees: are these radians?")
        require(span <= 1440, f"{name} spans {span:.0f} degrees, which is over four turns")
    else:
        require(span < 4 * _TURN, f"{name} spans {span:.0f} radians: these look like degrees")
        require(span > 0.1, f"{name} spans only {span:.3g} radians")
    return np.asarray(angles, np.float64) * (math.pi / 180 if degrees else 1)
