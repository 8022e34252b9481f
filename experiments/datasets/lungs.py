"""Generated lungs as a dataset. Each specimen is a patient with one slice."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from frequencyct.experiments.config.selection import Selection, Split
from frequencyct.io import Catalog, Series
from frequencyct.simulate import phase_contrast
from frequencyct.simulate.lung import PIXEL_MM, Lung

_SEEDS: dict[Split, range] = {"test": range(6), "train": range(100, 120), "tune": range(200, 203)}
_NAMED = {f"lung-{seed:03}": seed for seeds in _SEEDS.values() for seed in seeds}


@dataclass(frozen=True, eq=False)
class Specimen(Series):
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


class Lungs:
    def patients(self, split: Split) -> list[str]:
        return [name for name, seed in _NAMED.items() if seed in _SEEDS[split]]

    def read(self, split: Split, patients: Sequence[str], selection: Selection) -> Catalog:
        lungs = {name: Lung(selection.size, _NAMED[name]) for name in _NAMED if name in patients}
        return Catalog([Specimen.of(name, lung) for name, lung in lungs.items()], Counter())

    def low_dose(self, split: Split, full: Series) -> Sequence[Series]:
        return ()
