import numpy as np
import pytest
import torch
from torch.nn.functional import pixel_unshuffle

from frequencyct import create, score
from frequencyct.baselines.filter2noise import Bilateral, edge_kernel, local_shuffle


@pytest.fixture
def network():
    torch.manual_seed(0)
    return create("filter2noise", "published").network()


def test_a_constant_stays_and_nothing_leaves_the_inputs_range(network, rng):
    flat, noisy = torch.full((1, 1, 16, 32), 0.3), torch.rand(1, 1, 32, 16, generator=rng)
    assert torch.equal(network(flat), flat)
    assert noisy.min() <= network(noisy).min() < network(noisy).max() <= noisy.max()


def test_each_pixel_is_the_weighted_mean_that_its_patchs_widths_give(network, rng):
    y = torch.rand(1, 1, 16, 24, generator=rng)
    with torch.no_grad():
        found, widths = network[0](y)[0, 0], network[0].widths(y).squeeze().numpy()
    radius = int(np.ceil(widths[:2].max()))
    padded, steps = np.pad(y[0, 0].numpy(), radius, "reflect"), np.arange(-radius, radius + 1)
    for row, column in ((0, 0), (7, 8), (15, 20)):
        across, down, value = widths[:, row // 8, column // 8]
        near = padded[row : row + len(steps), column : column + len(steps)]
        gaps = (steps / across) ** 2 + (steps[:, None] / down) ** 2
        weights = np.exp(-(gaps + ((near - near[radius, radius]) / value) ** 2) / 2)
        assert found[row, column] == pytest.approx(np.average(near, weights=weights), abs=1e-5)


def test_a_tile_has_the_widths_that_it_would_have_as_a_crop(rng):
    tiled, y = Bilateral(16, 3, 1), torch.rand(1, 1, 32, 48, generator=rng)
    torch.testing.assert_close(tiled.widths(y)[:, :, 2:, :, 2:4], tiled.widths(y[..., 16:, 16:32]))


def test_the_shuffle_exchanges_each_cells_closest_pair(rng):
    assert local_shuffle(torch.tensor([[[[1.0, 9], [5, 2]]]])).flatten().tolist() == [2, 9, 5, 1]
    y = torch.rand(2, 1, 8, 6, generator=rng)
    before, after = (pixel_unshuffle(one, 2) for one in (y, local_shuffle(y)))
    assert torch.equal(before.sort(1).values, after.sort(1).values)
    assert ((before != after).sum(1) == 2).all()


def test_the_edge_kernel_sums_to_zero():
    assert abs(edge_kernel().sum()) < 1e-9 < edge_kernel()[0, 0, 3, 3]


def test_it_denoises(make_scan, body, rng):
    scan = make_scan()
    image = create("filter2noise", steps=20).denoise(scan, rng)
    assert score(image, body).psnr > score(scan.image, body).psnr + 3
