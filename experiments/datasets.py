"""Which slices a sweep runs on."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from itertools import groupby
from pathlib import Path

from frequencyct.errors import require
from frequencyct.experiments.splits import Split, Splits
from frequencyct.io import Catalog, Series, find_series, read_series

_DEMO_FILE = "explicit_VR-UN.dcm"
_REACH = 2  # Slices on each side of a stack.
_ADJACENT_MM = 5.05


@dataclass(frozen=True)
class Selection:
    """The ``dataset.*`` options.

    Attributes:
        slices_per_patient: So many, evenly spaced, from each patient's longest series; one is the
            middle one. None takes every slice of every series.
        training_slices_per_patient: The same, for the patients that methods are trained on.
    """

    slices_per_patient: int | None = None
    training_slices_per_patient: int | None = None

    def __post_init__(self) -> None:
        for name, count in vars(self).items():
            require(
                count is None or count >= 1, f"{name} must be 1 or more, or null for every slice"
            )


@dataclass(frozen=True)
class Pick:
    """The chosen slices of one series. ``number`` counts a patient's series, longest first."""

    series: Series
    number: int
    indices: list[int]

    def stack(self, index: int) -> list[int]:
        """That slice and those adjacent to it. A folder may hold only some of a scan's slices."""
        positions, first, last = self.series.positions_mm, index, index

        def adjacent(lower: int) -> bool:
            inside = 0 <= lower < len(positions) - 1
            return inside and positions[lower + 1] - positions[lower] <= _ADJACENT_MM

        while first > index - _REACH and adjacent(first - 1):
            first -= 1
        while last < index + _REACH and adjacent(last):
            last += 1
        return list(range(first, last + 1))


@dataclass(frozen=True)
class Dataset:
    """``catalog`` is scored. ``training`` is None where there is none, or no method needs it."""

    name: str
    split: Split | None
    catalog: Catalog
    training: Catalog | None = None


def picks(catalog: Catalog, per_patient: int | None) -> list[Pick]:
    found = []
    for _, own in groupby(catalog.series, lambda series: series.patient):
        for number, series in enumerate(own):
            if per_patient is None or number == 0:
                count = min(per_patient or len(series), len(series))
                indices = [(2 * k + 1) * len(series) // (2 * count) for k in range(count)]
                found.append(Pick(series, number, indices))
    return found


def demo(split: Split) -> Dataset:
    require(split == "test", f"the demo has no {split} patients. Give a folder with --data.")
    (series,) = read_series(Path(str(files("data_store"))) / "data" / _DEMO_FILE)
    return Dataset("demo", None, Catalog([replace(series, patient="abdomen")], Counter()))


def from_folders(roots: Sequence[Path], split: Split, with_training: bool) -> list[Dataset]:
    """One dataset for each root, named after it."""
    datasets: dict[str, Dataset] = {}
    for root in {root.resolve(): root for root in roots}.values():
        splits = Splits(root)
        require(
            split in splits.held if splits else split == "test",
            f"split={split} needs the folders {split}/ and test/ in {root}",
        )
        catalog = splits.read(split) if splits else find_series(root)
        training = splits.read("train") if with_training and splits.filled("train") else None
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
        datasets[name] = Dataset(name, split if splits else None, catalog, training)
    return list(datasets.values())
