"""A generated volume like a magnified lung: a foam of septa, with vessels and airways."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import torch

from frequencyct import keys
from frequencyct.errors import require
from frequencyct.simulate.lowdose import SEED_SALT
from frequencyct.tomography.geometry import centred

PIXEL_MM = 0.009
WIDTH = 1.5
"""The sample's diameter, over the detector's width."""

# In detector pixels.
_LATTICE, _GRAIN = 5.0, 5.0  # The random field's spacing and its blur.
_SEPTUM, _WALL = 4.0, 5.0
_RADII = (9.0, 22.0)
_ROOM = 72.0  # The side of the square in which each tube lies.
_EDGE = 0.3  # The standard deviation of every surface's blur.


@dataclass(frozen=True)
class Lung:
    """One specimen. It is a function of position, so it can be sampled on any grid.

    Attributes:
        size: The detector's columns, and so the image's side in pixels.
        seed: The specimen's number, from which its structure is drawn.
    """

    size: int
    seed: int

    def __post_init__(self) -> None:
        require(32 <= self.size <= 2048, f"size must be from 32 to 2048, got {self.size}")
        require(0 <= self.seed < 2**32, f"a specimen is a number from 0, got {self.seed}")

    @property
    def key(self) -> str:
        """A hash of its size and seed. Its pixels' last digits may vary between machines."""
        return keys.digest("lung", self, SEED_SALT)

    def plane(self, height: float, side: int, fine: int) -> torch.Tensor:
        """A horizontal section: the fraction of tissue, from 0 to 1, at (side, side) samples.

        ``height`` is in pixels, and there are ``fine`` samples per pixel.
        """
        axis = torch.from_numpy(centred(side, 1 / fine)).float()
        share = self._septa(height, axis)
        for x, y, radius, lean_x, lean_y, airway in self._tubes:
            x, y = x + lean_x * height, y + lean_y * height
            near = [((axis - at).abs() < radius + _WALL + 2).nonzero()[:, 0] for at in (y, x)]
            distance = torch.hypot(axis[near[0], None] - y, axis[near[1]] - x)
            at = near[0][:, None], near[1]
            share[at] = share[at].maximum(_within(radius + _WALL * airway - distance))
            share[at] *= 1 - airway * _within(radius - distance)
        return share * _within(WIDTH * self.size / 2 - torch.hypot(axis[:, None], axis))

    def _septa(self, height: float, axis: torch.Tensor) -> torch.Tensor:
        """Sheets of even thickness, along the surfaces where a smooth random field is 0."""
        half = math.ceil((WIDTH * self.size / 2 + 4 * _GRAIN) / _LATTICE)
        middle, reach = round(height / _LATTICE), math.ceil(4 * _GRAIN / _LATTICE)
        layers = range(middle - reach, middle + reach + 1)
        values = torch.stack([_layer(self, number, 2 * half + 1) for number in layers])
        up, rise = _kernel(torch.tensor([float(height)]), torch.tensor(layers))
        level, slope = (torch.tensordot(weights[0], values, 1) for weights in (up, rise))
        across, change = _kernel(axis, torch.arange(-half, half + 1))
        parts = change @ level @ across.T, across @ level @ change.T, across @ slope @ across.T
        steepness = torch.stack(parts).square().sum(0).sqrt()
        return _within(_SEPTUM / 2 - (across @ level @ across.T).abs() / (steepness + 1e-9))

    @cached_property
    def _tubes(self) -> list[list[float]]:
        """Each vessel's or airway's x, y, radius and slight lean, and 1 if it is an airway."""
        random = np.random.RandomState([self.seed, self.size])
        places = centred(math.ceil(WIDTH * self.size / _ROOM), _ROOM)
        x, y = (grid.ravel() for grid in np.meshgrid(places, places))
        shift, lean = (random.uniform(-most, most, (2, len(x))) for most in (_ROOM / 6, 0.2))
        radii, airway = random.uniform(*_RADII, len(x)), random.permutation(len(x)) % 2
        return list(np.stack([x + shift[0], y + shift[1], radii, *lean, airway], 1).tolist())


@lru_cache(maxsize=16)
def _layer(lung: Lung, number: int, side: int) -> torch.Tensor:
    random = np.random.RandomState([lung.seed, lung.size, number % 2**32])
    return torch.from_numpy(random.standard_normal((side, side))).float()


def _kernel(positions: torch.Tensor, knots: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Gaussian weights from the lattice to these positions, and their derivatives."""
    distance = (positions[:, None] - knots * _LATTICE) / _GRAIN
    # Far weights would be denormal floats, which are slow.
    weights = torch.exp(-(distance**2) / 2) * (distance.abs() < 6)
    return weights, -distance / _GRAIN * weights


def _within(depth: torch.Tensor) -> torch.Tensor:
    return (1 + torch.erf(depth / (_EDGE * math.sqrt(2)))) / 2
