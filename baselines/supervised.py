"""A U-Net that is trained on clean images."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import torch

from frequencyct import Scan, training


@dataclass(frozen=True, kw_only=True)
class Supervised(training.TrainedDenoiser):
    """Learns to map the noisy FBP to the noiseless one. It is not self-supervised."""

    name = "supervised"
    citation = "The supervised baseline of Thalhammer et al., Neighbor2Inverse, arXiv:2605.01075"
    trained_on = "clean-pairs"
    budgets = {
        "smoke": training.BOOSTED_SMOKE,
        "published": {
            "channels": 48,
            "depth": 5,
            "boost": None,
            "steps": 10_000,
            "rate": 0.0005,
            "schedule": "constant",
            "adam_betas": (0.9, 0.999),
            "validation": 0.25,
            "crop": None,
            "batch": 16,
            "pixels_at_once": 2**21,
            "pool": 256,
            "reuse": 16,
        },
    }
    departures: ClassVar[tuple[str, ...]] = (
        "A scan keeps its noise, where the source draws new noise at each visit.",
        "It runs all 100 epochs and keeps the best, where the source stops after 15 with no gain.",
    )
    lack = "it is trained on clean scans of other patients, and there are none"

    domain: Literal["image"] = "image"
    boost: float | None = 1.84
    rate: float = 0.00405

    def usable(self, scan: Scan) -> bool:
        return scan.clean is not None

    def example(self, model: training.Model, scan: Scan, rng: torch.Generator) -> torch.Tensor:
        assert scan.clean
        return torch.stack([self.array(scan), self.array(scan.clean)])
