"""A stack of CT slices, whatever file format it came from."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from frequencyct import keys
from frequencyct.errors import InputError, require
from frequencyct.limits import MAX_SIDE
from frequencyct.units import AIR_HU

Pixels = NDArray[np.float32]

PADDING_BELOW_HU = -1200.0
"""Scanners pad with -1500, -2048 or -3024, often under a wrong tag. Noisy air stays above this."""
FAT_HU = -50
"""Any CT slice holds something below this. Masks and MR images do not."""
MIN_AXIAL_COSINE = 0.85
"""Between a slice's normal and the body's axis. It admits a gantry tilt of 30 degrees."""
NOT_HU = "not in HU"


@dataclass(frozen=True, eq=False)
class Series:
    """Slices of one scan, from the feet to the head. Pixels are read when asked for.

    Attributes:
        patient: A label that is safe to publish: a pseudonym, unless the header says that the
            patient's identity was removed.
        uid: Tells this series from the patient's others.
        shape: A slice's (rows, columns).
        pixel_mm: The distance between rows, and between columns.
        positions_mm: Each slice's place along the normal.
        files: Each slice's file.
        unsuitable: Why a benchmark would leave this series out, or None.
        identified: Whether its headers, its files or its folders may name a person.
        person, study: Equal for the series of one patient and of one study, in any folder. They
            stand for IDs, so they must not be stored. A volume file has no study.
        thickness_mm, kernel: As its header has them. A volume file has its spacing, and no kernel.
        description: Free text, which must not be stored.
        instances: Each DICOM slice's SOP instance UID.
        patient_id: The user's own name for the patient, if ``patient`` is a `pseudonym`. It must
            not be stored.
        window_hu: The lowest and highest HU, if the images were clipped to a display window.
    """

    patient: str
    uid: str
    shape: tuple[int, int]
    pixel_mm: tuple[float, float]
    positions_mm: tuple[float, ...] = field(repr=False)
    files: tuple[Path, ...] = field(repr=False)
    _decode: Callable[[Sequence[int]], Pixels] = field(repr=False)
    unsuitable: str | None = None
    identified: bool = False
    person: str = field(default="", repr=False)
    study: str = field(default="", repr=False)
    thickness_mm: float | None = None
    kernel: str = ""
    description: str = field(default="", repr=False)
    instances: tuple[str, ...] = field(default=(), repr=False)
    patient_id: str = field(default="", repr=False)
    window_hu: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        require(
            max(self.shape) <= MAX_SIDE,
            f"{self.files[0]}: its size, {self.shape}, is past the limit of {MAX_SIDE} a side",
        )
        require(
            all(0 < size < np.inf for size in self.pixel_mm),
            f"{self.files[0]}: its pixel size is {self.pixel_mm} mm. Export it again.",
        )

    def __len__(self) -> int:
        return len(self.files)

    @cached_property
    def hu(self) -> Pixels:
        """Every slice: (slices, rows, columns), float32, as a radiologist views it."""
        return self.read(range(len(self)))

    def read(self, indices: Sequence[int]) -> Pixels:
        """``hu[indices]``, without keeping the other slices in memory."""
        slices = np.ascontiguousarray(self._decode(indices), np.float32)
        for index, hu in zip(indices, slices, strict=True):
            file = self.files[index]
            if not np.isfinite(hu).all():
                raise damaged(file, "it holds NaN or infinite values")
            hu[hu < PADDING_BELOW_HU] = AIR_HU
        return slices


@dataclass(frozen=True)
class Catalog:
    """The axial CT series under a path, and how many files were left out, by reason.

    ``low_dose`` has the series that the files' names mark as real low-dose images.
    """

    series: list[Series]
    left_out: Counter[str]
    low_dose: Sequence[Series] = ()

    def left_out_summary(self) -> str:
        """Each reason with its count, in one line."""
        return ", ".join(f"{reason}: {count}" for reason, count in sorted(self.left_out.items()))


def pseudonym(*unguessable: object) -> str:
    """A patient's label, from values that only a holder of the data knows, such as pixels.

    Never give it a name or a record number alone: trying every one would undo the hash.
    """
    return "patient-" + keys.digest(*unguessable)[:8]


def in_order(series: Iterable[Series]) -> list[Series]:
    """By patient, and each patient's longest series first."""
    return sorted(series, key=lambda stack: (stack.patient, -len(stack), stack.uid))


def damaged(path: Path, cause: str) -> InputError:
    """The error for a file that cannot be read."""
    return InputError(f"{path} is damaged: {cause}. Copy it again, or move it out of the folder.")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file in any failure. A decoder's own texts can quote the header: none is shown."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:
        raise damaged(path, f"it cannot be decoded ({type(error).__name__})") from None
