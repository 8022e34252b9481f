import numpy as np
import pytest
from scipy.spatial.distance import pdist

from frequencyct.simulate import lesions
from frequencyct.simulate.lesions import Mark


@pytest.mark.parametrize("pixel_mm", [(0.5, 0.5), (0.7, 1.1)])
def test_a_disc_has_its_area_contrast_and_place(pixel_mm):
    added = lesions.drawn([Mark("site", 14, 30, 6, 25)], (40, 50), pixel_mm)
    assert added.sum() * np.prod(pixel_mm) == pytest.approx(25 * np.pi * 9, rel=0.02)
    centre = [np.average(axis, weights=added) for axis in np.indices((40, 50))]
    assert centre == pytest.approx([14, 30]) and added.max() == 25


def test_sites_lie_apart_in_even_soft_tissue_and_half_are_filled(body):
    sites = lesions.sites(body, (3.0, 3.0), 6, 25)
    assert len(sites) > 30 and pdist([site[1:3] for site in sites]).min() * 3 >= 15
    assert all(abs(lesions.around(body, site, (3.0, 3.0))).max() < 150 for site in sites)
    assert sum(site.contrast_hu for site in sites) == 25 * (len(sites) // 2)
    assert lesions.sites(body * 0 - 1000, (3.0, 3.0), 6, 25) == []


def test_the_phantoms_rods_have_their_contrasts_and_hold_no_site():
    hu, pixel_mm, rods = lesions.phantom()
    assert [hu[rod.row, rod.column] for rod in rods] == [-100, 50, 300, 900] * 2
    sites = lesions.sites(hu, pixel_mm, 6, 25, rods)
    on_rods = lesions.drawn([rod._replace(contrast_hu=1) for rod in rods], hu.shape, pixel_mm)
    assert len(sites) > 100 and not any(lesions.around(on_rods, s, pixel_mm).any() for s in sites)
