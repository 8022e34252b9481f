import builtins

import numpy as np
import pytest

from frequencyct import Declined, create, score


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
