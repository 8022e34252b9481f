"""Where a dataset's series come from: a folder as it is, or a named dataset under some folders."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from pathlib import Path

from frequencyct.errors import require
from frequencyct.experiments.config.selection import Selection, Split
from frequencyct.experiments.datasets.discovery import Places
from frequencyct.experiments.datasets.named import LOW, NamedDataset
from frequencyct.experiments.datasets.splits import Splits, split_folders
from frequencyct.experiments.store.acquisitions import Acquisition
from frequencyct.experiments.store.acquisitions.images import ImagesWithoutReference, RealPairs
from frequencyct.experiments.store.acquisitions.lesions import WithLesions
from frequencyct.experiments.store.acquisitions.simulated import Simulated
from frequencyct.experiments.store.plan import Dose
from frequencyct.io import Catalog, Series, find_series, slice_pairs
from frequencyct.io.dicom_file import Frame, read_header
from frequencyct.io.folder import catalogue, walk
from frequencyct.io.hounsfield import Rescale
from frequencyct.simulate.lesions import Mark

_UNWANTED = "another thickness or kernel"
_WORTH_A_LOOK = 20  # Files in a folder.
_DEFAULTS = Selection()


class SeriesSource(ABC):
    """Where a dataset's series come from. Patients go by labels, which are safe to publish.

    Attributes:
        named: The public dataset that it serves, if it is one.
        splits: The splits into which the user has sorted their own data, if any.
        has_fixed_splits: Whether its splits are built in. A user may move patients between those.
        rods: The rods of a phantom.
        failed: Whether its class raised an exception when it was asked for its patients.
    """

    named: NamedDataset | None = None
    splits: Splits | None = None
    has_fixed_splits = False
    rods: Sequence[Mark] = ()
    failed = False

    @cached_property
    def has_pairs(self) -> bool:
        """Whether it has real low-dose images."""
        return bool(self.named and self.named.has_pairs)

    @abstractmethod
    def patients(self, split: Split) -> list[str]:
        """The patients of that split. Some patients of a named dataset may be absent."""

    @abstractmethod
    def read(self, split: Split, patients: Sequence[str], selection: Selection) -> Catalog:
        """The full-dose series of these patients. Absent patients are passed over."""

    def low_dose(self, split: Split, full: Series) -> Sequence[Series]:
        """The series that may hold the low-dose images of ``full``."""
        return ()

    def labels_of(self, split: Split, names: Sequence[str]) -> list[str]:
        """The labels of the patients that the user names."""
        return list(names)

    def known_patients(self, split: Split) -> list[str]:
        """The patients that a user may name for that split."""
        return self.patients(split) or self.patients("test")

    def acquisition(self, name: str, dose: Dose, lesions: bool) -> type[Acquisition]:
        """The kind of scan that serves this dose. Error messages call the dataset ``name``."""
        if isinstance(dose, str):
            require(not lesions, f"{name}: lesion_hu needs a simulated dose")
            return RealPairs if dose == "real" else ImagesWithoutReference
        return WithLesions if lesions else Simulated

    def require_fittable_photons(self) -> None:  # noqa: B027
        """Refuse `frequencyct calibrate` if the photon count cannot be fitted to these data."""


class Folder(SeriesSource):
    """Every axial slice under ``root``. ``low`` is a folder of the same slices at low dose.

    ``reading`` has the options that say how values are read: the scale, offset and pixel size.
    """

    def __init__(self, root: Path, low: Path | None, reading: Selection = _DEFAULTS) -> None:
        self.root, self._reading, folders = root, reading, split_folders(root)
        filled = {split: f"{f.name}/" for split, f in folders.items() if any(f.glob("[!.]*"))}
        self.splits = Splits(filled, lambda split: self._find(folders[split])) if folders else None
        self.low = low and Folder(low, None, reading)
        require(
            not low or not low.resolve().is_relative_to(root.resolve()),
            f"--low-dose {low} lies in --data {root}. Give --data the full-dose folder alone.",
        )

    @cached_property
    def has_pairs(self) -> bool:
        return bool(self.low) or slice_pairs.holds_pairs(self.root)

    def is_identified(self, split: Split) -> bool:
        """Whether any of the split's IDs, or the folder's name, may name a person."""
        return any(series.identified or series.patient_id for series in self.all(split).series)

    def labels_of(self, split: Split, names: Sequence[str]) -> list[str]:
        """The labels of patients who are named by their labels or by the user's own IDs.

        A name that is neither stays as it is.
        """
        held = self.all(split if self.splits else "test").series if names else []
        labels = {series.patient_id: series.patient for series in held}
        labels |= {series.patient: series.patient for series in held}
        return list(dict.fromkeys(labels.get(name, name) for name in names))

    def patients(self, split: Split) -> list[str]:
        held = self.all(split).series if self.splits or split == "test" else []
        return list(dict.fromkeys(series.patient for series in held))

    def read(self, split: Split, patients: Sequence[str], selection: Selection) -> Catalog:
        if not patients:
            return Catalog([], Counter())
        whole, wanted = self.all(split), set(patients)
        theirs = [series for series in whole.series if series.patient in wanted]
        unwanted = Counter({_UNWANTED: sum(len(s) for s in theirs if not selection.admits(s))})
        return Catalog(list(filter(selection.admits, theirs)), whole.left_out + unwanted)

    def low_dose(self, split: Split, full: Series) -> Sequence[Series]:
        return self.low.all(split).series if self.low else self.all(split).low_dose

    def all(self, split: Split) -> Catalog:
        """Every series of the split, or of the whole folder if it has no splits."""
        if not self.splits:
            return self._whole
        return self.splits.read(split) if split in self.splits.places else Catalog([], Counter())

    @cached_property
    def _whole(self) -> Catalog:
        return self._find(self.root)

    def _find(self, path: Path) -> Catalog:
        reading = self._reading
        catalog = find_series(
            path, hu_scale=reading.hu_scale, hu_offset=reading.hu_offset, pixel_mm=reading.pixel_mm
        )
        require(catalog.series, f"{path} holds _input.npy files, but no _target.npy to score them")
        for series in catalog.series:
            require(
                not series.unsuitable,
                f"{path} is no axial CT slice in HU ({series.unsuitable}). Give another file.",
            )
        return catalog


class NamedSource(SeriesSource):
    """Serves a `NamedDataset`. It reads only the headers of the patients that are asked for."""

    named: NamedDataset
    has_fixed_splits = True

    def __init__(self, named: NamedDataset, places: Places, reading: Selection = _DEFAULTS) -> None:
        self.named, self.places = named, places
        self._rescale = Rescale(reading.hu_scale, reading.hu_offset)
        self._catalogs: dict[tuple[str, float | None, str | None], Catalog] = {}
        self._low: dict[Path, list[Series]] = {}

    def patients(self, split: Split) -> list[str]:
        return self.named.splits(sorted(self.places))[split]

    def read(self, split: Split, patients: Sequence[str], selection: Selection) -> Catalog:
        """Only the longest series of each patient is taken."""
        chosen, left_out = [], Counter[str]()
        for patient in sorted(set(patients) & set(self.places)):
            if (key := (patient, selection.thickness_mm, selection.kernel)) not in self._catalogs:
                self._catalogs[key] = self._read(patient, selection)
            catalog = self._catalogs[key]
            left_out += catalog.left_out
            lows = [series for series in catalog.series if series.description == LOW]
            if fulls := [series for series in catalog.series if series.description != LOW]:
                chosen.append(full := min(fulls, key=lambda series: (-len(series), series.uid)))
                alike = full.thickness_mm, full.kernel
                self._low[full.files[0]] = [s for s in lows if (s.thickness_mm, s.kernel) == alike]
        return Catalog(chosen, left_out)

    def low_dose(self, split: Split, full: Series) -> Sequence[Series]:
        return self._low[full.files[0]]

    def known_patients(self, split: Split) -> list[str]:
        return list(self.places)

    def _read(self, patient: str, selection: Selection) -> Catalog:
        instances = self.named.instances(patient)

        def of_series(frame: Frame) -> Frame | str:
            if isinstance(adapted := self.named.adapt(frame, patient), str):
                return adapted
            public = replace(adapted, patient_id=patient, identified=False)
            return public if selection.admits(public) else _UNWANTED

        def of_slice(frame: Frame) -> Frame | str:
            listed = instances is None or frame.uid in instances
            return of_series(frame) if listed else "not of the open set"

        def unwanted(files: list[Path]) -> bool:
            """Judged by three headers, since a folder of projections has ten thousand files."""
            found = [read_header(files[k]) for k in (0, len(files) // 2, -1)]
            frames = [header[0] for header in found if not isinstance(header, str)]
            if not frames:
                return set(found) == {"DICOM, but no CT image"}
            alike = len(frames) == 3 and len({(frame.series, frame.name) for frame in frames}) == 1
            return alike and isinstance(of_series(frames[0]), str)

        seen: set[Path] = set()
        places = self.places[patient]
        every = [file for at in places for file in walk(at, seen)]
        folders = (list(files) for _, files in groupby(every, lambda file: file.parent))
        wanted = [files for files in folders if len(files) < _WORTH_A_LOOK or not unwanted(files)]
        files = [file for of_folder in wanted for file in of_folder]
        catalog = catalogue(files, None, self._rescale, adapt=of_slice)
        public = [
            replace(series, patient=patient, patient_id="", identified=False)
            for series in catalog.series
            if selection.admits(series) and (instances is None or series.instances)
        ]
        return replace(catalog, series=public)
