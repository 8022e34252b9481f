"""The contract that every method meets, built in or not."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from frequencyct.scan import Scan
from frequencyct.scan_set import FitScope
from frequencyct.tomography import Geometry

Budget = Literal["published", "fast", "smoke"]
Domain = Literal["sinogram", "image"]
TrainedOn = Literal["nothing", "noisy-scans", "clean-pairs", "external-weights", "unstated"]


class Fitted(Protocol):
    """What `Denoiser.fit` returns: any object that can denoise a scan."""

    def denoise(self, scan: Scan, rng: torch.Generator) -> torch.Tensor | NDArray[np.floating]:
        """The denoised image, with the shape and units of ``scan.image``."""


class Work(NamedTuple):
    """What a method does, roughly, so that a sweep can tell its cost beforehand.

    Attributes:
        seconds: The time for each scan on a CPU, apart from training.
        network: A new network like the one that it trains.
        steps: The number of training steps.
        shape: The (rows, columns) of what the network is given in a step.
        passes: How many such arrays go through it in a step. Without gradients one counts a third.
        at_once: With gradient accumulation, how many of those arrays go through it together.
    """

    seconds: float
    network: torch.nn.Module | None = None
    steps: int = 0
    shape: tuple[int, int] = (0, 0)
    passes: float = 1
    at_once: float | None = None


class Denoiser(ABC):
    """A method: a frozen dataclass with a `name` and a `denoise`. Its fields are its options.

    Attributes:
        name: What users type after ``method=``.
        fit_scope: What one `fit` sees and serves. A sweep stores the wider fits.
        trained_on: What it learnt from, besides the scan at hand. Every table shows it.
        needs: ``"cpu"`` keeps its scans on the CPU whatever the run's device. ``"stack"`` gives
            every scan its adjacent slices, and ``"training-stack"`` only those of a wider fit.
        budgets: For each budget, the fields that differ from their defaults.
        search_space: For tuning: a (low, high) range or a list of choices for each field.
        control: True for a plain filter that a real method ought to beat.
        timed: False where the time that `denoise` takes is not the method's own.
        citation: The method's source.
        departures: Where this version differs from the source, or settles what it leaves open.
    """

    name: ClassVar[str]
    fit_scope: ClassVar[FitScope] = "scan"
    trained_on: ClassVar[TrainedOn] = "nothing"
    needs: ClassVar[tuple[str, ...]] = ()
    budgets: ClassVar[Mapping[Budget, Mapping[str, Any]]] = {}
    search_space: ClassVar[Mapping[str, Any]] = {}
    control: ClassVar[bool] = False
    timed: ClassVar[bool] = True
    citation: ClassVar[str] = ""
    departures: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def denoise(self, scan: Scan, rng: torch.Generator) -> torch.Tensor | NDArray[np.floating]:
        """The denoised image, with the shape and units of ``scan.image``.

        ``rng`` is a CPU generator. Raise `Declined` where the method cannot run on this scan.
        """

    def fit(self, scans: Sequence[Scan], rng: torch.Generator) -> Fitted:
        """Learn from noisy ``scans``, and return what then denoises. By default: itself."""
        return self

    def work(self, geometry: Geometry, alone: bool) -> Work | None:
        """The size of the job, for estimates of time and memory, or None if it is unknown.

        ``alone`` is true where the method is fitted on each scan by itself.
        """
        return Work(0.5) if self.control else None


@dataclass(frozen=True)
class ArrayDenoiser(Denoiser):
    """A method for any 2-D array, which can then run on the sinogram or on the image.

    The array is mapped to [0, 1] by its own extremes, and the result is mapped back. For phase
    contrast, the domain ``sinogram`` is the projections before retrieval.
    """

    domain: Domain = field(default="sinogram", kw_only=True)

    @abstractmethod
    def denoise_array(
        self, noisy: torch.Tensor, scan: Scan, rng: torch.Generator
    ) -> torch.Tensor | NDArray[np.floating]:
        """Denoise a 2-D array in [0, 1]."""

    def shape(self, geometry: Geometry) -> tuple[int, int]:
        """The (rows, columns) of the array that is denoised."""
        return geometry.sinogram_shape if self.domain == "sinogram" else geometry.shape

    def wraps(self, scan: Scan) -> bool:
        """Whether the array's last row neighbours its first."""
        return self.domain == "sinogram" and scan.raw_wraps

    def noise_level(self, scan: Scan) -> float:
        """The estimated standard deviation of the noise, on the array's scale of 0 to 1."""
        in_sinogram = self.domain == "sinogram"
        sigma = float(scan.noise.raw_variance.mean().sqrt()) if in_sinogram else scan.noise.sigma
        return min(max(sigma / float(self._range(scan)[2]), 1e-9), 1)

    def _range(self, scan: Scan) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        noisy = scan.raw if self.domain == "sinogram" else scan.image
        low, high = noisy.aminmax()
        return noisy, low, (high - low).clamp(min=torch.finfo(noisy.dtype).tiny)

    def denoise(self, scan: Scan, rng: torch.Generator) -> torch.Tensor:
        """Scale the array to [0, 1], call `denoise_array`, and return the image of its result."""
        noisy, low, span = self._range(scan)
        result = self.denoise_array((noisy - low) / span, scan, rng)
        denoised = torch.as_tensor(result).to(noisy) * span + low
        return scan.reconstruct_raw(denoised) if self.domain == "sinogram" else denoised
