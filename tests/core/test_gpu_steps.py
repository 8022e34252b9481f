"""Training steps as a GPU runs them. Those that need one are marked."""

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.optim.optimizer import register_optimizer_step_post_hook

from frequencyct import create, score
from frequencyct.registry import Registry
from frequencyct.training import graphs

LEARNED = [name for name, method in Registry().methods.items() if method.budgets]
REPLAYED = ["frequencyct", "zsn2n", "noise2detail"]


def denoised(name, scan, **fields):
    return create(name, "smoke", **fields).denoise(scan, torch.Generator().manual_seed(0))


@pytest.mark.parametrize("name", REPLAYED)
def test_a_step_can_be_replayed_without_python(name, make_scan, monkeypatch):
    """Like a CUDA graph, a trace freezes what Python decided, and refuses to read a tensor."""
    traces = []

    def traced(step):
        own = []

        def run():
            if len(own) == 2:
                own[1]()
            else:
                own.append(make_fx(step)() if own else step())
                traces.append(name)

        return run

    plain = denoised(name, make_scan(), steps=12)
    monkeypatch.setattr(graphs, "available", lambda device: True)
    monkeypatch.setattr(graphs, "replayed", traced)
    assert (denoised(name, make_scan(), steps=12) - plain).abs().max() < 0.5 and traces


def test_half_precision_trains_as_well(make_scan, body):
    options = {"steps": 150, "channels": 8, "batch": 2, "crop": 12, "residual": True}
    images = [denoised("frequencyct", make_scan(), half=half, **options) for half in (False, True)]
    assert not torch.equal(*images)
    assert score(images[1], body).psnr == pytest.approx(score(images[0], body).psnr, abs=0.2)


@pytest.mark.gpu
@pytest.mark.parametrize("name", REPLAYED)
def test_a_cuda_graph_gives_what_plain_steps_give(name, make_scan, monkeypatch):
    replayed = denoised(name, make_scan(device="cuda"), steps=12)
    monkeypatch.setattr(graphs, "available", lambda device: False)
    assert (denoised(name, make_scan(device="cuda"), steps=12) - replayed).abs().max() < 0.5


@pytest.mark.gpu
@pytest.mark.parametrize("name", LEARNED)
def test_no_step_waits_for_the_gpu(name, make_scan, monkeypatch):
    monkeypatch.setattr(graphs, "available", lambda device: False)
    steps = []

    def watch(*_):
        steps.append(None)
        torch.cuda.set_sync_debug_mode("error" if 2 <= len(steps) < 8 else "default")

    try:
        with register_optimizer_step_post_hook(watch):
            denoised(name, make_scan(device="cuda"))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert len(steps) >= 8


@pytest.mark.gpu
def test_both_devices_meet_the_same_noise(make_scan):
    cpu, gpu = make_scan(), make_scan(device="cuda")
    assert torch.equal(cpu.sinogram, gpu.sinogram.cpu())
    draws = [scan.noise.draw(torch.Generator().manual_seed(0)).cpu() for scan in (cpu, gpu)]
    torch.testing.assert_close(*draws)
