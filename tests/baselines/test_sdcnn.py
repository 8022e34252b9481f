from itertools import product

import pytest
import torch
from torch.nn.functional import mse_loss

from frequencyct import create, training
from frequencyct.baselines import sdcnn


@pytest.fixture
def network():
    torch.manual_seed(0)
    return training.Boosted(sdcnn.Network(8, 1, False), None, False).double()


def test_inference_needs_under_half_of_the_parameters():
    network = create("sdcnn", "published").network()
    used = [p for name, p in network.named_parameters() if "noises" not in name]
    assert sum(p.numel() for p in used) == 580_225


def test_both_noises_have_mean_zero(network, rng):
    noises = sdcnn.split(network, torch.rand(2, 1, 9, 12, generator=rng).double())[:, 1:]
    assert noises.mean((2, 3)).abs().max() < 1e-12 < noises.std()


def test_the_loss_is_the_sum_of_its_terms_one_pass_at_a_time(network, rng, monkeypatch):
    monkeypatch.setattr(sdcnn, "_PRIORS", 0)
    network.float()
    y = torch.rand(2, 1, 8, 8, generator=rng)
    y = y + y.flip(2)
    y = y + y.flip(3)
    y = (y + y.mT) / 8  # No flip or turn changes it.
    c, w, b = sdcnn.split(network, y).chunk(3, 1)

    def consistency(s, t):
        found = sdcnn.split(network, c + s * w + t * b).chunk(3, 1)
        return sum(map(mse_loss, found, (c, s * w, t * b)))

    of_b = sdcnn.split(network, b)
    main = mse_loss(c + w + b, y) + consistency(0, 0) + consistency(1, 0)
    main = main + of_b[:, :1].square().mean() + mse_loss(of_b[:, 2:], b)
    rest = sum(
        consistency(*st) for st in product((-1, 0, 1), repeat=2) if st not in ((0, 0), (1, 0))
    )
    found = create("sdcnn").loss(network, y, 0, rng)
    assert found.item() == pytest.approx((1.5 * main + 0.4 * rest).item(), rel=1e-5)
