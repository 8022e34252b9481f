"""What `denoise` has to do, whatever the format."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from frequencyct.io.series import Pixels
from frequencyct.scan import Scan


class Volume(NamedTuple):
    """Slices that one fit may serve. ``scan`` makes the one with that index."""

    positions_mm: Sequence[float]
    scan: Callable[[int], Scan]


Results = Callable[[int, int, str], Pixels]
"""From a volume's index, a slice's, and ``image`` or ``sinogram``, to that result."""


class Output(NamedTuple):
    """``write`` is given the path to write to, which has the target's suffix, and the results."""

    target: Path
    write: Callable[[Path, Results], None]


class Task(NamedTuple):
    """``sources`` are the files that are read. With ``sinograms``, those are results too."""

    sources: Sequence[Path]
    volumes: Sequence[Volume]
    outputs: Sequence[Output]
    sinograms: bool = False
