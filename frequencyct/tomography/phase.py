"""Propagation-based phase contrast of one material, in a parallel beam.

With p = mu t the line integral, and L^2 = z delta / mu, the transport of intensity gives the
intensity (1 - L^2 laplacian) exp(-p) at the distance z. Paganin et al., J. Microsc. 206, 2002.
"""

import math
from dataclasses import dataclass

import torch
from torch.nn.functional import pad

from frequencyct import arguments
from frequencyct.errors import require
from frequencyct.tomography.filters import blended

_HC = 1.23984198e-6  # In keV mm.
_REACH = 3  # In lengths L. Retrieval gives rows beyond that 5% of its weight.
_FEWEST_ROWS = 14
_AT_ONCE = 2**19  # Samples of projections.
_DARKEST = 1e-6


@dataclass(frozen=True)
class Optics:
    """The beam and the material. The defaults are those of the Neighbor2Inverse paper's lung.

    Attributes:
        energy_kev: The photons' energy.
        distance_mm: From the sample to the detector.
        delta_beta: The refractive index's decrement over its imaginary part.
    """

    energy_kev: float = 70.0
    distance_mm: float = 5000.0
    delta_beta: float = 800.0

    def __post_init__(self) -> None:
        arguments.require_numbers(**vars(self))
        for name, value in vars(self).items():
            require(0 < value < math.inf, f"{name} must be above 0, got {value}")

    @property
    def wavelength_mm(self) -> float:
        """lambda = h c / energy."""
        return _HC / self.energy_kev

    @property
    def length_mm(self) -> float:
        """The length over which retrieval smooths: L = sqrt(z lambda delta / (4 pi beta))."""
        return math.sqrt(self.distance_mm * self.delta_beta * self.wavelength_mm / (4 * math.pi))

    def attenuation(self, beta: float) -> float:
        """The attenuation per mm, mu = 4 pi beta / lambda. A line integral over it is in mm."""
        return 4 * math.pi * beta / self.wavelength_mm

    def reach(self, row_mm: float) -> int:
        """How many rows on each side a row's retrieval needs, if they are ``row_mm`` apart."""
        return max(math.ceil(_REACH * self.length_mm / row_mm), _FEWEST_ROWS // 2)


def propagate(
    line_integrals: torch.Tensor, optics: Optics, pixel_mm: tuple[float, float]
) -> torch.Tensor:
    """Intensities, with 1 in air, from line integrals (..., rows, columns). Differentiable.

    The sample is taken to go on unchanged past the edges, so a single row has no vertical fringes.
    """
    contact = torch.exp(-line_integrals)
    # Differences of values near 1 would lose the digits that the fringes are made of.
    deficit = torch.expm1(-line_integrals)
    padded = pad(deficit.reshape(-1, *deficit.shape[-2:]), (1, 1, 1, 1), "replicate")
    down, across = padded[:, :, 1:-1].diff(n=2, dim=1), padded[:, 1:-1].diff(n=2, dim=2)
    laplacian = down / pixel_mm[0] ** 2 + across / pixel_mm[1] ** 2
    return contact - optics.length_mm**2 * laplacian.view_as(contact)


def retrieve(
    intensities: torch.Tensor, optics: Optics, pixel_mm: tuple[float, float]
) -> torch.Tensor:
    """Line integrals from intensities (..., rows, columns), by Paganin's filter. Differentiable.

    p = -ln F^-1[F[I] / (1 + (2 pi L f)^2)], with f in cycles per mm. Each projection is first
    padded by half its size on each side.
    """
    rows, columns = intensities.shape[-2:]
    top, left, device = rows // 2, columns // 2, intensities.device
    v = torch.fft.fftfreq(rows + 2 * top, pixel_mm[0], device=device)[:, None]
    u = torch.fft.rfftfreq(columns + 2 * left, pixel_mm[1], device=device)
    response = 1 / (1 + (2 * math.pi * optics.length_mm) ** 2 * (u**2 + v**2))

    def filtered(batch: torch.Tensor) -> torch.Tensor:
        # An axis at a time, so that the rows which only pad are never transformed along.
        spectrum = torch.fft.rfft(blended(batch - 1, left, -1))
        spectrum = torch.fft.ifft(
            torch.fft.fft(blended(spectrum, top, -2), dim=-2) * response, dim=-2
        )
        smooth: torch.Tensor = torch.fft.irfft(spectrum[:, top : top + rows], columns + 2 * left)
        return -smooth[..., left : left + columns].clamp(min=_DARKEST - 1).log1p()

    parts = torch.split(
        intensities.reshape(-1, rows, columns), max(_AT_ONCE // (rows * columns), 1)
    )
    return torch.cat([filtered(batch) for batch in parts]).view(intensities.shape)
