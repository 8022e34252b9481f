import pytest
import torch

from frequencyct import create, training
from frequencyct.baselines.blind2unblind import blind_estimate, masks


def test_the_masks_sum_to_1():
    hidden = masks(torch.zeros(2, 1, 9, 14), 4)
    assert len(hidden) == 16 and (hidden.sum(0) == 1).all()
    assert hidden[5, 0, 0].nonzero().tolist()[:3] == [[1, 1], [1, 5], [1, 9]]


def test_a_hidden_pixel_is_its_neighbours_weighted_mean():
    impulse = torch.zeros(1, 1, 7, 7)
    impulse[..., 3, 3] = 12
    filled = blind_estimate(lambda y: y, impulse, 4)[0, 0, 2:5, 2:5]
    torch.testing.assert_close(filled, torch.tensor([[1.0, 2, 1], [2, 0, 2], [1, 2, 1]]))


@pytest.mark.parametrize("at_once", [True, False])
def test_the_blind_estimate_never_sees_its_own_pixel(at_once, rng):
    network = training.build(lambda: training.UNet(4, 2, he_scale=1), rng, torch.device("cpu"))
    y = torch.rand(1, 1, 7, 6, generator=rng)
    jacobian = torch.autograd.functional.jacobian(
        lambda y: blind_estimate(network, y, 4, at_once), y
    )
    assert not jacobian.view(42, 42).diagonal().any() and jacobian.abs().max() > 0.01


@pytest.mark.parametrize(("done", "beta"), [(0, 2), (0.4, 2), (0.7, 11), (1, 20)])
def test_the_loss_and_its_stopped_gradient(done, beta, rng):
    a = torch.tensor(1.5, requires_grad=True)
    method = create("blind2unblind", hold=0.4)
    loss = method.loss(lambda y: a * y, torch.ones(1, 1, 8, 8), done, rng)
    loss.backward()
    assert loss.item() == pytest.approx((0.5 + beta * 0.5) ** 2 + 0.25)
    assert a.grad.item() == pytest.approx(2 * (0.5 + beta * 0.5) + 1)


def test_the_mixed_output_weighs_the_other_two(make_scan):
    scan = make_scan(views=40, bins=40)
    plain, blind, mixed = (
        create("blind2unblind", "smoke", output=output).denoise(scan, torch.Generator())
        for output in ("plain", "blind", "mixed")
    )
    assert (plain - blind).std() > 10
    torch.testing.assert_close(mixed, (blind + 20 * plain) / 21, atol=0.05, rtol=0)
