"""A dataset that a `frequencyct.Dataset` class describes, patient by patient."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from frequencyct.dataset import Dataset, Patient, patients_of
from frequencyct.errors import InputError
from frequencyct.experiments import console
from frequencyct.experiments.config.selection import Selection, Split
from frequencyct.experiments.datasets.series_sources import Folder
from frequencyct.experiments.datasets.splits import Splits
from frequencyct.io import Catalog
from frequencyct.io.hounsfield import Rescale
from frequencyct.io.patients import read_patients

_LONGEST = 500  # Characters of an exception's message.


class ClassSource(Folder):
    """Serves a dataset class like a folder. If the class raises, it is `failed` and empty."""

    def __init__(self, dataset: Dataset, folders: Sequence[Path], reading: Selection) -> None:
        self._public, self._rescale = dataset.public, Rescale(reading.hu_scale, reading.hu_offset)
        self._patients: list[Patient] = []
        try:
            self._patients = patients_of(dataset, folders)
        except (Exception, SystemExit) as error:
            # The message may name a patient, so it is printed and never stored.
            cause = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
            message = f"Dataset {dataset.name} failed: {cause}{str(error)[:_LONGEST]}"
            console.err.print(console.one_line(message))
            self.failed = True
        places = {patient.split: f"the {patient.split} split" for patient in self._patients}
        self.splits = Splits(places, self._read) if places.keys() - {"test"} else None
        self.low, self.rods = None, getattr(dataset, "rods", ())
        self.has_pairs = self.failed or any(p.low_dose is not None for p in self._patients)

    @cached_property
    def _whole(self) -> Catalog:
        return self._read("test")

    def _read(self, split: Split) -> Catalog:
        patients = [patient for patient in self._patients if patient.split == split]
        return read_patients(patients, self._public, self._rescale)
