"""A full-dose slice, projected, with simulated noise."""

from collections.abc import Sequence
from typing import Any

import torch

from frequencyct import keys, sources
from frequencyct.errors import Declined
from frequencyct.experiments.store.acquisitions.acquisition import Acquisition, ScanKeys
from frequencyct.experiments.store.plan import Condition, Slice
from frequencyct.experiments.store.store import Array, Store
from frequencyct.metrics import PROTOCOLS
from frequencyct.noise_model import NoiseModel
from frequencyct.scan import Scan
from frequencyct.simulate import Simulation
from frequencyct.tomography import odl_projector
from frequencyct.tomography.counts import CountModel

_ODL_SECONDS = 1.3 / (1440 * 720 * 512)  # For each ray, and each pixel along it.


class Simulated(Acquisition):
    """The noiseless sinogram is stored once, and the noise is drawn again from the scan's key.

    A plugin's noisy sinogram is stored too, so that the report does not need the plugin.
    """

    name, origin, counts_photons = "simulated", "simulated", True

    @classmethod
    def keys(cls, where: Slice, condition: Condition, seed: int) -> ScanKeys:
        simulation, model = Simulation(**condition.simulation), condition.noise_model
        sinogram = keys.digest(simulation.sinogram_key(where.key), simulator_key())
        key = simulation.scan_key(where.key, float(condition.dose), seed)
        return ScanKeys(sinogram, key, keys.digest(sinogram, key, model.key) if model else "")

    @property
    def sinogram_bytes(self) -> int:
        return 4 * self.simulation.views * self.simulation.bins

    @property
    def projection_seconds(self) -> float:
        taps = self.simulation.views * self.simulation.bins * self.slice.shape[0]
        return _ODL_SECONDS * taps * (self.simulation.projector == "odl")

    def require_installed(self) -> None:
        if self.simulation.projector == "odl":
            odl_projector.require_installed()

    def noisy(self, store: Store, noise_model: NoiseModel | None = None) -> Scan:
        stored = self.planned.noisy
        if stored and not noise_model:
            return self._scan_of(store.read_array("sinograms", stored))
        how = self.geometry, float(self.condition.dose), self.planned.key
        return self.simulation.noisy_scan(self._clean(store), *how, model=noise_model)

    def noiseless(self, store: Store) -> Scan:
        return self._scan_of(self._clean(store))

    def reference(self, store: Store, protocol: str) -> Array:
        original, noiseless = lambda: self.original(store), lambda: self.noiseless(store).image
        return PROTOCOLS[protocol].reference_among(original, noiseless)

    def true_noise(self) -> CountModel:
        if not (model := self.condition.noise_model):
            return self.simulation.count_model(float(self.condition.dose))
        if not model.counts:
            raise Declined(f"the noise model {model.name} has no true count model")
        return CountModel(*model.counts)

    def noiseless_rays(self, store: Store) -> Array | None:
        return None if self.condition.noise_model else self._clean(store)

    @classmethod
    def dose_title(cls, doses: Sequence[Any]) -> str:
        return " and ".join(dict.fromkeys(f"{100 * dose:g}%" for dose in doses)) + " dose"

    @classmethod
    def dose_caption(cls, conditions: Sequence[Condition], basis: str) -> str:
        doses = cls.dose_title([condition.dose for condition in conditions])
        if not any(condition.uses_photons for condition in conditions):
            return f"at {doses}"
        photons = conditions[0].simulation["photons"]
        return f"at {doses} of {photons:,.0f} photons a ray" + f" ({basis})" * bool(basis)

    def describe_scanner(self) -> str:
        model, simulation = self.condition.noise_model, self.simulation
        parts = [self.describe_geometry()]
        parts += [f"noise model {model.name} {model.label}".strip()] if model else []
        if self.condition.uses_photons:
            parts.append(f"electronic variance {simulation.electronic_variance:g}")
        return ", ".join([*parts, f"{simulation.projector} projector"])

    @staticmethod
    def caption(scanners: str) -> str:
        return f"Simulated from slices taken as noiseless: {scanners}."

    def _clean(self, store: Store) -> Array:
        """The slice is projected only if the store lacks its sinogram."""
        if not store.has_array("sinograms", self.planned.sinogram):
            store.write_array("sinograms", self.planned.sinogram, self._projected(store))
        return store.read_array("sinograms", self.planned.sinogram)

    def _projected(self, store: Store) -> Array:
        return self.simulation.clean_sinogram(self.original(store), self.slice.pixel_mm)

    def _scan_of(self, sinogram: Array) -> Scan:
        return Scan(torch.from_numpy(sinogram), self.geometry, "simulated")


def simulator_key() -> str:
    """Hashes the code that makes a noiseless sinogram."""
    packages = "simulate", "tomography", "units", "experiments.store.acquisitions"
    return keys.digest([sources.package_key(f"frequencyct.{name}") for name in packages])
