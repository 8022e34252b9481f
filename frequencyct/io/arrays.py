"""Arrays in NumPy, TIFF, MATLAB and HDF5 files. The header is read first, and values on demand."""

import math
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from frequencyct.errors import InputError, require
from frequencyct.io import hdf5
from frequencyct.io.series import reading
from frequencyct.limits import MAX_VALUES

TIFF, HDF5 = (".tif", ".tiff"), hdf5.SUFFIXES
SUFFIXES = (".npy", ".npz", ".mat", *TIFF, *HDF5)
WRITTEN = (".npy", *TIFF)

Index = tuple[slice, ...]
Shapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Stored:
    """An array in a file, or in a folder of TIFF files.

    Attributes:
        seekable: Whether a part can be read without reading the whole.
        parts: The files that hold the values, where they are not ``path`` itself.
    """

    path: Path
    shape: tuple[int, ...]
    _read: Callable[[Index], Any]
    seekable: bool = False
    parts: Sequence[Path] = ()

    def __post_init__(self) -> None:
        require(all(self.shape), f"{self.path} holds an empty array")
        if not self.seekable:
            require_room(self.path, math.prod(self.shape))

    @property
    def files(self) -> list[Path]:
        """Every file that is read."""
        return list(dict.fromkeys([*[self.path] * self.path.is_file(), *self.parts]))

    def read(self, index: Index = ()) -> NDArray[np.float32]:
        """``array[index]`` in float32. NaN and infinite values are refused."""
        sides = zip(self.shape, self._padded(index), strict=True)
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

    def take(self, axis: int, kept: NDArray[np.intp]) -> "Stored":
        """The array with only those positions along ``axis``. The others are never checked."""

        def read(index: Index) -> Any:
            index = self._padded(index)
            before, wanted, after = index[:axis], kept[index[axis]], index[axis + 1 :]
            if not self.seekable:
                return np.take(self._read((*before, slice(None), *after)), wanted, axis)
            runs = np.split(wanted, np.flatnonzero(np.diff(wanted) != 1) + 1)
            blocks = [self._read((*before, slice(run[0], run[-1] + 1), *after)) for run in runs]
            return np.concatenate(blocks, axis)

        shape = *self.shape[:axis], len(kept), *self.shape[axis + 1 :]
        return replace(self, shape=shape, _read=read)

    def _padded(self, index: Index) -> Index:
        return *index, *[slice(None)] * (len(self.shape) - len(index))


def require_room(path: Path, values: int) -> None:
    """Refuse to read more values than `MAX_VALUES`."""
    require(
        values <= MAX_VALUES,
        f"{path} has {values:,} values to read, past the limit of {MAX_VALUES:,}. Give a part.",
    )


def tiffs_in(folder: Path, pattern: str = "*") -> list[Path]:
    """The folder's TIFF files in the order of their numbers, so that 2 comes before 10."""
    import tifffile

    names = [file.name for file in folder.glob(pattern) if file.suffix.lower() in TIFF]
    return [folder / name for name in tifffile.natural_sorted(names) if name[0] != "."]


def open_array(path: Path, variable: str | None = None) -> Stored:
    """Read the header of an array. ``variable`` picks among a file's, as ``a/b`` or ``a.b``.

    A folder, or a name with ``*`` in it, is a stack of TIFF files.
    """
    if "*" in path.name:
        return tiff_stack(path, tiffs_in(path.parent, path.name))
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
        return hdf5_array(hdf5.Contents(path), variable)


def write_array(path: Path, values: NDArray[np.float32]) -> None:
    """Save a NumPy or a TIFF file, by the name's suffix."""
    import tifffile

    with path.open("wb") as file:
        if path.suffix.lower() == ".npy":
            np.save(file, values)
        else:
            tifffile.imwrite(file, values, photometric="minisblack")


def tiff_stack(folder: Path, files: list[Path]) -> Stored:
    """Files of one shape as one array, whose first axis runs over the files."""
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

    return Stored(folder, (len(files), *first), read, seekable=True, parts=files)


def hdf5_array(contents: hdf5.Contents, variable: str | None, transposed: bool = False) -> Stored:
    """An array of an HDF5 file. ``transposed`` reverses its axes."""
    path, shapes = contents.path, contents.shapes
    if not _candidates(variable, shapes, contents.aliases):
        contents.require_links(re.sub("[./]", "/", variable or "").strip("/"))
    name = _chosen(path, variable, shapes, contents.aliases)
    contents.require_readable(name)

    def read(index: Index) -> Any:
        with hdf5.opened(path) as file:
            return file[name][()].T[index] if transposed else file[name][index]

    shape = shapes[name][:: -1 if transposed else 1]
    return Stored(path, shape, read, seekable=not transposed, parts=contents.files[name])


def _tiff(path: Path) -> Stored:
    import tifffile

    with reading(path), tifffile.TiffFile(path) as file:
        page, parts = file.pages.first, [series.shape for series in file.series]
        require(page.photometric <= 1, f"{path} is in colour. Save it as grey values.")
        require(len(set(parts)) == 1, f"{path} holds pages of several sizes")
        require(
            page.compression in tifffile.TIFF.DECOMPRESSORS,
            f"{path} has the TIFF compression {getattr(page.compression, 'name', page.compression)}"
            ", for which imagecodecs has no decoder. Save it with none, LZW or Deflate.",
        )
    shape = (len(parts), *parts[0]) if parts[1:] else parts[0]

    def read(index: Index) -> Any:
        with tifffile.TiffFile(path) as file:
            return np.reshape([series.asarray() for series in file.series], shape)[index]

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


def _matlab(path: Path, variable: str | None) -> Stored:
    from scipy.io import loadmat, matlab, whosmat

    if matlab.matfile_version(path)[0] == 2:  # Version 7.3 is HDF5, with the axes reversed.
        return hdf5_array(hdf5.Contents(path), variable, transposed=True)
    # A structure's header does not list its arrays, so there only the file's size is known.
    listed = sum(math.prod(shape) for _, shape, _ in whosmat(path))
    require_room(path, max(listed, path.stat().st_size // 8))
    arrays = _flattened(loadmat(path, simplify_cells=True))
    values = arrays[_chosen(path, variable, {name: array.shape for name, array in arrays.items()})]
    return Stored(path, values.shape, values.__getitem__)


def _flattened(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, item in tree.items():
        if isinstance(item, dict):
            found |= _flattened(item, f"{prefix}{name}/")
        elif isinstance(item, np.ndarray) and item.dtype.kind in "fiu":
            found[prefix + name] = item
    return found


def _candidates(variable: str | None, shapes: Shapes, aliases: Collection[str]) -> list[str]:
    """The arrays that ``variable`` names. By default, those that have two axes or more."""
    if variable is None:
        large = [name for name, shape in shapes.items() if sum(side > 1 for side in shape) > 1]
        return [name for name in large if name not in aliases]
    parts = re.split("[./]", variable.strip("/"))
    return [name for name in shapes if re.split("[./]", name) == parts]


def _chosen(path: Path, variable: str | None, shapes: Shapes, aliases: Collection[str] = ()) -> str:
    names = _candidates(variable, shapes, aliases)
    held = ", ".join(f"{name} {shape}" for name, shape in list(shapes.items())[:20]) or "nothing"
    lack = f"has no array {variable}" if variable else "needs `variable` to name one of its arrays"
    require(len(names) == 1, f"{path} {lack}. It holds: {held}.")
    return names[0]
