"""Measures of image quality."""

from frequencyct.metrics.metric import Metric
from frequencyct.metrics.protocols import PROTOCOLS, Protocol
from frequencyct.metrics.reference import Scores, score

__all__ = ["PROTOCOLS", "Metric", "Protocol", "Scores", "score"]
