"""Intervals and tests. Each takes one value a patient, since a patient's slices are alike."""

import math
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
    """A mean difference from the reference, its 95% interval, and the t-test's two-sided p.

    On a log scale the test is of the ratio: the geometric mean, with its own interval.
    """

    difference: float
    low: float
    high: float
    p: float
    p_holm: float
    ratio: float = math.nan
    ratio_low: float = math.nan
    ratio_high: float = math.nan


def interval(values: pd.Series) -> tuple[float, float]:
    """Student's 95% interval of the mean."""
    with warnings.catch_warnings(action="ignore"):  # Equal or infinite values have no spread.
        low, high = scipy.stats.ttest_1samp(values, 0).confidence_interval(1 - LEVEL)
    return float(low), float(high)


def holm(p: NDArray[np.float64]) -> NDArray[np.float64]:
    """The p-values with Holm's correction.

    SciPy has no such function, and that of statsmodels runs the garbage collector on every call.
    """
    order = np.argsort(p)
    steps = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(steps, 1)[np.argsort(order)]


def paired(scores: pd.DataFrame, reference: int, log_scale: bool = False) -> dict[int, Paired]:
    """Paired t-tests of each column against ``reference``, with Holm's correction over all."""
    if len(scores) < FEWEST or scores.shape[1] < 2:
        return {}
    tests = _differences(scores, reference)
    ratios = _differences(np.log(scores), reference) if log_scale else None
    p = (tests if ratios is None else ratios).pop("p").to_numpy()
    tests = tests[["mean", "low", "high"]].assign(p=p, p_holm=holm(p))
    tests = tests if ratios is None else pd.concat([tests, np.exp(ratios)], axis=1)
    return {column: Paired(*map(float, test)) for column, test in tests.iterrows()}


def _differences(scores: pd.DataFrame, reference: int) -> pd.DataFrame:
    gaps = scores.drop(columns=reference).sub(scores[reference], axis=0)
    with warnings.catch_warnings(action="ignore"):
        test = scipy.stats.ttest_1samp(gaps, 0)
        low, high = test.confidence_interval(1 - LEVEL)
    p = np.nan_to_num(test.pvalue, nan=1)  # With no difference at all, there is no evidence of one.
    return pd.DataFrame({"mean": gaps.mean(), "low": low, "high": high, "p": p})
