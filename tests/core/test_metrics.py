import math

import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter

from frequencyct import InputError, score

FLAT = np.zeros((32, 40))


@pytest.mark.parametrize(
    ("protocol", "peak", "clipped_error"),
    [
        ("paper", 2000, 1000),
        ("paper-unclipped", 2000, 3072),
        ("full-range", 4096, 3072),
        ("soft-tissue", 400, 240),
        ("clean-fbp", 2000, 1000),
    ],
)
def test_peak_and_window(protocol, peak, clipped_error):
    psnr, _, rmse = score(FLAT + 20, FLAT, protocol)
    assert (psnr, rmse) == pytest.approx((20 * math.log10(peak / 20), 20))
    assert score(FLAT + 9000, FLAT, protocol).rmse == clipped_error
    assert score(FLAT, FLAT + 9000, protocol).rmse == clipped_error


def test_ssim_follows_wang_et_al(body):
    noisy = body + np.random.default_rng(0).normal(0, 40, body.shape)
    a, b = (np.clip(x, -1000, 1000).astype(float) + 1000 for x in (noisy, body))

    def local(x):
        return gaussian_filter(x, 1.5, radius=5)[5:-5, 5:-5]

    ma, mb, c1, c2 = local(a), local(b), 20**2, 60**2
    contrast = (2 * (local(a * b) - ma * mb) + c2) / (local(a * a + b * b) - ma**2 - mb**2 + c2)
    expected = ((2 * ma * mb + c1) / (ma**2 + mb**2 + c1) * contrast).mean()
    assert score(noisy, body).ssim == pytest.approx(expected, abs=1e-9)


def test_the_type_does_not_change_the_score(body):
    a, b = np.round(body), np.round(np.roll(body, 1))
    expected = score(a, b)
    assert score(a.astype(np.int16), b.astype(np.int16)) == expected
    assert score(torch.tensor(a, requires_grad=True), b.astype(np.float64)) == expected
    assert score(a, a) == (math.inf, 1, 0)


@pytest.mark.parametrize(
    ("image", "protocol", "message"),
    [(FLAT.T, "paper", "one shape"), (FLAT + np.inf, "paper", "NaN"), (FLAT, "x", "Choose from")],
)
def test_mistakes_are_named(image, protocol, message):
    with pytest.raises(InputError, match=message):
        score(image, FLAT, protocol)
