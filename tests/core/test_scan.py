import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import ndimage

from frequencyct import Declined, Geometry, InputError, Scan
from frequencyct.simulate import phantoms, simulate_scan
from frequencyct.stacks import Stack

GEOMETRY = Geometry.covering((96, 96), 3.0, views=360, bins=160)
WATER = phantoms.line_integrals([phantoms.Disc(120)], GEOMETRY)


def test_image_is_the_ramp_fbp_in_hu(make_scan):
    scan = make_scan()
    assert (scan.origin, scan.sinogram.dtype) == ("simulated", torch.float32)
    assert torch.equal(scan.image, scan.reconstruct(scan.sinogram))
    assert torch.equal(scan.image, scan.to_hu(scan.fbp(scan.sinogram)))
    assert scan.to_mu(torch.tensor([-1000.0, 0])).tolist() == pytest.approx([0, 0.0192])


def test_a_scan_with_no_hu_scale_stays_in_attenuation():
    scan = Scan.from_sinogram(WATER, GEOMETRY, mu_water=None)
    assert scan.origin == "measured"
    assert scan.image[40:56, 40:56].mean() == pytest.approx(0.0192, rel=2e-3)
    with pytest.raises(Declined, match="no HU scale"):
        scan.to_hu(scan.image)


def test_an_image_is_kept_as_it_is_and_reprojected_on_demand(body):
    scan = Scan.from_image(body[::-1].astype(">f8"), 3.0)
    assert scan.origin == "image" and np.array_equal(scan.image, body[::-1])
    assert (scan.reconstruct(scan.sinogram) - scan.image).abs().median() < 2


def test_split_data_reconstruct_to_the_same_values():
    scan = Scan.from_sinogram(WATER, GEOMETRY)
    half = scan.geometry.binned(2).subset(slice(0, None, 2))
    image = scan.reconstruct(scan.sinogram[::2].unflatten(1, (-1, 2)).mean(2), half)
    assert image.shape == (48, 48) and image[16:32, 16:32].abs().max() < 2


def test_bad_sinograms_are_named():
    with pytest.raises(InputError, match=r"\(views, bins\) = \(360, 160\)"):
        Scan.from_sinogram(WATER.T, GEOMETRY)
    with pytest.raises(InputError, match="NaN"):
        Scan.from_sinogram(WATER * np.nan, GEOMETRY)
    with pytest.raises(InputError, match="look like counts"):
        Scan.from_sinogram(1e4 * np.exp(-WATER), GEOMETRY)
    with pytest.warns(UserWarning, match="overhangs the detector"):
        Scan.from_sinogram(WATER[:, 50:-50], replace(GEOMETRY, bins=60))
    with pytest.warns(UserWarning, match="repeat an angle"):
        Scan.from_sinogram(WATER, replace(GEOMETRY, angles=np.linspace(0, 2 * np.pi, 360)))


@pytest.mark.parametrize("photons", [3e2, 2e3, 5e4])
def test_the_noise_is_read_off_the_scan(body, photons):
    scan = simulate_scan(body, 3.0, 1.0, photons=photons, bins=200, projector="native")
    clean = scan.project(scan.to_mu(torch.tensor(body)))
    assert scan.noise.estimated
    assert scan.noise.model.photons == pytest.approx(photons, rel=0.05)
    squares = (scan.sinogram - clean) ** 2 / scan.noise.variance
    for rays in (clean < 0.1, clean > 4):
        assert squares[rays].mean() == pytest.approx(1, abs=0.12)


def test_the_spectrum_is_that_of_the_images_real_noise(make_scan, body):
    scan = make_scan(photons=2e5, bins=110)
    noises = np.stack([make_scan(photons=2e5, bins=110, seed=seed).image for seed in range(1, 9)])
    noises -= noises.mean(0)
    inside = body > -500
    assert scan.noise.sigma == pytest.approx(noises[:, inside].std() * (8 / 7) ** 0.5, rel=0.06)
    # The spectrum's transform is the correlation between pixels.
    correlation = np.fft.ifft2(scan.noise.spectrum.numpy()).real / scan.noise.sigma**2
    real = (noises * np.roll(noises, 1, 2))[:, inside].mean() / noises[:, inside].var()
    assert real > 0.05 and correlation[0, 1] == pytest.approx(real, abs=0.04)


def test_draws_have_the_stated_variance(make_scan, rng):
    noise = make_scan().noise
    assert (noise.draw(rng) ** 2 / noise.variance).mean() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("blur", [0, 0.7])
def test_an_images_noise_is_read_off_the_image(blur, rng):
    clean = phantoms.render(phantoms.body(120), Geometry.covering((256, 256), 1.0))
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=clean.shape), blur)
    scan = Scan.from_image(clean + 30 * noise / noise.std(), 1.0)
    assert scan.noise.sigma == pytest.approx(30, rel=0.1)
    drawn = scan.reconstruct(scan.noise.draw(rng))[clean > -500]
    assert drawn.std() == pytest.approx(30, rel=0.15)


def test_a_scan_is_freed_at_once(make_scan):
    scan = make_scan()
    assert scan.noise.sigma > 0
    sinogram = weakref.ref(scan.sinogram)
    gc.disable()
    try:
        del scan
        assert sinogram() is None
    finally:
        gc.enable()


def test_each_kind_of_scan_tells_a_method_what_its_data_allow(make_scan, lungs, rng):
    rays, lung = make_scan().copy(), lungs[0]
    image = Scan.from_image(rays.image, 3.0)
    rays.stack = Stack([rays, make_scan(seed=1)], 0, (0.0, 1.0))
    assert rays.adjacent is rays.stack and image.adjacent is lung.adjacent is None
    assert rays.phase is image.phase is None and lung.phase is lung.stack
    expected = (True, True, True, 360), (False, False, True, 1440), (True, False, False, 52)
    for scan, answers in zip((rays, image, lung), expected, strict=True):
        block = scan.raw_block_rows(scan.raw)
        assert (scan.has_projections, scan.independent_rays, scan.raw_wraps, block) == answers
        twin = scan.copy()
        assert isinstance(twin, Scan) and (type(twin), twin.origin) == (type(scan), scan.origin)
    assert rays.for_training(rng) is rays
    assert len({lung.for_training(rng).stack.own for _ in range(8)}) > 1


def test_a_square_image_is_never_taken_for_a_sinogram():
    geometry = Geometry.covering((16, 16), 1.0, views=16, bins=16)
    with pytest.raises(InputError, match="unknown origin 'image'"):
        Scan(torch.zeros(16, 16), geometry, "image")
