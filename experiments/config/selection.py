"""What users choose of a dataset: its split, patients, series and slices."""

import math
from dataclasses import dataclass
from typing import Literal, Protocol

from frequencyct.dataset import Split as Split
from frequencyct.errors import require

FOLDERS = "folders"
"""In place of a dataset's name: each folder that was given, as a dataset of its own."""


class Reconstructed(Protocol):
    """A series, or one of its slices."""

    @property
    def thickness_mm(self) -> float | None: ...
    @property
    def kernel(self) -> str: ...


@dataclass(frozen=True)
class Selection:
    """The ``dataset.*`` and ``datasets.NAME.*`` options.

    Attributes:
        slices_per_patient: So many, evenly spaced, from each patient's longest series; one is the
            middle one. None takes every slice of every series.
        training_slices_per_patient: The same, for the patients that methods are trained on.
        patients, training_patients, tuning_patients: In place of the dataset's own splits.
        thickness_mm, kernel: Only such series. A kernel matches by its start, in any case.
        photons: At full dose. ``auto`` fits it, on patients outside the test set.
        lesion_hu, lesion_mm: The contrast and diameter of lesions to insert in scored slices.
        size: For generated lungs, the detector's columns and the views.
        hu_scale, hu_offset: For values that are not HU: HU = hu_scale * value + hu_offset.
        pixel_mm: The pixel size of pairs of .npy files, which do not hold it.
        keep_empty: Also score the slices in which no object is found, such as a foam phantom's.
        labels: ``original`` puts the user's own IDs and folder names in the results.
    """

    slices_per_patient: int | None = None
    training_slices_per_patient: int | None = None
    patients: list[str] | None = None
    training_patients: list[str] | None = None
    tuning_patients: list[str] | None = None
    thickness_mm: float | None = None
    kernel: str | None = None
    photons: float | Literal["auto"] | None = None
    lesion_hu: float | None = None
    lesion_mm: float = 6.0
    size: int = 256
    hu_scale: float | None = None
    hu_offset: float | None = None
    pixel_mm: float | tuple[float, float] | None = None
    keep_empty: bool = False
    labels: Literal["pseudonyms", "original"] = "pseudonyms"

    def __post_init__(self) -> None:
        for name in ("slices_per_patient", "training_slices_per_patient"):
            count = getattr(self, name)
            require(
                count is None or count >= 1, f"{name} must be 1 or more, or null for every slice"
            )
        for name in ("thickness_mm", "photons", "hu_scale"):
            value = getattr(self, name)
            require(value in (None, "auto") or value > 0, f"{name} must be above 0, got {value}")
        require(self.lesion_hu != 0, "lesion_hu must not be 0. For no lesions, give null.")
        require(1 <= self.lesion_mm <= 30, f"lesion_mm must be from 1 to 30, got {self.lesion_mm}")
        require(self.patients != [], "patients is empty. Name some, or leave it out.")

    def admits(self, images: Reconstructed) -> bool:
        """Whether they have the slice thickness and the kernel that were asked for."""
        thick = not self.thickness_mm or math.isclose(
            images.thickness_mm or 0, self.thickness_mm, abs_tol=0.011
        )
        return thick and images.kernel.lower().startswith((self.kernel or "").lower())
