"""The datasets that are known by name: where their patients lie, and their fixed splits."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any, ClassVar

from frequencyct import keys
from frequencyct.dataset import Dataset, Patient, Split
from frequencyct.experiments.datasets.discovery import find_patients
from frequencyct.io.dicom_file import Frame
from frequencyct.io.volume_files import SUFFIX

LOW = "low"
"""The description that `NamedDataset.adapt` gives to real low-dose frames."""


class NamedDataset(Dataset):
    """A public dataset as its users receive it.

    Beyond listing its patients, it knows which of their series are its own, and their doses.

    Attributes:
        pattern: A patient's ID, as a folder's name.
        how_to_get: How to get it.
        defaults: Fields of its `Selection`. Any ``photons`` was fitted to the paper's FBP row.
        prefers: Thicknesses and kernels that are tried in turn, where the user chooses none.
        published: The dataset whose published values stand beside its scores.
    """

    public = True
    title: ClassVar[str]
    how_to_get: ClassVar[str]
    defaults: ClassVar[Mapping[str, Any]]
    published: ClassVar[str]
    pattern: ClassVar[str] = ""
    prefers: ClassVar[Sequence[Mapping[str, Any]]] = ()
    has_pairs: ClassVar[bool] = False

    def patients(self, folders: Sequence[Path]) -> Iterator[Patient]:
        places = find_patients(folders, NAMED_DATASETS)[self.name]
        fixed = self.splits(sorted(places))
        # Tuning patients may be training patients too. Then they are listed as tuning patients.
        splits = {patient: split for split in sorted(fixed) for patient in fixed[split]}
        return (Patient(name, places[name], splits[name]) for name in splits if name in places)

    def patient_of_folder(self, name: str) -> str | None:
        """The patient whose folder has this name, if it is one of this dataset."""
        return name.upper() if re.fullmatch(self.pattern or "(?!)", name, re.IGNORECASE) else None

    def patient_of_file(self, path: Path, root: Path) -> str | None:
        """The patient of a file that lies in no patient's folder, if it is of this dataset."""
        return None

    def splits(self, found: Sequence[str]) -> dict[Split, list[str]]:
        """The fixed patients of each split. ``found`` are the patients that the user has."""
        raise NotImplementedError

    def adapt(self, frame: Frame, patient: str) -> Frame | str:
        """The frame with what the dataset knows of it, or why its series is not of this dataset."""
        return replace(frame, description="")

    def instances(self, patient: str) -> set[str] | None:
        """The SOP instance UIDs of the patient's slices, or None if the whole series is used."""
        return None

    def real_dose(self, patient: str) -> float:
        """The nominal dose of the real low-dose images, as a fraction of the full dose."""
        raise NotImplementedError


class Mayo2016(NamedDataset):
    """The Low Dose CT Grand Challenge, which has quarter-dose images."""

    name = published = "mayo2016"
    title, pattern, has_pairs = "Mayo2016", r"L\d{3}", True
    how_to_get = (
        "Get the training images of the Low Dose CT Grand Challenge by hand, from "
        "www.aapm.org/grandchallenge/lowdosect, and unpack them under --data."
    )
    defaults = {"slices_per_patient": 25, "training_slices_per_patient": 64, "photons": 2.5e6}
    prefers = ({"thickness_mm": 3, "kernel": "B30"}, {"kernel": "B30"}, {"thickness_mm": 3})
    _NAME = re.compile(r"(L\d{3})_(FD|QD)_(\d)", re.IGNORECASE)

    def patient_of_file(self, path: Path, root: Path) -> str | None:
        named = self._NAME.match(path.name)
        return named[1].upper() if named else None

    def splits(self, found: Sequence[str]) -> dict[Split, list[str]]:
        train = ["L067", "L096", "L109", "L143", "L192", "L286", "L291", "L310"]
        return {"test": ["L333", "L506"], "train": train, "tune": train[:2]}

    def adapt(self, frame: Frame, patient: str) -> Frame | str:
        """Every ID is Anonymous, and both doses have the same mAs: only names tell them apart."""
        folders = "/".join(frame.path.parts[-4:-1]).lower()
        if named := self._NAME.match(frame.name) or self._NAME.match(frame.path.name):
            if named[1].upper() != patient:
                return "in another patient's folder"
            dose, thickness, sharp = named[2].lower(), named[3], "sharp" in named.string.lower()
        elif placed := re.findall(r"(full|quarter|fd|qd)_(\d)mm(_sharp)?", folders):
            dose, thickness, sharp = placed[-1]
        else:
            return "not of Mayo2016"
        low, kernel = dose[0] == "q", "D45" if sharp or "D45" in frame.kernel else "B30"
        return replace(
            frame,
            description=LOW * low,
            thickness_mm=float(thickness),
            kernel=kernel,
            series=f"{frame.series} {low} {thickness} {kernel}",
        )

    def real_dose(self, patient: str) -> float:
        return 0.25


class Mayo2020(NamedDataset):
    """The LDCT-and-Projection-data collection, which has low-dose images."""

    name = published = "mayo2020"
    title, pattern, has_pairs = "Mayo2020", r"[CLN]\d{3}", True
    how_to_get = "Get it with `frequencyct download mayo2020 --data DIR`."
    defaults = {"slices_per_patient": 5, "training_slices_per_patient": 50, "photons": "auto"}

    def splits(self, found: Sequence[str]) -> dict[Split, list[str]]:
        """Among the 50 chest cases with low-dose images, every fifth is tested or trained on."""
        test = [f"C{number:03}" for number in (12, 50, 95, 121, 158, 179, 218, 234, 257, 280)]
        train = [f"C{number:03}" for number in (2, 27, 77, 111, 130, 166, 202, 227, 249, 267)]
        return {"test": test, "train": train, "tune": train[:3]}

    def adapt(self, frame: Frame, patient: str) -> Frame | str:
        text = frame.description or frame.path.parent.name
        dose = re.search(r"(full|low)[ _-]*dose[ _-]*images", text.lower())
        if not dose:
            return "no image of Mayo2020"
        low = dose[1] == "low"
        return replace(frame, description=LOW * low, series=f"{frame.series} {low}")

    def real_dose(self, patient: str) -> float:
        return 0.1 if patient.startswith("C") else 0.25


class LIDC(NamedDataset):
    """The chest scans of LIDC-IDRI."""

    name = published = "lidc"
    title, pattern = "LIDC-IDRI", r"LIDC-IDRI-\d{4}"
    how_to_get = "Get it with `frequencyct download lidc --data DIR`."
    defaults = {"slices_per_patient": 5, "training_slices_per_patient": 10, "photons": 5e5}

    def patient_of_file(self, path: Path, root: Path) -> str | None:
        return self.patient_of_folder(SUFFIX.sub("", path.name))

    def splits(self, found: Sequence[str]) -> dict[Split, list[str]]:
        """The methods' defaults were chosen on patients 1 and 3, so those are never tested on."""
        test, train = (
            [f"LIDC-IDRI-{number:04}" for number in numbers]
            for numbers in ((2, *range(4, 13)), (1, 3, *range(13, 60)))
        )
        return {"test": test, "train": train, "tune": train[1:4]}


class CTSpine1K(NamedDataset):
    """The spine scans of CTSpine1K, as NIfTI volumes."""

    name = published = "ctspine1k"
    title = "CTSpine1K"
    how_to_get = (
        "Get it by hand, from huggingface.co/datasets/alexanderdann/CTSpine1K (CC BY-NC-SA; it may "
        "need an account), and put it under --data."
    )
    defaults = {"slices_per_patient": 5, "training_slices_per_patient": 13, "photons": "auto"}
    _FOLDERS = re.compile(r"ctspine|colonog|hnscc-3dct|msd-t10|raw_data/volumes")

    def patient_of_file(self, path: Path, root: Path) -> str | None:
        name = SUFFIX.sub("", path.name)
        if name == path.name or name.lower().endswith("_seg"):
            return None
        above = [folder for folder in path.parents if folder.is_relative_to(root)]
        named = self._FOLDERS.search(path.parent.relative_to(root.parent).as_posix().lower())
        labelled = any(
            (
                folder.with_name("label") / path.parent.relative_to(folder) / f"{name}_seg.nii.gz"
            ).exists()
            for folder in above
            if folder.name == "data"
        )
        return name if named or labelled else None

    def splits(self, found: Sequence[str]) -> dict[Split, list[str]]:
        """The IDs are sorted by their hashes, which mixes the four source collections.

        The test patients come from the start of that order, and the others from its end.
        """
        order = sorted(found, key=keys.digest)
        tested = min(10, (len(order) + 4) // 5)
        train = order[tested:][::-1][:38]
        return {"test": order[:tested], "train": train, "tune": train[:3]}


class Open(NamedDataset):
    """Fixed slices from several open collections, listed in open.csv."""

    name, title, published = "open", "Open set", "lidc"
    how_to_get = "Get it with `frequencyct download open --data DIR`."
    defaults = {"slices_per_patient": 1}

    @cached_property
    def rows(self) -> dict[str, dict[str, str]]:
        """Each patient's split, series and slices."""
        text = files(__package__).joinpath("open.csv").read_text()
        return {row["patient"]: row for row in csv.DictReader(text.splitlines())}

    def patient_of_folder(self, name: str) -> str | None:
        return name if name in self.rows else None

    def splits(self, found: Sequence[str]) -> dict[Split, list[str]]:
        splits: tuple[Split, ...] = ("test", "train", "tune")
        return {s: [p for p, row in self.rows.items() if row["split"] == s] for s in splits}

    def adapt(self, frame: Frame, patient: str) -> Frame | str:
        wanted = frame.series == self.rows[patient]["series"]
        return super().adapt(frame, patient) if wanted else "not of the open set"

    def instances(self, patient: str) -> set[str]:
        root = self.rows[patient]["series"].rpartition(".")[0]
        return {f"{root}.{end}" for end in self.rows[patient]["instances"].split()}


NAMED_DATASETS = {
    named.name: named for named in (Mayo2016(), Mayo2020(), LIDC(), CTSpine1K(), Open())
}
