import torch

from frequencyct import Geometry, Scan, create
from frequencyct.simulate import phantoms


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
