"""What a user holds: a folder as it is, or a named dataset somewhere under several folders."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Protocol

from frequencyct.errors import require
from frequencyct.experiments.config.selection import Selection, Split
from frequencyct.experiments.datasets.layouts import LAYOUTS, LOW, Layout
from frequencyct.experiments.datasets.splits import Splits
from frequencyct.io import Catalog, Series, find_series
from frequencyct.io.dicom_file import Frame, read_header
from frequencyct.io.folder import catalogue, walk
from frequencyct.simulate.lesions import Mark

Places = dict[str, list[Path]]
"""Each patient's folders and files."""

_UNWANTED = "another thickness or kernel"
_WORTH_A_LOOK = 20  # Files in a folder.


class Holding(Protocol):
    def patients(self, split: Split) -> list[str]:
        """Its own split. Some of a named dataset's may be absent."""

    def read(self, split: Split, patients: Sequence[str], selection: Selection) -> Catalog:
        """The full-dose series of those of these patients that it holds."""

    def low_dose(self, split: Split, full: Series) -> Sequence[Series]:
        """The series among which that one's low-dose images may be."""


class Folder:
    """Every axial slice under ``root``. ``low`` is a folder of the same slices at low dose."""

    rods: Sequence[Mark] = ()

    def __init__(self, root: Path, low: Path | None) -> None:
        self.root, self.splits = root, Splits(root)
        self.low = low and Folder(low, None)
        require(
            not low or not low.resolve().is_relative_to(root.resolve()),
            f"--low-dose {low} lies in --data {root}. Give --data the full-dose folder alone.",
        )

    def name(self, split: Split) -> str:
        """A folder of identified scans is often named after the person."""
        identified = any(one.identified for one in self._all(split).series)
        return "data" if identified else Path(os.path.normpath(self.root.absolute())).name

    def patients(self, split: Split) -> list[str]:
        held = self.splits.filled(split) if self.splits else split == "test"
        return list(dict.fromkeys(one.patient for one in self._all(split).series)) if held else []

    def read(self, split: Split, patients: Sequence[str], selection: Selection) -> Catalog:
        if not patients:
            return Catalog([], Counter())
        whole, wanted = self._all(split), set(patients)
        own = [one for one in whole.series if one.patient in wanted]
        unwanted = Counter({_UNWANTED: sum(len(one) for one in own if not selection.admits(one))})
        return Catalog(list(filter(selection.admits, own)), whole.left_out + unwanted)

    def low_dose(self, split: Split, full: Series) -> Sequence[Series]:
        return self.low._all(split).series if self.low else ()

    def _all(self, split: Split) -> Catalog:
        if self.splits:
            require(
                split in self.splits.held,
                f"split={split} needs the folders {split}/ and test/ in {self.root}",
            )
        return self.splits.read(split) if self.splits else self._whole

    @cached_property
    def _whole(self) -> Catalog:
        catalog = find_series(self.root)
        for series in catalog.series:
            require(
                not series.unsuitable,
                f"{self.root} is no axial CT slice in HU ({series.unsuitable}). Give another file.",
            )
        return catalog


class Named:
    """A dataset with a `Layout`. Only the headers of the patients that are asked for are read."""

    def __init__(self, layout: Layout, places: Places) -> None:
        self.layout, self.places = layout, places
        self._catalogs: dict[tuple[str, float | None, str | None], Catalog] = {}
        self._low: dict[Series, list[Series]] = {}

    def patients(self, split: Split) -> list[str]:
        return self.layout.splits(sorted(self.places))[split]

    def read(self, split: Split, patients: Sequence[str], selection: Selection) -> Catalog:
        """One series a patient: the longest."""
        chosen, left_out = [], Counter[str]()
        for patient in sorted(set(patients) & set(self.places)):
            if (key := (patient, selection.thickness_mm, selection.kernel)) not in self._catalogs:
                self._catalogs[key] = self._read(patient, selection)
            catalog = self._catalogs[key]
            left_out += catalog.left_out
            lows = [one for one in catalog.series if one.description == LOW]
            if fulls := [one for one in catalog.series if one.description != LOW]:
                chosen.append(full := min(fulls, key=lambda one: (-len(one), one.uid)))
                alike = full.thickness_mm, full.kernel
                self._low[full] = [one for one in lows if (one.thickness_mm, one.kernel) == alike]
        return Catalog(chosen, left_out)

    def low_dose(self, split: Split, full: Series) -> Sequence[Series]:
        return self._low[full]

    def _read(self, patient: str, selection: Selection) -> Catalog:
        instances = self.layout.instances(patient)

        def of_series(frame: Frame) -> Frame | str:
            if isinstance(adapted := self.layout.adapt(frame, patient), str):
                return adapted
            public = replace(adapted, patient_id=patient, identified=False)
            return public if selection.admits(public) else _UNWANTED

        def of_slice(frame: Frame) -> Frame | str:
            listed = instances is None or frame.uid in instances
            return of_series(frame) if listed else "not of the open set"

        def unwanted(files: list[Path]) -> bool:
            """From three headers, since a folder of projections has ten thousand."""
            found = [read_header(files[k]) for k in (0, len(files) // 2, -1)]
            frames = [one[0] for one in found if not isinstance(one, str)]
            if not frames:
                return set(found) == {"DICOM, but no CT image"}
            alike = len(frames) == 3 and len({(one.series, one.name) for one in frames}) == 1
            return alike and isinstance(of_series(frames[0]), str)

        seen: set[Path] = set()
        places = self.places[patient]
        every = [file for one in places for file in (walk(one, seen) if one.is_dir() else [one])]
        folders = (list(own) for _, own in groupby(every, lambda file: file.parent))
        wanted = [own for own in folders if len(own) < _WORTH_A_LOOK or not unwanted(own)]
        catalog = catalogue([file for own in wanted for file in own], None, of_slice)
        series = [
            replace(one, patient=patient)
            for one in catalog.series
            if selection.admits(one) and (instances is None or one.instances)
        ]
        return replace(catalog, series=series)


def search(roots: Sequence[Path]) -> dict[str, Places]:
    """Where each layout's patients may be, by the names of folders and files alone."""
    found: dict[str, Places] = {name: defaultdict(list) for name in LAYOUTS}
    seen: set[Path] = set()

    def claim(path: Path, root: Path, is_folder: bool) -> bool:
        patients = {
            name: one.patient_of_folder(path.name) if is_folder else one.patient_of_file(path, root)
            for name, one in LAYOUTS.items()
        }
        for name, patient in patients.items():
            if patient:
                found[name][patient].append(path)
        return any(patients.values())

    def visit(folder: Path, root: Path) -> None:
        if (real := folder.resolve()) in seen:
            return
        seen.add(real)
        with os.scandir(folder) as listing:
            entries = sorted((entry.name, entry.is_dir()) for entry in listing)
        for name, is_folder in entries:
            path = folder / name
            if name.startswith(".") or claim(path, root, is_folder):
                continue
            # A data disk holds folders that are not the user's, such as lost+found.
            if is_folder and os.access(path, os.R_OK | os.X_OK):
                visit(path, root)

    for given in roots:
        require(
            given.is_dir(), f"--data {given} is no folder. Give the one that holds the datasets."
        )
        root = Path(os.path.normpath(given.absolute()))
        if not claim(root, root, True):
            visit(root, root)
    return found
