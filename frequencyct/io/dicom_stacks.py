"""The stacks of slices in one DICOM series.

A series may hold one stack in several slabs, as a step-and-shoot scan does, or several stacks of
the same anatomy: cardiac phases, energies, or repeated passes.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import pairwise
from typing import TypeVar

from frequencyct.io.dicom_file import Frame

Key = TypeVar("Key", bound=Hashable)
Stack = list[Frame]

_SAME_POSITION_MM = 0.011
_SHORTEST_PASS = 3  # Slices. Shorter runs of instance numbers are only a shuffled order.
_MORE_UNEVEN = 1.5  # A gap doubles a stack's `_unevenness`, and rounded positions add far less.


def stacks_of(frames: list[Frame]) -> list[Stack]:
    """Stacks with one frame a position, from the feet to the head. Repeats are left out."""
    frames = sorted(frames, key=_acquired)
    # A tag that changes with nearly every slice tells no stacks apart.
    tags = zip(*((*frame.phase, frame.acquisition) for frame in frames), strict=True)
    telling = [2 * len(set(values)) <= len(frames) for values in tags]

    def phase(frame: Frame) -> tuple[str, ...]:
        return tuple(value * tells for value, tells in zip(frame.phase, telling, strict=False))

    def acquisition(frame: Frame) -> Hashable:
        return frame.acquisition * telling[-1], frame.thickness_mm

    stacks: list[Stack] = []
    for of_phase in grouped(frames, phase).values():
        scans = grouped(of_phase, acquisition).values()
        stacks += _joined(layer for scan in scans for run in _runs(scan) for layer in _layers(run))
    stacks = _joined(stacks)
    # Numbers in the order of file names, or a tag that wavers, cut one even stack into ragged ones.
    whole = sorted(frames, key=lambda frame: frame.position_mm)
    if _MORE_UNEVEN * _unevenness(whole) < max(map(_unevenness, stacks)):
        return [whole]
    return sorted(stacks, key=lambda stack: min(map(_acquired, stack)))


def grouped(frames: Iterable[Frame], key: Callable[[Frame], Key]) -> dict[Key, list[Frame]]:
    """The frames of each key, in their order."""
    groups = defaultdict(list)
    for frame in frames:
        groups[key(frame)].append(frame)
    return groups


def _acquired(frame: Frame) -> tuple[str, int, int, str, tuple[str, ...]]:
    return frame.acquisition.zfill(12), frame.instance, frame.index, frame.time, frame.phase


def _runs(frames: list[Frame]) -> list[list[Frame]]:
    """Cut wherever the table stops or turns back, if the instance numbers show whole passes."""
    runs = [frames[:1]]
    for last, frame in pairwise(frames):
        step = frame.position_mm - last.position_mm
        if step * (last.position_mm - runs[-1][0].position_mm) < 0 or _same_place(frame, last):
            runs.append([])
        runs[-1].append(frame)
    numbered = len(set(map(_acquired, frames))) == len(frames)
    return runs if numbered and min(map(len, runs)) >= _SHORTEST_PASS else [frames]


def _layers(frames: list[Frame]) -> Iterator[Stack]:
    """The first frame of each position, the second, and so on, while most positions have one."""
    places: list[list[Frame]] = []
    for frame in sorted(frames, key=lambda frame: frame.position_mm):
        if not (places and _same_place(frame, places[-1][0])):
            places.append([])
        if not any(_is_copy(frame, other) for other in places[-1]):
            places[-1].append(frame)
    places = [sorted(place, key=_acquired) for place in places]
    for depth in range(max(map(len, places))):
        layer = [place[depth] for place in places if depth < len(place)]
        if 2 * len(layer) > len(places):
            yield layer


def _joined(slabs: Iterable[Stack]) -> list[Stack]:
    """Slabs that continue each other, as one stack. Where they overlap, the lower one is kept."""
    stacks: list[Stack] = []
    for slab in sorted(slabs, key=lambda slab: (slab[0].position_mm, -len(slab))):
        for stack in stacks:
            end = stack[-1].position_mm + _tolerance_mm(stack[-1])
            beyond = [frame for frame in slab if frame.position_mm > end]
            allowed = max(min(len(slab), len(stack)) // 4, _same_place(slab[0], stack[-1]))
            if beyond and len(slab) - len(beyond) <= allowed:
                stack += beyond
                break
            if len(slab) == 1 and len(stack) >= _SHORTEST_PASS:  # One slice was scanned again.
                stack += slab * (not any(_same_place(slab[0], frame) for frame in stack))
                stack.sort(key=lambda frame: frame.position_mm)
                break
        else:
            stacks.append(list(slab))
    return stacks


def _unevenness(stack: Stack) -> float:
    """The longest step between slices over the shortest. It is infinite if a position repeats."""
    if any(_same_place(*neighbours) for neighbours in pairwise(stack)):
        return math.inf
    steps = [frame.position_mm - last.position_mm for last, frame in pairwise(stack)]
    return max(steps, default=1) / min(steps, default=1)


def _tolerance_mm(frame: Frame) -> float:
    """Positions this near are one. Micro-CT slices lie nearer than a clinical scanner's jitter."""
    return min(_SAME_POSITION_MM, min(frame.pixel_mm) / 4)


def _same_place(frame: Frame, other: Frame) -> bool:
    return abs(frame.position_mm - other.position_mm) <= _tolerance_mm(frame)


def _is_copy(frame: Frame, other: Frame) -> bool:
    """Whether nothing in the headers marks them as two images."""
    return _acquired(frame) == _acquired(other)
