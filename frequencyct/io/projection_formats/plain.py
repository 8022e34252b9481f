"""Arrays that say nothing about themselves, so that the geometry file must say it all."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from frequencyct.errors import require
from frequencyct.io import arrays
from frequencyct.io.projection_formats.base import Frames, Recording
from frequencyct.io.scanner import Scanner

FEWEST_VIEWS = 16


@dataclass(frozen=True)
class PlainArray:
    """One array in a NumPy, MATLAB, TIFF or HDF5 file."""

    path: Path

    def read(self, scanner: Scanner) -> Recording:
        """Read the header. ``variable`` chooses among the file's arrays."""
        return Recording(Frames(arrays.open_array(self.path, scanner.variable)))


@dataclass(frozen=True)
class TiffFolder:
    """A numbered TIFF file for each view, perhaps among previews, check shots and flat fields."""

    path: Path

    def read(self, scanner: Scanner) -> Recording:
        """Choose the views' files. ``variable`` may give their pattern, such as ``scan_*.tif``."""
        fields = {file.resolve() for file in scanner.files}
        found = arrays.tiffs_in(self.path, scanner.variable or "*")
        files = [file for file in found if file.resolve() not in fields]
        views = files if scanner.variable else self._numbered(files)
        others = len(files) - len(views)
        return Recording(
            Frames(arrays.tiff_stack(self.path, views)),
            note=f"TIFF files left out, since they are not named like the views: {others}."
            * bool(others),
            frame_names=[file.name for file in views],
        )

    def _numbered(self, files: list[Path]) -> list[Path]:
        """The largest set of files whose names differ only in their numbers."""
        named_alike = defaultdict(list)
        for file in files:
            named_alike[re.sub(r"-?\d+(\.\d+)?", "*", file.stem.lower())].append(file)
        sets = sorted(named_alike.values(), key=len, reverse=True)
        if not sets or len(sets[0]) < FEWEST_VIEWS:
            return files
        if sets[1:]:
            require(
                2 * len(sets[1]) < len(sets[0]),
                f"{self.path} holds {len(sets[0])} files named like {sets[0][0].name} and "
                f"{len(sets[1])} like {sets[1][0].name}. In the geometry, give the views' pattern, "
                'such as `variable: "scan_*.tif"`, or that of the flat fields as `flat`.',
            )
        return sets[0]
