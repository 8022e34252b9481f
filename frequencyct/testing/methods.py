"""The checks that any method should pass."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy import ndimage

from frequencyct import calls
from frequencyct.denoiser import Denoiser
from frequencyct.metrics.scale import UNCHANGED
from frequencyct.scan import Scan
from frequencyct.testing.scans import CASES, clean_sinogram, make_scan, phantom
from frequencyct.testing.verdicts import Finding, Verdict, in_case, verdict
from frequencyct.tomography import Geometry

MAX_DRIFT_HU = 5.0


def findings(method: Denoiser) -> list[Finding]:
    """The outcome of each check in each case. A method may decline some cases, but not all."""
    cases = {case: (geometry, False) for case, geometry in CASES.items()}
    if method.fit_scope != "scan":
        cases["stored fit"] = CASES["odd sizes"], True
    found = [f for case, how in cases.items() for f in in_case(case, _checks(method, *how))]
    if all(finding.status == "skipped" for finding in found):
        found.append(Finding("every case", "runs", "failed", "declined, so nothing was checked"))
    return found


def _run(method: Denoiser, geometry: Geometry, on_a_set: bool) -> tuple[Scan, calls.Array]:
    """Call the method as a sweep does. Returns the scan that it was given, and its image."""
    scan, fitted = make_scan(geometry, stack="stack" in method.needs), None
    targets = method.trained_on == "clean-pairs" and method.fit_scope != "scan"
    if on_a_set or targets:
        stack = bool({"stack", "training-stack"} & set(method.needs))
        scans = [make_scan(geometry, seed, stack) for seed in (1, 2, 3)]
        for noisy in scans if targets else ():
            noisy.clean = Scan(clean_sinogram(geometry), geometry, "simulated")
        fitted = calls.unpickled(calls.pickled(calls.fit(method, scans, "0")), "cpu")
    return scan, calls.denoise(method, scan, "0", fitted)


def _checks(method: Denoiser, geometry: Geometry, on_a_set: bool) -> Iterator[Verdict]:
    scan, image = _run(method, geometry, on_a_set)
    yield from (verdict(check, None) for check in ("shape", "finite", "units"))
    pristine = make_scan(geometry)
    changed = [
        f"scan.{name}"
        for name in ("sinogram", "image")
        if not torch.equal(getattr(scan, name), getattr(pristine, name))
    ]
    yield verdict("input untouched", changed and f"it changed {' and '.join(changed)}: copy first")

    gap = np.abs(_run(method, geometry, on_a_set)[1] - image).max()
    yield verdict("repeatable", gap and f"the same seed gave images {gap:.3g} HU apart")
    noisy, truth = pristine.image.numpy(), phantom(geometry)
    water = ndimage.binary_erosion(np.abs(truth) < 1, iterations=2)
    drift = float((image - noisy)[water].mean())
    yield verdict("mean HU", abs(drift) > MAX_DRIFT_HU and f"water moved by {drift:+.1f} HU")
    unchanged = np.std(image - noisy) < UNCHANGED * np.std(noisy - truth)
    yield verdict("changes the image", unchanged and "output nearly equals input", "notice")
