"""The sources' networks, and a known gain for each learned method."""

import pytest
import torch

from frequencyct import create, score
from frequencyct.stacks import Stack

TRAINED = [
    "neighbor2neighbor",
    "blind2unblind",
    "noisier2noise",
    "noise2sim",
    "neighbor2inverse",
    "noise2inverse",
]


@pytest.mark.parametrize(
    ("name", "fields", "count"),
    [
        ("noise2detail", {}, 21_313),
        ("pixel2pixel", {}, 148_417),
        ("neighbor2neighbor", {}, 1_256_257),
        ("blind2unblind", {}, 1_099_585),
        ("blind2unblind", {"channels": 12}, 69_265),
        ("noisier2noise", {}, 556_032),
        ("noise2sim", {}, 4_191_073),
        ("neighbor2inverse", {}, 1_256_257),
        ("noise2inverse", {}, 1_256_257),
        ("supervised", {}, 1_256_257),
        ("fakenoisenet", {}, 1_256_257),
        ("proj2proj", {}, 2_272_649),
        ("sdcnn", {}, 1_209_381),
        ("filter2noise", {}, 3_638),
        ("flicking", {}, 21_313),
        ("dip", {}, 2_217_573),
    ],
)
def test_parameter_counts(name, fields, count):
    network = create(name, "published", **fields).network()
    assert sum(p.numel() for p in network.parameters()) == count


def training_set(make_scan, **scanner):
    scans = [make_scan(seed=seed, **scanner) for seed in range(1, 5)]
    for k, scan in enumerate(scans):
        scan.stack = Stack([scan, scans[k - 1]], 0, (0.0, 1.0))
    return scans


@pytest.mark.parametrize("name", [*TRAINED, "proj2proj", "sdcnn"])
def test_published_runs_on_a_set(name, make_scan, rng):
    small = {"views": 36, "bins": 40}
    method = create(name, "published", steps=2, batch=1, pool=1, channels=4)
    model = method.fit(training_set(make_scan, **small), rng)
    assert model.network.gain is None
    assert model.denoise(make_scan(**small), rng).isfinite().all()


@pytest.mark.parametrize("name", TRAINED)
def test_a_fit_on_other_scans_denoises(name, make_scan, body, rng):
    scan = make_scan()
    image = create(name, steps=150).fit(training_set(make_scan), rng).denoise(scan, rng)
    assert score(image, body).psnr > score(scan.image, body).psnr + 2
    assert (image - scan.image)[body > -200].mean().abs() < 15


@pytest.mark.parametrize("name", [*TRAINED, "pixel2pixel", "noise2detail"])
def test_a_fit_on_the_scan_itself_denoises(name, make_scan, body, rng):
    scan, steps = make_scan(), "scan_steps" if name in TRAINED else "steps"
    image = create(name, **{steps: 150}).denoise(scan, rng)
    assert score(image, body).psnr > score(scan.image, body).psnr + 2
    assert len(scan.curves["loss"]) == (300 if name == "noise2detail" else 150)


@pytest.mark.parametrize("name", TRAINED)
def test_a_set_may_mix_sizes(name, make_scan, rng):
    scans = training_set(make_scan)[:1] + training_set(make_scan, views=50, bins=31)[:1]
    model = create(name, "smoke").fit(scans, rng)
    assert model.denoise(make_scan(views=77), torch.Generator()).shape == (96, 96)
