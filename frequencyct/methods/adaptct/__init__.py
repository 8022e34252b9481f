"""AdaptCT: this project's own zero-shot denoiser. It is not a method of FrequencyCT's paper."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch

from frequencyct import Denoiser, Geometry, Scan, Work, training
from frequencyct.denoiser import Fitted
from frequencyct.errors import require
from frequencyct.methods.adaptct import pilot
from frequencyct.methods.adaptct.evidence import Evidence, FromImage, FromRays, FromRetrieval
from frequencyct.methods.adaptct.groups import filter_groups
from frequencyct.scan_set import scope_of

_TRAINING_DRAWS, _COVARIANCE_DRAWS = 4, 2
_SHARED_SCANS = 4  # Of a volume, evenly spaced.

FOR_VIEWING = {"fit_scope": "volume", "texture": 0.2, "keep_mean": True}
"""The options with which ``frequencyct denoise`` runs AdaptCT, where no methods are compared."""


@dataclass(frozen=True)
class AdaptCT(Denoiser):
    """Filters groups of similar patches under the scan's own local noise. Ours, not the paper's.

    Attributes:
        counts: Remove the bias and the long tail that the logarithm gives low counts.
        adaptive: Damp each ray's fine detail by its own noise, and not by the median ray's.
        recover: Undo the blur of the detector's bins and of back-projection.
        reproject: With ``recover``, correct the data in each round by the estimate's projection.
        channels: The width of the network that gives the first estimate, called the pilot.
        steps: The number of Adam steps. With 0 there is no network.
        rate: The learning rate.
        crop: The side of the ``batch`` crops of each step, in pixels.
        rounds: How often groups are filtered, each time with the last result as the pilot.
        patch, group: A patch's side in pixels, and the number of patches in a group.
        strength: Multiplies the noise's deviation in those rounds.
        texture: A finishing step for an image as input: the share of what was removed that is put
            back, since there the finest anatomy looks like noise.
        keep_mean: Another: the result is shifted to the input's mean. Both are off by default,
            because no rival has them. ``frequencyct denoise`` turns them on.
        fit_scope: ``volume`` lets one network serve all of a series' slices.
    """

    name = "adaptct"
    citation = (
        "This project. It builds on Lebrun, Buades and Morel, SIAM J. Imaging Sci. 2013, and "
        "Pang, Zheng, Quan and Ji, CVPR 2021"
    )
    budgets = {"smoke": {"steps": 10, "rounds": 1}}
    search_space = {"strength": (0.8, 1.5), "rate": (2e-3, 2e-2), "group": (24, 80)}

    counts: bool = True
    adaptive: bool = True
    recover: bool = True
    reproject: bool = True
    channels: int = 16
    steps: int = 800
    rate: float = 6e-3
    crop: int = 40
    batch: int = 4
    rounds: int = 2
    patch: int = 6
    group: int = 44
    strength: float = 1.1
    texture: float = 0.0
    keep_mean: bool = False
    fit_scope: Literal["scan", "volume"] = "scan"  # type: ignore[misc]

    def __post_init__(self) -> None:
        training.require_positive(self, "channels", "rate", "crop", "batch", "strength")
        for name, low, high in (
            ("steps", 0, 10**6),
            ("rounds", 0, 20),
            ("patch", 5, 12),
            ("group", 2, 256),
            ("texture", 0, 1),
        ):
            value = getattr(self, name)
            require(low <= value <= high, f"{name} must be from {low} to {high}, got {value}")

    def work(self, geometry: Geometry, alone: bool) -> Work:
        """The size of its training, for estimates of time and memory."""
        seconds = (1 + self.rounds) * geometry.shape[0] * geometry.shape[1] / 512**2
        network = torch.nn.Sequential(
            torch.nn.Conv2d(1, pilot.FEATURES, 1), pilot.Network(self.channels)
        )
        return Work(
            seconds, network, self.steps, training.crop_shape(geometry.shape, self.crop), self.batch
        )

    def denoise(self, scan: Scan, rng: torch.Generator) -> torch.Tensor:
        """Train the pilot network on this scan, and then filter groups of its patches."""
        evidence = self._evidence(scan)
        draws = _draws(evidence, _TRAINING_DRAWS, 2, rng)
        network = self._trained([(evidence.images, draws)], scan, rng)
        return self._refined(scan, evidence, draws[:, 0], network)

    def fit(self, scans: Sequence[Scan], rng: torch.Generator) -> Fitted:
        """Train one pilot network on four evenly spaced scans of a volume or a training set."""
        require(len(scans), "fit needs at least one scan")
        if scope_of(scans) == "scan" and self.fit_scope == "scan":
            return self
        places = (np.arange(_SHARED_SCANS) + 0.5) * len(scans) // _SHARED_SCANS
        chosen = [scans[int(place)] for place in np.unique(places)]
        sources = [
            (evidence.images, _draws(evidence, _TRAINING_DRAWS, 2, rng))
            for evidence in map(self._evidence, chosen)
        ]
        return SharedPilot(self, self._trained(sources, chosen[0], rng))

    def _evidence(self, scan: Scan) -> Evidence:
        if scan.independent_rays:
            return FromRays(scan, "sharp" if self.recover else "ramp", self.counts, self.adaptive)
        if scan.has_projections:
            return FromRetrieval(scan)
        return FromImage(scan, self.texture, self.keep_mean)

    def _trained(
        self, sources: list[tuple[torch.Tensor, torch.Tensor]], scan: Scan, rng: torch.Generator
    ) -> pilot.Network | None:
        if not self.steps:
            return None
        network = training.build(lambda: pilot.Network(self.channels), rng, scan.device)
        examples = [(pilot.Example(images, draws[:, 0]), draws) for images, draws in sources]
        pilot.fit(
            network,
            examples,
            rng,
            steps=self.steps,
            rate=self.rate,
            crop=self.crop,
            batch=self.batch,
            log=scan.log,
        )
        return network

    def _refined(
        self, scan: Scan, evidence: Evidence, noise: torch.Tensor, network: pilot.Network | None
    ) -> torch.Tensor:
        data, estimate = evidence.images
        if network:
            estimate = pilot.estimate(
                network.to(scan.device), pilot.Example(evidence.images, noise)
            )
        noise = self.strength * noise[:_COVARIANCE_DRAWS]
        for _ in range(self.rounds):
            if self.recover and self.reproject:
                data = evidence.against(estimate)
            estimate = filter_groups(data, estimate, noise, self.patch, self.group)
        return scan.to_image_units(evidence.finished(estimate))


@dataclass(frozen=True)
class SharedPilot:
    """`AdaptCT` with a network that was fitted on other slices."""

    method: AdaptCT
    network: pilot.Network | None

    def denoise(self, scan: Scan, rng: torch.Generator) -> torch.Tensor:
        """The denoised image, in the units of ``scan.image``."""
        evidence = self.method._evidence(scan)
        noise = _draws(evidence, _COVARIANCE_DRAWS, 1, rng)[:, 0]
        return self.method._refined(scan, evidence, noise, self.network)


def _draws(evidence: Evidence, count: int, layers: int, rng: torch.Generator) -> torch.Tensor:
    return torch.stack([evidence.draw(rng, layers) for _ in range(count)])
