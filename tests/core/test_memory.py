"""Gradient accumulation, and the GPU memory that each method needs."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import mse_loss
from torch.optim.optimizer import register_optimizer_step_pre_hook

from frequencyct import Geometry, create, training
from frequencyct.registry import Registry
from frequencyct.simulate import phase_contrast
from frequencyct.training.memory import MemoryMeter, peak_gpu_bytes, step_bytes

LEARNED = [name for name, kind in Registry().methods.items() if kind.budgets]
CARD_BYTES = 22e9


@pytest.mark.parametrize("name", LEARNED)
def test_published_fits_on_the_papers_card(name):
    """On clinical slices with the finer of the two scanners, and on the lungs at full size."""
    method = create(name, "published")
    trained = method.fit_scope != "scan"
    clinical = Geometry.covering((512, 512), 0.7, views=2048, bins=1024)
    for scans in {0, 2000 * trained}:
        assert peak_gpu_bytes(method, clinical, scans) < CARD_BYTES
    lung = phase_contrast.geometry(1024, 1024)
    assert peak_gpu_bytes(method, lung, 20 * trained, phase_contrast.ROWS) < CARD_BYTES


@pytest.mark.parametrize(("name", "side"), [("noise2sim", 512), ("supervised", 1024)])
def test_without_accumulation_the_largest_batches_need_60_gb(name, side):
    method = create(name, "published", pixels_at_once=None)
    work = method.work(Geometry.covering((side, side), 0.7), alone=False)
    assert step_bytes(work) == pytest.approx(62e9, rel=0.05)


def test_the_meter_counts_each_storage_once_while_it_lives():
    outside = torch.zeros(10_000)
    with MemoryMeter() as meter:
        first = torch.zeros(1000)
        first[:10].add_(outside[:10])
        second = first + 1
        del first, second
        torch.zeros(1500)
    assert meter.peak == 8000


@pytest.mark.parametrize("name", LEARNED)
def test_no_real_step_takes_much_more_than_its_estimate(name, make_scan, rng):
    """The estimate runs only the network. Here the method's own loss runs, on the CPU."""
    method, scan, peaks = create(name, "published"), make_scan(views=48, bins=48), []
    small = {"steps": 2, "scan_steps": 2, "gan_steps": 1, "gan_depth": 1, "gan_batch": 1}
    small |= {"channels": 16, "depth": 2, "crop": 32, "batch": 2, "reuse": 9, "rounds": 1}
    small |= {"pixels_at_once": 32**2, "gan_channels": 4}
    fields = {key: value for key, value in small.items() if getattr(method, key, None)}
    method, scan.clean = replace(method, **fields), scan

    def end_of_step(*_):
        peaks.append(meter.peak - starts[-1])
        meter.peak = 0
        torch.empty(0)  # The peak now restarts from what is alive.
        starts.append(meter.peak)

    starts = [0]
    with MemoryMeter() as meter, register_optimizer_step_pre_hook(end_of_step):
        method.denoise(scan, rng)
    assert 0 < peaks[-1] < 1.25 * step_bytes(method.work(scan.geometry, alone=True))


@given(st.integers(1, 5), st.integers(1, 8), st.integers(1, 900), st.sampled_from([None, 2]))
def test_accumulated_gradients_are_those_of_the_whole_batch(batch, half_rows, pixels, margin):
    rng = torch.Generator().manual_seed(0)
    crops = torch.rand(batch, 2, 2 * half_rows + 4, 9, generator=rng).double()
    network = training.build(lambda: training.PlainCNN(4, 2, slope=0.2), rng, "cpu").double()
    sizes = []

    def loss(part):
        sizes.append(part[:, 0].numel())
        return mse_loss(network(part[:, :1]), training.trim(part[:, 1:], 2))

    parts = sum(training.accumulated(loss, crops, pixels, margin))
    assert max(sizes) <= max(pixels, 6 * 9 if margin else crops[0, 0].numel())
    weights = list(network.parameters())
    torch.testing.assert_close(*(torch.autograd.grad(x, weights) for x in (parts, loss(crops))))


@pytest.mark.parametrize("name", ["zsn2n", "flicking", "pixel2pixel", "supervised"])
def test_a_step_in_parts_changes_only_the_rounding(name, make_scan):
    losses = []
    for pixels in (700, 10**9):
        scan = make_scan(views=46, bins=51)
        scan.clean = make_scan(views=46, bins=51, photons=1e15)
        fields = {"scan_steps": 3, "crop": 24} if name == "supervised" else {"crop": None}
        method = create(name, steps=3, batch=2, pixels_at_once=pixels, **fields)
        method.denoise(scan, torch.Generator().manual_seed(0))
        losses.append(scan.curves["loss"])
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)


def test_a_network_that_reads_its_values_has_no_estimate():
    class Reading(torch.nn.Conv2d):
        def forward(self, x):
            return super().forward(x) * x.max().item()

    class Plugin(training.TrainedDenoiser):
        def network(self):
            return Reading(1, 1, 1)

    assert peak_gpu_bytes(Plugin(), Geometry.covering((64, 64), 1.0)) is None
