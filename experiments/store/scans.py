"""A plan's scans and references, made again from the store alone."""

import copy
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache

import torch

from frequencyct.errors import Declined
from frequencyct.experiments.store.plan import Fit, Plan, PlannedScan, Variant
from frequencyct.experiments.store.store import Array, Store
from frequencyct.metrics import PROTOCOLS
from frequencyct.scan import Device, Scan
from frequencyct.scan_set import ScanSet
from frequencyct.simulate import Simulation, phase_contrast
from frequencyct.simulate.lung import Lung
from frequencyct.stacks import Stack
from frequencyct.tomography import Optics

_FIRST, _LAST = 12, 5  # Scans of a set that stay in memory. Five make a stack.


def _kept(make: Callable[[int], Scan]) -> Callable[[int], Scan]:
    """A fit goes round its set, so keeping only the latest scans would never save one."""
    first, latest = dict[int, Scan](), lru_cache(maxsize=_LAST)(make)

    def get(index: int) -> Scan:
        if index not in first and len(first) < _FIRST:
            first[index] = make(index)
        return first[index] if index in first else latest(index)

    return get


class Scans:
    """Scans by their index in the plan. Cells of one scan come together, so the last is kept.

    Attributes:
        seconds: The time spent on simulation so far, which is no method's own.
    """

    def __init__(self, store: Store, plan: Plan) -> None:
        self._store, self._plan, self.seconds = store, plan, 0.0
        self._noisy = lru_cache(maxsize=1)(self._simulate)
        self.noiseless = lru_cache(maxsize=1)(self._noiseless)

    def noisy(self, index: int) -> Scan:
        """The harness's own copy of the scan. Methods get `fresh` ones."""
        return self._noisy(self._plan.scans[index])

    def fresh(self, index: int, variant: Variant, device: Device) -> Scan:
        """A copy that shares nothing, so that no method gains from another's work or harms it."""
        return self._copies([index], variant, device, "stack" in variant.needs, False)[0][0]

    def for_fit(self, fit: Fit, device: Device) -> tuple[Sequence[Scan], dict[str, list[float]]]:
        """Fresh copies for a stored fit, and the curves that they all log to."""
        variant = self._plan.variants[fit.variant]
        targets = variant.trained_on == "clean-pairs"
        return self._copies(fit.scans, variant, device, variant.fits_on_stacks, targets)

    def _copies(
        self, indices: Sequence[int], variant: Variant, device: Device, stacks: bool, targets: bool
    ) -> tuple[Sequence[Scan], dict[str, list[float]]]:
        curves: dict[str, list[float]] = defaultdict(list)

        @_kept
        def plain(index: int) -> Scan:
            start, planned = time.perf_counter(), self._plan.scans[index]
            dose, noisy = self._plan.conditions[planned.condition].dose, self.noisy(index)
            true = None
            if variant.noise == "oracle":
                if isinstance(dose, str):
                    raise Declined("real scans have no true noise model")
                true = self._simulation(planned).count_model(dose)
            scan = noisy.copy(device, true)
            scan.clean = self.noiseless(planned).copy(device) if targets else None
            scan.curves = curves
            self.seconds += time.perf_counter() - start
            return scan

        def stacked(index: int) -> Scan:
            scan, near = copy.copy(plain(index)), self._plan.stack(index)
            if near and not scan.phase:
                offsets = tuple(near.values())
                scan.stack = Stack(ScanSet(plain, list(near)), list(near).index(index), offsets)
            return scan

        return ScanSet(_kept(stacked) if stacks else plain, indices), curves

    def reference(self, planned: PlannedScan, protocol: str) -> Array:
        """A real image has no noiseless sinogram, so it always meets its full-dose slice.

        A measured scan has no reference, and gives its own noisy image.
        """
        dose = self._plan.conditions[planned.condition].dose
        if dose == "measured":
            return self._noisy(planned).image.numpy()
        if PROTOCOLS[protocol].reference == "original" or dose == "real":
            return self.original(planned)
        return self.noiseless(planned).image.numpy()

    def _noiseless(self, planned: PlannedScan) -> Scan:
        """For a real low-dose image that is the full-dose one."""
        dose, geometry = self._plan.conditions[planned.condition].dose, self._plan.geometry(planned)
        if dose == "measured":
            raise Declined("a measured scan has no clean one to be trained on")
        if dose == "real":
            return Scan(torch.from_numpy(self.original(planned)), geometry, "image")
        if self._plan.slices[planned.slice].specimen is not None:
            return phase_contrast.scan_of(self.clean(planned))
        return Scan(torch.from_numpy(self.clean(planned)), geometry, "simulated")

    def _simulate(self, planned: PlannedScan) -> Scan:
        dose = self._plan.conditions[planned.condition].dose
        geometry = self._plan.geometry(planned)
        one, simulation = self._plan.slices[planned.slice], self._simulation(planned)
        if isinstance(dose, str):
            given = torch.from_numpy(self._store.read_array("references", one.low or one.key))
            if not one.scanner:
                return Scan(given, geometry, "image")
            scanner, retrieval = self._plan.scanners[one.scanner], None
            if "optics" in scanner:
                optics = Optics(**scanner["optics"])
                row = min(scanner["first_row"] + one.number, optics.reach(geometry.bin_mm))
                retrieval = optics, row
            return Scan(given, geometry, "measured", scanner["mu_water"], None, retrieval)
        clean = self.clean(planned)
        if one.specimen is not None:
            return phase_contrast.noisy_scan(clean, simulation.count_model(dose), planned.key)
        return simulation.noisy_scan(clean, geometry, dose, planned.key)

    def clean(self, planned: PlannedScan) -> Array:
        """The slice is projected only if the store lacks its sinogram."""
        if not self._store.has_array("sinograms", planned.sinogram):
            one, simulation = self._plan.slices[planned.slice], self._simulation(planned)
            if one.specimen is None:
                clean = simulation.clean_sinogram(self.original(planned), one.pixel_mm)
            else:
                lung = Lung(simulation.bins, one.specimen)
                clean = phase_contrast.clean_intensities(lung, simulation.views)
            self._store.write_array("sinograms", planned.sinogram, clean)
        return self._store.read_array("sinograms", planned.sinogram)

    def original(self, planned: PlannedScan) -> Array:
        return self._store.read_array("references", self._plan.slices[planned.slice].key)

    def _simulation(self, planned: PlannedScan) -> Simulation:
        return Simulation(**self._plan.conditions[planned.condition].simulation)
