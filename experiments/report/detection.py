"""Task-based measures of one row in one column, from its images of the marked slices."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from frequencyct.experiments.report.results import Results
from frequencyct.experiments.store.acquisitions.lesions import marks_of
from frequencyct.experiments.store.plan import Slice
from frequencyct.experiments.store.store import Array
from frequencyct.metrics import observers, spectra
from frequencyct.metrics.observers import ValueWithInterval
from frequencyct.metrics.spectra import Curve
from frequencyct.simulate import lesions
from frequencyct.simulate.lesions import Mark

OBSERVERS = ("cho", "npw")


class Rods(NamedTuple):
    """The task transfer function of the rods of one contrast, and the bias of their cores in HU."""

    transfer: Curve
    bias: float


class _Sites(NamedTuple):
    """One slice's sites. ``outputs`` is (sites, draws, templates), and ``power`` is the NPS."""

    present: Array
    outputs: Array
    lost: Array
    shifts: Array
    power: Array | None
    pixel_mm: tuple[float, float]


@dataclass(frozen=True)
class TaskMeasures:
    """The task-based measures of one method. A measure that cannot be taken is NaN or absent.

    Attributes:
        lesions, draws: The number of lesions, and of noise draws of each slice.
        noise: The standard deviation between draws at the empty sites, in HU.
        noise_frequency: The mean frequency of the radial NPS there, in 1/mm.
        power: The first slice's 2-D NPS, and its pixel size.
        bias: The empty sites' mean error in HU.
        kept: The share of a lesion's contrast that is left.
        detection: Each observer's d' and AUC.
    """

    lesions: int
    draws: int
    noise: float
    noise_frequency: float
    power: tuple[Array, tuple[float, float]] | None
    bias: float
    kept: ValueWithInterval | None
    detection: dict[str, tuple[ValueWithInterval, ValueWithInterval]]
    rods: dict[float, Rods]


def measure(results: Results, cells: pd.DataFrame) -> TaskMeasures:
    """Measure one method from its ``cells``, which hold every noise draw of every slice."""
    by_slice, rods = list[_Sites](), dict[float, Rods]()
    for index, draws in cells.groupby("slice_index"):
        where = results.plan.slices[index]
        images = np.stack([results.image(row) for row in draws.itertuples()])
        truth = results.store.read_array("references", where.key)
        marks = marks_of(where)
        rods |= _rods(where, [mark for mark in marks if mark.kind == "rod"], images.mean(0), truth)
        if len(sites := [mark for mark in marks if mark.kind == "site"]) > 1:
            by_slice.append(_sites(where, sites, images, truth))
    powers = [(found.power, found.pixel_mm) for found in by_slice if found.power is not None]
    variances = [power.mean() / np.prod(pixel_mm) for power, pixel_mm in powers]
    frequencies = [spectra.radial(power, pixel_mm).mean_frequency for power, pixel_mm in powers]
    variance, frequency = (float(np.mean(values or np.nan)) for values in (variances, frequencies))
    parts = (
        zip(*(found[:4] for found in by_slice), strict=True) if by_slice else [[np.empty(0)]] * 4
    )
    present, outputs, lost, shifts = map(np.concatenate, parts)
    present, kept, detection = present.astype(bool), None, {}
    if min(present.sum(), (~present).sum()) >= observers.FEWEST:
        gap = scipy.stats.ttest_ind(lost[present], lost[~present], equal_var=False)
        kept = ValueWithInterval(
            1 + lost[present].mean() - lost[~present].mean(), *np.add(1, gap.confidence_interval())
        )
        a, b = outputs[present], outputs[~present]
        ratings = observers.hotelling(a[..., 1:], b[..., 1:]), (a[..., 0], b[..., 0])
        detection = {
            name: observers.detectability(*pair)
            for name, pair in zip(OBSERVERS, ratings, strict=True)
        }
    bias = float(shifts[~present].mean()) if (~present).any() else np.nan
    first = powers[0] if powers else None
    return TaskMeasures(
        int(present.sum()),
        cells.seed.nunique(),
        variance**0.5,
        frequency,
        first,
        bias,
        kept,
        detection,
        rods,
    )


def _sites(where: Slice, sites: list[Mark], images: Array, truth: Array) -> _Sites:
    pixel_mm, diameter = where.pixel_mm, sites[0].diameter_mm
    seen = np.stack([lesions.around(images, site, pixel_mm) for site in sites]).astype(np.float64)
    errors = seen.mean(1) - [lesions.around(truth, site, pixel_mm) for site in sites]
    disc = lesions.disc(pixel_mm, diameter)
    templates = observers.templates(disc, pixel_mm, diameter)
    contrasts = np.array([site.contrast_hu for site in sites])
    present, draws = contrasts != 0, len(images)
    lesion = disc * contrasts[present][0]
    # The multiple of a lesion that best fits each site's error, beside a constant.
    lost = np.tensordot(errors, templates[0]) / np.tensordot(lesion, templates[0])
    power = None
    if draws > 1:
        noise = (seen - seen.mean(1, keepdims=True))[~present] * np.sqrt(draws / (draws - 1))
        power = spectra.noise_power(noise.reshape(-1, *disc.shape), pixel_mm)
    outputs = np.einsum("sdyx,tyx->sdt", seen * np.sign(lesion.sum()), templates)
    return _Sites(present, outputs, lost, errors.mean((1, 2)), power, pixel_mm)


def _rods(where: Slice, rods: list[Mark], mean: Array, truth: Array) -> dict[float, Rods]:
    by_contrast = defaultdict(list)
    for rod in rods:
        by_contrast[rod.contrast_hu].append(rod)
    found = {}
    for contrast, alike in by_contrast.items():
        centres, diameter = np.array([(rod.row, rod.column) for rod in alike]), alike[0].diameter_mm
        cores = [rod._replace(diameter_mm=0.7 * diameter, contrast_hu=1) for rod in alike]
        bias = np.average(mean - truth, weights=lesions.drawn(cores, mean.shape, where.pixel_mm))
        found[contrast] = Rods(
            spectra.transfer(mean, where.pixel_mm, centres, diameter / 2), float(bias)
        )
    return found
