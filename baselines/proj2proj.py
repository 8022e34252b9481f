"""Proj2Proj."""

from dataclasses import dataclass
from typing import Literal

import torch
from scipy import ndimage
from torch.nn.functional import mse_loss

from frequencyct import Declined, Geometry, Scan, Work, training
from frequencyct.baselines.blind2unblind import neighbours_mean
from frequencyct.tomography import project

PERIOD = 4


def hidden(scan: Scan, lattice: int) -> tuple[slice, slice]:
    """The views and bins of one of the 16 lattices. Retrieval shares noise along a whole view."""
    if scan.phase:
        return slice(lattice, None, PERIOD**2), slice(None)
    return slice(lattice // PERIOD, None, PERIOD), slice(lattice % PERIOD, None, PERIOD)


def masked(scan: Scan, lattice: int) -> torch.Tensor:
    """s_M: the sinogram, with that lattice filled from its neighbours."""
    rays, at = scan.sinogram, hidden(scan, lattice)
    if scan.phase:
        filled = (torch.cat([rays[1:2], rays[:-1]]) + torch.cat([rays[1:], rays[-2:-1]])) / 2
    else:
        filled = neighbours_mean(rays[None, None])[0, 0]
    result = rays.clone()
    result[at] = filled[at]
    return result


def explicable(scan: Scan) -> torch.Tensor:
    """The sinogram, less the smooth part that no image explains, such as matter outside it."""
    rest = scan.sinogram - scan.project(scan.to_mu(scan.image))
    widths = [side / 64 for side in rest.shape]
    return scan.sinogram - rest.new_tensor(ndimage.gaussian_filter(rest.cpu().numpy(), widths))


@dataclass(frozen=True, kw_only=True)
class Proj2Proj(training.TrainedDenoiser):
    """Learns an image whose projection predicts the rays that were hidden from its FBP."""

    name = "proj2proj"
    citation = "Unal, Ertas and Yildirim, Proj2Proj, PeerJ Computer Science 2024"
    budgets = {
        "smoke": training.BOOSTED_SMOKE,
        "published": {
            "channels": 16,
            "depth": 5,
            "boost": None,
            "residual": False,
            "steps": 200_000,
            "scan_steps": 8000,
            "rate": 0.001,
            "schedule": "constant",
            "adam_betas": (0.9, 0.999),
            "batch": 8,
            "pool": 64,
            "reuse": 16,
        },
    }
    departures = (
        "Lattices are drawn at random from all 16, and each serves several steps. The source "
        "goes through 15 in turn.",
        "On one scan the last weights are used. The source picks them by the unmasked loss, which "
        "rewards fitting the noise.",
        "The target leaves out the smooth part of the sinogram that no image explains.",
        "For phase contrast every 16th view is hidden, since a view's bins share their noise.",
        "At fast the network is residual and has no sigmoid.",
    )

    domain: Literal["image"] = "image"
    channels: int = 8
    depth: int = 2
    steps: int = 400
    scan_steps: int = 200
    rate: float = 1e-2
    crop: None = None
    batch: int = 1
    reuse: int = 8

    def headroom(self) -> float:
        """A sigmoid cuts off what lies above 1, so bone must stay below."""
        return 1.0 if self.boost else 4.0

    def network(self) -> torch.nn.Module:
        widths = [self.channels * 2**level for level in range(self.depth)]
        return self.boosted(training.Hourglass(1, widths, smooth=False, squash=not self.boost))

    def work(self, geometry: Geometry, alone: bool) -> Work:
        # Projection takes about as long as the network.
        return super().work(geometry, alone)._replace(passes=2 * self.batch, at_once=1)

    def example(
        self, model: training.Model, scan: Scan, rng: torch.Generator
    ) -> training.WholeLoss:
        if scan.origin == "image":
            raise Declined("it hides rays, but those of a re-projected image share their noise")
        if min(scan.geometry.sinogram_shape) < PERIOD**2:
            raise Declined(f"a sinogram of shape {scan.geometry.sinogram_shape} is too small")
        lattice = int(torch.randint(PERIOD**2, (), generator=rng))
        (views, bins), unit = hidden(scan, lattice), model.unit
        image, geometry = scan.fbp(masked(scan, lattice)) / unit, scan.geometry.subset(views)
        target = explicable(scan)[views, bins] / unit
        # In pixels' widths, so that the gradient's size does not depend on the unit of length.
        length = min(geometry.pixel_mm)

        def loss(network: training.Map) -> torch.Tensor:
            predicted = project(network(image[None, None])[0, 0], geometry)[:, bins]
            return mse_loss(predicted, target) / (PERIOD * length) ** 2

        return loss
