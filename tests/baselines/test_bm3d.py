import builtins

import numpy as np
import pytest

from frequencyct import Declined, Scan, create, score


def test_the_spectrum_beats_white_noise_on_correlated_noise(make_scan, body, rng):
    scan = make_scan(photons=5e4, bins=100)  # Wide bins correlate neighbouring pixels.
    reference, had_trapz = make_scan(photons=1e15, bins=100).image, hasattr(np, "trapz")
    try:
        spectrum = create("bm3d", strength=1).denoise(scan, rng)
    except Declined as reason:
        pytest.skip(str(reason))
    white = create("bm3d", noise="white", strength=1).denoise(scan, rng)
    psnr = [score(image, reference).psnr for image in (scan.image, white, spectrum)]
    assert psnr[0] + 2 < psnr[1] < psnr[2] - 0.5
    assert abs((spectrum - scan.image.numpy())[body > -200].mean()) < 2
    assert hasattr(np, "trapz") == had_trapz


@pytest.mark.parametrize("error", [ImportError, OSError])
def test_it_declines_where_its_library_cannot_load(error, make_scan, rng, monkeypatch):
    real = builtins.__import__

    def without_bm3d(name, *arguments, **named):
        if name == "bm3d":
            raise error("wrong ELF class")
        return real(name, *arguments, **named)

    monkeypatch.setattr(builtins, "__import__", without_bm3d)
    with pytest.raises(Declined, match="Linux on ARM"):
        create("bm3d").denoise(make_scan(), rng)


def test_with_a_window_it_is_told_that_windows_noise(make_scan, rng):
    scan, other = make_scan(), make_scan(seed=1)
    real = scan.reconstruct(scan.sinogram - other.sinogram, window="sharp")[30:66, 30:66].std()
    told = scan.noise.spectrum_through("sharp").mean().sqrt()
    assert float(told) == pytest.approx(float(real) / 2**0.5, rel=0.2)
    assert told > 1.3 * scan.noise.sigma
    with pytest.raises(Declined, match="own sinogram"):
        create("bm3d", window="sharp").denoise(Scan.from_image(scan.image, 3.0), rng)
