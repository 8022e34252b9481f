"""The contract that every noise model meets, built in or not."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import ClassVar

import torch

from frequencyct.tomography import Geometry
from frequencyct.tomography.counts import CountModel


class NoiseModel(ABC):
    """What turns a noiseless sinogram into a low-dose one: a frozen dataclass with a `name`.

    Its fields are its options. A field that is called ``photons`` or ``electronic_variance`` is
    given the simulation's value, so that each dataset keeps its own photon count.

    Attributes:
        name: What users type after ``simulation.noise_model=``.
    """

    name: ClassVar[str]

    @abstractmethod
    def sample(
        self, sinogram: torch.Tensor, geometry: Geometry, dose: float, rng: torch.Generator
    ) -> torch.Tensor:
        """One noisy sinogram.

        Args:
            sinogram: The noiseless post-log line integrals, (views, bins), float32, on the CPU.
            geometry: The scanner.
            dose: The fraction of the full dose, above 0 and at most 1.
            rng: The scan's own CPU generator.
        """

    def count_model(self, dose: float) -> CountModel | None:
        """The true count model that ``noise=oracle`` gives to methods, if there is one."""
        return None


class KeyedGenerator(torch.Generator):
    """A generator that also holds the 128-bit key of its scan, which torch's own seed cannot."""

    key: int | None = None


def numpy_seed(rng: torch.Generator) -> int:
    """A seed for NumPy's samplers. The first one from a `KeyedGenerator` is its whole key."""
    if isinstance(rng, KeyedGenerator) and rng.key is not None:
        seed, rng.key = rng.key, None
        return seed
    return int(torch.randint(2**62, (), generator=rng))
