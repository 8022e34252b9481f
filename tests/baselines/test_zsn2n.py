import pytest
import torch
from torch import nn

from frequencyct import create, score, training
from frequencyct.baselines.zsn2n import Network, diagonal_pair, pair_loss


def test_the_published_network_is_the_sources(rng):
    network = create("zsn2n", "published").network()
    assert sum(p.numel() for p in network.parameters()) == 21_313
    layers = network.first, nn.LeakyReLU(0.2), network.second, nn.LeakyReLU(0.2), network.last
    y = torch.rand(1, 1, 12, 12, generator=rng)
    torch.testing.assert_close(network(y), y[..., 2:-2, 2:-2] - nn.Sequential(*layers)(y))


def test_the_pair_is_equal_on_a_plane():
    plane = 1 + 2 * torch.arange(8.0)[:, None] - 3 * torch.arange(6.0)
    assert torch.equal(*diagonal_pair(plane[None]))


def test_the_pair_halves_white_noise_and_is_uncorrelated(rng):
    pair = diagonal_pair(torch.randn(1, 600, 600, generator=rng)).flatten(1)
    torch.testing.assert_close(pair.cov(), torch.eye(2) / 2, atol=0.01, rtol=0)


def test_with_g_at_0_the_loss_is_the_pairs_distance(rng):
    x = torch.rand(3, 1, 24, 24, generator=rng)
    d1, d2 = diagonal_pair(training.trim(x, 4)).chunk(2)
    torch.testing.assert_close(pair_loss(Network(4, gain=30), x), (d1 - d2).square().mean())


@pytest.mark.parametrize("domain", ["sinogram", "image"])
def test_it_denoises_and_keeps_the_mean(domain, make_scan, body, rng):
    scan = make_scan()
    image = create("zsn2n", domain=domain, steps=250).denoise(scan, rng)
    assert score(image, body).psnr > score(scan.image, body).psnr + 3
    assert (image - scan.image)[body > -200].mean().abs() < 10
