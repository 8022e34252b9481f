"""A table's columns on the datasets that are there, and the kind of scan that each has."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from frequencyct.errors import require
from frequencyct.experiments.config.experiment import ColumnSpec, TableSpec
from frequencyct.experiments.datasets.dataset import SelectedDataset
from frequencyct.experiments.store.acquisitions import Acquisition
from frequencyct.experiments.store.plan import LAYOUTS

SliceGroup = tuple[str, type[Acquisition]]
"""A dataset's name and a kind of scan. All columns of one group have the same slices."""


class DatasetColumn(NamedTuple):
    """A column that was asked for, on one dataset."""

    dataset: SelectedDataset
    asked: ColumnSpec
    kind: type[Acquisition]

    @property
    def group(self) -> SliceGroup:
        """The columns of one group share their slices."""
        return self.dataset.name, self.kind


def place(
    spec: TableSpec, datasets: Mapping[str, Sequence[SelectedDataset]]
) -> list[DatasetColumn]:
    """A table's columns on each dataset.

    The columns of each folder stay together. A dataset without real pairs has no column for them.
    """
    every = [
        DatasetColumn(dataset, asked, dataset.acquisition(asked.dose))
        for asked in spec.columns
        for dataset in datasets[asked.dataset]
    ]
    if len({asked.dataset for asked in spec.columns}) == 1:
        every.sort(key=lambda column: datasets[column.asked.dataset].index(column.dataset))
    columns = [column for column in every if column.dataset.has_pairs or not column.kind.paired]
    require(
        {column.kind.paired for column in columns} == {column.kind.paired for column in every},
        "dose=real needs real low-dose images. Give their folder with --low-dose DIR, or use "
        "dataset=mayo2016 or dataset=mayo2020.",
    )
    for dataset, _, _ in columns if LAYOUTS[spec.layout].lesions else ():
        require(dataset.selection.lesion_hu, f"{dataset.name}: a task needs dataset.lesion_hu")
    return columns
