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


class RayMask:
    """Hides one of 16 lattices of rays: every fourth bin of every fourth view."""

    def __init__(self, lattice: int) -> None:
        self.lattice = lattice

    @property
    def hidden(self) -> tuple[slice, slice]:
        """The views and bins that are hidden."""
        view, first_bin = divmod(self.lattice, PERIOD)
        return slice(view, None, PERIOD), slice(first_bin, None, PERIOD)

    def masked(self, sinogram: torch.Tensor) -> torch.Tensor:
        """s_M: the sinogram, with the hidden rays filled from their neighbours."""
        result = sinogram.clone()
        result[self.hidden] = self._filled(sinogram)[self.hidden]
        return result

    def _filled(self, rays: torch.Tensor) -> torch.Tensor:
        return neighbours_mean(rays[None, None])[0, 0]


class ViewMask(RayMask):
    """Hides every 16th view, since phase retrieval shares noise along a whole view."""

    @property
    def hidden(self) -> tuple[slice, slice]:
        """The views that are hidden, with all their bins."""
        return slice(self.lattice, None, PERIOD**2), slice(None)

    def _filled(self, rays: torch.Tensor) -> torch.Tensor:
        return (torch.cat([rays[1:2], rays[:-1]]) + torch.cat([rays[1:], rays[-2:-1]])) / 2


def mask_for(scan: Scan, lattice: int) -> RayMask:
    """The mask of that number, from 0 to 15, whose hidden rays share no noise with the rest."""
    return RayMask(lattice) if scan.independent_rays else ViewMask(lattice)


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
        if not scan.has_projections:
            raise Declined("it hides rays, but those of a re-projected image share their noise")
        if min(scan.geometry.sinogram_shape) < PERIOD**2:
            raise Declined(f"a sinogram of shape {scan.geometry.sinogram_shape} is too small")
        mask = mask_for(scan, int(torch.randint(PERIOD**2, (), generator=rng)))
        (views, bins), unit = mask.hidden, model.unit
        image, geometry = scan.fbp(mask.masked(scan.sinogram)) / unit, scan.geometry.subset(views)
        target = explicable(scan)[views, bins] / unit
        # In pixels' widths, so that the gradient's size does not depend on the unit of length.
        length = min(geometry.pixel_mm)

        def loss(network: training.Map) -> torch.Tensor:
            predicted = project(network(image[None, None])[0, 0], geometry)[:, bins]
            return mse_loss(predicted, target) / (PERIOD * length) ** 2

        return loss
