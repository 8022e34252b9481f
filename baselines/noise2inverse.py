"""Noise2Inverse, in its X:1 form."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch.nn.functional import mse_loss

from frequencyct import Declined, Scan, training
from frequencyct.errors import require


def partial_images(scan: Scan, splits: int) -> torch.Tensor:
    """The FBP of each interleaved subset of the views, in attenuation."""
    if scan.geometry.views < 4 * splits:
        raise Declined(f"{scan.geometry.views} views are too few to split {splits} ways")
    subsets = [slice(first, None, splits) for first in range(splits)]
    return torch.stack(
        [scan.fbp(scan.sinogram[views], scan.geometry.subset(views)) for views in subsets]
    )


def others(images: torch.Tensor) -> torch.Tensor:
    """For each of the images along the third axis from the end, the mean of the rest."""
    return (images.sum(-3, keepdim=True) - images) / (images.shape[-3] - 1)


@dataclass(frozen=True, kw_only=True)
class Noise2Inverse(training.TrainedDenoiser):
    """Learns to map the image of most views to the image of the rest.

    Attributes:
        splits: The number of interleaved subsets of the views.
    """

    name = "noise2inverse"
    citation = "Hendriksen, Pelt and Batenburg, Noise2Inverse, IEEE TCI 2020"
    budgets = {
        "smoke": training.BOOSTED_SMOKE,
        "published": {
            "channels": 48,
            "depth": 5,
            "boost": None,
            "steps": 20_000,
            "scan_steps": 2000,
            "rate": 0.0005,
            "schedule": "constant",
            "adam_betas": (0.9, 0.999),
            "validation": 0.25,
            "crop": 768,
            "batch": 3,
            "pool": 256,
            "reuse": 200,
            "splits": 4,
        },
    }
    search_space = {**training.TrainedDenoiser.search_space, "splits": [2, 4, 8]}
    departures = (
        "The network and schedule are those of the Neighbor2Inverse paper's baseline, not the "
        "source's mixed-scale dense network.",
    )

    domain: Literal["image"] = "image"
    splits: int = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.splits >= 2, f"splits must be 2 or more, got {self.splits}")

    def example(self, model: training.Model, scan: Scan, rng: torch.Generator) -> torch.Tensor:
        return partial_images(scan, self.splits)

    def loss(
        self, network: training.Map, crops: torch.Tensor, done: float, rng: torch.Generator
    ) -> torch.Tensor:
        j = torch.randint(self.splits, (len(crops), 1, 1, 1), generator=rng)
        j = j.to(crops.device, non_blocking=True)
        return mse_loss(network(others(crops).take_along_dim(j, 1)), crops.take_along_dim(j, 1))

    def infer(self, model: training.Model, scan: Scan, rng: torch.Generator) -> torch.Tensor:
        inputs = others(partial_images(scan, self.splits))
        return torch.stack([model.apply(image, scan) for image in inputs]).mean(0)
