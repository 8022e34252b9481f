"""AdaptCT's parts against closed forms, and the whole against its controls."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, stats
from skimage.transform import resize

from frequencyct import InputError, Scan, create, score, testing
from frequencyct.experiments.datasets.generated import Demo
from frequencyct.methods.adaptct import FOR_VIEWING, pilot, rays
from frequencyct.methods.adaptct.evidence import FromImage, FromRays
from frequencyct.methods.adaptct.groups import filter_groups
from frequencyct.scan_set import scan_alone
from frequencyct.simulate import simulate_scan
from frequencyct.tomography.counts import CountModel


@pytest.fixture(scope="module")
def abdomen():
    return resize(Demo().series.hu[0], (128, 128)).astype(np.float32)


def scan_of(hu, photons=4e4, **scanner):
    return simulate_scan(hu, 3.4, 1, photons=photons, **{"views": 360, "bins": 180} | scanner)


def psnr(scan, hu, name="adaptct", **fields):
    if name == "adaptct":
        fields = {"steps": 0} | fields
    return score(create(name, **fields).denoise(scan, torch.Generator().manual_seed(0)), hu).psnr


@pytest.mark.parametrize("counts", [3, 8, 30, 1000])
def test_rays_are_unbiased_with_the_variance_that_is_claimed(counts):
    model, truth = CountModel(1e4), np.full((400, 400), np.log(1e4 / counts))
    logged = torch.tensor(model.measure(truth, 0))
    mended, variance = rays.unbiased(logged, model)
    bias, plain = (abs(float(one.mean()) - truth[0, 0]) for one in (mended, logged))
    assert bias < max(plain / 5, 5e-4)
    assert float(mended.var()) == pytest.approx(float(variance.mean()), rel=0.15)
    if counts == 30:
        assert abs(stats.skew(mended.flatten().numpy())) < stats.skew(logged.flatten().numpy()) / 2


def test_bright_rays_keep_their_values_across_an_edge():
    sinogram = torch.zeros(20, 40)
    sinogram[:, 20:] = 3
    torch.testing.assert_close(
        rays.unbiased(sinogram, CountModel(1e8))[0], sinogram, atol=1e-4, rtol=0
    )


def test_the_floor_is_undone_as_sampling_says():
    counts = np.maximum(4 + np.sqrt(14) * np.random.default_rng(0).normal(size=10**6), 1)
    arrived, _, variance = rays._without_floor(np.array([counts.mean()]), 10)
    assert (arrived[0], variance[0]) == pytest.approx((4, counts.var()), rel=0.01)


@pytest.mark.parametrize("photons", [1e3, 1e5])
def test_draws_have_the_power_of_the_datas_own_noise(photons, abdomen, rng):
    scans = (scan_of(abdomen, photons, seed=seed) for seed in (0, 1))
    told = (Scan(s.sinogram, s.geometry, s.origin, true_noise=CountModel(photons)) for s in scans)
    one, other = (FromRays(scan, "sharp", True, True) for scan in told)
    drawn = one.draw(rng, 2).std((1, 2))
    real = (one.images - other.images).std((1, 2)) / 2**0.5
    torch.testing.assert_close(drawn, real, rtol=0.1, atol=0)
    assert drawn[1] < drawn[0]


def test_an_images_draws_have_its_noises_level_inside_and_less_outside(make_scan, rng):
    one, other = (make_scan(seed=seed, photons=2e5) for seed in (0, 1))
    drawn = FromImage(Scan.from_image(one.image, 3.0)).draw(rng, 1)[0]
    real = one.fbp(one.sinogram - other.sinogram) / 2**0.5
    inside = np.s_[28:68, 28:68]
    assert float(drawn[inside].std()) == pytest.approx(float(real[inside].std()), rel=0.2)
    assert drawn[:16, :16].std() < 0.8 * drawn[inside].std()


def test_the_features_are_linear_so_that_noise_can_be_added_to_them(make_scan, rng):
    evidence = FromRays(make_scan(), "sharp", True, True)
    noise = evidence.draw(rng, 2)
    example = pilot.Example(evidence.images, noise[:1])
    torch.testing.assert_close(
        example.linear(evidence.images + noise),
        example.linear(evidence.images) + example.linear(noise),
        atol=1e-4,
        rtol=0,
    )


@settings(max_examples=15)
@given(st.integers(1, 45), st.integers(1, 45), st.integers(5, 9), st.integers(2, 60))
def test_without_noise_groups_return_the_data_at_any_size(rows, columns, patch, group):
    data = torch.rand(rows, columns, generator=torch.Generator().manual_seed(0))
    filtered = filter_groups(data, data, torch.zeros(1, rows, columns), patch, group)
    torch.testing.assert_close(filtered, data, atol=5e-3, rtol=0)


def test_groups_come_close_to_wieners_filter_on_a_normal_field(rng):
    """With the truth as the pilot, where the least error of a linear filter is known."""
    f = torch.fft.fftfreq(128)
    power = 20 * torch.exp(-(f[:, None] ** 2 + f**2) / 0.02)
    white, noise, *draws = torch.randn(4, 128, 128, generator=rng)
    truth = torch.fft.ifft2(torch.fft.fft2(white) * power.sqrt()).real
    error = filter_groups(truth + noise, truth, torch.stack(draws), 6, 44) - truth
    assert 0.2 < float(error.square().mean() / (power / (power + 1)).mean()) < 1


def test_groups_follow_the_noises_direction_and_place(rng):
    """Stripes are noise where the draws have them, and anatomy elsewhere."""

    def streaks():
        return torch.randn(120, 1, generator=rng) * (torch.arange(120) < 60)

    data = torch.randn(120, 1, generator=rng).expand(-1, 120)
    draws = torch.stack([streaks(), streaks()]) * 10
    filtered = filter_groups(data, data, draws, 6, 44)
    assert (filtered - data)[:, :30].std() > 0.1 > 10 * (filtered - data)[:, 100:].std()


@pytest.mark.parametrize(
    "scanner", [{}, {"views": 90}, {"bins": 400}, {"bins": 90}, {"beam": "parallel", "views": 180}]
)
@pytest.mark.parametrize("photons", [4e4, 1e7])
def test_it_beats_fbp_with_few_views_and_with_fine_or_coarse_bins(scanner, photons, abdomen):
    scan = scan_of(abdomen, photons, **scanner)
    assert psnr(scan, abdomen) > psnr(scan, abdomen, "fbp") + 0.5


@pytest.mark.parametrize(
    ("photons", "without"),
    [
        (1e3, {"counts": False}),
        (1e3, {"adaptive": False}),
        (2e5, {"recover": False}),
        (2e5, {"reproject": False}),
        (1e4, {"rounds": 0}),
    ],
)
def test_each_part_gains(photons, without, abdomen):
    scan = scan_of(abdomen, photons)
    assert psnr(scan, abdomen) > psnr(scan, abdomen, **without) + 0.1


def test_the_network_improves_on_its_guide_and_serves_other_scans(abdomen, rng):
    scan, method = scan_of(abdomen, 1e4), create("adaptct", steps=120, rounds=0)
    shared = method.fit([scan_of(abdomen, 1e4, seed=seed) for seed in (1, 2)], rng)
    assert score(shared.denoise(scan, rng), abdomen).psnr > psnr(scan, abdomen, rounds=0) + 0.7
    assert not scan.curves


def test_starved_soft_tissue_keeps_its_mean_where_fbps_does_not(abdomen, rng):
    soft = ndimage.binary_erosion(abs(abdomen) < 150, iterations=3)
    scan = scan_of(abdomen, 1.5e3)
    denoised = create("adaptct", steps=0).denoise(scan, rng)
    ours, fbp = (abs((one.numpy() - abdomen)[soft].mean()) for one in (denoised, scan.image))
    assert ours < 2 and fbp > 5


def test_it_never_reads_the_true_noise_or_anything_but_the_sinogram(abdomen):
    scan = scan_of(abdomen)
    measured = Scan.from_sinogram(scan.sinogram, scan.geometry)
    assert psnr(measured, abdomen) == psnr(scan, abdomen)
    assert scan.noise.estimated


def test_the_sharp_window_restores_the_peak_of_a_small_blob():
    rows, columns = np.ogrid[-40:88, -80:48]
    scan = scan_of(1000 * np.exp(-(rows**2 + columns**2) / (2 * 1.3**2)) - 1000, 1e12)
    ramp, sharp = (scan.reconstruct(scan.sinogram, window=w)[40, 80] for w in ("ramp", "sharp"))
    assert ramp < -100 and abs(sharp) < 20


def test_an_image_is_finished_only_on_request(make_scan):
    scan = Scan.from_image(make_scan().image, 3.0)
    default, bare, level, textured = (
        create("adaptct", "smoke", **fields).denoise(scan, torch.Generator()) - scan.image
        for fields in ({}, {"texture": 0}, {"keep_mean": True}, FOR_VIEWING)
    )
    assert torch.equal(default, bare)
    assert abs(level.mean()) < 0.01 < abs(bare.mean()) and level.std() > 10
    torch.testing.assert_close(textured, 0.8 * level, atol=0.01, rtol=0)


def test_a_training_set_of_one_scan_trains_the_shared_network(make_scan, rng):
    method, scan = create("adaptct", "smoke"), make_scan(views=60, bins=80)
    assert method.fit(scan_alone(scan), rng) is method
    assert method.fit([scan], rng).network is not None


def test_a_volumes_fit_passes_the_checks():
    assert {one.status for one in testing.check("adaptct", fit_scope="volume")} == {"ok"}


@pytest.mark.parametrize("fields", [{"patch": 4}, {"rounds": -1}, {"group": 1}, {"strength": 0}])
def test_bad_options_are_named(fields):
    with pytest.raises(InputError, match=next(iter(fields))):
        create("adaptct", **fields)
