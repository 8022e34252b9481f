import numpy as np
import pytest
from scipy.spatial.distance import pdist

from frequencyct.simulate import lesions


@pytest.mark.parametrize("pixel_mm", [(0.5, 0.5), (0.7, 1.1)])
def test_a_disc_has_its_area_and_its_place(pixel_mm):
    cover = lesions.discs((40, 50), pixel_mm, np.array([[12, 30]]), 6)
    assert cover.sum() * np.prod(pixel_mm) == pytest.approx(np.pi * 9, rel=0.02)
    assert [np.average(axis, weights=cover) for axis in np.indices((40, 50))] == pytest.approx(
        [12, 30]
    )


def test_sites_lie_apart_in_even_soft_tissue(body):
    places = lesions.sites(body, (3.0, 3.0), 6)
    around = lesions.discs(body.shape, (3.0, 3.0), places, 12) > 0.5
    assert len(places) > 30 and pdist(places * 3).min() >= 18
    assert abs(body[around]).max() < 150
    assert not np.array_equal(places, lesions.sites(body, (3.0, 3.0), 6, seed=1))
    assert lesions.sites(body * 0 - 1000, (3.0, 3.0), 6).shape == (0, 2)
