"""Finding the CT series in a file or folder."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from frequencyct.errors import require
from frequencyct.io.dicom_kinds import UNKNOWN
from frequencyct.io.series import NOT_HU, Catalog, Series, damaged, in_order

if TYPE_CHECKING:
    from frequencyct.io.dicom_file import Frame
    from frequencyct.io.hounsfield import Rescale

PixelSize = float | tuple[float, float]

_FORMATS = "DICOM, NIfTI, MetaImage or NRRD"
_DOUBTED = {NOT_HU, UNKNOWN}  # Images that are left out unless the user vouches for their values.


def read_series(
    path: str | os.PathLike[str],
    *,
    hu_scale: float | None = None,
    hu_offset: float | None = None,
    pixel_mm: PixelSize | None = None,
) -> list[Series]:
    """The CT series in a DICOM, NIfTI, MetaImage or NRRD file, or the axial ones under a folder.

    Args:
        path: A file, or a folder, which is searched at any depth.
        hu_scale, hu_offset: For values that are not HU: HU = hu_scale * value + hu_offset.
        pixel_mm: For pairs of .npy files, which do not hold it. Their full-dose series are given.

    Raises:
        InputError: If there is no series, a slice is damaged, or the values are not HU.
    """
    return find_series(path, hu_scale=hu_scale, hu_offset=hu_offset, pixel_mm=pixel_mm).series


def find_series(
    path: str | os.PathLike[str],
    *,
    hu_scale: float | None = None,
    hu_offset: float | None = None,
    pixel_mm: PixelSize | None = None,
) -> Catalog:
    """`read_series`, with a count of what was left out.

    A file that is named directly is read even if a folder's would be left out, as a localizer is.
    """
    from frequencyct.io.hounsfield import REMEDY, Rescale

    root = Path(path).expanduser()
    require(root.exists(), f"{root} does not exist. Give a {_FORMATS} file, or a folder.")
    files = list(walk(root, set()))
    catalog = catalogue(files, root, Rescale(hu_scale, hu_offset), pixel_mm)
    remedy = f"Give a folder with {_FORMATS} files in or below it, unpacked from any archive."
    require(
        catalog.series or catalog.low_dose,
        f"{root} holds no axial CT slice ({catalog.left_out_summary() or 'it is empty'}). "
        + (REMEDY if catalog.left_out.keys() & _DOUBTED else remedy),
    )
    for series in catalog.series:
        require(series.unsuitable != NOT_HU or series.instances, f"{root} is not in HU. {REMEDY}")
    return catalog


def catalogue(
    files: Sequence[Path],
    root: Path | None,
    rescale: Rescale,
    pixel_mm: PixelSize | None = None,
    adapt: Callable[[Frame], Frame | str] = lambda frame: frame,
) -> Catalog:
    """The series in these files. ``adapt`` amends a DICOM frame, or says why it is left out.

    ``root`` is the file or folder that was asked for, if it is one.
    """
    from frequencyct.io import dicom_file, dicom_series, slice_pairs, volumes
    from frequencyct.io.volume_files import SUFFIX, format_of

    in_folder = root is None or root.is_dir()
    opened = {file: volumes.open_volume(file) for file in files if format_of(file)}
    pairs = [file for file in files if slice_pairs.NAME.fullmatch(file.name)]
    taken = {*pairs, *(part for volume in opened.values() for part in volume.files)}
    names = Counter(SUFFIX.sub("", file.name) for file in opened)
    found: list[Frame | Series | str] = []
    for file, volume in opened.items():
        # Some datasets call every volume ct.nii.gz. Then the folders tell them apart.
        name = SUFFIX.sub("", file.name)
        folder = file.parent.relative_to(root) if root and in_folder else Path()
        place = (folder / name).as_posix()
        found.append(volumes.series_of(volume, name if names[name] == 1 else place, place, rescale))
    for file in files:
        header = [] if file in taken else dicom_file.read_header(file)
        found += [header] if isinstance(header, str) else header

    left_out: Counter[str] = Counter()
    frames: list[Frame] = []
    series, low_dose = slice_pairs.read_pairs(pairs, pixel_mm, rescale)
    for item in found:
        if not isinstance(item, str) and item.unsuitable in _DOUBTED and rescale.vouches:
            item = replace(item, unsuitable=None)
        if isinstance(item, str):
            left_out[item] += 1
        elif in_folder and item.unsuitable:
            left_out[item.unsuitable] += 1
        elif isinstance(item, Series):
            series.append(item)
        elif isinstance(frame := adapt(item), str):
            left_out[frame] += 1
        else:
            frames.append(frame)
    series += dicom_series.assemble(frames, left_out, rescale)
    labels = {stack.person: stack.patient for stack in reversed(in_order(series))}
    series = [replace(stack, patient=labels[stack.person]) for stack in series]
    return Catalog(in_order(series), left_out, low_dose)


def walk(path: Path, seen: set[Path]) -> Iterator[Path]:
    """The file ``path``, or the files under that folder, in a fixed order and through links.

    Hidden ones in a folder, such as macOS's ``._*``, are left out.
    """
    if not path.is_dir():
        yield path
        return
    if (real := path.resolve()) in seen:
        return
    seen.add(real)
    for entry in sorted(path.iterdir()):
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            yield from walk(entry, seen)
        elif entry.is_file():
            yield entry
        elif not entry.exists():
            raise damaged(entry, "it is a link that leads nowhere")
