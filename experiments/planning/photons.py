"""Each dataset's photon count: as it is given, or fitted so that FBP has a known score."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import scipy
import torch

from frequencyct import keys
from frequencyct.errors import InputError, require
from frequencyct.experiments import console
from frequencyct.experiments.datasets import published
from frequencyct.experiments.datasets.dataset import SelectedDataset
from frequencyct.experiments.store.picks import Pick
from frequencyct.experiments.store.plan import FITTED
from frequencyct.experiments.store.store import Store
from frequencyct.metrics import PROTOCOLS, Scores, score
from frequencyct.scan import Scan
from frequencyct.simulate import Simulation, slice_key
from frequencyct.sources import core_key, package_key

COUNT = 24
"""The slices of a fit."""

_RANGE = (1e3, 1e10)

Chosen = list[tuple[Pick, int]]


def sample(dataset: SelectedDataset, real: bool, count: int) -> Chosen:
    """Slices of the training and tuning patients in turn, from the feet to the head."""
    picks = {pick.series.patient: pick for pick in reversed(dataset.outside_test(real))}
    order = [picks[patient] for patient in sorted(picks)]
    chosen = {}
    for k in range(count if order else 0):
        pick = order[k % len(order)]
        index = pick.indices[(2 * k + 1) * len(pick.indices) // (2 * count)]
        chosen[pick.series, index] = pick, index
    return list(chosen.values())


def describe(chosen: Chosen) -> str:
    """Words such as "24 slices of 8 patients"."""
    patients = console.counted(len({pick.series.patient for pick, _ in chosen}), "patient")
    return f"{console.counted(len(chosen), 'slice')} of {patients}"


class FbpScorer:
    """Projects some slices once, and gives the mean scores of their FBP at any photon count."""

    def __init__(self, chosen: Chosen, simulation: Simulation) -> None:
        self.chosen, self.simulation = chosen, simulation
        self.slices = [(pick.series.read([k])[0], pick.series.pixel_mm) for pick, k in chosen]
        self._clean = [simulation.clean_sinogram(hu, pixel_mm) for hu, pixel_mm in self.slices]

    def scores(self, photons: float, doses: Sequence[float], protocol: str) -> Scores:
        """The mean scores of FBP. ``photons`` is at full dose, and each slice has its own dose."""
        simulation, scores = replace(self.simulation, photons=photons), []
        for (hu, pixel_mm), clean, dose in zip(self.slices, self._clean, doses, strict=True):
            geometry = simulation.geometry((hu.shape[0], hu.shape[1]), pixel_mm)
            noisy = simulation.noisy_scan(clean, geometry, dose, slice_key(hu, pixel_mm))
            noiseless = Scan(torch.from_numpy(clean), geometry, "simulated")
            fbp = partial(getattr, noiseless, "image")
            reference = PROTOCOLS[protocol].reference_among(hu.copy, fbp)
            scores.append(score(noisy.image, reference, protocol))
        return Scores(*np.mean(scores, 0).tolist())

    def real_scores(self) -> Scores:
        """The mean scores of the real low-dose images, with the clip and peak of ``clean-fbp``."""
        lows = [
            pick.twin.series.read([pick.twin.indices[k]])[0] for pick, k in self.chosen if pick.twin
        ]
        found = [score(low, hu) for low, (hu, _) in zip(lows, self.slices, strict=True)]
        return Scores(*np.mean(found, 0).tolist())

    def fit(self, psnr: float, doses: Sequence[float], protocol: str) -> float:
        """The photon count at full dose, to three digits, at which FBP has that mean PSNR."""

        @cache
        def excess(log_photons: float) -> float:
            return self.scores(math.exp(log_photons), doses, protocol).psnr - psnr

        low, high = map(math.log, _RANGE)
        require(
            excess(low) < 0 < excess(high),
            f"no photon count gives FBP {psnr:.2f} dB on these slices: from {_RANGE[0]:g} to "
            f"{_RANGE[1]:g} photons it scores {psnr + excess(low):.2f} to "
            f"{psnr + excess(high):.2f}",
        )
        return float(f"{math.exp(scipy.optimize.brentq(excess, low, high, xtol=0.004)):.3g}")


class Photons(NamedTuple):
    """The photons for each ray at full dose. ``basis`` says where the count comes from."""

    value: float
    basis: str = ""


class Calibrations:
    """The photon counts of a sweep. A fitted count is kept in the store.

    Attributes:
        pending: The datasets whose count has been asked for, and is not fitted yet.
    """

    def __init__(self, store: Store) -> None:
        self._store, self._new = store, dict[str, Photons]()
        self.pending: set[str] = set()

    def of(self, dataset: SelectedDataset, given: dict[str, Any], fit: bool) -> Photons:
        """The dataset's photon count. ``given`` has the simulation's options.

        Without ``fit``, the default count stands in for one that still has to be fitted.
        """
        photons = dataset.chosen.get("photons") or given.get("photons")
        if photons and photons != "auto":
            return Photons(photons)
        photons = photons or dataset.selection.photons
        simulation = replace(Simulation(**given), photons=Simulation.photons)
        if not photons:
            return Photons(Simulation.photons)
        if photons != "auto":
            usual = simulation == Simulation() and dataset.as_preferred
            return Photons(photons, FITTED if usual else "a fit for another scanner or series")
        require(
            dataset.named,
            f"{dataset.name} has no published score to fit photons to. Use `frequencyct "
            "calibrate`.",
        )
        targets = published_fbp(dataset)
        chosen = sample(dataset, targets.empty, COUNT)
        pixels = [(pick.series.read([k]), pick.series.pixel_mm) for pick, k in chosen]
        lows = [p.twin.series.read([p.twin.indices[k]]) for p, k in chosen if p.twin]
        code = [package_key(name) for name in (__name__, "frequencyct.simulate")]
        key = keys.digest(
            dataset.name, pixels, lows, targets.to_dict(), simulation, core_key(), code
        )
        if known := self._new.get(key) or self._store.read_calibration(key):
            return Photons(*known)
        if not fit:
            self.pending.add(dataset.name)
            return Photons(Simulation.photons)
        try:
            self._new[key] = _fitted(dataset, chosen, simulation, targets)
        except InputError as error:
            mend = f"Give datasets.{dataset.name}.photons."
            warnings.warn(f"{dataset.name}'s photons are not fitted: {error}. {mend}", stacklevel=2)
            self._new[key] = Photons(Simulation.photons, f"not fitted, since {error}")
        return self._new[key]

    def save(self) -> None:
        """Write the newly fitted counts to the store."""
        for key, photons in self._new.items():
            self._store.write_calibration(key, list(photons))


def published_fbp(dataset: SelectedDataset) -> Any:
    """The dataset's published FBP scores at simulated doses.

    The lowest dose comes first, since there the score depends most on noise and least on blur.
    """
    is_published = dataset.named and dataset.named.name == dataset.named.published
    rows = published.of(dataset.name if is_published else None, method="fbp")
    return rows[rows.dose != "real"].astype({"dose": float}).sort_values("dose")


def _fitted(
    dataset: SelectedDataset, chosen: Chosen, simulation: Simulation, targets: Any
) -> Photons:
    require(chosen, "it has no patient outside the test set")
    console.err.print(f"{dataset.name}: fitting the photon count on {describe(chosen)}.")
    scorer, where = FbpScorer(chosen, simulation), f"on {describe(chosen)} outside the test set"
    if targets.empty:
        assert dataset.named
        doses = [dataset.named.real_dose(pick.series.patient) for pick, _ in chosen]
        count = scorer.fit(scorer.real_scores().psnr, doses, "clean-fbp")
        return Photons(count, f"fitted to the noise of real pairs {where}")
    count = scorer.fit(targets.psnr.iloc[0], [targets.dose.iloc[0]] * len(chosen), "paper")
    return Photons(count, f"{FITTED} {where}")
