"""Real noisy images: with a full-dose twin as their reference, or with no reference."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch

from frequencyct import keys
from frequencyct.experiments.store.acquisitions.acquisition import Acquisition, ScanKeys, SliceData
from frequencyct.experiments.store.picks import Pick
from frequencyct.experiments.store.plan import Condition, Slice
from frequencyct.experiments.store.store import Array, Store
from frequencyct.noise_model import NoiseModel
from frequencyct.scan import ImageScan, Scan
from frequencyct.simulate import Simulation


class _Images(Acquisition):
    """Sinogram methods get a re-projection, whose own blur the control ``reproject`` shows."""

    origin, controls = "image", ("reproject",)

    @classmethod
    def keys(cls, where: Slice, condition: Condition, seed: int) -> ScanKeys:
        projected = Simulation(**condition.simulation).sinogram_key(cls._noisy_key(where))
        return ScanKeys("", keys.digest(where.key, projected, condition.dose, seed))

    def noisy(self, store: Store, noise_model: NoiseModel | None = None) -> Scan:
        return self._scan_of(store.read_array("references", self._noisy_key(self.slice)))

    def _scan_of(self, hu: Array) -> Scan:
        return ImageScan(torch.from_numpy(hu), self.geometry)

    @staticmethod
    def _noisy_key(where: Slice) -> str:
        return where.key


class ImagesWithoutReference(_Images):
    """The slices themselves are the noisy input."""

    name, has_reference = "images", False

    @classmethod
    def dose_title(cls, doses: Sequence[Any]) -> str:
        return "as measured"


class RealPairs(_Images):
    """A real image has no noiseless sinogram, so every protocol takes the full-dose slice."""

    name, paired = "pairs", True

    @classmethod
    def read(cls, pick: Pick, indices: Sequence[int]) -> Iterator[SliceData]:
        assert pick.twin
        twin = Pick(pick.twin.series, pick.number, [pick.twin.indices[k] for k in indices])
        both = super().read(pick, indices), super().read(twin, twin.indices)
        for full, low in zip(*both, strict=True):
            yield full._replace(arrays={**full.arrays, **low.arrays}, details={"low": low.key})

    @property
    def stored_arrays(self) -> list[str]:
        return [self.slice.key, self._noisy_key(self.slice)]

    def noiseless(self, store: Store) -> Scan:
        return self._scan_of(self.original(store))

    def reference(self, store: Store, protocol: str) -> Array:
        return self.original(store)

    @classmethod
    def dose_title(cls, doses: Sequence[Any]) -> str:
        return "real low dose"

    @classmethod
    def dose_caption(cls, conditions: Sequence[Condition], basis: str) -> str:
        return f"at {super().dose_caption(conditions, basis)}"

    @staticmethod
    def caption(scanners: str) -> str:
        return (
            "Real low-dose images are scored against the full-dose ones under every protocol, and "
            f"sinogram methods get their re-projection ({scanners})."
        )

    @staticmethod
    def _noisy_key(where: Slice) -> str:
        return str(where.details["low"])
