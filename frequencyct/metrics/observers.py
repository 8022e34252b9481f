"""Model observers for a known disc at a known place (Barrett and Myers, 2004, chapters 13, 14)."""

from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

Array = NDArray[np.floating]

FEWEST = 10
"""The fewest sites with a lesion that an observer needs. It needs as many without one."""

_CHANNELS = 5
_WIDTH = 1.1  # The width of the channels' Gaussian, in lesion diameters.
_FOLDS = 5
_RESAMPLES = 999


class ValueWithInterval(NamedTuple):
    """A figure, with the ends of its 95% confidence interval."""

    value: float
    low: float
    high: float


def templates(disc: Array, pixel_mm: tuple[float, float], diameter_mm: float) -> Array:
    """The observers' templates (6, rows, columns): the disc, then five Laguerre-Gauss channels.

    ``disc`` is the lesion's share of each pixel. Each template has a mean of 0, and is multiplied
    by a pixel's area in mm squared.
    """
    y, x = np.moveaxis(
        (np.indices(disc.shape).T - (np.array(disc.shape) - 1) / 2) * pixel_mm, -1, 0
    )
    radial = 2 * np.pi * (x**2 + y**2).T / (_WIDTH * diameter_mm) ** 2
    stacked = np.stack(
        [
            disc,
            *(
                np.exp(-radial / 2) * scipy.special.eval_laguerre(k, radial)
                for k in range(_CHANNELS)
            ),
        ]
    )
    return np.asarray((stacked - stacked.mean((1, 2), keepdims=True)) * np.prod(pixel_mm))


def hotelling(present: Array, absent: Array) -> tuple[Array, Array]:
    """The channelised Hotelling observer's ratings (sites, draws), with and without the lesion.

    ``present`` and ``absent`` are channel outputs (sites, noise draws, channels).
    Each site is rated by a template that was learnt on other sites.
    """
    ratings = np.empty(present.shape[:2]), np.empty(absent.shape[:2])
    for fold in range(_FOLDS):
        held = [np.arange(len(outputs)) % _FOLDS == fold for outputs in (present, absent)]
        a, b = (
            present[~held[0]].reshape(-1, present.shape[2]),
            absent[~held[1]].reshape(-1, absent.shape[2]),
        )
        gap, covariance = a.mean(0) - b.mean(0), (np.cov(a.T) + np.cov(b.T)) / 2
        template = np.linalg.lstsq(np.atleast_2d(covariance), gap)[0]
        # Folds are pooled, so each is put on the scale of its own training data.
        template /= np.sqrt(abs(template @ gap)) or 1
        for rating, outputs, sites in zip(ratings, (present, absent), held, strict=True):
            rating[sites] = (outputs[sites] - (a.mean(0) + b.mean(0)) / 2) @ template
    return ratings


def detectability(present: Array, absent: Array) -> tuple[ValueWithInterval, ValueWithInterval]:
    """The detectability index d' and the area under the ROC curve, from ratings (sites, draws).

    Intervals resample whole sites, since a site's draws share its anatomy.
    """

    def index_and_area(with_lesion: NDArray[np.intp], without: NDArray[np.intp]) -> Array:
        a, b = present[with_lesion].ravel(), absent[without].ravel()
        spread = np.sqrt((a.var(ddof=1) + b.var(ddof=1)) / 2) + 1e-30
        ranks = scipy.stats.rankdata(np.concatenate([a, b]))[: len(a)]
        return np.array(
            [(a.mean() - b.mean()) / spread, (ranks.mean() - (len(a) + 1) / 2) / len(b)]
        )

    sites = np.arange(len(present)), np.arange(len(absent))
    interval = scipy.stats.bootstrap(
        sites, index_and_area, n_resamples=_RESAMPLES, vectorized=False, method="percentile", rng=0
    ).confidence_interval
    index, area = map(
        ValueWithInterval,
        index_and_area(*sites).tolist(),
        interval.low.tolist(),
        interval.high.tolist(),
    )
    return index, area


def equivalent_dose(index: float, doses: Array, indices: Array) -> float:
    """The dose at which d' reaches ``index``, on the curve of ``indices`` against ``doses``.

    It is interpolated on logarithmic axes. It is 0 below the curve's range, and infinite above it.
    """
    order = np.argsort(doses)
    rising = np.log(np.maximum.accumulate(np.maximum(indices[order], 1e-6)))
    at = np.interp(np.log(max(index, 1e-9)), rising, np.log(doses[order]), -np.inf, np.inf)
    return float(np.exp(at))
