"""Measures of image quality."""

from frequencyct.metrics.reference import PROTOCOLS, Protocol, Scores, score

__all__ = ["PROTOCOLS", "Protocol", "Scores", "score"]
