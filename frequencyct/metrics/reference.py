"""PSNR, SSIM and RMSE: the built-in metrics, which compare an image with its reference."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from frequencyct import options
from frequencyct.errors import require
from frequencyct.metrics.metric import Image, Metric
from frequencyct.metrics.protocols import PROTOCOLS, Protocol

MIN_SIDE = 11
"""The smallest side of an image, in pixels, that holds SSIM's window."""


@dataclass(frozen=True)
class _WithPeak(Metric):
    """A metric that takes its dynamic range from the protocol."""

    protocol: Protocol = field(default=PROTOCOLS["paper"], metadata={"option": False})

    def for_protocol(self, protocol: Protocol) -> Self:
        return replace(self, protocol=protocol)


@dataclass(frozen=True)
class PSNR(_WithPeak):
    """The peak signal-to-noise ratio: 20 log10(peak / RMSE)."""

    name, unit, higher_is_better = "psnr", "dB", True

    def compute(self, image: Image, reference: Image) -> float:
        """The PSNR in dB of an image in HU. It is infinite if the image equals the reference."""
        rmse = RMSE().compute(image, reference)
        return 20 * math.log10(self.protocol.peak / rmse) if rmse else math.inf


@dataclass(frozen=True)
class SSIM(_WithPeak):
    """The structural similarity of Wang et al. (2004), with Gaussian weights of 1.5 pixels."""

    name, unit, higher_is_better = "ssim", "%", True

    def compute(self, image: Image, reference: Image) -> float:
        """The mean SSIM of an image in HU, which is 1 if the image equals the reference."""
        from skimage.metrics import structural_similarity

        similarity = structural_similarity(
            image - self.protocol.low,
            reference - self.protocol.low,
            data_range=self.protocol.peak,
            gaussian_weights=True,
            sigma=1.5,
            use_sample_covariance=False,
        )
        return float(similarity)


@dataclass(frozen=True)
class RMSE(Metric):
    """The root mean square error."""

    name, unit, higher_is_better, log_scale = "rmse", "HU", False, True

    def compute(self, image: Image, reference: Image) -> float:
        """The root mean square difference between the image and the reference, in HU."""
        return math.sqrt(np.mean((image - reference) ** 2))


STANDARD: tuple[Metric, ...] = PSNR(), SSIM(), RMSE()
"""The metrics of every sweep, in the order of `Scores`."""


class Scores(NamedTuple):
    """PSNR in dB, SSIM from 0 to 1, and RMSE in HU."""

    psnr: float
    ssim: float
    rmse: float


def score(image: ArrayLike, reference: ArrayLike, protocol: str = "paper") -> Scores:
    """Score one slice against its reference. Both are in HU, as arrays or tensors."""
    options.require_known("protocol", protocol, PROTOCOLS)
    rules = PROTOCOLS[protocol]
    result, truth = rules.clipped(image), rules.clipped(reference)
    require(
        result.shape == truth.shape and result.ndim == 2 and min(result.shape) >= MIN_SIDE,
        f"scores need two 2-D slices of one shape, with sides of {MIN_SIDE} pixels or more; "
        f"got {result.shape} and {truth.shape}",
    )
    return Scores(*(metric.for_protocol(rules).compute(result, truth) for metric in STANDARD))
