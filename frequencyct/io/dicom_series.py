"""DICOM frames into series: grouped by header, ordered by position."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import groupby
from typing import TypeVar

import numpy as np

from frequencyct import keys
from frequencyct.io.dicom_file import Frame, read_pixels
from frequencyct.io.series import Pixels, Series

Key = TypeVar("Key", bound=Hashable)

_PLACEHOLDERS = {"", "anon", "anonymized", "anonymised", "anonymous", "none", "unknown"}
_UNIQUE_DIGITS = 24


def assemble(frames: Iterable[Frame], left_out: Counter[str]) -> list[Series]:
    """Make series of ``frames``, and count in ``left_out`` those that are dropped."""
    series = []
    for own in _grouped(frames, _person).values():
        identified = any(frame.identified for frame in own)
        label = own[0].patient_id
        if identified or label.lower() in _PLACEHOLDERS:
            # From a UID, since a hash of a hospital number is undone by trying every number.
            label = "patient-" + keys.digest(min(frame.study for frame in own))[:8]
        originals = [frame for frame in own if not frame.reformatted]
        if 0 < len(originals) < len(own):
            left_out["reformat"] += len(own) - len(originals)
        for key, group in _grouped(originals or own, _stack).items():
            for part, stack in enumerate(_without_repeats(group, left_out)):
                series.append(_series(stack, label, keys.digest(key, part), identified))
    return series


def _person(frame: Frame) -> str:
    """Where an anonymiser gave everyone the same ID, only the study tells patients apart."""
    return frame.study if frame.patient_id.lower() in _PLACEHOLDERS else frame.patient_id


def _stack(frame: Frame) -> Hashable:
    pixel_mm = tuple(round(size, 4) for size in frame.pixel_mm)
    return frame.study, frame.series, frame.shape, pixel_mm, frame.orientation


def _without_repeats(frames: list[Frame], left_out: Counter[str]) -> list[list[Frame]]:
    """Stacks with one frame a position. Passes that cover a position again become stacks too."""
    frames = sorted(frames, key=lambda frame: (frame.position_mm, frame.instance, frame.index))
    places = _grouped(frames, lambda frame: frame.position_mm).values()
    several_passes = any(len({frame.acquisition for frame in place}) > 1 for place in places)
    passes = _grouped(frames, lambda frame: frame.acquisition if several_passes else "")
    stacks = [
        [place[0] for place in _grouped(passes[name], lambda frame: frame.position_mm).values()]
        for name in sorted(passes)
    ]
    if repeats := len(frames) - sum(map(len, stacks)):
        left_out["repeats a position"] += repeats
    return stacks


def _series(stack: list[Frame], patient: str, uid: str, identified: bool) -> Series:
    def decode(indices: Sequence[int]) -> Pixels:
        by_file = groupby((stack[index] for index in indices), lambda frame: frame.path)
        return np.stack([hu for _, frames in by_file for hu in read_pixels(list(frames))])

    return Series(
        patient,
        uid,
        stack[0].shape,
        stack[0].pixel_mm,
        tuple(frame.position_mm for frame in stack),
        tuple(frame.path for frame in stack),
        decode,
        stack[0].unsuitable,
        identified,
        keys.digest(_person(stack[0]) or uid),
        _study(stack[0]),
        stack[0].thickness_mm,
        stack[0].kernel,
        stack[0].description,
        tuple(frame.uid for frame in stack),
    )


def _study(frame: Frame) -> str:
    """The Cancer Imaging Archive gives a UID a new root in each collection, and keeps its end."""
    end = frame.study.rpartition(".")[2]
    return frame.study and keys.digest(end if len(end) >= _UNIQUE_DIGITS else frame.study)


def _grouped(frames: Iterable[Frame], key: Callable[[Frame], Key]) -> dict[Key, list[Frame]]:
    groups = defaultdict(list)
    for frame in frames:
        groups[key(frame)].append(frame)
    return groups
