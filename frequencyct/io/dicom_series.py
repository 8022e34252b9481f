"""DICOM frames into series: grouped by header, ordered by position, and labelled."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby

import numpy as np

from frequencyct import keys
from frequencyct.io import hounsfield
from frequencyct.io.dicom_file import Frame, read_pixels
from frequencyct.io.dicom_stacks import grouped, stacks_of
from frequencyct.io.hounsfield import Rescale
from frequencyct.io.series import Pixels, Series, pseudonym

_PLACEHOLDERS = {"", "anon", "anonymized", "anonymised", "anonymous", "none", "unknown"}
_UNIQUE_DIGITS = 24


def assemble(frames: Iterable[Frame], left_out: Counter[str], rescale: Rescale) -> list[Series]:
    """Make series of ``frames``, and count in ``left_out`` those that are dropped."""
    people = grouped(frames, _person).values()
    first_studies = Counter(_first_study(of_patient) for of_patient in people)
    series = []
    for of_patient in people:
        originals = [frame for frame in of_patient if not frame.reformatted] or of_patient
        stacks = {
            keys.digest(_grid_key(grid[0]), part): stack
            for grid in _grids(originals)
            for part, stack in enumerate(stacks_of(grid))
        }
        repeats = len(originals) - sum(map(len, stacks.values()))
        left_out += Counter(
            {"reformat": len(of_patient) - len(originals), "repeats a position": repeats}
        )
        label = of_patient[0].patient_id
        identified = any(frame.identified for frame in of_patient)
        if identified or label.lower() in _PLACEHOLDERS:
            study = _first_study(of_patient)
            if study and first_studies[study] == 1:
                label = pseudonym(study)
            else:  # An anonymiser removed the UID, or gave everyone the same.
                label = min(pseudonym(_middle(stack, Rescale())) for stack in stacks.values())
        series += [_series(stack, label, uid, identified, rescale) for uid, stack in stacks.items()]
    return series


def _person(frame: Frame) -> str:
    """Where an anonymiser gave everyone the same ID, only the study tells patients apart."""
    if frame.patient_id.lower() in _PLACEHOLDERS:
        return frame.study or str(frame.path.parent.resolve())
    return frame.patient_id


def _first_study(frames: list[Frame]) -> str:
    return min(frame.study for frame in frames)


def _grids(frames: list[Frame]) -> list[list[Frame]]:
    """The frames of each series that have one shape, pixel size and orientation, but for jitter."""
    grids: list[list[Frame]] = []
    for of_series in grouped(frames, lambda f: (f.study, f.series, f.shape)).values():
        first = len(grids)
        for alike in grouped(of_series, lambda f: (f.pixel_mm, f.orientation)).values():
            if grid := next((grid for grid in grids[first:] if _on_grid(alike[0], grid[0])), None):
                grid += alike
            else:
                grids.append(alike)
    return grids


def _on_grid(frame: Frame, other: Frame) -> bool:
    same_size = np.allclose(frame.pixel_mm, other.pixel_mm, rtol=2e-4)
    return same_size and np.allclose(frame.orientation, other.orientation, atol=0.01)


def _grid_key(frame: Frame) -> object:
    pixel_mm = [round(size, 4) for size in frame.pixel_mm]
    return frame.study, frame.series, frame.shape, pixel_mm, np.round(frame.orientation, 2).tolist()


def _middle(stack: list[Frame], rescale: Rescale) -> Pixels:
    return read_pixels([stack[len(stack) // 2]], rescale)[0]


def _series(stack: list[Frame], label: str, uid: str, identified: bool, rescale: Rescale) -> Series:
    def decode(indices: Sequence[int]) -> Pixels:
        by_file = groupby((stack[index] for index in indices), lambda frame: frame.path)
        return np.stack([hu for _, frames in by_file for hu in read_pixels(list(frames), rescale)])

    first = stack[0]
    hidden = identified and first.patient_id.lower() not in _PLACEHOLDERS
    series = Series(
        label,
        uid,
        first.shape,
        first.pixel_mm,
        tuple(frame.position_mm for frame in stack),
        tuple(frame.path for frame in stack),
        decode,
        unsuitable=first.unsuitable,
        identified=identified,
        person=keys.digest(_person(first)),
        study=_study(first),
        thickness_mm=first.thickness_mm,
        kernel=first.kernel,
        description=first.description,
        instances=tuple(frame.uid for frame in stack),
        patient_id=first.patient_id * hidden,
    )
    if series.unsuitable:
        return series
    return hounsfield.checked(series, _middle(stack, rescale), rescale)


def _study(frame: Frame) -> str:
    """The Cancer Imaging Archive gives a UID a new root in each collection, and keeps its end."""
    end = frame.study.rpartition(".")[2]
    return frame.study and keys.digest(end if len(end) >= _UNIQUE_DIGITS else frame.study)
