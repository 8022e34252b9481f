"""The checks that any method should pass. From pytest: ``frequencyct.testing.check(MyMethod)``."""

import warnings
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage

from frequencyct import calls, registry, tomography
from frequencyct.denoiser import Budget, Denoiser
from frequencyct.errors import Declined
from frequencyct.metrics.scale import UNCHANGED, scale_problem
from frequencyct.scan import Scan
from frequencyct.scan_set import scan_alone
from frequencyct.stacks import Stack
from frequencyct.tomography import Geometry
from frequencyct.tomography.counts import CountModel
from frequencyct.units import AIR_HU, hu_to_mu

__all__ = ["CASES", "Finding", "check", "findings", "make_scan"]

Status = Literal["ok", "notice", "skipped", "failed"]

CASES = {
    "fan beam": Geometry.covering((64, 64), 3.0, views=180, bins=112),
    "parallel beam": Geometry.covering(
        (64, 64), 3.0, beam="parallel", arc_degrees=180, views=120, bins=112
    ),
    "odd sizes": Geometry.covering((57, 71), (3.4, 2.7), views=151, bins=109),
}
MAX_DRIFT_HU = 5.0

_DISCS = ((85, 0, 0, 1000), (16, -42, 35, -700), (9, 20, -58, 600))  # Radius, x, y and HU.
_PHOTONS = 2e4


class Finding(NamedTuple):
    case: str
    check: str
    status: Status
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.case}: {self.check}: {self.detail or self.status}"


def check(
    method: Denoiser | type[Denoiser] | str, /, budget: Budget = "smoke", **fields: Any
) -> list[Finding]:
    """Raise `AssertionError` with every failure, and warn of every notice.

    A name or a class is built at ``budget``, with ``fields`` on top.
    """
    if isinstance(method, str):
        method = registry.create(method, budget, **fields)
    elif isinstance(method, type):
        method = registry.build(method, budget, fields)
    found = findings(method)
    for finding in found:
        if finding.status in ("notice", "skipped"):
            warnings.warn(f"{method.name}: {finding}", stacklevel=2)
    if failures := [str(finding) for finding in found if finding.status == "failed"]:
        raise AssertionError("\n".join([f"{method.name} fails:", *failures]))
    return found


def findings(method: Denoiser) -> list[Finding]:
    """The outcome of each check in each case. A method may decline some cases, but not all."""
    cases = {case: (geometry, False) for case, geometry in CASES.items()}
    if method.fit_scope != "scan":
        cases["stored fit"] = CASES["odd sizes"], True
    found = []
    for case, (geometry, on_a_set) in cases.items():
        try:
            for name, status, detail in _checks(method, geometry, on_a_set):
                found.append(Finding(case, name, status, detail))
        except Declined as reason:
            found.append(Finding(case, "runs", "skipped", str(reason)))
        except (Exception, SystemExit) as error:
            found.append(Finding(case, "runs", "failed", f"{type(error).__name__}: {error}"))
    if all(finding.status == "skipped" for finding in found):
        found.append(Finding("every case", "runs", "failed", "declined, so nothing was checked"))
    return found


def make_scan(geometry: Geometry, seed: int = 0, stack: bool = False) -> Scan:
    """A noisy scan of water with a lung and a bone insert. In a stack, slices differ by noise."""
    noisy = CountModel(_PHOTONS).measure(_clean(geometry).numpy(), seed)
    scan = Scan(torch.from_numpy(noisy), geometry, "simulated")
    if stack:
        below, above = (make_scan(geometry, seed + shift) for shift in (100, 200))
        scan.stack = Stack([below, scan, above], 1, (-1.0, 0.0, 1.0))
    return scan


def _clean(geometry: Geometry) -> torch.Tensor:
    return tomography.project(hu_to_mu(torch.from_numpy(_phantom(geometry))), geometry)


def _phantom(geometry: Geometry) -> NDArray[np.float32]:
    x, y = geometry.pixel_positions()
    hu = AIR_HU + sum(hu * (np.hypot(x - a, y - b) < r) for r, a, b, hu in _DISCS)
    return np.asarray(ndimage.gaussian_filter(hu, 0.7), np.float32)


def _run(method: Denoiser, geometry: Geometry, on_a_set: bool) -> tuple[Scan, Any]:
    """As a sweep calls it."""
    scan, rng = make_scan(geometry, stack="stack" in method.needs), calls.seed_everything("0")
    targets = method.trained_on == "clean-pairs" and method.fit_scope != "scan"
    if not (on_a_set or targets):
        return scan, method.fit(scan_alone(scan), rng).denoise(scan, rng)
    stack = bool({"stack", "training-stack"} & set(method.needs))
    scans = [make_scan(geometry, seed, stack) for seed in (1, 2, 3)]
    for one in scans if targets else ():
        one.clean = Scan(_clean(geometry), geometry, "simulated")
    stored = calls.pickled(method.fit(scans, rng))
    return scan, calls.unpickled(stored, "cpu").denoise(scan, rng)


def _checks(
    method: Denoiser, geometry: Geometry, on_a_set: bool
) -> Iterator[tuple[str, Status, str]]:
    def verdict(name: str, problem: object, bad: Status = "failed") -> tuple[str, Status, str]:
        return (name, bad, str(problem)) if problem else (name, "ok", "")

    scan, result = _run(method, geometry, on_a_set)
    image, pristine = calls.real_array(result), make_scan(geometry)
    wrong_shape = image.shape != geometry.shape
    yield verdict("shape", wrong_shape and f"it is {image.shape}, not {geometry.shape}")
    bad_pixels = int((~np.isfinite(image)).sum())
    yield verdict("finite", bad_pixels and f"{bad_pixels} values are NaN or infinite")
    changed = [
        f"scan.{name}"
        for name in ("sinogram", "image")
        if not torch.equal(getattr(scan, name), getattr(pristine, name))
    ]
    yield verdict("input untouched", changed and f"it changed {' and '.join(changed)}: copy first")
    if wrong_shape or bad_pixels:
        return
    gap = np.abs(calls.real_array(_run(method, geometry, on_a_set)[1]) - image).max()
    yield verdict("repeatable", gap and f"the same seed gave images {gap:.3g} HU apart")
    noisy, truth = pristine.image.numpy(), _phantom(geometry)
    yield verdict("units", scale_problem(image, noisy))
    water = ndimage.binary_erosion(np.abs(truth) < 1, iterations=2)
    drift = float((image - noisy)[water].mean())
    yield verdict("mean HU", abs(drift) > MAX_DRIFT_HU and f"water moved by {drift:+.1f} HU")
    unchanged = np.std(image - noisy) < UNCHANGED * np.std(noisy - truth)
    yield verdict("changes the image", unchanged and "output nearly equals input", "notice")
