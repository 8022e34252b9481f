import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from frequencyct import Geometry, InputError


def test_the_detector_just_covers_the_diagonal():
    geometry = Geometry.covering((300, 400), 1.0)
    edge = geometry.bins * geometry.bin_mm / 2
    assert 595 * edge / math.hypot(edge, 1085.6) == pytest.approx(250)
    parallel = Geometry.covering((300, 400), 1.0, beam="parallel")
    assert parallel.bins * parallel.bin_mm == pytest.approx(500)


def test_it_is_a_value():
    a = Geometry((4, 4), 1, np.array([0.0, 1.0]), 5, 1.0)
    assert {a, Geometry([4, 4], (1.0, 1.0), (0, 1), 5, 1.0)} == {a}


@given(st.integers(8, 99), st.integers(1, 4))
def test_binned_bins_lie_where_their_members_did(bins, factor):
    geometry = Geometry.covering((16, 16), 1.0, views=4, bins=bins)
    members = geometry.bin_positions()[: bins // factor * factor].reshape(-1, factor)
    np.testing.assert_allclose(geometry.binned(factor).bin_positions(), members.mean(1), atol=1e-9)


@given(st.integers(40, 1500), st.integers(1, 5), st.integers(0, 4))
def test_interleaved_subsets_keep_their_turn(views, step, first):
    part = slice(first % step, None, step)
    full = Geometry.covering((8, 8), 1.0, views=views).subset(part)
    half = Geometry.covering((8, 8), 1.0, views=views, beam="parallel", arc_degrees=180).subset(
        part
    )
    assert full.full_turn and not half.full_turn
    assert full.view_weights().sum() == half.view_weights().sum() == pytest.approx(math.pi)


def test_opposite_parallel_views_count_equally():
    weights = Geometry.covering((8, 8), 1.0, beam="parallel").view_weights()
    np.testing.assert_allclose(weights, math.pi / 1440, rtol=1e-3)


@pytest.mark.parametrize(
    ("pixel_mm", "scanner", "message"),
    [
        (0, {}, "pixel_mm"),
        (math.nan, {}, "pixel_mm"),
        (2, {}, "would pass through it"),
        (1, {"views": 0}, "at least 1 view"),
        (1, {"views": 10**12}, "at most"),
        (1, {"beam": "cone"}, "fan or parallel"),
        (1, {"detector_mm": 490}, "measured from the source"),
    ],
)
def test_impossible_scanners_are_refused(pixel_mm, scanner, message):
    with pytest.raises(InputError, match=message):
        Geometry.covering((512, 512), pixel_mm, **scanner)
