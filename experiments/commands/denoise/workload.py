"""What `denoise` has to do, whatever the format."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from frequencyct.io.series import Pixels
from frequencyct.scan import Scan


class Volume(NamedTuple):
    """Slices that one fit may serve. ``scan`` makes the scan of the slice with that index."""

    positions_mm: Sequence[float]
    scan: Callable[[int], Scan]


GetResult = Callable[[int, int, str], Pixels]
"""From a volume's index, a slice's, and ``image`` or ``sinogram``, to that result."""


class Output(NamedTuple):
    """A file to write. ``write`` is given a path with the target's suffix, and the results."""

    target: Path
    write: Callable[[Path, GetResult], None]


class Workload(NamedTuple):
    """The files to read, the volumes to denoise and the files to write.

    With ``sinograms``, the denoised sinograms are results too.
    """

    sources: Sequence[Path]
    volumes: Sequence[Volume]
    outputs: Sequence[Output]
    sinograms: bool = False
