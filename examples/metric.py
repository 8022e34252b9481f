"""A metric: frequencyct report DIR --plugin metric.py metrics=psnr,p99 metrics.p99.percent=95"""

from dataclasses import dataclass

import numpy as np

from frequencyct import Metric


@dataclass(frozen=True)
class LargeErrors(Metric):
    """The absolute error that only the worst pixels exceed."""

    name = "p99"
    unit = "HU"
    higher_is_better = False
    log_scale = True
    percent: float = 99

    def compute(self, image, reference):
        return np.percentile(np.abs(image - reference), self.percent)
