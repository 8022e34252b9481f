import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import mse_loss, pixel_shuffle, pixel_unshuffle

from frequencyct import create, training
from frequencyct.baselines.noise2detail import blend, interleaved
from frequencyct.baselines.zsn2n import Network, diagonal_pair, pair_loss


@given(st.integers(1, 13), st.integers(1, 13), st.sampled_from([2, 4]))
def test_taking_apart_and_putting_back_is_the_identity(rows, columns, k):
    y = torch.arange(rows * columns * 1.0).view(rows, columns)
    assert torch.equal(interleaved(lambda part: part, y, k), y)


def test_the_parts_are_those_of_a_pixel_shuffle(rng):
    y = torch.rand(8, 12, generator=rng)
    expected = pixel_shuffle(pixel_unshuffle(y[None], 4).cumsum(-1), 4)[0]
    torch.testing.assert_close(interleaved(lambda part: part.cumsum(-1), y, 4), expected)


def test_with_g_at_0_the_blend_is_the_input(rng):
    y, network = torch.rand(10, 15, generator=rng), Network(4, gain=30)
    torch.testing.assert_close(blend(lambda a: training.apply_to_array(network, a, 2, False), y), y)


def test_two_of_the_blends_terms_are_denoised_twice():
    assert torch.equal(
        blend(lambda part: 2 * part, torch.full((4, 4), 3.0)), torch.full((4, 4), 10.0)
    )


def test_the_last_stage_maps_the_smooth_array_to_the_noisy_one(rng):
    crops = torch.rand(3, 2, 24, 24, generator=rng)
    (m1, m2), (y1, y2) = (diagonal_pair(training.trim(a, 4)).chunk(2) for a in crops.chunk(2, 1))
    expected = (mse_loss(m1, y2) + mse_loss(m2, y1)) / 2
    torch.testing.assert_close(pair_loss(Network(4, gain=30), crops), expected)


def test_at_published_the_last_network_is_not_residual():
    network = create("noise2detail", "published").network(residual=False)
    for parameter in network.last.parameters():
        parameter.data.zero_()
    assert not network(torch.ones(1, 1, 6, 6)).any()
