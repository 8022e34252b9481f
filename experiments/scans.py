"""A plan's scans and references, made again from the store alone."""

from functools import lru_cache

import torch

from frequencyct.experiments.plan import Plan, PlannedScan
from frequencyct.experiments.store import Array, Store
from frequencyct.metrics import PROTOCOLS
from frequencyct.scan import Scan
from frequencyct.simulate import Simulation
from frequencyct.tomography import Geometry


class Scans:
    """Cells of one scan come together, so the last scan is kept."""

    def __init__(self, store: Store, plan: Plan) -> None:
        self._store, self._plan = store, plan
        self._noisy = lru_cache(maxsize=1)(self._simulate)

    def noisy(self, planned: PlannedScan) -> Scan:
        """The harness's own copy of the scan. Methods get `fresh` ones."""
        return self._noisy(planned)

    def fresh(self, planned: PlannedScan, noise: str, device: torch.device | str) -> Scan:
        """A copy that shares nothing, so that no method gains from another's work or harms it."""
        scan = self.noisy(planned)
        dose = self._plan.conditions[planned.condition].dose
        model = self._simulation(planned).count_model(dose) if noise == "oracle" else None
        return Scan(
            scan.sinogram.to(device, copy=True), scan.geometry, "simulated", true_noise=model
        )

    def reference(self, planned: PlannedScan, protocol: str) -> Array:
        if PROTOCOLS[protocol].reference == "original":
            return self._original(planned)
        clean = torch.from_numpy(self._clean(planned))
        return Scan(clean, self._geometry(planned), "simulated").image.numpy()

    def _simulate(self, planned: PlannedScan) -> Scan:
        dose = self._plan.conditions[planned.condition].dose
        clean, geometry = self._clean(planned), self._geometry(planned)
        return self._simulation(planned).noisy_scan(clean, geometry, dose, planned.key)

    def _clean(self, planned: PlannedScan) -> Array:
        """The slice is projected only if the store lacks its sinogram."""
        if not self._store.has_array("sinograms", planned.sinogram):
            pixel_mm = self._plan.slices[planned.slice].pixel_mm
            clean = self._simulation(planned).clean_sinogram(self._original(planned), pixel_mm)
            self._store.write_array("sinograms", planned.sinogram, clean)
        return self._store.read_array("sinograms", planned.sinogram)

    def _original(self, planned: PlannedScan) -> Array:
        return self._store.read_array("references", self._plan.slices[planned.slice].key)

    def _simulation(self, planned: PlannedScan) -> Simulation:
        return Simulation(**self._plan.conditions[planned.condition].simulation)

    def _geometry(self, planned: PlannedScan) -> Geometry:
        one = self._plan.slices[planned.slice]
        return self._simulation(planned).geometry(one.shape, one.pixel_mm)
