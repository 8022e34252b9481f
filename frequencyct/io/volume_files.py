"""The formats that keep a whole volume in one file: NIfTI, MetaImage and NRRD."""

import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from frequencyct.errors import require
from frequencyct.io.series import Pixels

SUFFIX = re.compile(r"\.(nii|nii\.gz|mhd|mha|nrrd|nhdr)$", re.IGNORECASE)

_NIFTI = re.compile(r"\.nii(\.gz)?$", re.IGNORECASE)
_DETACHED = (".mhd", ".nhdr")
_MM = {"meter": 1000.0, "micron": 0.001}


class VolumeFile(Protocol):
    """A file's array, with the axes in the order (x, y, z) of its affine.

    Attributes:
        shape: Of the array. A time series or a colour image has more than three axes.
        affine: From an index to mm, towards the patient's right, front and head, as in NIfTI.
        files: The file, and the one with its pixels if that is another.
    """

    shape: tuple[int, ...]
    affine: NDArray[np.float64]
    files: list[Path]

    def __init__(self, path: Path) -> None: ...

    def read(self) -> NDArray[Any]:
        """The whole array as it is stored. Raises if any of it is damaged."""

    def values(self, stored: NDArray[Any]) -> Pixels:
        """A part of that array, after the file's own slope and intercept."""

    def plane(self, axis: int, index: int) -> NDArray[Any]:
        """The values at one index of an axis, reading no more than the format needs."""

    def write_like(self, target: Path, values: Pixels, description: str, part: Path) -> None:
        """Write to ``target`` the file ``part`` of a volume with this geometry; see `parts`."""


def format_of(path: Path) -> type[VolumeFile] | None:
    """The class that reads a file of this name, if it is a volume."""
    if not SUFFIX.search(path.name):
        return None
    return Nifti if _NIFTI.search(path.name) else Itk


def parts(path: Path) -> list[Path]:
    """The files that a volume of this name is written as. Some headers lie apart from the data."""
    return [path, path.with_suffix(".raw")] if path.suffix.lower() in _DETACHED else [path]


class Nifti:
    """A NIfTI file, through nibabel, which notices a compressed file that is cut short."""

    def __init__(self, path: Path) -> None:
        import nibabel

        self.files = [path]
        image: Any = nibabel.load(path)
        self._image = image
        self.shape: tuple[int, ...] = image.shape
        self.affine: NDArray[np.float64] = image.affine.copy()
        self.affine[:3] *= _MM.get(image.header.get_xyzt_units()[0], 1.0)

    def read(self) -> NDArray[Any]:
        """The whole array as it is stored, before its slope and intercept."""
        from nibabel import openers

        with openers.ImageOpener(str(self.files[0])) as file:
            stored = type(self._image).from_stream(file.fobj).dataobj.get_unscaled()
            file.read()  # gzip checks its checksum only at the very end.
        return np.asarray(stored)

    def values(self, stored: NDArray[Any]) -> Pixels:
        """A part of the stored array in float32, after the file's slope and intercept."""
        values = stored.astype(np.float32, order="C")
        values *= self._image.dataobj.slope
        values += self._image.dataobj.inter
        return values

    def plane(self, axis: int, index: int) -> NDArray[Any]:
        """The values at one index of an axis, without reading the whole array."""
        part = (*[slice(None)] * axis, slice(index, index + 1))
        return np.asarray(self._image.dataobj[part[: len(self.shape)]])

    def write_like(self, target: Path, values: Pixels, description: str, part: Path) -> None:
        """Write ``values`` to ``target`` in float32, with this file's header."""
        derived = type(self._image)(values.reshape(self.shape), None, self._image.header)
        derived.set_data_dtype(np.float32)
        derived.header["descrip"] = description.encode()[:79]
        derived.to_filename(target)


class Itk:
    """A MetaImage or NRRD file, through SimpleITK."""

    def __init__(self, path: Path) -> None:
        self.files = [path, *_data_files(path)]
        self._header = header = self._reader()
        header.ReadImageInformation()
        self.shape: tuple[int, ...] = header.GetSize()
        count = len(self.shape)
        if (channels := header.GetNumberOfComponents()) > 1:
            self.shape = (*self.shape, 1, channels)
        steps = np.reshape(header.GetDirection(), (count, count)) * header.GetSpacing()
        self.affine: NDArray[np.float64] = np.eye(4)
        self.affine[: min(count, 3), : min(count, 3)] = steps[:3, :3]
        self.affine[: min(count, 3), 3] = header.GetOrigin()[:3]
        self.affine[:2] *= -1  # ITK's axes point to the left and the back.

    def read(self) -> NDArray[Any]:
        """The whole array as it is stored."""
        return self._array(self._reader())

    def values(self, stored: NDArray[Any]) -> Pixels:
        """A part of the stored array in float32. These formats have no slope or intercept."""
        return stored.astype(np.float32, order="C")

    def plane(self, axis: int, index: int) -> NDArray[Any]:
        """The values at one index of an axis, reading no more than the format needs."""
        reader = self._reader()
        reader.SetExtractIndex([index * (k == axis) for k in range(len(self.shape))])
        reader.SetExtractSize([1 if k == axis else side for k, side in enumerate(self.shape)])
        return self._array(reader)

    def write_like(self, target: Path, values: Pixels, description: str, part: Path) -> None:
        """Write to ``target`` the file ``part`` of a volume with this geometry; see `parts`."""
        image = _itk().GetImageFromArray(values.reshape(self.shape).T, isVector=False)
        image.SetOrigin(self._header.GetOrigin())
        image.SetSpacing(self._header.GetSpacing())
        image.SetDirection(self._header.GetDirection())
        image.SetMetaData("Description", description)
        # A header names its data file, so both are first written under their final names.
        with TemporaryDirectory(dir=target.parent) as folder:
            header = part.with_suffix(".mhd") if part.suffix == ".raw" else part
            written = Path(folder, header.stem + header.suffix.lower())
            _itk().WriteImage(image, str(written))
            shutil.move(written.with_suffix(part.suffix.lower()), target)

    def _reader(self) -> Any:
        reader = _itk().ImageFileReader()
        reader.SetFileName(str(self.files[0]))
        is_meta = self.files[0].suffix.lower() in (".mhd", ".mha")
        reader.SetImageIO("MetaImageIO" if is_meta else "NrrdImageIO")
        return reader

    def _array(self, reader: Any) -> NDArray[Any]:
        return np.asarray(_itk().GetArrayFromImage(reader.Execute()).T)


def _itk() -> Any:
    import SimpleITK

    return SimpleITK


def _data_files(header: Path) -> list[Path]:
    """The file that a detached header names for its pixels. SimpleITK does not tell it."""
    if header.suffix.lower() not in _DETACHED:
        return []
    with header.open(errors="replace") as file:
        pattern = r"^(?:ElementDataFile *=|data ?file:) *(?!LIST|LOCAL)(\S[^%\n]*?) *$"
        names = re.findall(pattern, file.read(2**16), re.MULTILINE)
    for name in names:
        require(
            (header.parent / name).is_file(),
            f"{header} keeps its pixels in {name}, which is not there. Copy both files.",
        )
    return [header.parent / name for name in names]
