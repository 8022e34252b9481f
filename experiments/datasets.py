"""Which slices a sweep runs on."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from itertools import groupby
from pathlib import Path
from typing import Literal, get_args

from frequencyct.errors import require
from frequencyct.io import Catalog, Series, find_series, read_series

Split = Literal["train", "tune", "test"]

_DEMO_FILES = {"abdomen": "explicit_VR-UN.dcm", "head": "693_UNCR.dcm"}


@dataclass(frozen=True)
class Selection:
    """The ``dataset.*`` options.

    Attributes:
        slices_per_patient: So many, evenly spaced, from each patient's longest series; one is the
            middle one. None takes every slice of every series.
    """

    slices_per_patient: int | None = None

    def __post_init__(self) -> None:
        require(
            self.slices_per_patient is None or self.slices_per_patient >= 1,
            "slices_per_patient must be 1 or more, or null for every slice",
        )


@dataclass(frozen=True)
class Pick:
    """The chosen slices of one series. ``number`` counts a patient's series, longest first."""

    series: Series
    number: int
    indices: list[int]


@dataclass(frozen=True)
class Dataset:
    name: str
    split: Split | None
    catalog: Catalog

    def picks(self, selection: Selection) -> list[Pick]:
        picks = []
        for _, own in groupby(self.catalog.series, lambda series: series.patient):
            for number, series in enumerate(own):
                if selection.slices_per_patient is None or number == 0:
                    count = min(selection.slices_per_patient or len(series), len(series))
                    indices = [(2 * k + 1) * len(series) // (2 * count) for k in range(count)]
                    picks.append(Pick(series, number, indices))
        return picks


def demo(split: Split) -> Dataset:
    require(split == "test", f"the demo has no {split} patients. Give a folder with --data.")
    folder = Path(str(files("data_store"))) / "data"
    series = [
        replace(read_series(folder / file)[0], patient=name) for name, file in _DEMO_FILES.items()
    ]
    return Dataset("demo", None, Catalog(series, Counter()))


def from_folders(roots: Sequence[Path], split: Split) -> list[Dataset]:
    """One dataset for each root, named after it."""
    datasets: dict[str, Dataset] = {}
    for root in {root.resolve(): root for root in roots}.values():
        held = [name for name in get_args(Split) if (root / name).is_dir()]
        is_split = "test" in held and len(held) > 1
        require(
            split in held if is_split else split == "test",
            f"split={split} needs the folders {split}/ and test/ in {root}",
        )
        catalog = find_series(root / split if is_split else root)
        for series in catalog.series:
            require(
                not series.unsuitable,
                f"{root} is no axial CT slice in HU ({series.unsuitable}). Give another file.",
            )
        # A folder of identified scans is often named after the person.
        stem = (
            "data"
            if any(one.identified for one in catalog.series)
            else Path(os.path.normpath(root.absolute())).name
        )
        name = stem if stem not in datasets else f"{stem}-{len(datasets) + 1}"
        datasets[name] = Dataset(name, split if is_split else None, catalog)
    return list(datasets.values())
