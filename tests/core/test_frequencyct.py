import numpy as np
import pytest
import torch

from frequencyct import create, read_series, score, training
from frequencyct.simulate import simulate_scan

SHAPES = [(64, 48), (63, 48), (64, 47), (45, 33)]


def gains(bank, sinogram):
    """Each sample's spectrum over the sinogram's, by NumPy's full complex FFT."""
    return np.fft.fft2(bank.double().numpy()) / np.fft.fft2(sinogram.double().numpy())


def radius(shape):
    return 2 * np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.fftfreq(shape[1]))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("kind", ["noise_bank", "mask_bank"])
def test_samples_are_real_and_keep_the_phase_and_the_anchored_band(shape, kind, rng):
    sinogram = torch.randn(shape, generator=rng)
    bank = getattr(create("frequencyct"), kind)(sinogram, rng)
    assert bank.shape == (4, *shape) and bank.dtype == torch.float32
    gain = gains(bank, sinogram)
    assert np.abs(gain.imag).max() < 1e-3 and gain.real.min() > -1e-3
    np.testing.assert_allclose(gain[:, radius(shape) < 0.4999], 1, atol=1e-3)
    assert not torch.equal(bank[0], bank[1])


@pytest.mark.parametrize("shape", SHAPES)
def test_the_mask_is_binary_even_on_the_self_conjugate_columns(shape, rng):
    sinogram = torch.randn(shape, generator=rng)
    gain = gains(create("frequencyct", beta=0.7).mask_bank(sinogram, rng), sinogram).real
    np.testing.assert_allclose(gain, gain.round(), atol=1e-3)
    assert gain[:, radius(shape) > 0.5001].mean() == pytest.approx(0.7, abs=0.03)


def test_z_is_uniform_about_1_beyond_a_radius_drawn_for_each_sample(rng):
    sinogram = torch.randn(200, 160, generator=rng)
    gain = gains(create("frequencyct", n=12).noise_bank(sinogram, rng), sinogram).real
    z = gain[:, radius((200, 160)) > 0.6]
    assert (z.mean(), z.var(), z.min(), z.max()) == pytest.approx((1, 1 / 12, 0.5, 1.5), abs=5e-3)
    starts = [radius((200, 160))[np.abs(one - 1) > 0.01].min() for one in gain]
    assert 0.5 < min(starts) < 0.53 and 0.57 < max(starts) < 0.601


def test_the_radius_can_count_coefficients(rng):
    sinogram = torch.randn(80, 40, generator=rng)
    method = create("frequencyct", radius_unit="index", beta=0)
    kept = gains(method.mask_bank(sinogram, rng), sinogram)[0].real > 0.5
    assert kept[:, 0].sum() == kept[0].sum() == 21


def test_the_published_network(rng):
    method = create("frequencyct", budget="published")
    assert (method.n, method.radii, method.clamp) == (4, (0.5, 0.6), 1)
    assert (method.steps, method.rate, method.adam_beta2, method.crop) == (1500, 1e-3, 0.999, None)
    network, x = method.network(), torch.rand(1, 1, 24, 24, generator=rng)
    assert sum(p.numel() for p in network.parameters()) == 148_096
    for a in (0.01, 9.7):
        torch.testing.assert_close(network(a * x) / a, network(x))


@pytest.mark.parametrize(("clamp", "low", "high"), [(1.0, 0, 1), (2.0, 0, 2), (None, -0.01, 4)])
def test_training_is_clamped_and_inference_is_not(clamp, low, high, make_scan, rng, monkeypatch):
    seen = {"inputs": [], "targets": [], "inference": []}
    forward = training.PlainCNN.forward

    def spy(self, x):
        seen["inputs" if self.training else "inference"].append(x)
        return forward(self, x)

    def loss(output, target):
        seen["targets"].append(target)
        return (output - target).square().mean()

    monkeypatch.setattr(training.PlainCNN, "forward", spy)
    monkeypatch.setattr("frequencyct.methods.frequencyct.mse_loss", loss)
    scan = make_scan()
    create("frequencyct", budget="smoke", clamp=clamp).denoise(scan, rng)
    for kind in ("inputs", "targets"):
        least, most = torch.cat(seen[kind]).aminmax()
        assert (least, most) == (low, high) if clamp else least < low and most > high
    assert max(x.max() for x in seen["inference"]) == scan.sinogram.max() > 4


def test_it_gains_3_5_db_on_the_tuning_patients(real_data):
    pytest.importorskip("astra")
    gained = []
    for patient in ("A072894", "LIDC-IDRI-0003"):
        (series,) = read_series(real_data / "tcia" / "tune" / patient)
        hu = series.hu[len(series) // 2]
        scan = simulate_scan(hu, series.pixel_mm, dose=0.1, photons=5e5)
        image = create("frequencyct").denoise(scan, torch.Generator().manual_seed(0))
        gained.append(score(image, hu).psnr - score(scan.image, hu).psnr)
    assert np.mean(gained) >= 3.5
