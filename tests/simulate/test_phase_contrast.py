"""The generated lung, its scans, and what a method is given of them."""

import numpy as np
import pytest
import torch
from scipy import ndimage

from frequencyct import ArrayDenoiser, Declined, InputError, Scan, create
from frequencyct.registry import Registry
from frequencyct.simulate import phase_contrast, simulate_lung
from frequencyct.simulate.lung import Lung


def test_the_noiseless_scan_shows_the_true_slice_but_for_blur_and_an_offset(lungs):
    clean, seen = lungs[0].clean, lungs[0].geometry.field_of_view()
    truth = ndimage.gaussian_filter(phase_contrast.true_slice(Lung(64, 0)), 0.8)
    inside = ndimage.binary_erosion(seen, iterations=4)
    slope, _ = np.polyfit(truth[inside], clean.image.numpy()[inside], 1)
    assert slope == pytest.approx(1, abs=0.1)
    assert np.corrcoef(truth[inside], clean.image.numpy()[inside])[0, 1] > 0.97
    assert (clean.image.numpy()[~seen] == -1000).all()


def test_the_sample_is_wider_than_the_detector_and_has_fringes(lungs):
    clean = lungs[0].clean
    assert clean.sinogram[:, [0, -1]].mean() > 0.5 * clean.sinogram.mean()
    assert clean.stack.intensities.max() > 1.02  # Absorption alone never brightens.
    assert 0.2 < Lung(256, 1).plane(0, 256, 1).mean() < 0.5


def test_exposure_is_dose(lungs):
    scan = lungs[0]
    noise = scan.stack.intensities - scan.clean.stack.intensities
    photons = 0.075 * 4000
    assert noise.var().item() == pytest.approx((photons + 10) / photons**2, rel=0.02)
    assert abs(noise.mean()) < 4e-4
    again = simulate_lung(0, 64)
    assert torch.equal(again.given, scan.given) and not torch.equal(lungs[1].given, scan.given)


def test_the_noise_is_estimated_before_retrieval_and_drawn_through_it(lungs, rng):
    scan, seen = lungs[0], torch.from_numpy(lungs[0].geometry.field_of_view())
    assert scan.noise.model.photons == pytest.approx(300**2 / 310, rel=0.05)
    assert scan.noise.sigma == pytest.approx(
        (scan.image - scan.clean.image)[seen].std().item(), rel=0.15
    )
    true, drawn = scan.sinogram - scan.clean.sinogram, scan.noise.draw(rng)
    assert scan.noise.variance.mean().item() == pytest.approx(true.var().item(), rel=0.3)
    assert drawn.diff().std().item() == pytest.approx(true.diff().std().item(), rel=0.1)


def test_a_method_for_arrays_gets_the_projections_with_like_rows_at_each_seam(lungs, rng):
    class Identity(ArrayDenoiser):
        def denoise_array(self, noisy, scan, rng):
            assert noisy.shape == (64 * 52, 64) and not self.wraps(scan)
            return noisy

    scan = lungs[0]
    assert torch.equal(scan.raw[51:53], scan.stack.intensities[:2, -1])
    assert (Identity().denoise(scan, rng) - scan.image).abs().max() < 1


def test_adjacent_rows_are_not_passed_off_as_independent_slices(lungs, rng):
    with pytest.raises(Declined, match="share their noise"):
        create("noise2sim", "smoke").fit(lungs, rng)


@pytest.mark.parametrize("name", sorted(set(Registry().methods) - {"external", "flicking"}))
def test_every_method_runs_on_phase_contrast(name, lungs, rng):
    whole = lungs[0]
    scan, clean = (
        Scan.from_intensities(one.given[::2, 24:28], whole.sparse(2).geometry, one.stack.optics, 2)
        for one in (whole, whole.clean)
    )
    scan.clean = clean if create(name).trained_on == "clean-pairs" else None
    image = torch.as_tensor(create(name, "smoke").denoise(scan, rng))
    assert image.shape == (64, 64) and image.isfinite().all()


def test_bad_sizes_and_rows_are_refused(lungs):
    scan = lungs[0]
    with pytest.raises(InputError, match="size must be from 32 to 2048"):
        simulate_lung(size=100_000)
    with pytest.raises(InputError, match="have no row 52"):
        Scan.from_intensities(scan.given, scan.geometry, scan.stack.optics, 52)
    with pytest.raises(InputError, match=r"\(views, rows, bins\)"):
        Scan.from_intensities(scan.given[:, 0], scan.geometry, scan.stack.optics, 0)
