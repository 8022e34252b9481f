"""Hounsfield units and attenuation."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

MU_WATER = 0.0192
"""Water's attenuation per mm."""

AIR_HU = -1000.0


def hu_to_mu(hu: Tensor, mu_water: float = MU_WATER) -> Tensor:
    """Convert HU to attenuation per mm. ``mu_water`` is water's attenuation per mm."""
    return mu_water * (1 + hu / 1000)


def mu_to_hu(mu: Tensor, mu_water: float = MU_WATER) -> Tensor:
    """Convert attenuation per mm to HU. ``mu_water`` is water's attenuation per mm."""
    return (mu / mu_water - 1) * 1000
