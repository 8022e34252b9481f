"""Scientific Data Exchange (De Carlo et al., J. Synchrotron Rad. 21, 2014), as TomoPy reads it."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Self

from frequencyct.io import arrays, hdf5
from frequencyct.io.angles import stored_angles
from frequencyct.io.projection_formats.base import Frames, Recording
from frequencyct.io.scanner import Axis, Scanner

_DATA, _THETA = "exchange/data", "exchange/theta"
_AXES: dict[str, Axis] = {"x": "bins", "y": "rows", "energy": "energies"}


@dataclass(frozen=True)
class DXchange:
    """Views, flat fields, dark fields and angles are arrays in the group ``exchange``."""

    contents: hdf5.Contents

    @classmethod
    def recognise(cls, contents: hdf5.Contents) -> Self | None:
        """A reader, if the file has ``exchange/data``."""
        return cls(contents) if _DATA in contents else None

    def read(self, scanner: Scanner) -> Recording:
        """Read the headers. A flat or dark field that the user gives replaces the file's."""
        if (scanner.variable or _DATA).strip("/").replace(".", "/") == _DATA:
            views = self._frames(_DATA, ["views", "rows", "bins"])
        else:
            views = Frames(arrays.hdf5_array(self.contents, scanner.variable))
        flat, dark = (
            self._frames(name, None) if given is None and name in self.contents else None
            for name, given in ((f"{_DATA}_white", scanner.flat), (f"{_DATA}_dark", scanner.dark))
        )
        angles = partial(stored_angles, self.contents, _THETA) if _THETA in self.contents else None
        return Recording(views, flat, dark, angles)

    def _frames(self, name: str, default: list[Axis] | None) -> Frames:
        """An ``axes`` attribute such as ``y:theta:x`` gives the order. The angle has any name."""
        array = arrays.hdf5_array(self.contents, name)
        words = re.findall(r"\w+", self.contents.attribute(name, "axes").lower())
        axes = [_AXES.get(word, "views") for word in words]
        if len(set(axes)) == len(axes) == len(array.shape) and "bins" in axes:
            return Frames(array, axes)
        return Frames(array, default if len(array.shape) == 3 else None)
