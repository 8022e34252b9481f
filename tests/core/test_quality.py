"""Each measure without a reference, and each task-based one, on a case with a known answer."""

import numpy as np
import pytest
from scipy import ndimage, special

from frequencyct import InputError
from frequencyct.metrics import observers, regions, spectra
from frequencyct.metrics.edges import fit_edge
from frequencyct.metrics.regions import Regions
from frequencyct.simulate import lesions

RISE = 2.5631  # Of a Gaussian blur, from 10% to 90%, in its deviations.


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def blurred_disc(shape, pixel_mm, centre, radius, sigma):
    distance = np.linalg.norm((np.moveaxis(np.indices(shape), 0, -1) - centre) * pixel_mm, axis=-1)
    return special.ndtr((radius - distance) / sigma)


@pytest.mark.parametrize("pixel_mm", [(1.0, 1.0), (0.5, 0.8)])
def test_white_noise_has_a_flat_spectrum_of_variance_times_pixel_area(pixel_mm):
    power = spectra.noise_power(7 * normal(400, 24, 32), pixel_mm)
    curve = spectra.radial(power, pixel_mm)
    assert curve.values[1:] == pytest.approx(49 * np.prod(pixel_mm), rel=0.08)
    assert curve.mean_frequency == pytest.approx(0.25 / max(pixel_mm), rel=0.06)


def test_a_gaussian_blur_shapes_the_spectrum_as_its_transform_squared():
    noise = ndimage.gaussian_filter(normal(300, 64, 64), 1, mode="wrap", axes=(1, 2))
    at, values = spectra.radial(spectra.noise_power(noise, (0.5, 0.5)), (0.5, 0.5))
    expected = 0.25 * np.exp(-((2 * np.pi * 0.5 * at) ** 2))
    assert values[1:20] == pytest.approx(expected[1:20], rel=0.07)


def test_a_trend_is_no_noise():
    y, x = np.indices((20, 30))
    assert abs(spectra.detrended((5 + x - 2 * y + 0.1 * x * y + y**2)[None])).max() < 1e-8


@pytest.mark.parametrize("sigma", [0.5, 1.2])
@pytest.mark.parametrize("contrast", [-100, 900])
def test_the_transfer_function_of_a_gaussian_blur(sigma, contrast):
    image = contrast * blurred_disc((90, 80), (0.6, 0.7), (44, 41), 14, sigma)
    curve = spectra.transfer(image, (0.6, 0.7), np.array([[44, 41]]), 14)
    assert curve.values == pytest.approx(np.exp(-2 * (np.pi * sigma * curve[0]) ** 2), abs=0.02)
    assert curve.falls_to(0.5) == pytest.approx(0.18739 / sigma, rel=0.02)
    assert np.isnan(curve.falls_to(-1))


@pytest.mark.parametrize("centre", [(60, 8), (-20, -25), (8, 30), (30, -14)])
@pytest.mark.parametrize("sigma", [0.4, 1.0])
def test_a_curved_and_noisy_edge_has_its_blurs_width(centre, sigma):
    radius = np.linalg.norm((np.array(centre) - 8) * (0.6, 0.7))
    square = 100 * blurred_disc((16, 16), (0.6, 0.7), centre, radius, sigma) + normal(16, 16)
    assert fit_edge(square, (0.6, 0.7)).width_mm == pytest.approx(RISE * sigma, rel=0.05)


@pytest.fixture(scope="module")
def scene():
    """Water in air, with an insert of 200 HU. Its blur is 0.8 mm, and its noise 10 HU."""
    discs = ((200, 200), 170, 1000), ((160, 250), 50, 200)
    clean = sum(hu * blurred_disc((400, 400), (1, 1), at, r, 0.8) for at, r, hu in discs) - 1000
    return clean + 10 * normal(400, 400)


def test_given_regions_have_the_textbook_scores(scene):
    given = Regions((160, 250, 60), (260, 160, 60), [(260, 160, 60)], [(160, 200, 16)])
    assert regions.find(scene, (1, 1), given=given) == given
    expected = 1200 / 10, 200 / 10, 10, 0.25, RISE * 0.8
    assert regions.quality(scene, given, (1, 1)) == pytest.approx(expected, rel=0.07)


def test_found_regions_are_flat_differ_and_hold_edges(scene):
    found = regions.find(scene, (1, 1))
    quality = regions.quality(scene, found, (1, 1))
    assert len(found.flat) == len(found.edges) == 8
    assert quality[1:] == pytest.approx((20, 10, 0.3, RISE * 0.8), rel=0.1)
    blurred = regions.quality(ndimage.gaussian_filter(scene, 0.8), found, (1, 1))
    assert blurred.edge_mm == pytest.approx(RISE * 0.8 * 2**0.5, rel=0.05)
    assert blurred.snr > 2 * quality.snr and blurred.noise_frequency < 0.2


def test_no_region_is_found_in_padding_and_a_blank_has_none(scene):
    padded = np.where(blurred_disc((400, 400), (1, 1), (200, 200), 120, 0.01) > 0.5, scene, -1000)
    for _, square in regions.find(padded, (1, 1)).named():
        assert (padded[regions.box(square)] != -1000).all()
    blank = np.zeros((50, 50))
    assert np.isnan(regions.quality(blank, regions.find(blank, (1, 1)), (1, 1))).all()


@pytest.mark.parametrize("square", [(2, 50, 10), (50, 396, 10), (50, 50, 3)])
def test_a_square_that_does_not_fit_is_refused(square, scene):
    with pytest.raises(InputError, match="row, column, side"):
        regions.find(scene, (1, 1), given=Regions(signal=square))


def outputs(noise, signal, templates):
    half = len(noise) // 2
    return [
        np.einsum("sdyx,tyx->sdt", one, templates) for one in (noise[:half] + signal, noise[half:])
    ]


def test_in_white_noise_both_observers_reach_the_matched_filters_index():
    pixel_mm = (0.7, 0.9)
    disc = lesions.disc(pixel_mm, 6)
    a, b = outputs(3 * normal(600, 6, *disc.shape), disc, observers.templates(disc, pixel_mm, 6))
    ideal = np.linalg.norm(disc - disc.mean()) / 3
    index, area = observers.detectability(a[..., 0], b[..., 0])
    assert index.low < ideal < index.high and index.high - index.low < 0.2
    assert area.value == pytest.approx(special.ndtr(index.value / 2**0.5), abs=0.01)
    channelled = observers.detectability(*observers.hotelling(a[..., 1:], b[..., 1:]))[0]
    assert 0.9 * ideal < channelled.value < index.high


def test_hotellings_observer_whitens_and_finds_nothing_where_nothing_is():
    mixing, gap = np.array([[1, 0.9], [0, 0.3]]), np.array([0.5, 0])
    a, b = normal(2, 400, 5, 2) @ mixing
    expected = np.sqrt(gap @ np.linalg.inv(mixing.T @ mixing) @ gap)
    index = observers.detectability(*observers.hotelling(a + gap, b))[0]
    assert index.low < expected < index.high
    index = observers.detectability(*observers.hotelling(*normal(2, 30, 2, 5)))[0]
    assert index.low < 0.1


def test_intervals_count_sites_and_not_their_repeated_draws():
    a, b = normal(2, 50, 1)
    once, repeated = (
        observers.detectability(a.repeat(n, 1) + 1, b.repeat(n, 1))[0] for n in (1, 9)
    )
    assert repeated.high - repeated.low == pytest.approx(once.high - once.low, rel=0.03)


def test_an_index_that_goes_as_the_root_of_the_dose_is_read_exactly():
    doses = np.array([1, 0.05, 0.25])
    found = [observers.equivalent_dose(d, doses, 4 * doses**0.5) for d in (2.4, 0.1, 9, -1)]
    assert found == pytest.approx([0.36, 0, np.inf, 0])
