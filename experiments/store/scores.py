"""The scores in a cell's record. Each lies under its metric's key, so none can be stale."""

from collections.abc import Mapping

import numpy as np

from frequencyct import calls
from frequencyct.experiments.store.store import Array
from frequencyct.metrics import PROTOCOLS, Metric

BLANK = "blank"
"""Beside the scores: whether the reference shows next to nothing in the protocol's window."""

_LEAST_SHARE = 1e-3  # Of the pixels.


def scores_of(
    metrics: Mapping[str, Metric], image: Array, reference: Array, protocol: str
) -> dict[str, float]:
    """Each metric's score under its key in ``metrics``, and `BLANK`."""
    rules = PROTOCOLS[protocol]
    scores = {
        key: calls.compute(metric, image, reference, rules) for key, metric in metrics.items()
    }
    return scores | {BLANK: bool(np.mean(reference > rules.low) < _LEAST_SHARE)}
