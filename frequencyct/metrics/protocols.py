"""The scoring protocols: which window, which peak and which reference."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from frequencyct import arguments
from frequencyct.errors import require


@dataclass(frozen=True)
class Protocol:
    """How images are scored: clipped to [low, high] HU, with ``peak`` HU for PSNR and SSIM."""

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

    def reference_among(
        self, original: Callable[[], ArrayLike], clean_fbp: Callable[[], ArrayLike]
    ) -> NDArray[np.float32]:
        """This protocol's reference for a simulated scan. Only the one that it takes is made."""
        return np.asarray({"original": original, "clean-fbp": clean_fbp}[self.reference]())

    def clipped(self, image: Any) -> NDArray[np.float64]:
        """An array or tensor in HU as metrics get it: in float64, and clipped to the window."""
        array = arguments.real_array("the image", image)
        require(np.isfinite(array).all(), "cannot score an image that holds NaN or infinite values")
        return np.clip(array.astype(np.float64), self.low, self.high)


PROTOCOLS = {
    "paper": Protocol(-1000, 1000, 2000),
    "paper-unclipped": Protocol(-1024, 3072, 2000),
    "full-range": Protocol(-1024, 3072, 4096),
    "soft-tissue": Protocol(-160, 240, 400),
    "clean-fbp": Protocol(-1000, 1000, 2000, "clean-fbp"),
    "clean-fbp-unclipped": Protocol(-2048, 3072, 2000, "clean-fbp"),
}
