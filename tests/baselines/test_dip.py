import torch

from frequencyct import create
from frequencyct.baselines.dip import TrainingState


def test_the_error_falls_and_then_rises_while_the_loss_keeps_falling(body, make_scan):
    truth = torch.from_numpy(body[::4, ::4] / 4000 + 0.5)
    noisy = truth + 0.08 * torch.randn(truth.shape, generator=torch.Generator().manual_seed(0))
    errors, losses = [], []
    for steps in (3, 40, 300):
        scan, method = make_scan(), create("dip", steps=steps, blur=None, depth=2, jitter=0.001)
        found = method.denoise_array(noisy, scan, torch.Generator().manual_seed(0))
        errors.append((found - truth).square().mean())
        losses.append(scan.curves["loss"][-1])
    assert errors[1] < min(errors[0], errors[2], 0.08**2)
    assert losses == sorted(losses, reverse=True)


def test_a_run_that_blows_up_goes_back():
    target = torch.ones(8, 8)
    fit = TrainingState(create("dip").network(), 8, target.shape)
    first = fit(0, target, 0.9, 0)
    fit.network.last.bias.data += 100
    assert fit(0, target, 0.9, 1) == first and fit.average.abs().max() == 0
