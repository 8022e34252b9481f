"""The conformance checks pass every built-in, and catch each fault that they name."""

import os
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from scipy import ndimage

from frequencyct import Declined, Denoiser, testing
from frequencyct.baselines.external import scan_name
from frequencyct.registry import Registry


@pytest.mark.filterwarnings("ignore:.*nearly equals input", "ignore:flicking.*full turn")
@pytest.mark.parametrize("name", sorted(Registry().methods))
def test_every_built_in_passes(name, tmp_path):
    fields = {}
    if name == "bm3d":
        pytest.importorskip("bm3d", exc_type=(ImportError, OSError))
    if name == "external":
        fields = {"folder": tmp_path}
        for scan in map(testing.make_scan, testing.CASES.values()):
            np.save(tmp_path / scan_name(scan), blur(scan))
    found = testing.check(name, **fields)
    assert sum(finding.status == "ok" for finding in found) >= (12 if name == "flicking" else 18)


def blur(scan):
    return ndimage.gaussian_filter(scan.image.numpy(), 0.6)


def method(work, **variables):
    def denoise(self, scan, rng):
        return work(scan)

    return type("Mine", (Denoiser,), {"name": "mine", "denoise": denoise, **variables})


def only_if(condition, scan):
    assert condition, "unforeseen"
    return blur(scan)


def decline(scan):
    raise Declined("not today")


@pytest.mark.parametrize(
    ("work", "message"),
    [
        (lambda scan: scan.sinogram, r"fan beam: shape: denoise returned shape \(180, 112\)"),
        (
            lambda scan: blur(scan)[:56, :64] if scan.geometry.bins % 2 else blur(scan),
            "odd sizes: shape",
        ),
        (
            lambda scan: only_if(scan.geometry.full_turn, scan),
            "parallel beam: runs: AssertionError",
        ),
        (lambda scan: scan.image.log(), "finite: .* NaN"),
        (lambda scan: scan.to_mu(scan.image), "units: .*its values follow 1.92e-05 x"),
        (lambda scan: blur(scan) + 1024, "units: .*undo any scaling, offset"),
        (lambda scan: blur(scan).T, "units: .*it looks transposed"),
        (lambda scan: blur(scan) + 8, r"mean HU: water moved by \+"),
        (lambda scan: scan.sinogram.mul_(1.0001) is None or blur(scan), "changed scan.sinogram"),
        (lambda scan: scan.image.add_(1), "changed scan.image"),
        (lambda scan: blur(scan) + int.from_bytes(os.urandom(3)) / 2**24, "repeatable"),
        (lambda scan: None, "not NoneType"),
        (decline, "nothing was checked"),
    ],
)
@pytest.mark.filterwarnings("ignore:mine")
def test_each_fault_is_named(work, message):
    with pytest.raises(AssertionError, match=message):
        testing.check(method(work))


def test_global_generators_are_seeded_and_a_copy_gets_a_notice():
    with pytest.warns(UserWarning, match="nearly equals input"):
        testing.check(method(lambda scan: scan.image + torch.rand(()) + np.random.rand()))


def test_a_fit_that_cannot_be_stored_fails():
    def fit(self, scans, rng):
        self.endless = (scan for scan in scans)
        return self

    with pytest.raises(AssertionError, match=r"stored fit: runs: .*pickle"):
        testing.check(method(blur, fit=fit, fit_scope="training-set"))


def test_a_class_is_built_at_smoke_with_fields_on_top():
    @dataclass(frozen=True)
    class Shifted(Denoiser):
        name = "shifted"
        budgets = {"smoke": {"shift": 0}}
        shift: float = 50

        def denoise(self, scan, rng):
            return blur(scan) + self.shift

    assert {finding.status for finding in testing.check(Shifted)} == {"ok"}
    for wrong in ({"budget": "fast"}, {"shift": 9}):
        with pytest.raises(AssertionError, match="mean HU"):
            testing.check(Shifted, **wrong)
