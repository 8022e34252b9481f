import pytest
import torch
from torch.nn.functional import mse_loss

from frequencyct import create
from frequencyct.baselines.neighbor2neighbor import draw_pairs, subsample


def test_pairs_share_an_edge_in_one_cell_and_all_eight_are_as_frequent(rng):
    indices = torch.arange(401 * 400).view(1, 1, 401, 400)
    rows, columns = divmod(subsample(indices, draw_pairs(indices, rng))[0].numpy(), 400)
    assert rows.shape == (2, 200, 200)
    assert (abs(rows[0] - rows[1]) + abs(columns[0] - columns[1]) == 1).all()
    assert (rows // 2 == torch.arange(200)[:, None].numpy()).all()
    assert (columns // 2 == torch.arange(200).numpy()).all()
    corners = torch.from_numpy(rows % 2 * 2 + columns % 2)
    _, counts = (4 * corners[0] + corners[1]).unique(return_counts=True)
    assert (counts / 200**2).tolist() == pytest.approx([1 / 8] * 8, abs=0.006)


def loss_and_pair(network, done, y):
    method = create("neighbor2neighbor")
    pair = subsample(y, draw_pairs(y, torch.Generator().manual_seed(1))).chunk(2, 1)
    return method.loss(network, y, done, torch.Generator().manual_seed(1)), *pair


def test_for_the_identity_the_regulariser_is_0(rng):
    loss, first, second = loss_and_pair(lambda y: y, 0.9, torch.rand(2, 1, 8, 8, generator=rng))
    assert loss == mse_loss(first, second)


@pytest.mark.parametrize(("done", "gamma"), [(0, 0.02), (0.999, 2)])
def test_gamma_counts_epochs_from_1(done, gamma, rng):
    loss, _, second = loss_and_pair(torch.zeros_like, done, torch.rand(2, 1, 8, 8, generator=rng))
    torch.testing.assert_close(loss, (1 + gamma) * second.square().mean())


def test_the_published_weights_are_a_tenth_of_hes():
    layer = create("neighbor2neighbor", "published").network().network.bottom[0]
    assert layer.weight.std().item() == pytest.approx(0.1 * (2 / (9 * 48)) ** 0.5, rel=0.03)
    assert not layer.bias.any()
