"""What every built-in method owes the contract."""

from dataclasses import dataclass

import pytest
import torch

from frequencyct import ArrayDenoiser, Declined, InputError, Scan, create
from frequencyct.registry import Registry
from frequencyct.simulate import simulate_scan

NAMES = sorted(set(Registry().methods) - {"external"})


def run(method, scan, seed=0):
    try:
        return torch.as_tensor(method.denoise(scan, torch.Generator().manual_seed(seed)))
    except Declined as reason:
        pytest.skip(str(reason))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("scanner", [{}, {"beam": "parallel", "arc_degrees": 180}])
def test_odd_sizes_repeatably_with_the_input_untouched(name, scanner, body):
    scan = simulate_scan(
        body[:95:2, 5:78], (6, 3), views=77, bins=63, projector="native", **scanner
    )
    sinogram, image = scan.sinogram.clone(), scan.image.clone()
    result = run(create(name, "smoke"), scan)
    assert result.shape == (48, 73) and result.isfinite().all()
    assert torch.equal(result, run(create(name, "smoke"), scan))
    assert torch.equal(sinogram, scan.sinogram) and torch.equal(image, scan.image)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("photons", [20, 1e15])
@pytest.mark.parametrize("empty", [False, True])
def test_starved_noiseless_and_empty_scans_give_finite_images(name, photons, empty, body):
    hu = body * 0 - 1000 if empty else body
    scan = simulate_scan(hu, 3.0, 1.0, photons=photons, views=60, bins=80, projector="native")
    assert run(create(name, "smoke"), scan).isfinite().all()


@pytest.mark.parametrize("name", NAMES)
def test_images_and_scans_without_hu_are_taken(name, make_scan):
    scan = make_scan()
    plain = Scan.from_sinogram(scan.sinogram, scan.geometry, mu_water=None)
    expected = scan.to_mu(run(create(name, "smoke"), scan)).float()
    assert (run(create(name, "smoke"), plain) - expected).abs().mean() < 2e-5
    assert run(create(name, "smoke"), Scan.from_image(scan.image, 3.0)).shape == (96, 96)


@pytest.mark.parametrize("name", ["frequencyct", "zsn2n", "pixel2pixel", "filter2noise"])
def test_published_runs_on_the_whole_array(name, make_scan):
    scan = make_scan(views=45, bins=51)
    assert run(create(name, "published", steps=3), scan).isfinite().all()
    assert len(scan.curves["loss"]) == 3


@pytest.mark.gpu
@pytest.mark.parametrize("name", [name for name in NAMES if "cpu" not in create(name).needs])
def test_cuda_agrees_with_the_cpu(name, make_scan):
    on_cpu, on_gpu = (run(create(name, "smoke"), make_scan(device=d)) for d in ("cpu", "cuda"))
    assert on_gpu.is_cuda and (on_gpu.cpu() - on_cpu).abs().mean() < 2


@pytest.mark.parametrize("domain", ["sinogram", "image"])
def test_an_identity_on_arrays_returns_the_same_hu(domain, make_scan):
    @dataclass(frozen=True)
    class Identity(ArrayDenoiser):
        def denoise_array(self, noisy, scan, rng):
            assert noisy.aminmax() == (0, 1)
            return noisy.double().numpy()

    scan = make_scan()
    torch.testing.assert_close(run(Identity(domain=domain), scan), scan.image, atol=0.02, rtol=0)


@pytest.mark.parametrize(
    ("name", "fields", "message"),
    [
        ("zsn2", {}, "Did you mean zsn2n"),
        ("zsn2n", {"step": 5}, "Did you mean methods.zsn2n.steps"),
        ("zsn2n", {"steps": 2.5}, "valid integer"),
        ("zsn2n", {"steps": 0}, "above 0"),
        ("zsn2n", {"domain": "fourier"}, "'sinogram' or 'image'"),
        ("zsn2n", {"budget": "quick"}, "unknown budget"),
        ("frequencyct", {"radii": [0.6, 0.5]}, "r1 <= r2"),
        ("frequencyct", {"radii": 0.5}, r"Write a list as \[a,b\]"),
        ("fbp", {"window": "soft"}, "'hann'"),
    ],
)
def test_create_names_mistakes(name, fields, message):
    with pytest.raises(InputError, match=message):
        create(name, **fields)


def test_fields_go_on_top_of_the_budget():
    method = create("zsn2n", "published", steps=5e2)
    assert (method.steps, type(method.steps), method.channels) == (500, int, 48)
