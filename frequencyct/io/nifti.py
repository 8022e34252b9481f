"""A NIfTI volume as a series of axial slices."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel import openers, orientations

from frequencyct import keys
from frequencyct.io.padding import restored
from frequencyct.io.series import FAT_HU, MIN_AXIAL_COSINE, Pixels, Series, reading

SUFFIX = re.compile(r"\.nii(\.gz)?$", re.IGNORECASE)

_MM = {"meter": 1000.0, "micron": 0.001}


def read_header(path: Path, patient: str, place: str) -> Series | str:
    """The volume, or why it is none. ``place`` is its path in the dataset, less the suffix."""
    with reading(path):
        image: Any = nibabel.load(path)
        if len(image.shape) < 2 or np.prod(image.shape[3:]) > 1:
            return "NIfTI, but no single volume"
        affine = image.affine[:3] * _MM.get(image.header.get_xyzt_units()[0], 1.0)
        axes = _directions(image)[0]
        sizes = np.linalg.norm(affine[:, axes], axis=0)
        shape = np.array([*image.shape, 1][:3])
        slices, rows, columns = shape[axes].tolist()
        normal = np.cross(affine[:, axes[1]] / sizes[1], affine[:, axes[2]] / sizes[2])
        normal *= np.sign(normal[2])
        positions = np.sort((affine[:, 3] + np.outer(range(slices), affine[:, axes[0]])) @ normal)

    def decode(indices: Sequence[int]) -> Pixels:
        with reading(path), openers.ImageOpener(str(path)) as file:
            data = type(image).from_stream(file.fobj).dataobj.get_unscaled()
            file.read()  # gzip checks its checksum only at the very end.
            hu: Pixels = _upright(image, data)[list(indices)].astype(np.float32, order="C")
            hu *= image.dataobj.slope
            hu += image.dataobj.inter
            return hu

    series = Series(
        patient,
        keys.digest(patient),
        (rows, columns),
        (round(float(sizes[1]), 6), round(float(sizes[2]), 6)),
        tuple(positions.round(3).tolist()),
        (path,) * slices,
        decode,
        person=keys.digest(place),
        thickness_mm=round(float(sizes[0]), 3),
    )
    with reading(path):
        middle = image.dataobj[(slice(None), slice(None), shape[2] // 2)[: len(image.shape)]]
    reasons = {
        "NIfTI not in HU, such as a mask": not (middle < FAT_HU).any(),
        # Axial cuts through thick coronal or sagittal slices have very oblong pixels.
        "not axial": normal[2] < MIN_AXIAL_COSINE or sizes[1:].max() > 2 * sizes[1:].min(),
    }
    return replace(series, unsuitable=next((why for why, holds in reasons.items() if holds), None))


def write_like(target: Path, source: Path, hu: Pixels, description: str) -> None:
    """Upright slices as float32, with the source's axes, affine and padding."""
    with reading(source):
        image: Any = nibabel.load(source)
        values = np.array(image.get_fdata(dtype=np.float32))
    own = _upright(image, values)
    np.copyto(own, hu, where=~restored(own, hu))
    derived = type(image)(values, None, image.header)
    derived.set_data_dtype(np.float32)
    derived.header["descrip"] = description.encode()[:79]
    nibabel.save(derived, target)


def _directions(image: Any) -> tuple[Any, Any]:
    """The axes that run to the head, the back and the left, and the sign of each."""
    toward: Any = orientations.io_orientation(image.affine)  # type: ignore[no-untyped-call]
    axes = np.argsort(toward[:, 0])[::-1]
    return axes, toward[axes, 1].astype(int) * (1, -1, -1)


def _upright(image: Any, data: Any) -> Any:
    """A view of the file's array as slices, rows and columns."""
    axes, signs = _directions(image)
    turned = data.reshape([*image.shape, 1][:3]).transpose(axes)
    return turned[:: signs[0], :: signs[1], :: signs[2]]
