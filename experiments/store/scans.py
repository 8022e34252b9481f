"""A plan's scans and references, made again from the store alone."""

import copy
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import lru_cache

from frequencyct import file_reads, process_settings
from frequencyct.experiments.store import acquisitions
from frequencyct.experiments.store.acquisitions import Acquisition
from frequencyct.experiments.store.plan import Fit, Plan, PlannedNoise, Variant
from frequencyct.experiments.store.store import Array, Store
from frequencyct.noise_model import NoiseModel
from frequencyct.scan import Device, Scan
from frequencyct.scan_set import ScanSet
from frequencyct.stacks import Stack

Curves = dict[str, list[float]]
UsingNoiseModel = Callable[[PlannedNoise], AbstractContextManager[NoiseModel | None]]

_FIRST, _LAST = 12, 5  # Scans of a set that stay in memory. Five make a stack.


class Scans:
    """Scans by their index in the plan. Cells of one scan come together, so the last is kept.

    Args:
        using: Gives the block in which a plugin's noise model draws. Without it, only the noise
            that such a model has already drawn can be had.

    Attributes:
        seconds: The time spent on simulation so far, which is no method's own.
    """

    def __init__(self, store: Store, plan: Plan, using: UsingNoiseModel | None = None) -> None:
        self._store, self._plan, self._using, self.seconds = store, plan, using, 0.0
        self._settings = process_settings.Saved()
        self.noisy = lru_cache(maxsize=1)(self._noisy)
        self.noiseless = lru_cache(maxsize=1)(lambda k: self.acquisition(k).noiseless(store))
        self.reference = lru_cache(maxsize=1)(self._reference)

    def acquisition(self, index: int) -> Acquisition:
        return acquisitions.of(self._plan, self._plan.scans[index])

    def fresh(self, index: int, variant: Variant, device: Device) -> Scan:
        """A copy that shares nothing, so that no method gains from another's work or harms it."""
        make = self._copier(variant, device, "stack" in variant.needs, False, defaultdict(list))
        return make(index)

    def for_fit(self, fit: Fit, device: Device) -> tuple[ScanSet, Curves]:
        """Fresh copies for a stored fit, and the curves that they all log to."""
        variant, curves = self._plan.variants[fit.variant], defaultdict[str, list[float]](list)
        targets = variant.trained_on == "clean-pairs"
        make = self._copier(variant, device, variant.fits_on_stacks, targets, curves)
        return ScanSet(make, fit.scans, fit.scope), curves

    def _copier(
        self, variant: Variant, device: Device, stacks: bool, targets: bool, curves: Curves
    ) -> Callable[[int], Scan]:
        @_kept
        def plain(index: int) -> Scan:
            start = time.perf_counter()
            # A method asks for its training scans in the middle of its own call.
            with self._settings.applied(), file_reads.paused():
                true = self.acquisition(index).true_noise() if variant.noise == "oracle" else None
                scan = self.noisy(index).copy(device, true)
                scan.clean = self.noiseless(index).copy(device) if targets else None
            scan.curves = curves
            self.seconds += time.perf_counter() - start
            return scan

        def stacked(index: int) -> Scan:
            scan, near = copy.copy(plain(index)), self._plan.stack(index)
            if near and scan.stack is None:  # Phase contrast brings a stack of its own.
                offsets = tuple(near.values())
                scan.stack = Stack(ScanSet(plain, list(near)), list(near).index(index), offsets)
            return scan

        return _kept(stacked) if stacks else plain

    def _noisy(self, index: int) -> Scan:
        """The harness's own copy of the scan. Methods get `fresh` ones."""
        acquisition = self.acquisition(index)
        planned, stored = acquisition.condition.noise_model, acquisition.planned.noisy
        if not (planned and self._using) or self._store.has_array("sinograms", stored):
            return acquisition.noisy(self._store)
        self.noiseless(index)  # Projecting is not the plugin's work.
        with self._using(planned) as model:
            scan = acquisition.noisy(self._store, model)
        self._store.write_array("sinograms", stored, scan.sinogram.numpy())
        return scan

    def _reference(self, index: int, protocol: str) -> Array:
        return self.acquisition(index).reference(self._store, protocol)


def _kept(make: Callable[[int], Scan]) -> Callable[[int], Scan]:
    """A fit goes round its set, so keeping only the latest scans would never save one."""
    first, latest = dict[int, Scan](), lru_cache(maxsize=_LAST)(make)

    def get(index: int) -> Scan:
        if index not in first and len(first) < _FIRST:
            first[index] = make(index)
        return first[index] if index in first else latest(index)

    return get
