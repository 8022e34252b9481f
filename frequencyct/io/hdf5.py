"""What an HDF5 file holds, through its links, and which files and decoders that needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from frequencyct.errors import InputError, require
from frequencyct.io.series import reading

SUFFIXES = (".h5", ".hdf5", ".hdf", ".nxs", ".nx", ".nx5")


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """The file in h5py, with the decoders of hdf5plugin: Blosc, bitshuffle, LZ4, Zstd and more."""
    import h5py
    import hdf5plugin  # noqa: F401  Importing it registers the decoders.

    with reading(path), h5py.File(path) as file:
        yield file


class Contents:
    """The numeric arrays of an HDF5 file, by every name that leads to them.

    Attributes:
        shapes: Each array's shape, by its name.
        aliases: The further names of arrays that have several.
        broken: For each link that leads nowhere, the file or name that is missing.
        files: For each array, the files that hold its values.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.shapes: dict[str, tuple[int, ...]] = {}
        self.aliases: set[str] = set()
        self.broken: dict[str, str] = {}
        self.files: dict[str, list[Path]] = {}
        self._addresses: set[tuple[Path, int]] = set()
        with opened(path) as file:
            self._visit([file["/"]], "")

    def __contains__(self, name: str) -> bool:
        """Whether the file has an array of that name, or a broken link where it would be."""
        return name in self.shapes or any(f"{name}/".startswith(f"{link}/") for link in self.broken)

    def require_readable(self, name: str) -> None:
        """Raise if a file or a decoder that the array needs is absent, and name it."""
        if name not in self.shapes:
            self.require_links(name)
        require(name in self.shapes, f"{self.path} has no array {name}")
        with opened(self.path) as file:
            _require_sources(file[name])

    def require_links(self, name: str = "") -> None:
        """Raise if the link to that array is broken. Without a name, raise if any link is."""
        if missing := sorted({*self.broken.values()}) if not name or name in self else []:
            raise _missing(self.path, ", ".join(missing[:5]))

    def values(self, name: str) -> NDArray[Any]:
        """A small array, flattened, in its own type."""
        self.require_readable(name)
        with opened(self.path) as file:
            return np.ravel(file[name][()])

    def attribute(self, name: str, attribute: str) -> str:
        """An array's text attribute, or "". A list of texts is joined with colons."""
        with opened(self.path) as file:
            texts = np.ravel(file[name].attrs.get(attribute, ""))
        return ":".join(text.decode() if isinstance(text, bytes) else str(text) for text in texts)

    def _visit(self, groups: list[Any], prefix: str) -> None:
        """``groups`` leads from the root to the one that is listed, so that cycles are seen."""
        import h5py

        group = groups[-1]
        for key in group:
            name, item = prefix + key, group.get(key)
            if item is None:
                link = group.get(key, getlink=True)
                is_external = isinstance(link, h5py.ExternalLink)
                self.broken[name] = f"{link.filename}:{link.path}" if is_external else link.path
            elif isinstance(item, h5py.Group):
                if item not in groups and name[0] != "#":  # MATLAB's own are #refs# and so on.
                    self._visit([*groups, item], f"{name}/")
            elif isinstance(item, h5py.Dataset) and item.dtype.kind in "fiu":
                holder = Path(item.file.filename)
                address = holder.resolve(), h5py.h5o.get_info(item.id).addr
                if address in self._addresses:
                    self.aliases.add(name)
                self._addresses.add(address)
                self.shapes[name] = item.shape or ()
                self.files[name] = [holder, *(file for file, _ in _virtual_sources(item))]


def _virtual_sources(dataset: Any) -> list[tuple[Path, str]]:
    """The files and arrays from which a virtual dataset is put together."""
    if not dataset.is_virtual:
        return []
    holder, layout = Path(dataset.file.filename), dataset.id.get_create_plist()
    sources = []
    for k in range(layout.get_virtual_count()):
        written, name = layout.get_virtual_filename(k), layout.get_virtual_dsetname(k)
        # HDF5 looks in these places, and "." is the file itself.
        places = holder.parent / written, holder.parent / Path(written).name, Path(written)
        file = holder if written == "." else next(filter(Path.is_file, places), places[0])
        if "%b" not in written + name:  # Such a pattern stands for whatever files there are.
            sources.append((file, name))
    return list(dict.fromkeys(sources))


def _require_sources(dataset: Any) -> None:
    """HDF5 itself would read a missing part of a virtual dataset as zeros, with no error."""
    import h5py

    holder, layout = Path(dataset.file.filename), dataset.id.get_create_plist()
    for number, _, _, label in map(layout.get_filter, range(layout.get_nfilters())):
        require(
            h5py.h5z.filter_avail(number),
            f"{holder} is compressed with the HDF5 filter {number} {label.decode()[:40]}".strip()
            + ", which has no decoder here. Install that filter, and set HDF5_PLUGIN_PATH to its "
            "folder.",
        )
    for file, name in _virtual_sources(dataset):
        if not file.is_file():
            raise _missing(holder, str(file))
        with opened(file) as source:
            if source.get(name) is None:
                raise _missing(holder, f"{file}:{name}")
            _require_sources(source[name])


def _missing(path: Path, target: str) -> InputError:
    return InputError(
        f"{path} links to {target}, which is missing. Copy the linked files along with it."
    )
