"""The file formats of measured projections.

To add one, write a class that follows `Format`, and put it in `FORMATS`.
"""

from pathlib import Path

from frequencyct.io import hdf5
from frequencyct.io.projection_formats.base import Format, Frames, NoProjections, Recording
from frequencyct.io.projection_formats.dxchange import DXchange
from frequencyct.io.projection_formats.lodopab import LoDoPaB
from frequencyct.io.projection_formats.nxtomo import NXtomo
from frequencyct.io.projection_formats.plain import PlainArray, TiffFolder

__all__ = ["FORMATS", "Format", "Frames", "NoProjections", "Recording", "format_of", "known_format"]

FORMATS: list[type[Format]] = [DXchange, NXtomo, LoDoPaB]
"""The HDF5 formats that say by themselves that they hold projections. The first match is used."""


def known_format(path: Path) -> Format | None:
    """The reader for a file in one of `FORMATS`, or None."""
    if path.suffix.lower() not in hdf5.SUFFIXES or not path.is_file():
        return None
    contents = hdf5.Contents(path)
    return next(filter(None, (kind.recognise(contents) for kind in FORMATS)), None)


def format_of(path: Path) -> Format | PlainArray | TiffFolder:
    """The reader for any file or folder of projections."""
    return known_format(path) or (TiffFolder(path) if path.is_dir() else PlainArray(path))
