import numpy as np
import pytest
import torch
from scipy import ndimage

from frequencyct import Geometry, Scan, create, score
from frequencyct.simulate import phantoms
from frequencyct.tomography import WINDOWS


def test_fbp_is_the_noisy_image_unless_a_window_is_set(make_scan, rng):
    scan = make_scan()
    assert torch.equal(create("fbp").denoise(scan, rng), scan.image)
    hann = create("fbp", window="hann").denoise(scan, rng)
    assert torch.equal(hann, scan.reconstruct(scan.sinogram, window="hann"))


def test_lowpass_keeps_the_band_and_drops_the_rest(rng):
    geometry = Geometry.covering((32, 32), 1.0, views=100, bins=50)

    def wave(views, bins):  # Each frequency is a fraction of its axis's Nyquist frequency.
        return torch.cos(torch.pi * (views * torch.arange(100)[:, None] + bins * torch.arange(50)))

    scan = Scan(wave(0.3, 0.36) + wave(0.4, 0.36), geometry, "measured", None)
    expected = scan.reconstruct(wave(0.3, 0.36))
    torch.testing.assert_close(create("lowpass").denoise(scan, rng), expected, atol=1e-4, rtol=0)


def test_lowpass_does_not_wrap_a_half_turn(rng):
    geometry = Geometry.covering(
        (64, 64), 2.0, beam="parallel", views=400, bins=90, arc_degrees=180
    )
    sinogram = torch.tensor(phantoms.line_integrals([phantoms.Disc(15, 40)], geometry))
    scan = Scan(sinogram, geometry, "measured")
    scan.reconstruct = lambda filtered: filtered
    assert create("lowpass").denoise(scan, rng)[0, :40].abs().max() < 0.02


ADAPTIVE = ["gaussian", "bilateral", "wavelet", "tv", "nlm", "fbp-tuned"]


@pytest.mark.parametrize("name", ADAPTIVE)
def test_the_strength_follows_the_noise(name, make_scan, body, rng):
    changes = []
    for photons in (1e4, 1e5, 1e7):
        scan = make_scan(photons=photons)
        image = torch.as_tensor(create(name).denoise(scan, rng))
        gain = score(image, body).psnr - score(scan.image, body).psnr
        assert gain > (2 if photons == 1e4 else -0.3)
        changes.append((image - scan.image)[40:56, 50:60].std())
    assert changes[0] > 2 * changes[1] > 4 * changes[2]


@pytest.mark.parametrize("name", ["bilateral", "wavelet", "tv", "nlm"])
def test_they_denoise_the_sinogram_too(name, make_scan, body, rng):
    image = create(name, domain="sinogram").denoise(scan := make_scan(), rng)
    assert score(image, body).psnr > score(scan.image, body).psnr + 2


def test_gaussian_finds_the_best_width_without_the_reference(make_scan, rng):
    scan, clean = make_scan(), make_scan(photons=1e14).image.numpy()
    blurs = (ndimage.gaussian_filter(scan.image.numpy(), w) for w in np.arange(0.3, 2, 0.05))
    best = min(np.std(blurred - clean) for blurred in blurs)
    assert np.std(create("gaussian", strength=1).denoise(scan, rng) - clean) < 1.02 * best


def test_bilateral_is_a_gaussian_blur_when_all_values_count_as_alike(make_scan, rng):
    scan = make_scan()
    image = create("bilateral", strength=1e5, width=1.2, domain="image").denoise(scan, rng)
    expected = ndimage.gaussian_filter(scan.image.numpy(), 1.2, mode="nearest", radius=3)
    np.testing.assert_allclose(image, expected, atol=0.05)


@pytest.mark.parametrize("photons", [1e4, 1e5, 1e7])
def test_fbp_tuned_beats_every_smoothing_window(photons, make_scan, body, rng):
    scan = make_scan(photons=photons)
    smoothing = WINDOWS.keys() - {"sharp"}
    fixed = [
        scan.reconstruct(scan.sinogram, window=w, cutoff=c) for w in smoothing for c in (0.6, 1)
    ]
    best = max(score(image, body).psnr for image in fixed)
    assert score(create("fbp-tuned").denoise(scan, rng), body).psnr > best - 0.1
    window = scan.curves["window"]
    assert window[0] == 1 and (max(window) > 1.2) == (photons == 1e7)
