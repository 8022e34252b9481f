"""The datasets of one slice that need no files from the user."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from importlib.resources import files
from pathlib import Path

from frequencyct.dataset import Dataset, Patient
from frequencyct.io import Series, read_series
from frequencyct.simulate import lesions


class Demo(Dataset):
    """A real abdominal slice, which is installed with the pydicom-data package."""

    name, public = "demo", True
    file = Path(str(files("data_store"))) / "data" / "explicit_VR-UN.dcm"

    @cached_property
    def series(self) -> Series:
        """Its only series."""
        return read_series(self.file)[0]

    def patients(self, folders: Sequence[Path]) -> Iterator[Patient]:
        yield Patient("abdomen", self.series)


class Phantom(Dataset):
    """A water phantom with rods, for measuring the MTF and the NPS."""

    name, public = "task-phantom", True

    @property
    def rods(self) -> Sequence[lesions.Mark]:
        """Where its rods are."""
        return lesions.phantom()[2]

    def patients(self, folders: Sequence[Path]) -> Iterator[Patient]:
        hu, pixel_mm, _ = lesions.phantom()
        yield Patient("water", hu, pixel_mm=pixel_mm)
