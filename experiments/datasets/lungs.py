"""Generated lungs as a dataset. Each specimen is a patient with one slice."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from frequencyct.dataset import Dataset, Patient
from frequencyct.errors import InputError, require
from frequencyct.experiments.config.selection import Selection, Split
from frequencyct.experiments.datasets.series_sources import SeriesSource
from frequencyct.experiments.store.acquisitions import Acquisition
from frequencyct.experiments.store.acquisitions.lung import PhaseContrastLung, Specimen
from frequencyct.experiments.store.plan import Dose
from frequencyct.io import Catalog
from frequencyct.simulate.lung import Lung

_SEEDS: dict[Split, range] = {"test": range(6), "train": range(100, 120), "tune": range(200, 203)}


@dataclass(frozen=True)
class GeneratedLungs(Dataset):
    """Phase-contrast specimens. ``size`` is the number of the detector's columns, and of views."""

    name, public = "lung", True
    size: int = 256

    def patients(self, folders: Sequence[Path]) -> Iterator[Patient]:
        for split, seeds in _SEEDS.items():
            for seed in seeds:
                name = f"lung-{seed:03}"
                yield Patient(name, Specimen.of(name, Lung(self.size, seed)), split)


class LungSource(SeriesSource):
    """The series of `GeneratedLungs`. As in a named dataset, a user may move any to any split."""

    has_fixed_splits = True

    def __init__(self, dataset: GeneratedLungs) -> None:
        self._patients = list(dataset.patients(()))

    def patients(self, split: Split) -> list[str]:
        return [patient.id for patient in self._patients if patient.split == split]

    def read(self, split: Split, patients: Sequence[str], selection: Selection) -> Catalog:
        return Catalog([p.images for p in self._patients if p.id in patients], Counter())

    def acquisition(self, name: str, dose: Dose, lesions: bool) -> type[Acquisition]:
        require(
            not (isinstance(dose, str) or lesions),
            f"{name} is simulated, so it takes a dose such as 0.075, and no lesions",
        )
        return PhaseContrastLung

    def require_fittable_photons(self) -> None:
        raise InputError("lung has its own photon count. Set it with datasets.lung.photons.")
