"""Generated lungs as a dataset. Each specimen is a patient with one slice."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from frequencyct.dataset import Dataset, Patient
from frequencyct.experiments.config.selection import Selection, Split
from frequencyct.io import Catalog, Series
from frequencyct.simulate import phase_contrast
from frequencyct.simulate.lung import PIXEL_MM, Lung

_SEEDS: dict[Split, range] = {"test": range(6), "train": range(100, 120), "tune": range(200, 203)}


@dataclass(frozen=True, eq=False)
class Specimen(Series):
    """One generated lung, as a series of one slice."""

    lung: Lung = field(kw_only=True)

    @classmethod
    def of(cls, name: str, lung: Lung) -> "Specimen":
        return cls(
            name,
            lung.key,
            (lung.size, lung.size),
            (PIXEL_MM, PIXEL_MM),
            (0.0,),
            (Path(name),),
            lambda at: phase_contrast.true_slice(lung)[None][list(at)],
            lung=lung,
        )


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


class Lungs:
    """The series of `GeneratedLungs`. As in a named dataset, a user may move any to any split."""

    def __init__(self, dataset: GeneratedLungs) -> None:
        self._patients = list(dataset.patients(()))

    def patients(self, split: Split) -> list[str]:
        return [patient.id for patient in self._patients if patient.split == split]

    def read(self, split: Split, patients: Sequence[str], selection: Selection) -> Catalog:
        return Catalog([p.images for p in self._patients if p.id in patients], Counter())

    def low_dose(self, split: Split, full: Series) -> Sequence[Series]:
        return ()
