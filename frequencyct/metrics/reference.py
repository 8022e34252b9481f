"""PSNR, SSIM and RMSE against a reference, under a named protocol."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from frequencyct.errors import require

MIN_SIDE = 11  # SSIM's window.


@dataclass(frozen=True)
class Protocol:
    """Both images are clipped to [low, high] HU. ``peak`` is PSNR's peak and SSIM's range."""

    low: float
    high: float
    peak: float
    reference: Literal["original", "clean-fbp"] = "original"

    def __str__(self) -> str:
        reference = {"original": "the original slice", "clean-fbp": "the noiseless sinogram's FBP"}
        return (
            f"clipped to [{self.low:g}, {self.high:g}] HU, peak {self.peak:g} HU, "
            f"against {reference[self.reference]}"
        )


PROTOCOLS = {
    "paper": Protocol(-1000, 1000, 2000),
    "paper-unclipped": Protocol(-1024, 3072, 2000),
    "full-range": Protocol(-1024, 3072, 4096),
    "soft-tissue": Protocol(-160, 240, 400),
    "clean-fbp": Protocol(-1000, 1000, 2000, "clean-fbp"),
    "clean-fbp-unclipped": Protocol(-2048, 3072, 2000, "clean-fbp"),
}


class Scores(NamedTuple):
    """PSNR in dB, SSIM from 0 to 1, and RMSE in HU."""

    psnr: float
    ssim: float
    rmse: float


def score(image: ArrayLike, reference: ArrayLike, protocol: str = "paper") -> Scores:
    """Score one slice against its reference. Both are in HU, as arrays or tensors."""
    from skimage.metrics import structural_similarity

    require(
        protocol in PROTOCOLS, f"unknown protocol {protocol!r}; choose from {', '.join(PROTOCOLS)}"
    )
    rules = PROTOCOLS[protocol]
    a, b = _windowed(image, rules), _windowed(reference, rules)
    require(
        a.shape == b.shape and a.ndim == 2 and min(a.shape) >= MIN_SIDE,
        f"scores need two 2-D slices of one shape, with sides of {MIN_SIDE} pixels or more; "
        f"got {a.shape} and {b.shape}",
    )
    rmse = math.sqrt(np.mean((a - b) ** 2))
    ssim = structural_similarity(
        a, b, data_range=rules.peak, gaussian_weights=True, sigma=1.5, use_sample_covariance=False
    )
    return Scores(20 * math.log10(rules.peak / rmse) if rmse else math.inf, float(ssim), rmse)


def _windowed(image: Any, rules: Protocol) -> NDArray[np.float64]:
    array = np.asarray(image.detach().cpu() if hasattr(image, "detach") else image)
    require(np.isfinite(array).all(), "cannot score an image that holds NaN or infinite values")
    return np.clip(array.astype(np.float64), rules.low, rules.high) - rules.low
