import numpy as np
import pytest

from frequencyct.tomography.counts import CountModel

RAYS = 400_000


@pytest.mark.parametrize(("mean", "electronic"), [(5, 10), (50, 0), (50, 100), (2e4, 10)])
def test_count_mean_and_variance(mean, electronic):
    counts = CountModel(1e5, electronic).counts(np.full(RAYS, np.log(1e5 / mean)), seed=1)
    assert counts.mean() == pytest.approx(mean, abs=4 * np.sqrt((mean + electronic) / RAYS))
    assert counts.var() == pytest.approx(mean + electronic, rel=0.01)


@pytest.mark.parametrize("p", [0.0, 2.0, 5.0])
def test_post_log_mean_and_variance_follow_theory(p):
    model, mean = CountModel(1e5, 100), 1e5 * np.exp(-p)
    y = model.measure(np.full(RAYS, p), seed=2).astype(float)
    theory = (mean + 100) / mean**2
    assert y.mean() == pytest.approx(p + theory / 2, abs=4 * np.sqrt(theory / RAYS))
    assert y.var() == pytest.approx(theory, rel=0.015)
    assert model.variance(np.array(p)) == pytest.approx(theory, rel=0.01)


@pytest.mark.parametrize("mean", [1e-30, 0.5, 3, 10, 40])
def test_starved_rays_are_finite_and_their_variance_is_known(mean):
    model, p = CountModel(1e4), np.log(1e4 / mean)
    y = model.measure(np.full(RAYS, p), seed=3)
    assert np.isfinite(y).all() and y.max() <= np.float32(np.log(1e4))
    assert model.variance(np.array(p)) == pytest.approx(y.var(), rel=0.1)
