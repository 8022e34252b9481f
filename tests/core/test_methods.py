"""What every built-in method owes the contract."""

from dataclasses import dataclass

import pytest
import torch

from frequencyct import ArrayDenoiser, Declined, InputError, Scan, create
from frequencyct.registry import Registry
from frequencyct.simulate import simulate_scan

NAMES = sorted(set(Registry().methods) - {"external"})


# The only cases that a method may decline, and the words that its reason must hold.
DECLINES = {
    ("supervised", "no clean scans"): "clean scans",
    ("fakenoisenet", "no clean scans"): "clean scans",
    ("flicking", "half turn"): "full turn",
    ("flicking", "image"): "re-projected image",
    ("fakenoisenet", "image"): "these scans are images",
    ("proj2proj", "image"): "re-projected image",
}


def run(method, scan, seed=0):
    if getattr(method, "name", "") == "bm3d":
        pytest.importorskip("bm3d")
    rng = torch.Generator().manual_seed(seed)
    if method.trained_on != "clean-pairs":
        return torch.as_tensor(method.denoise(scan, rng))
    paired = scan.copy()
    paired.clean = scan.copy()
    return method.fit([paired], rng).denoise(scan, rng)


@pytest.mark.parametrize(("name", "case"), DECLINES)
def test_a_method_declines_what_it_cannot_do(name, case, make_scan, rng):
    scan = make_scan(beam="parallel", arc_degrees=180) if case == "half turn" else make_scan()
    scan = Scan.from_image(scan.image, 3.0) if case == "image" else scan
    scan.clean = None if case == "no clean scans" else scan
    with pytest.raises(Declined, match=DECLINES[name, case]):
        create(name, "smoke").denoise(scan, rng)


def taking(case):
    return [name for name in NAMES if (name, case) not in DECLINES]


@pytest.mark.parametrize(
    ("name", "case"), [(name, case) for case in ("full turn", "half turn") for name in taking(case)]
)
def test_odd_sizes_repeatably_with_the_input_untouched(name, case, body):
    scanner = {"beam": "parallel", "arc_degrees": 180} if case == "half turn" else {}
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
def test_scans_without_hu_are_taken(name, make_scan):
    scan = make_scan()
    plain = Scan.from_sinogram(scan.sinogram, scan.geometry, mu_water=None)
    expected = scan.to_mu(run(create(name, "smoke"), scan)).float()
    assert (run(create(name, "smoke"), plain) - expected).abs().mean() < 2e-5


@pytest.mark.parametrize("name", taking("image"))
def test_images_are_taken(name, make_scan):
    assert run(create(name, "smoke"), Scan.from_image(make_scan().image, 3.0)).shape == (96, 96)


@pytest.mark.parametrize("name", ["frequencyct", "zsn2n", "pixel2pixel", "filter2noise"])
def test_published_runs_on_the_whole_array(name, make_scan):
    scan = make_scan(views=45, bins=51)
    assert run(create(name, "published", steps=3), scan).isfinite().all()
    assert len(scan.curves["loss"]) == 3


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
