"""A plan's scans and references, made again from the store alone."""

import copy
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import torch

from frequencyct.errors import Declined
from frequencyct.experiments.plan import Plan, PlannedScan, Variant
from frequencyct.experiments.store import Array, Store
from frequencyct.metrics import PROTOCOLS
from frequencyct.scan import Device, Scan, Stack
from frequencyct.simulate import Simulation

_FIRST, _LAST = 12, 5  # Scans of a set that stay in memory. Five make a stack.


def _kept(make: Callable[[int], Scan]) -> Callable[[int], Scan]:
    """A fit goes round its set, so keeping only the latest scans would never save one."""
    first, latest = dict[int, Scan](), lru_cache(maxsize=_LAST)(make)

    def get(index: int) -> Scan:
        if index not in first and len(first) < _FIRST:
            first[index] = make(index)
        return first[index] if index in first else latest(index)

    return get


class Lazy(Sequence[Scan]):
    """Scans that are simulated when they are asked for."""

    def __init__(self, make: Callable[[int], Scan], indices: Sequence[int]) -> None:
        self._make, self._indices = make, indices

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, index: Any) -> Any:
        chosen = self._indices[index]
        return Lazy(self._make, chosen) if isinstance(index, slice) else self._make(chosen)


class Scans:
    """Scans by their index in the plan. Cells of one scan come together, so the last is kept.

    Attributes:
        seconds: The time spent on simulation so far, which is no method's own.
    """

    def __init__(self, store: Store, plan: Plan) -> None:
        self._store, self._plan, self.seconds = store, plan, 0.0
        self._noisy = lru_cache(maxsize=1)(self._simulate)

    def noisy(self, index: int) -> Scan:
        """The harness's own copy of the scan. Methods get `fresh` ones."""
        return self._noisy(self._plan.scans[index])

    def fresh(self, index: int, variant: Variant, device: Device) -> Scan:
        """A copy that shares nothing, so that no method gains from another's work or harms it."""
        return self._copies([index], variant, device, "stack" in variant.needs)[0][0]

    def for_fit(
        self, indices: Sequence[int], variant: Variant, device: Device
    ) -> tuple[Sequence[Scan], dict[str, list[float]]]:
        """Fresh copies for a stored fit, and the curves that they all log to."""
        return self._copies(indices, variant, device, variant.fits_on_stacks)

    def _copies(
        self, indices: Sequence[int], variant: Variant, device: Device, stacks: bool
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
            given = noisy.given.to(device, copy=True)
            scan = Scan(given, noisy.geometry, noisy.origin, noisy.mu_water, true)
            scan.curves = curves
            self.seconds += time.perf_counter() - start
            return scan

        def stacked(index: int) -> Scan:
            scan, near = copy.copy(plain(index)), self._plan.stack(index)
            if near:
                offsets = tuple(near.values())
                scan.stack = Stack(Lazy(plain, list(near)), list(near).index(index), offsets)
            return scan

        return Lazy(_kept(stacked) if stacks else plain, indices), curves

    def reference(self, planned: PlannedScan, protocol: str) -> Array:
        """A real image has no noiseless sinogram, so it always meets its full-dose slice.

        A measured scan has no reference, and gives its own noisy image.
        """
        dose = self._plan.conditions[planned.condition].dose
        if dose == "measured":
            return self._noisy(planned).image.numpy()
        if PROTOCOLS[protocol].reference == "original" or dose == "real":
            return self._original(planned)
        clean = torch.from_numpy(self.clean(planned))
        return Scan(clean, self._plan.geometry(planned), "simulated").image.numpy()

    def _simulate(self, planned: PlannedScan) -> Scan:
        dose = self._plan.conditions[planned.condition].dose
        geometry = self._plan.geometry(planned)
        if isinstance(dose, str):
            one = self._plan.slices[planned.slice]
            given = torch.from_numpy(self._store.read_array("references", one.low or one.key))
            if one.scanner:
                return Scan(
                    given, geometry, "measured", self._plan.scanners[one.scanner]["mu_water"]
                )
            return Scan(given, geometry, "image")
        clean = self.clean(planned)
        return self._simulation(planned).noisy_scan(clean, geometry, dose, planned.key)

    def clean(self, planned: PlannedScan) -> Array:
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
