"""The GPU path of every method: under the emulator always, and on a GPU if there is one."""

from collections import Counter

import pytest
import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from frequencyct import Geometry, Scan, calls, create, score
from frequencyct.registry import Registry
from frequencyct.simulate import phantoms, simulate_lung, simulate_scan
from frequencyct.stacks import Stack
from frequencyct.training import checkpoints, graphs

METHODS = {name: kind for name, kind in Registry().methods.items() if name != "external"}
ON_GPU = [name for name, kind in METHODS.items() if "cpu" not in kind.needs]
LEARNED = [name for name in ON_GPU if METHODS[name].budgets]
REPLAYED = ["frequencyct", "zsn2n", "noise2detail"]
WITH_CLEAN = ["supervised", "fakenoisenet"]
FITS = [
    *((name, {}) for name in ON_GPU if METHODS[name].fit_scope != "scan"),
    ("adaptct", {"fit_scope": "volume"}),
    ("neighbor2inverse", {"subsampling": "projection", "gamma": 2, "validation": 0.5}),
    ("neighbor2inverse", {"fidelity": "origSino"}),
    ("supervised", {"pixels_at_once": 32**2}),
]
HU = phantoms.render(phantoms.body(120), Geometry.covering((32, 32), 9.0))


@pytest.fixture(scope="module")
def lung():
    return simulate_lung(0, 32)


def short(name, steps=2, **fields):
    method = create(name)
    counts = {key: steps for key in ("steps", "scan_steps", "gan_steps") if hasattr(method, key)}
    return create(name, "smoke", **counts | fields)


def scan_on(device, seed=0, photons=2e4):
    scanner = {"views": 40, "bins": 48, "projector": "native"}
    return simulate_scan(HU, 9.0, photons=photons, seed=seed, device=device, **scanner)


def training_set(device):
    scans = [scan_on(device, seed) for seed in (1, 2)]
    for index, scan in enumerate(scans):
        scan.stack, scan.clean = Stack(scans, index, (0.0, 1.0)), scan_on(device, photons=1e15)
    return scans


def denoised(method, scan):
    if method.name in WITH_CLEAN:
        scan.clean = scan
    return torch.as_tensor(method.denoise(scan, torch.Generator().manual_seed(0)))


def assert_agree(on_cpu, on_gpu):
    assert on_gpu.is_cuda and (on_gpu.cpu() - on_cpu).abs().mean() < 2  # HU


@pytest.mark.parametrize("name", ON_GPU)
def test_cuda_agrees_with_the_cpu(name, cuda):
    assert_agree(*(denoised(short(name), scan_on(device)) for device in ("cpu", cuda)))


@pytest.mark.parametrize("name", sorted(METHODS.keys() - ON_GPU))
def test_a_cpu_method_takes_a_scan_that_is_on_the_gpu(name, cuda):
    if name == "bm3d":
        pytest.importorskip("bm3d")
    assert denoised(create(name), scan_on(cuda)).isfinite().all()


@pytest.mark.parametrize("name", ["adaptct", "noisier2noise", "neighbor2inverse", "zsn2n"])
@pytest.mark.parametrize("kind", ["image", "phase contrast"])
def test_other_kinds_of_scan_run_on_cuda(name, kind, lung, cuda):
    if kind == "image":
        scan = Scan.from_image(scan_on("cpu").image, 9.0, device=cuda)
    else:
        scan = lung.copy(cuda)
    image = denoised(short(name), scan)
    assert image.is_cuda and image.isfinite().all()


@pytest.mark.parametrize(("name", "fields"), FITS)
def test_a_fit_on_cuda_is_stored_and_then_serves_either_device(name, fields, cuda):
    stored = calls.pickled(calls.fit(short(name, **fields), training_set(cuda), "0"))
    assert_agree(
        *(
            calls.unpickled(stored, device).denoise(scan_on(device), torch.Generator())
            for device in ("cpu", cuda)
        )
    )


@pytest.mark.parametrize("name", LEARNED)
def test_no_step_waits_for_the_gpu(name, cuda, monkeypatch):
    monkeypatch.setattr(graphs, "available", lambda device: False)
    steps = Counter()

    def watch(optimiser, *_):
        steps[optimiser] += 1
        if steps[optimiser] in (1, 3):
            torch.cuda.set_sync_debug_mode("error" if steps[optimiser] == 1 else "default")

    # FakeNoiseNet's critic has its own optimiser, and takes five steps for each of the generator's.
    with register_optimizer_step_post_hook(watch):
        denoised(short(name, 3), scan_on(cuda))
    assert min(steps.values()) >= 3


@pytest.mark.parametrize("name", REPLAYED)
def test_a_cuda_graph_gives_what_plain_steps_give(name, cuda, monkeypatch):
    calls_of_python = []
    with register_optimizer_step_post_hook(lambda *_: calls_of_python.append(name)):
        replayed = denoised(short(name, 8), scan_on(cuda))
    assert len(calls_of_python) == (8 if name == "noise2detail" else 4)
    monkeypatch.setattr(graphs, "available", lambda device: False)
    assert (denoised(short(name, 8), scan_on(cuda)) - replayed).abs().max() < 0.5


def test_a_graph_trains_on_a_gpu_that_is_not_the_current_one(emulator):
    first, second = (denoised(short("frequencyct", 8), scan_on(f"cuda:{k}")) for k in (0, 1))
    assert second.device == torch.device("cuda:1") and torch.equal(first.cpu(), second.cpu())


def test_a_graph_is_released_when_its_fit_ends(emulator, monkeypatch):
    graph = torch.cuda.CUDAGraph()
    monkeypatch.setattr(torch.cuda, "CUDAGraph", lambda: graph)
    network = short("frequencyct", 6).train(scan_on("cuda"), torch.Generator())
    assert graph.replays == 3 and not graph.operations
    assert all(values.grad is None for values in network.parameters())


def test_a_replayed_run_resumes_from_its_checkpoint(cuda, monkeypatch):
    monkeypatch.setattr(checkpoints, "INTERVAL_SECONDS", 0)
    method, written = short("frequencyct", 7), []

    def run(states):
        rng = calls.seed_everything("1")
        with checkpoints.resumable(states, lambda s: written.append(calls.pickled(s)), rng):
            return method.denoise(scan_on(cuda), rng).cpu()

    whole = run([])
    assert (run(calls.unpickled(written[1], "cpu")) - whole).abs().max() < 0.5
    assert len(written) == 7 + 5


def test_dip_goes_back_from_a_blow_up_on_cuda_too(cuda):
    method = short("dip", 4, blur=None, depth=1, rate=1e30)
    assert_agree(*(denoised(method, scan_on(device)) for device in ("cpu", cuda)))


def test_both_devices_meet_the_same_noise(cuda):
    cpu, gpu = scan_on("cpu"), scan_on(cuda)
    assert torch.equal(cpu.sinogram, gpu.sinogram.cpu())
    draws = [scan.noise.draw(torch.Generator().manual_seed(0)).cpu() for scan in (cpu, gpu)]
    torch.testing.assert_close(*draws)


def test_half_precision_trains_as_well(make_scan, body):
    options = {"channels": 8, "batch": 2, "crop": 12, "residual": True}
    methods = [short("frequencyct", 150, half=half, **options) for half in (False, True)]
    images = [denoised(method, make_scan()) for method in methods]
    assert not torch.equal(*images)
    assert score(images[1], body).psnr == pytest.approx(score(images[0], body).psnr, abs=0.2)
