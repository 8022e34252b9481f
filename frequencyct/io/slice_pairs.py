"""Real pairs as RED-CNN's users keep them: PATIENT_N_input.npy and PATIENT_N_target.npy."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from frequencyct import keys
from frequencyct.errors import require
from frequencyct.io import arrays, hounsfield
from frequencyct.io.folder import walk
from frequencyct.io.hounsfield import Rescale
from frequencyct.io.series import Pixels, Series, pseudonym

NAME = re.compile(r"(?:(.*)[_-])?(\d+)[_-](input|target)\.npy", re.IGNORECASE)

_SPACING_MM = 3.0  # The files do not say. It is Mayo2016's, and makes consecutive slices adjacent.


def holds_pairs(path: Path) -> bool:
    """Whether there are such files in or below a folder."""
    return path.is_dir() and any(NAME.fullmatch(file.name) for file in walk(path, set()))


def read_pairs(
    files: Sequence[Path], pixel_mm: float | tuple[float, float] | None, rescale: Rescale
) -> tuple[list[Series], list[Series]]:
    """The full-dose series and the low-dose ones, of files whose names match `NAME`."""
    stacks: dict[tuple[str, str, Path], dict[int, Path]] = defaultdict(dict)
    for file in files:
        match = NAME.fullmatch(file.name)
        assert match
        patient = match[1] or file.absolute().parent.name
        earlier = stacks[patient, match[3].lower(), file.parent].setdefault(int(match[2]), file)
        require(earlier == file, f"{earlier} and {file} have the same number. Remove one.")
    doses: dict[str, list[Series]] = {"target": [], "input": []}
    for (patient, dose, _), numbered in stacks.items():
        require(
            pixel_mm,
            f"{files[0]} does not say its pixel size or its units. Give pixel_mm, and the hu_scale "
            "and hu_offset of HU = hu_scale * value + hu_offset. In a sweep of RED-CNN's files: "
            "dataset.pixel_mm=0.7 dataset.hu_scale=4096 dataset.hu_offset=-1024.",
        )
        assert pixel_mm
        doses[dose].append(_series(patient, dict(sorted(numbered.items())), pixel_mm, rescale))
    labels = {series.person: series.patient for series in doses["target"]}
    lows = [replace(low, patient=labels.get(low.person, low.patient)) for low in doses["input"]]
    return doses["target"], lows


def _series(
    patient: str, numbered: dict[int, Path], pixel_mm: float | tuple[float, float], rescale: Rescale
) -> Series:
    files = tuple(numbered.values())
    middle = files[len(files) // 2]
    sample = arrays.open_array(middle).read().squeeze()
    require(sample.ndim == 2, f"{middle} has the shape {sample.shape}. Give one slice a file.")

    def read(file: Path) -> Pixels:
        values = arrays.open_array(file).read().squeeze()
        require(
            values.shape == sample.shape,
            f"{file} has the shape {values.shape}, and {middle.name} has {sample.shape}",
        )
        return rescale.to_hu(values)

    row_mm, column_mm = np.broadcast_to(pixel_mm, 2).tolist()
    series = Series(
        pseudonym(sample),
        keys.digest(sample),
        (len(sample), sample.shape[1]),
        (float(row_mm), float(column_mm)),
        tuple(_SPACING_MM * number for number in numbered),
        files,
        lambda indices: np.stack([read(files[index]) for index in indices]),
        identified=True,
        person=keys.digest(patient),
        patient_id=patient,
    )
    hu = rescale.to_hu(sample)
    hounsfield.require_air_or_fat(middle, hu, rescale)
    return hounsfield.checked(series, hu, rescale)
