"""A generated lung, scanned with phase contrast."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import cast

from frequencyct import keys
from frequencyct.errors import InputError
from frequencyct.experiments.store.acquisitions.acquisition import SliceData
from frequencyct.experiments.store.acquisitions.simulated import Simulated, simulator_key
from frequencyct.experiments.store.picks import NonImageSeries, Pick
from frequencyct.experiments.store.store import Array, Store
from frequencyct.io import Series
from frequencyct.metrics import regions
from frequencyct.noise_model import NoiseModel
from frequencyct.scan import Scan
from frequencyct.simulate import Simulation, phase_contrast
from frequencyct.simulate.lung import PIXEL_MM, Lung
from frequencyct.tomography import Geometry
from frequencyct.units import AIR_HU

_SECONDS = 10 / 256**3  # For each ray of a row, and each pixel along it.


@dataclass(frozen=True, eq=False)
class Specimen(NonImageSeries):
    """One generated lung, as a series of one slice."""

    lung: Lung = field(kw_only=True)

    @classmethod
    def of(cls, name: str, lung: Lung) -> "Specimen":
        """The series of that lung. ``name`` is its patient's label."""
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


class PhaseContrastLung(Simulated):
    """Intensities (views, rows, bins) take the sinogram's place."""

    name = "lung"

    @classmethod
    def read(cls, pick: Pick, indices: Sequence[int]) -> Iterator[SliceData]:
        lung = cast(Specimen, pick.series).lung
        image = keys.digest(lung.key, simulator_key())  # The lung's key holds only its recipe.
        arrays = {image: partial(phase_contrast.true_slice, lung)}
        for index in indices:
            yield SliceData(index, lung.key, arrays, {"specimen": lung.seed, "image": image})

    @classmethod
    def require_fitting(cls, series: Series, simulation: Simulation) -> None:
        """Its own scanner always fits."""

    @classmethod
    def own_scanner(cls, size: int, photons: float | str | None) -> Simulation:
        if isinstance(photons, str):
            raise InputError("lung has no published score to fit photons to")
        return phase_contrast.simulation(size, photons)

    @property
    def stored_arrays(self) -> list[str]:
        return [self.slice.details["image"]]

    @property
    def sinogram_bytes(self) -> int:
        return super().sinogram_bytes * phase_contrast.ROWS

    @property
    def projection_seconds(self) -> float:
        return _SECONDS * self.simulation.views * self.simulation.bins * self.slice.shape[0]

    @property
    def geometry(self) -> Geometry:
        return phase_contrast.geometry(self.simulation.bins, self.simulation.views)

    def noisy(self, store: Store, noise_model: NoiseModel | None = None) -> Scan:
        return phase_contrast.noisy_scan(self._clean(store), self.true_noise(), self.planned.key)

    def usual_rois(self, store: Store) -> regions.Regions:
        """The septa are too thin for a search, so these lie deepest in tissue and in air."""
        tissue, seen = self.original(store) > AIR_HU / 2, self.geometry.field_of_view()
        return regions.Regions(regions.deepest(tissue & seen), regions.deepest(~tissue & seen))

    def noiseless_rays(self, store: Store) -> None:
        return None

    def describe_geometry(self) -> str:
        return f"{super().describe_geometry()} with phase contrast"

    def _projected(self, store: Store) -> Array:
        lung = Lung(self.simulation.bins, self.slice.details["specimen"])
        return phase_contrast.clean_intensities(lung, self.simulation.views)

    def _scan_of(self, sinogram: Array) -> Scan:
        return phase_contrast.scan_of(sinogram)
