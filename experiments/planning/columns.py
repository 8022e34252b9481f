"""A table's columns on the datasets that are there, and which doses each dataset can have."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import NamedTuple

from frequencyct.errors import require
from frequencyct.experiments.config.experiment import ColumnSpec, TableSpec
from frequencyct.experiments.datasets.dataset import SelectedDataset
from frequencyct.experiments.datasets.lungs import Lungs
from frequencyct.experiments.datasets.measured import Measured
from frequencyct.simulate import phase_contrast


class Placed(NamedTuple):
    """A column on one dataset."""

    dataset: SelectedDataset
    asked: ColumnSpec

    @property
    def real(self) -> bool:
        return self.asked.dose == "real"

    @property
    def simulated(self) -> bool:
        return not isinstance(self.asked.dose, str)

    @property
    def of_images(self) -> bool:
        """Whether methods are given images, which some of them re-project."""
        return not (self.simulated or isinstance(self.dataset.holding, Measured))

    @property
    def group(self) -> tuple[str, bool]:
        """Columns of one group have the same slices."""
        return self.dataset.name, self.real


def on_lungs(placed: Placed) -> ColumnSpec:
    """They have a scanner of their own."""
    selection = placed.dataset.selection
    require(selection.photons != "auto", "lung has no published score to fit photons to")
    simulation = phase_contrast.simulation(selection.size, selection.photons)  # type: ignore[arg-type]
    return placed.asked._replace(simulation=asdict(simulation), label="")


def place(grid: TableSpec, datasets: Mapping[str, Sequence[SelectedDataset]]) -> list[Placed]:
    """Each folder's columns stay together. A dataset that has no real pairs has no such column."""
    every = [Placed(one, asked) for asked in grid.columns for one in datasets[asked.dataset]]
    if len({asked.dataset for asked in grid.columns}) == 1:
        every.sort(key=lambda one: datasets[one.asked.dataset].index(one.dataset))
    columns = [one for one in every if one.dataset.has_pairs or not one.real]
    require(
        any(one.real for one in columns) == any(one.real for one in every),
        "dose=real needs real low-dose images. Give their folder with --low-dose DIR, or use "
        "dataset=mayo2016 or dataset=mayo2020.",
    )
    for one in columns:
        name, lesions = one.dataset.name, bool(one.dataset.selection.lesion_hu)
        require(
            one.asked.dose == "measured" or not isinstance(one.dataset.holding, Measured),
            f"{name} holds measured projections, which have no reference. Give experiment=real.",
        )
        require(
            not isinstance(one.dataset.holding, Lungs) or (one.simulated and not lesions),
            f"{name} is simulated, so it takes a dose such as 0.075, and no lesions",
        )
        require(one.simulated or not lesions, f"{name}: lesion_hu needs a simulated dose")
        require(lesions or grid.layout != "task", f"{name}: a task needs dataset.lesion_hu")
    return columns
