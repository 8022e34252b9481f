"""The contract that every dataset meets, built in or not."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, get_args

from frequencyct import options
from frequencyct.errors import require

Split = Literal["train", "tune", "test"]


@dataclass(frozen=True, eq=False)
class Patient:
    """One patient's images. Give the same ``id`` again for another scan of that patient.

    Attributes:
        id: Your own name for the patient. Results show a pseudonym, unless the dataset is public.
        images: The full-dose images. They are a file or folder of DICOM, NIfTI, MetaImage or NRRD
            data, a list of such, a `Series`, or an array in HU: one slice, or (slices, rows,
            columns) from the feet to the head. A memory map or an h5py dataset is read only as
            needed.
        split: ``test`` is scored, ``train`` is for fitting methods, and ``tune`` for `tune`.
        low_dose: Real low-dose images of the same slices, in any of those forms, for ``dose=real``.
        pixel_mm: For arrays: the pixel size, or the distances between rows and between columns.
        spacing_mm: For arrays: the distance between slices.
    """

    id: str
    images: Any
    split: Split = "test"
    low_dose: Any = None
    pixel_mm: float | tuple[float, float] | None = None
    spacing_mm: float = 1.0

    def __post_init__(self) -> None:
        require(isinstance(self.id, str) and self.id, f"an id must be text, got {self.id!r}")
        options.require_known("split", self.split, get_args(Split))
        require(self.spacing_mm > 0, f"spacing_mm must be above 0, got {self.spacing_mm}")
        for images in (self.images, *([] if self.low_dose is None else [self.low_dose])):
            for path in paths_in(images):
                require(path.exists(), f"{path} does not exist")
            require(
                paths_in(images) or hasattr(images, "shape"),
                f"{self.id}: images must be a path, a list of paths or an array, and not empty",
            )
            require(
                paths_in(images) or self.pixel_mm or hasattr(images, "pixel_mm"),
                f"{self.id}: an array needs pixel_mm",
            )


@dataclass(frozen=True)
class Dataset(ABC):
    """A researcher's files, patients and splits: a frozen dataclass whose fields are its options.

    Attributes:
        name: What ``dataset=`` and the results call it.
        public: Whether its patients' IDs may be published. If not, results show pseudonyms.
    """

    name: ClassVar[str]
    public: ClassVar[bool] = False

    @abstractmethod
    def patients(self, folders: Sequence[Path]) -> Iterable[Patient]:
        """Every patient. ``folders`` are those given with ``--data``, and may be none."""


def paths_in(images: Any) -> list[Path]:
    """The files and folders that a patient's ``images`` name. An array names none."""
    items = images if isinstance(images, list | tuple) else [images]
    return [Path(item).expanduser() for item in items if isinstance(item, str | os.PathLike)]


def patients_of(dataset: Dataset, folders: Sequence[Path]) -> list[Patient]:
    """Ask a dataset for its patients. Raises `InputError` if its answer breaks the contract."""
    patients = list(dataset.patients(list(folders)))
    splits: dict[str, Split] = {}
    for patient in patients:
        require(
            isinstance(patient, Patient),
            f"`patients` must give frequencyct.Patient objects, got {type(patient).__name__}",
        )
        require(
            splits.setdefault(patient.id, patient.split) == patient.split,
            f"{patient.id} is in both {splits[patient.id]} and {patient.split}. Keep each patient "
            "in one split.",
        )
        for images in (patient.images, patient.low_dose):
            require(
                not type(images).__module__.startswith("h5py") or images,  # False once closed.
                f"{patient.id}'s HDF5 file is closed. Open it without `with`, or give dataset[()].",
            )
    return patients
