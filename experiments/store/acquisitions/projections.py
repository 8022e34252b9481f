"""Measured projections, which have no reference."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, cast

import torch

from frequencyct import keys
from frequencyct.experiments.store.acquisitions.acquisition import Acquisition, ScanKeys, SliceData
from frequencyct.experiments.store.picks import NonImageSeries, Pick
from frequencyct.experiments.store.plan import Condition, Slice
from frequencyct.experiments.store.store import Store
from frequencyct.io import Series
from frequencyct.io.series import Pixels
from frequencyct.noise_model import NoiseModel
from frequencyct.scan import PhaseScan, Scan
from frequencyct.simulate import Simulation, slice_key
from frequencyct.tomography import Geometry, Optics

if TYPE_CHECKING:
    from frequencyct.io.projections import Projections


@dataclass(frozen=True, eq=False)
class Sinograms(NonImageSeries):
    """One energy of a measured scan. ``shape`` and ``pixel_mm`` are those of its images."""

    projections: "Projections" = field(kw_only=True)

    def read(self, indices: Sequence[int]) -> Pixels:
        """The measured data of those detector rows. They are not in HU."""
        return self._decode(indices)

    def with_object(self, indices: Sequence[int]) -> list[int]:
        """Those of ``indices`` whose detector rows show more than air."""
        rows, shown = self.projections.reconstructed, set(self.projections.rows_with_object)
        return [index for index in indices if rows[index] in shown]


class MeasuredProjections(Acquisition):
    """A slice is one detector row: its sinogram, or for phase contrast the rows around it."""

    name, origin, has_reference = "projections", "measured", False

    @classmethod
    def read(cls, pick: Pick, indices: Sequence[int]) -> Iterator[SliceData]:
        projections = cast(Sinograms, pick.series).projections
        scanner: dict[str, Any] = {
            "geometry": asdict(projections.geometry),
            "mu_water": projections.scanner.mu_water,
        }
        if optics := projections.scanner.optics:
            scanner |= {"optics": asdict(optics), "first_row": projections.rows.start}
        details = {"scanner": keys.digest(scanner)}
        scanner |= {"summary": projections.summary, "length_unit": projections.length_unit}
        for index in indices:  # One by one: rows at the detector's edges have fewer neighbours.
            (data,) = pick.series.read([index])
            key = slice_key(data, pick.series.pixel_mm)
            yield SliceData(index, key, {key: data.copy}, details, scanner)

    @classmethod
    def require_fitting(cls, series: Series, simulation: Simulation) -> None:
        """It brings its own scanner."""

    @classmethod
    def keys(cls, where: Slice, condition: Condition, seed: int) -> ScanKeys:
        return ScanKeys("", keys.digest(where.key, where.details["scanner"], condition.dose, seed))

    @property
    def geometry(self) -> Geometry:
        return Geometry(**self._scanner["geometry"])

    def noisy(self, store: Store, noise_model: NoiseModel | None = None) -> Scan:
        data, geometry = torch.from_numpy(self.original(store)), self.geometry
        if "optics" not in self._scanner:
            return Scan(data, geometry, "measured", self._scanner["mu_water"])
        optics = Optics(**self._scanner["optics"])
        row = min(self._scanner["first_row"] + self.slice.number, optics.reach(geometry.bin_mm))
        return PhaseScan(data, geometry, "measured", self._scanner["mu_water"], optics, row)

    @property
    def has_hu_scale(self) -> bool:
        return bool(self._scanner["mu_water"])

    @property
    def length_unit(self) -> str:
        return str(self._scanner.get("length_unit", "mm"))

    def describe_geometry(self) -> str:
        return str(self._scanner["summary"])

    @classmethod
    def dose_title(cls, doses: Sequence[Any]) -> str:
        return "as measured"

    @property
    def _scanner(self) -> dict[str, Any]:
        return self.plan.scanners[self.slice.details["scanner"]]
