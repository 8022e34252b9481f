"""The checks that any noise model should pass."""

from collections.abc import Iterator

import numpy as np

from frequencyct import calls
from frequencyct.noise_model import NoiseModel
from frequencyct.testing.scans import CASES, clean_sinogram
from frequencyct.testing.verdicts import Finding, Verdict, in_case, verdict
from frequencyct.tomography import Geometry

_MAX_BIAS = 0.05  # Of the mean line integral.


def findings(model: NoiseModel) -> list[Finding]:
    """The outcome of each check on each scanner."""
    return [f for case, geometry in CASES.items() for f in in_case(case, _checks(model, geometry))]


def _checks(model: NoiseModel, geometry: Geometry) -> Iterator[Verdict]:
    clean = clean_sinogram(geometry).numpy()
    low, again, other, full = (
        calls.sample(model, clean, geometry, dose, key) - clean
        for dose, key in ((0.1, "0"), (0.1, "0"), (0.1, "1"), (1.0, "0"))
    )
    yield from (verdict(check, None) for check in ("shape", "finite"))
    yield verdict("repeatable", (low != again).any() and "the same seed gave other noise: use rng")
    yield verdict("seeded", (low == other).all() and "two seeds gave the same noise: use rng")
    bias = float(full.mean() / clean.mean())
    yield verdict("units", abs(bias) > _MAX_BIAS and f"the line integrals moved by {bias:+.0%}")
    quieter = np.std(full) < np.std(low)
    yield verdict("dose", not quieter and "the full dose is no less noisy than 10%", "notice")
