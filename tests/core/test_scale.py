"""The guard of units refuses wrong scales, and lets every poor but honest result be scored."""

import numpy as np
import pytest
from scipy import ndimage

from frequencyct.metrics.scale import scale_problem


@pytest.fixture(scope="module")
def noisy(make_scan):
    return make_scan(photons=2e5).image.numpy()


@pytest.mark.parametrize(
    "wrong",
    [
        lambda hu: (hu + 1024) / 4096,
        lambda hu: hu + 1000,
        lambda hu: hu + 250,
        lambda hu: 1.5 * hu,
        lambda hu: hu / 2,
        lambda hu: hu.clip(-160, 240),
        lambda hu: (hu - hu.mean()) / hu.std() + hu.mean(),
        np.flipud,
    ],
)
def test_a_wrong_scale_is_named(wrong, noisy):
    assert scale_problem(wrong(noisy), noisy)


@pytest.mark.parametrize("blur", [0.5, 2, 5])
def test_smoothing_and_a_bias_are_no_wrong_scale(blur, noisy, lungs):
    air = np.random.default_rng(0).normal(-1000, 20, noisy.shape)
    for image, bias in ((noisy, 60), (lungs[0].image.numpy(), -150), (air, 0)):
        assert scale_problem(ndimage.gaussian_filter(image, blur) + bias, image) is None
