"""Finding the CT series in a file or folder."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from frequencyct.errors import require
from frequencyct.io.series import Catalog, Series, damaged

if TYPE_CHECKING:
    from frequencyct.io.dicom_file import Frame


def read_series(path: str | os.PathLike[str]) -> list[Series]:
    """The series in a DICOM or NIfTI file, or the axial CT series anywhere under a folder.

    Raises `InputError` if there is none, or if a slice is damaged.
    """
    return find_series(path).series


def find_series(path: str | os.PathLike[str]) -> Catalog:
    """`read_series`, with a count of what was left out.

    A file that is named directly is read even if a folder's would be left out, as a localizer is.
    """
    root = Path(path).expanduser()
    require(root.exists(), f"{root} does not exist. Give a DICOM or NIfTI file, or a folder.")
    catalog = catalogue(list(walk(root, set())) if root.is_dir() else [root], root)
    require(
        catalog.series,
        f"{root} holds no axial CT slice ({catalog.left_out_summary() or 'it is empty'}). "
        "Give a folder with DICOM or NIfTI files in or below it, unpacked from any archive.",
    )
    return catalog


def catalogue(
    files: Sequence[Path],
    root: Path | None,
    adapt: Callable[[Frame], Frame | str] = lambda frame: frame,
) -> Catalog:
    """The series in these files. ``adapt`` amends a DICOM frame, or says why it is left out.

    ``root`` is the file or folder that was asked for, if it is one.
    """
    from frequencyct.io import dicom_file, dicom_series, nifti

    in_folder = root is None or root.is_dir()
    names = Counter(nifti.SUFFIX.sub("", file.name) for file in files)
    left_out: Counter[str] = Counter()
    frames: list[Frame] = []
    series: list[Series] = []
    for file in files:
        name = nifti.SUFFIX.sub("", file.name)
        if name == file.name:
            found: list[Frame] | Series | str = dicom_file.read_header(file)
        else:
            # Some datasets call every volume ct.nii.gz. Then the folders tell them apart.
            place = (
                file.with_name(name)
                .relative_to(root if root and in_folder else file.parent)
                .as_posix()
            )
            found = nifti.read_header(file, name if names[name] == 1 else place, place)
        if isinstance(found, str):
            left_out[found] += 1
            continue
        for item in [found] if isinstance(found, Series) else found:
            if in_folder and item.unsuitable:
                left_out[item.unsuitable] += 1
            elif isinstance(item, Series):
                series.append(item)
            elif isinstance(frame := adapt(item), str):
                left_out[frame] += 1
            else:
                frames.append(frame)
    series += dicom_series.assemble(frames, left_out)
    return Catalog(sorted(series, key=lambda one: (one.patient, -len(one), one.uid)), left_out)


def walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Files in a fixed order, through links, without hidden ones such as macOS's ``._*``."""
    if (real := folder.resolve()) in seen:
        return
    seen.add(real)
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            yield from walk(entry, seen)
        elif entry.is_file():
            yield entry
        elif not entry.exists():
            raise damaged(entry, "it is a link that leads nowhere")
