"""The checks that any metric should pass."""

import math
from collections.abc import Iterator

import numpy as np

from frequencyct import calls
from frequencyct.metrics import PROTOCOLS, Metric
from frequencyct.testing.scans import phantom
from frequencyct.testing.verdicts import Finding, Verdict, in_case, verdict
from frequencyct.tomography import Geometry

_SHAPES = {"square": (256, 256), "odd sizes": (201, 243)}


def findings(metric: Metric) -> list[Finding]:
    """The outcome of each check, on a square and on an oblong image."""
    return [f for case, shape in _SHAPES.items() for f in in_case(case, _checks(metric, shape))]


def _checks(metric: Metric, shape: tuple[int, int]) -> Iterator[Verdict]:
    truth = phantom(Geometry.covering(shape, 1.0))
    noise = np.random.RandomState(0).standard_normal(shape)
    slight, heavy, again = (
        calls.compute(metric, truth + deviation * noise, truth, PROTOCOLS["paper"])
        for deviation in (10, 100, 10)
    )
    yield verdict("number", None)
    finite = math.isfinite(slight) and math.isfinite(heavy)
    yield verdict("finite", not finite and f"it gave {slight:g} and {heavy:g}")
    if not finite:
        return
    yield verdict("repeatable", slight != again and f"one image gave {slight:g} and {again:g}")
    gain = (slight - heavy) * (1 if metric.higher_is_better else -1)
    problem = (
        f"it gave {slight:g} at 10 HU of noise and {heavy:g} at 100 HU, but higher_is_better is "
        f"{metric.higher_is_better}"
    )
    yield verdict("direction", gain <= 0 and problem, "failed" if gain else "notice")
    if metric.log_scale:
        yield verdict("positive", min(slight, heavy) <= 0 and "log_scale needs scores above 0")
