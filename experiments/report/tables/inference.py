"""Intervals and tests. Each takes one value a patient, since a patient's slices are alike."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray

FEWEST = 5
"""Patients, below which nothing is tested."""
LEVEL = 0.05


class Paired(NamedTuple):
    """A mean difference from the reference, its 95% interval, and the t-test's two-sided p."""

    difference: float
    low: float
    high: float
    p: float
    p_holm: float


def interval(values: pd.Series) -> tuple[float, float]:
    """Student's 95% interval of the mean."""
    with warnings.catch_warnings(action="ignore"):  # Equal or infinite values have no spread.
        low, high = scipy.stats.ttest_1samp(values, 0).confidence_interval(1 - LEVEL)
    return float(low), float(high)


def holm(p: NDArray[np.float64]) -> NDArray[np.float64]:
    """SciPy has none, and statsmodels' runs the garbage collector, at 0.2 s a call."""
    order = np.argsort(p)
    steps = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(steps, 1)[np.argsort(order)]


def paired(scores: pd.DataFrame, reference: int) -> dict[int, Paired]:
    """Each other column against that one, as one family under Holm's correction."""
    others = scores.drop(columns=reference)
    if len(scores) < FEWEST or others.empty:
        return {}
    with warnings.catch_warnings(action="ignore"):
        test = scipy.stats.ttest_rel(others, scores[[reference]])
        low, high = test.confidence_interval(1 - LEVEL)
    gaps = others.sub(scores[reference], axis=0)
    p = np.nan_to_num(test.pvalue, nan=1)  # With no difference at all, there is no evidence of one.
    found = zip(gaps.mean(), low, high, p, holm(p), strict=True)
    return {key: Paired(*map(float, one)) for key, one in zip(others, found, strict=True)}
