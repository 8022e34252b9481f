"""A table's columns on the datasets that are there, and the kind of scan that each has."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from frequencyct.errors import require
from frequencyct.experiments.config.experiment import ColumnSpec, TableSpec
from frequencyct.experiments.datasets.dataset import SelectedDataset
from frequencyct.experiments.datasets.lungs import Lungs
from frequencyct.experiments.datasets.measured import Measured
from frequencyct.experiments.store.acquisitions import Acquisition, images
from frequencyct.experiments.store.acquisitions.lesions import WithLesions
from frequencyct.experiments.store.acquisitions.lung import PhaseContrastLung
from frequencyct.experiments.store.acquisitions.projections import MeasuredProjections
from frequencyct.experiments.store.acquisitions.simulated import Simulated
from frequencyct.experiments.store.plan import LAYOUTS, Dose

SliceGroup = tuple[str, type[Acquisition]]
"""A dataset's name and a kind of scan. All columns of one group have the same slices."""


class DatasetColumn(NamedTuple):
    """A column that was asked for, on one dataset."""

    dataset: SelectedDataset
    asked: ColumnSpec
    kind: type[Acquisition]

    @property
    def group(self) -> SliceGroup:
        return self.dataset.name, self.kind


def place(
    spec: TableSpec, datasets: Mapping[str, Sequence[SelectedDataset]]
) -> list[DatasetColumn]:
    """Each folder's columns stay together. A dataset that has no real pairs has no such column."""
    every = [
        DatasetColumn(dataset, asked, _kind(dataset, asked.dose))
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


def _kind(dataset: SelectedDataset, dose: Dose) -> type[Acquisition]:
    """The one place that chooses the kind of scan."""
    name, lesions = dataset.name, bool(dataset.selection.lesion_hu)
    of_images = {"real": images.RealPairs, "measured": images.ImagesWithoutReference}.get(str(dose))
    if isinstance(dataset.holding, Lungs):
        require(
            not (of_images or lesions),
            f"{name} is simulated, so it takes a dose such as 0.075, and no lesions",
        )
        return PhaseContrastLung
    require(not (of_images and lesions), f"{name}: lesion_hu needs a simulated dose")
    if isinstance(dataset.holding, Measured) and of_images is not images.RealPairs:
        require(
            of_images,
            f"{name} holds measured projections, which have no reference. Give experiment=real.",
        )
        return MeasuredProjections
    return of_images or (WithLesions if lesions else Simulated)
