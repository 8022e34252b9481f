"""Arrays in NumPy, TIFF, MATLAB and HDF5 files. The header is read first, and values on demand."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from frequencyct.errors import InputError, require
from frequencyct.io.series import reading
from frequencyct.limits import MAX_VALUES

TIFF, HDF5 = (".tif", ".tiff"), (".h5", ".hdf5", ".hdf")
SUFFIXES = (".npy", ".npz", ".mat", *TIFF, *HDF5)
WRITTEN = (".npy", *TIFF)

Index = tuple[slice, ...]


@dataclass(frozen=True)
class Stored:
    """An array in a file. One that is not ``seekable`` is read whole for any part of it."""

    path: Path
    shape: tuple[int, ...]
    _read: Callable[[Index], Any]
    seekable: bool = False

    def __post_init__(self) -> None:
        require(all(self.shape), f"{self.path} holds an empty array")
        if not self.seekable:
            require_room(self.path, math.prod(self.shape))

    def read(self, index: Index = ()) -> NDArray[np.float32]:
        sides = zip(self.shape, (*index, *[slice(None)] * len(self.shape)), strict=False)
        require_room(self.path, math.prod(len(range(side)[part]) for side, part in sides))
        with reading(self.path):
            values = np.asarray(self._read(index))
        require(values.dtype.kind in "fiu", f"{self.path} holds {values.dtype}, not real numbers")
        values = np.array(values, np.float32, order="C")
        if bad := int((~np.isfinite(values)).sum()):
            raise InputError(
                f"{self.path} holds {bad:,} NaN or infinite values. Fill them in from their "
                "neighbours, or give the counts from before the logarithm."
            )
        return values


def require_room(path: Path, values: int) -> None:
    require(
        values <= MAX_VALUES,
        f"{path} has {values:,} values to read, past the limit of {MAX_VALUES:,}. Give a part.",
    )


def tiffs_in(folder: Path) -> list[Path]:
    """In the order of their numbers, so that 2 comes before 10."""
    import tifffile

    names = [one.name for one in folder.iterdir() if one.suffix.lower() in TIFF]
    return [folder / name for name in tifffile.natural_sorted(names) if name[0] != "."]


def open_array(path: Path, variable: str | None = None) -> Stored:
    """``variable`` picks among a file's arrays, as ``a/b`` or ``a.b``. A folder is a TIFF stack."""
    require(path.exists(), f"{path} does not exist")
    suffix = path.suffix.lower()
    with reading(path):
        if path.is_dir():
            return tiff_stack(path, tiffs_in(path))
        if suffix in TIFF:
            return _tiff(path)
        if suffix == ".npy":
            mapped = np.load(path, mmap_mode="r")
            return Stored(path, mapped.shape, mapped.__getitem__, seekable=True)
        if suffix == ".npz":
            return _npz(path, variable)
        if suffix == ".mat":
            return _matlab(path, variable)
        require(suffix in HDF5, f"{path}: an array's file ends in one of {', '.join(SUFFIXES)}")
        return _hdf5(path, variable)


def write_array(path: Path, values: NDArray[np.float32]) -> None:
    import tifffile

    with path.open("wb") as file:
        if path.suffix.lower() == ".npy":
            np.save(file, values)
        else:
            tifffile.imwrite(file, values, photometric="minisblack")


def tiff_stack(folder: Path, files: list[Path]) -> Stored:
    require(files, f"{folder} holds no TIFF file")
    first = _tiff(files[0]).shape

    def read(index: Index) -> Any:
        pages = []
        for file in files[index[0]] if index else files:
            page = _tiff(file)
            require(
                page.shape == first,
                f"{file} has the shape {page.shape}, and {files[0].name} has {first}",
            )
            pages.append(page.read(index[1:]))
        return np.stack(pages)

    return Stored(folder, (len(files), *first), read, seekable=True)


def hdf5_shapes(path: Path) -> dict[str, tuple[int, ...]]:
    import h5py

    shapes = {}

    def note(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.dtype.kind in "fiu" and name[0] != "#":
            shapes[name] = item.shape or ()

    with reading(path), h5py.File(path) as file:
        file.visititems(note)
    return shapes


def _tiff(path: Path) -> Stored:
    import tifffile

    with reading(path), tifffile.TiffFile(path) as file:
        page, parts = file.pages.first, [one.shape for one in file.series]
        require(page.photometric <= 1, f"{path} is in colour. Save it as grey values.")
        require(len(set(parts)) == 1, f"{path} holds pages of several sizes")
        known = page.compression in tifffile.TIFF.DECOMPRESSORS
        require(known, f"{path} is compressed: save it without, or `pip install imagecodecs`")
    shape = (len(parts), *parts[0]) if parts[1:] else parts[0]

    def read(index: Index) -> Any:
        with tifffile.TiffFile(path) as file:
            return np.reshape([one.asarray() for one in file.series], shape)[index]

    return Stored(path, shape, read)


def _npz(path: Path, variable: str | None) -> Stored:
    shapes = {}
    with np.load(path) as file:
        for name in file:
            with file.zip.open(f"{name}.npy") as member:
                np.lib.format.read_magic(member)
                shapes[name] = np.lib.format.read_array_header_1_0(member)[0]
    chosen = _chosen(path, variable, shapes)

    def read(index: Index) -> Any:
        with np.load(path) as file:
            return file[chosen][index]

    return Stored(path, shapes[chosen], read)


def _hdf5(path: Path, variable: str | None, turned: bool = False) -> Stored:
    import h5py

    shapes = hdf5_shapes(path)
    chosen, step = _chosen(path, variable, shapes), -1 if turned else 1

    def read(index: Index) -> Any:
        with h5py.File(path) as file:
            return file[chosen][()].T[index] if turned else file[chosen][index]

    return Stored(path, shapes[chosen][::step], read, seekable=not turned)


def _matlab(path: Path, variable: str | None) -> Stored:
    from scipy.io import loadmat, matlab, whosmat

    if matlab.matfile_version(path)[0] == 2:  # Version 7.3 is HDF5, with the axes reversed.
        return _hdf5(path, variable, turned=True)
    # A structure's header does not list its arrays, so there only the file's size is known.
    listed = sum(math.prod(shape) for _, shape, _ in whosmat(path))
    require_room(path, max(listed, path.stat().st_size // 8))
    arrays = _flattened(loadmat(path, simplify_cells=True))
    values = arrays[_chosen(path, variable, {name: one.shape for name, one in arrays.items()})]
    return Stored(path, values.shape, values.__getitem__)


def _flattened(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, item in tree.items():
        if isinstance(item, dict):
            found |= _flattened(item, f"{prefix}{name}/")
        elif isinstance(item, np.ndarray) and item.dtype.kind in "fiu":
            found[prefix + name] = item
    return found


def _chosen(path: Path, variable: str | None, shapes: dict[str, tuple[int, ...]]) -> str:
    """By default, the only array that has two axes or more."""
    if variable is None:
        names = [name for name, shape in shapes.items() if sum(side > 1 for side in shape) > 1]
    else:
        parts = re.split("[./]", variable.strip("/"))
        names = [name for name in shapes if re.split("[./]", name) == parts]
    held = ", ".join(f"{name} {shape}" for name, shape in list(shapes.items())[:20]) or "nothing"
    lack = f"has no array {variable}" if variable else "needs `variable` to name one of its arrays"
    require(len(names) == 1, f"{path} {lack}. It holds: {held}.")
    return names[0]
