import pytest
import torch

from frequencyct import create
from frequencyct.baselines.noisier2noise import corrected


@pytest.mark.parametrize("alpha", [0.5, 1.0])
def test_the_corrected_best_network_is_the_posterior_mean(alpha, rng):
    a, v = 2.0, 0.5
    x, noise, more = torch.randn(3, 400_000, generator=rng)
    y = a**0.5 * x + v**0.5 * noise
    z = y + alpha * v**0.5 * more
    best, total = float(z @ y / (z @ z)), a + (1 + alpha**2) * v
    assert best == pytest.approx((a + v) / total, abs=0.003)
    assert corrected(best, 1.0, alpha) == pytest.approx(a / total, abs=0.01)


@pytest.mark.parametrize("domain", ["sinogram", "image"])
def test_the_added_noise_is_like_the_scans_own(domain, make_scan, rng):
    method, scan = create("noisier2noise", domain=domain, alpha=0.5), make_scan()
    z, y = method.example(None, scan, rng)
    own = y - method.array(make_scan(photons=1e14))
    assert ((z - y).std() / own.std()).item() == pytest.approx(0.5, rel=0.12)
    assert (z - y).mean().abs() < 0.02 * own.std()


def test_batch_norm_is_frozen_at_inference(make_scan, rng):
    model, scan = (
        create("noisier2noise", "smoke", draws=0).fit([make_scan()], rng),
        make_scan(seed=1),
    )
    first = model.denoise(scan, rng)
    assert not any(layer.training for layer in model.network.modules())
    assert torch.equal(first, model.denoise(scan, rng))
