import pytest
import torch

from frequencyct import Declined, Geometry, create, score
from frequencyct.baselines.flicking import conjugates, flicked
from frequencyct.simulate import phantoms
from frequencyct.tomography import fbp

PARALLEL = Geometry.covering((48, 48), 6.0, beam="parallel", views=60, bins=70)


def rays(geometry):
    return torch.from_numpy(phantoms.line_integrals(phantoms.body(120), geometry))


def test_in_parallel_beam_it_changes_neither_clean_rays_nor_a_noisy_image(rng):
    others, clean = conjugates(PARALLEL), rays(PARALLEL)
    assert torch.equal(others.flatten()[others].flatten(), torch.arange(60 * 70))
    torch.testing.assert_close(flicked(clean, others, rng)[0], clean, atol=1e-4, rtol=0)
    noisy = clean + 0.1 * torch.randn(clean.shape, generator=rng)
    pair = flicked(noisy, others, rng)
    assert 0.4 < (pair[0] == noisy).float().mean() < 0.6
    torch.testing.assert_close(fbp(pair[0], PARALLEL), fbp(noisy, PARALLEL), atol=1e-6, rtol=0)


def test_the_two_copies_never_hold_the_same_measurement(rng):
    fan = Geometry.covering((48, 48), 6.0, views=61, bins=70)
    first, second = flicked(torch.randn(61, 70, generator=rng), conjugates(fan), rng)
    assert (first != second).all()


def test_in_fan_beam_a_conjugate_runs_along_the_same_line():
    fan = Geometry.covering((48, 48), 6.0, views=1441, bins=70)
    clean = rays(fan)
    assert (clean.flatten()[conjugates(fan)] - clean).abs().mean() < 0.002


def test_a_half_turn_is_declined(make_scan, rng):
    with pytest.raises(Declined, match="full turn"):
        create("flicking").denoise(make_scan(beam="parallel", arc_degrees=180), rng)


def test_each_round_trains_a_network_and_it_denoises(make_scan, body, rng):
    scan = make_scan()
    image = create("flicking", steps=60, rounds=2).denoise(scan, rng)
    assert len(scan.curves["loss"]) == 120
    assert score(image, body).psnr > score(scan.image, body).psnr + 2
