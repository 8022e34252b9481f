"""The direction of rotation of a fan beam, from its opposite rays."""

import warnings
from dataclasses import replace

import numpy as np
import pytest

from frequencyct.io.projections import Projections
from frequencyct.io.scanner import Scanner
from frequencyct.simulate import phantoms
from frequencyct.tomography.counts import CountModel
from frequencyct.tomography.direction import fits_better

FAN = Scanner(beam="fan", source_mm=150.0, detector_mm=300.0, bin_mm=2.0)
PIN = [phantoms.Disc(30), phantoms.Disc(2, 18, 9, 5000)]


def geometries(arc, views=180, bins=96):
    return [FAN.geometry(np.radians(np.arange(views) * s * arc / views), bins) for s in (1, -1)]


@pytest.mark.parametrize("arc", [360, -360, 720, 260, -230])
@pytest.mark.parametrize("discs", [phantoms.body(30), phantoms.body(60), PIN])
def test_a_wrong_direction_gives_the_image_of_the_right_one(arc, discs, tmp_path):
    right = replace(geometries(arc)[0], offset_mm=3.0)
    noisy = CountModel(1e4).measure(phantoms.line_integrals(discs, right), 0)
    np.save(path := tmp_path / "p.npy", noisy)
    with warnings.catch_warnings(action="error"):
        told_right = Projections(path, replace(FAN, arc_degrees=arc)).geometry
    told_wrong = Projections(path, replace(FAN, arc_degrees=-arc))
    with pytest.warns(UserWarning, match="turns the other way"):
        assert told_wrong.geometry == told_right
    assert told_right.angles == pytest.approx(right.angles) and "reversed" in told_wrong.summary


def test_a_right_direction_is_never_reversed():
    for seed in range(60):
        rng = np.random.default_rng(seed)
        arc = rng.choice([90, 185, 200, 220, 360]) * rng.choice([-1, 1])
        right, wrong = geometries(arc, rng.choice([24, 90, 180]), 48)
        inserts = [
            phantoms.Disc(rng.uniform(1, 6), *rng.uniform(-12, 12, 2)) for _ in range(seed % 4)
        ]
        # The centre is off, the source flickers, and the bins are uneven.
        actual = replace(right, offset_mm=rng.uniform(-4, 4))
        rays = phantoms.line_integrals([phantoms.Disc(18), *inserts], actual)
        rays = CountModel(10 ** rng.uniform(1.5, 9)).measure(rays, seed)
        rays += seed % 2 * (rng.normal(0, 0.03, (right.views, 1)) + rng.normal(0, 0.01, 48))
        assert not fits_better([rays], wrong, right), seed


def test_the_bench_scanner(real_data):
    path = real_data / "measured/bench_cbct/projections.tif"
    scanner = Scanner("cone", 0.37, 308.7, 457.7, arc_degrees=-360, flat=49400)
    with pytest.warns(UserWarning, match="turns the other way"):
        mended = Projections(path, replace(scanner, arc_degrees=360)).geometry
    assert mended == Projections(path, scanner).geometry and mended.angles[1] < 0
