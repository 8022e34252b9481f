"""LoDoPaB-CT (Leuschner et al., Scientific Data 8, 2021)."""

import math
import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from frequencyct.io import arrays, hdf5
from frequencyct.io.projection_formats.base import Frames, NoProjections, Recording
from frequencyct.io.scanner import Scanner

_VIEWS, _BINS, _SIDE = 1000, 513, 362
_DIAGONAL_MM = 260 * math.sqrt(2)  # Of the image, which the detector spans.
_MU_MAX_PER_M = 81.35858  # The stored values are line integrals over this.
_PARALLEL = ("auto", "parallel")


@dataclass(frozen=True)
class LoDoPaB:
    """``data`` holds (samples, views, bins) of a parallel beam over half a turn.

    The images get the grid and the orientation of the dataset's ground truth.
    """

    contents: hdf5.Contents

    @classmethod
    def recognise(cls, contents: hdf5.Contents) -> Self | None:
        """A reader, if the file has the dataset's name or its shape."""
        shape = contents.shapes.get("data", ())
        named = re.search(
            r"observation_(train|validation|test|challenge)|^ground_truth_", contents.path.name
        )
        matches = len(shape) == 3 and (named or shape[1:] == (_VIEWS, _BINS))
        return cls(contents) if matches and len(contents.shapes) == 1 else None

    def read(self, scanner: Scanner) -> Recording:
        """Read the header, and fill in the dataset's published geometry."""
        if self.contents.path.name.startswith("ground_truth_"):
            raise NoProjections(
                f"{self.contents.path} holds LoDoPaB's ground truth images. Its projections are in "
                "the files named observation_*."
            )
        array = arrays.hdf5_array(self.contents, scanner.variable or "data")
        _, views, bins = array.shape
        bin_mm = scanner.bin_mm or _DIAGONAL_MM / bins
        side_mm = bins * bin_mm / math.sqrt(2)
        size = scanner.size or round(
            side_mm / scanner.pixel_mm if scanner.pixel_mm else bins * _SIDE / _BINS
        )
        defaults = {"bin_mm": bin_mm, "size": size, "pixel_mm": side_mm / size}
        return Recording(
            Frames(array, ["samples", "views", "bins"]),
            # With another count, the views may have been thinned out or cut short.
            angles=(lambda: (np.arange(views) + 0.5) * math.pi / views)
            if views == _VIEWS
            else None,
            defaults=defaults | {"centre": (bins - 1) / 2} if scanner.beam in _PARALLEL else {},
            scale=_MU_MAX_PER_M,
            first_angle=0.5,
            rotation=-math.pi / 2,  # Its images have x along their first axis.
            note=f"It is LoDoPaB's format, so values are multiplied by {_MU_MAX_PER_M}.",
            angles_advice=f"It is in LoDoPaB's format, but with {views} views in place of "
            f"{_VIEWS}. If they still span half a turn, give geometry.arc_degrees=180, or "
            "`arc_degrees: 180` in the geometry file. If its bins are not "
            f"{bin_mm:.4g} mm wide, give bin_mm too.",
        )
