"""What every kind of scan must know of itself."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from frequencyct.errors import Declined, InputError, require
from frequencyct.experiments.store.picks import Pick
from frequencyct.experiments.store.plan import Condition, Plan, PlannedScan, Slice
from frequencyct.experiments.store.store import Array, Store
from frequencyct.io import Series
from frequencyct.metrics.reference import MIN_SIDE
from frequencyct.metrics.regions import Regions
from frequencyct.noise_model import NoiseModel
from frequencyct.scan import Origin, Scan
from frequencyct.simulate import Simulation, slice_key
from frequencyct.tomography import Geometry
from frequencyct.tomography.counts import CountModel

_SLICES_AT_ONCE = 256


class SliceData(NamedTuple):
    """One slice as it is read from a dataset.

    Attributes:
        number: Its index in its series.
        key: Names it by its contents.
        arrays: By its name in the store, what gives each array that must be kept there.
        details: What else its acquisition must remember, as JSON data.
        scanner: Likewise, for what is the same for a whole series and too large to repeat.
    """

    number: int
    key: str
    arrays: Mapping[str, Callable[[], Array]]
    details: Mapping[str, Any] = {}
    scanner: dict[str, Any] | None = None


class ScanKeys(NamedTuple):
    """The fields of a `PlannedScan` that name it."""

    sinogram: str
    key: str
    noisy: str = ""


@dataclass(frozen=True)
class Acquisition(ABC):
    """How one scan of a plan comes about. Its class methods hold for all scans of the kind.

    Attributes:
        name: Stands for the class in a stored plan.
        origin: That of its `Scan`.
        paired: Whether its slices are those that have a real low-dose image.
        has_reference: Whether there is a ground truth to score against.
        counts_photons: Whether its noise is simulated from a photon count.
        controls: The methods that join every table of its scores.
    """

    name: ClassVar[str]
    origin: ClassVar[Origin]
    paired: ClassVar[bool] = False
    has_reference: ClassVar[bool] = True
    counts_photons: ClassVar[bool] = False
    controls: ClassVar[tuple[str, ...]] = ()

    plan: Plan
    planned: PlannedScan

    # Planning.

    @classmethod
    def read(cls, pick: Pick, indices: Sequence[int]) -> Iterator[SliceData]:
        """Those slices of a series. By default each is its image in HU."""
        for index, hu in pixels(pick.series, indices):
            key = slice_key(hu, pick.series.pixel_mm)
            yield SliceData(index, key, {key: hu.copy})

    @classmethod
    def require_fitting(cls, series: Series, simulation: Simulation) -> None:
        """Refuse a series whose slices cannot be scanned or scored."""
        file = series.files[0]
        require(
            min(series.shape) >= MIN_SIDE,
            f"{file}: slices of {series.shape} pixels are too small for SSIM. Leave it out.",
        )
        try:
            simulation.geometry(series.shape, series.pixel_mm)
        except InputError as error:
            raise InputError(f"the simulation options do not fit {file}: {error}") from None

    @classmethod
    def own_scanner(cls, size: int, photons: float | str | None) -> Simulation | None:
        """The scanner that takes the place of ``simulation.*``, from the dataset's options."""
        return None

    @classmethod
    @abstractmethod
    def keys(cls, where: Slice, condition: Condition, seed: int) -> ScanKeys:
        """The names of the slice's scan under that condition and seed."""

    @property
    def stored_arrays(self) -> list[str]:
        """The names of the arrays that `read` gave."""
        return [self.slice.key]

    @property
    def sinogram_bytes(self) -> int:
        """What the simulation adds to the store."""
        return 0

    @property
    def projection_seconds(self) -> float:
        """Roughly how long the simulation takes on one core."""
        return 0.0

    def require_installed(self) -> None:  # noqa: B027
        """Refuse a simulation whose libraries are absent."""

    # The scan and its reference.

    @property
    def slice(self) -> Slice:
        return self.plan.slices[self.planned.slice]

    @property
    def condition(self) -> Condition:
        return self.plan.conditions[self.planned.condition]

    @cached_property
    def simulation(self) -> Simulation:
        return Simulation(**self.condition.simulation)

    @property
    def geometry(self) -> Geometry:
        return self.simulation.geometry(self.slice.shape, self.slice.pixel_mm)

    @abstractmethod
    def noisy(self, store: Store, noise_model: NoiseModel | None = None) -> Scan:
        """What methods are given. Only the first draw needs a plugin's ``noise_model``."""

    def noiseless(self, store: Store) -> Scan:
        """The target of a method that trains on clean pairs."""
        raise Declined("a measured scan has no clean one to be trained on")

    def reference(self, store: Store, protocol: str) -> Array:
        """What images are scored against, in HU. Without a ground truth it is the noisy image."""
        return self.noisy(store).image.numpy()

    def original(self, store: Store) -> Array:
        """The slice's own array, as it was read."""
        return store.read_array("references", self.stored_arrays[0])

    def true_noise(self) -> CountModel:
        """The count model that ``noise=oracle`` gives to methods."""
        raise Declined("real scans have no true noise model")

    # The report.

    @property
    def has_hu_scale(self) -> bool:
        return True

    @property
    def length_unit(self) -> str:
        return "mm"

    def usual_rois(self, store: Store) -> Regions:
        """The ROIs that are known without a search of the image."""
        return Regions()

    def noiseless_rays(self, store: Store) -> Array | None:
        """The line integrals without noise, if the noise was added to just those."""
        return None

    def describe_geometry(self) -> str:
        settings = self.condition.simulation
        text = "{beam} {views}x{bins} over {arc_degrees:g} degrees"
        if settings["preset"]:
            text += " in the preset {preset}"
        elif settings["beam"] == "fan":
            text += " at {source_mm:g}/{detector_mm:g} mm"
        return text.format(**settings)

    @classmethod
    @abstractmethod
    def dose_title(cls, doses: Sequence[Any]) -> str:
        """The words for these doses in a column's title, such as "25% and 10% dose"."""

    @classmethod
    def dose_caption(cls, conditions: Sequence[Condition], basis: str) -> str:
        """The same in a caption. The conditions share a photon count, which has that basis."""
        return f"{cls.dose_title([c.dose for c in conditions])}, with no photons simulated"

    def describe_scanner(self) -> str:
        return self.describe_geometry()

    @staticmethod
    def caption(scanners: str) -> str:
        """The sentence on how such scans came about. ``scanners`` lists `describe_scanner`."""
        return ""


def pixels(series: Series, indices: Sequence[int]) -> Iterator[tuple[int, Array]]:
    """Those slices with their indices, without holding a whole long series in memory."""
    for start in range(0, len(indices), _SLICES_AT_ONCE):
        part = indices[start : start + _SLICES_AT_ONCE]
        yield from zip(part, np.asarray(series.read(part)), strict=True)
