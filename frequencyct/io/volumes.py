"""A volume file as a series of axial slices."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from nibabel import orientations
from numpy.typing import NDArray

from frequencyct import keys
from frequencyct.io import hounsfield
from frequencyct.io.hounsfield import Rescale
from frequencyct.io.padding import restored
from frequencyct.io.series import MIN_AXIAL_COSINE, NOT_HU, Pixels, Series, pseudonym, reading
from frequencyct.io.volume_files import VolumeFile, format_of

MASK = "mask"
CORONAL = "coronal or sagittal slices"

_NARROWEST = 11  # Pixels. A narrower axial cut goes through a few coronal or sagittal slices.


def open_volume(path: Path) -> VolumeFile:
    """Read the header of a NIfTI, MetaImage or NRRD file."""
    kind = format_of(path)
    assert kind
    with reading(path):
        return kind(path)


def series_of(file: VolumeFile, name: str, place: str, rescale: Rescale) -> Series | str:
    """The volume as a series, or why it is none. One slice is read, to check and to label it.

    ``name`` is what the user calls the patient, and ``place`` the file's path in the dataset.
    """
    if len(file.shape) < 2 or np.prod(file.shape[3:]) > 1:
        return "no single volume"
    path, affine = file.files[0], file.affine[:3]
    with reading(path):
        axes, signs = _directions(file)
        sizes = np.linalg.norm(affine[:, axes], axis=0)
        slices, rows, columns = np.array([*file.shape, 1][:3])[axes].tolist()
        normal = np.cross(affine[:, axes[1]] / sizes[1], affine[:, axes[2]] / sizes[2])
        normal *= np.sign(normal[2])
        positions = np.sort((affine[:, 3] + np.outer(range(slices), affine[:, axes[0]])) @ normal)

    def decode(indices: Sequence[int]) -> Pixels:
        with reading(path):
            return rescale.to_hu(file.values(_upright(file, file.read())[list(indices)]))

    series = Series(
        "",
        keys.digest(place),
        (rows, columns),
        (round(float(sizes[1]), 6), round(float(sizes[2]), 6)),
        tuple(positions.round(3).tolist()),
        (path,) * slices,
        decode,
        identified=True,
        person=keys.digest(place),
        thickness_mm=round(float(sizes[0]), 3),
        patient_id=name,
    )
    with reading(path):
        middle = range(slices)[:: signs[0]][slices // 2]
        sample = _upright(file, file.plane(int(axes[0]), middle))[0]
        hu = rescale.to_hu(sample)
    # Axial cuts through thick coronal or sagittal slices have very oblong pixels.
    oblong = sizes[1:].max() > 2 * sizes[1:].min()
    reasons = {
        MASK: hounsfield.is_mask(sample) and not rescale.vouches,
        CORONAL: oblong or min(rows, columns) < min(slices, _NARROWEST),
        "not axial": normal[2] < MIN_AXIAL_COSINE,
    }
    unsuitable = next((reason for reason, holds in reasons.items() if holds), None)
    # A flat slice, such as one of clipped air, would give two patients one label.
    label = pseudonym(sample if np.ptp(sample) or unsuitable else decode(range(slices)))
    series = replace(series, patient=label, unsuitable=unsuitable)
    if unsuitable in (MASK, CORONAL):
        return series
    series = hounsfield.checked(series, hu, rescale)
    lacks = hounsfield.lacks_air_and_fat(hu) and not rescale.vouches
    return replace(series, unsuitable=NOT_HU) if lacks else series


def with_slices(file: VolumeFile, hu: Pixels, rescale: Rescale) -> Pixels:
    """The file's array with these upright slices in it, in its own axes and units.

    Padding, and every value that did not change, stays exactly as it was.
    """
    with reading(file.files[0]):
        values = file.values(file.read())
    slices = _upright(file, values)
    for old, new in zip(slices, hu, strict=True):
        old_hu = rescale.to_hu(old)
        np.copyto(old, rescale.from_hu(new), where=~restored(old_hu, new) & (new != old_hu))
    return values


def _directions(file: VolumeFile) -> tuple[Any, Any]:
    """The axes that run to the head, the back and the left, and the sign of each."""
    toward: Any = orientations.io_orientation(file.affine)  # type: ignore[no-untyped-call]
    axes = np.argsort(toward[:, 0])[::-1]
    return axes, toward[axes, 1].astype(int) * (1, -1, -1)


def _upright(file: VolumeFile, array: NDArray[Any]) -> NDArray[Any]:
    """A view of the file's array as slices, rows and columns."""
    axes, signs = _directions(file)
    turned = array.reshape([*array.shape, 1][:3]).transpose(axes)
    return turned[:: signs[0], :: signs[1], :: signs[2]]
