"""The two methods that are trained with clean data."""

import pytest
import torch

from frequencyct import Declined, create, score
from frequencyct.baselines.fakenoisenet import Generator, penalty


@pytest.fixture(scope="module")
def pairs(make_scan):
    scans, clean = [make_scan(seed=k) for k in (1, 2)], make_scan(photons=1e15)
    for scan in scans:
        scan.clean = clean
    return scans


def test_a_linear_critics_penalty_is_known(rng):
    w, x = torch.randn(1, 3, 3, generator=rng), torch.randn(4, 1, 3, 3, generator=rng)
    found = penalty(lambda x: (w * x).sum((1, 2, 3)), x)
    assert found.item() == pytest.approx(10 * (w.norm().item() - 1) ** 2, rel=1e-5)


def test_generated_noise_has_mean_zero_and_follows_the_real_noises_level(pairs, rng):
    method = create("fakenoisenet", gan_steps=80, gan_crop=16, gan_rate=0.01)
    clean = pairs[0].clean.sinogram
    with torch.no_grad():
        fake = method.generator(pairs, rng)(clean[None, None], rng)[0, 0] - clean
    real = pairs[0].sinogram - clean
    assert abs(fake.mean()) < 0.02 * fake.std()
    for rays in (clean < 0.5, clean > 4):
        assert fake[rays].std().item() == pytest.approx(real[rays].std().item(), rel=0.4)
    assert real[clean > 4].std() > 8 * real[clean < 0.5].std()


def test_supervised_training_denoises(pairs, make_scan, body, rng):
    scan = make_scan()
    image = create("supervised", steps=100).fit(pairs, rng).denoise(scan, rng)
    assert score(image, body).psnr > score(scan.image, body).psnr + 2


def test_fakenoisenets_denoiser_is_trained_on_generated_noise_alone(pairs, rng, monkeypatch):
    monkeypatch.setattr(
        Generator, "forward", lambda self, clean, rng: clean + 0 * self.kernel.sum()
    )
    scan = pairs[0]
    fake, real = (create(name, "smoke").fit(pairs, rng) for name in ("fakenoisenet", "supervised"))
    assert (fake.denoise(scan, rng) - scan.image).abs().max() < 0.01
    assert (real.denoise(scan, rng) - scan.image).abs().max() > 1


@pytest.mark.parametrize("name", ["supervised", "fakenoisenet"])
def test_without_clean_scans_they_decline(name, make_scan, rng):
    with pytest.raises(Declined, match="clean scans of other patients"):
        create(name, "smoke").denoise(make_scan(), rng)
