from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy import ndimage

from frequencyct import Declined, Geometry, Scan, create, score
from frequencyct.baselines.neighbor2inverse import Halves, PhaseHalves
from frequencyct.scan_set import scan_alone
from frequencyct.stacks import Stack
from frequencyct.tomography import project
from frequencyct.units import hu_to_mu

IDENTITY = SimpleNamespace(apply=lambda array, scan: array)
BOTH = pytest.mark.parametrize("subsampling", ["sinogram", "projection"])


def stacked(first, second, geometry):
    scan, other = (Scan(data, geometry, "simulated") for data in (first, second))
    scan.stack = Stack([scan, other], 0, (0.0, 1.0))
    return scan


@pytest.fixture(params=[(360, 160), (241, 161)])
def smooth(request, body):
    views, bins = request.param
    geometry = Geometry.covering(body.shape, 3.0, views=views, bins=bins)
    data = project(hu_to_mu(torch.from_numpy(ndimage.gaussian_filter(body, 3))), geometry)
    return stacked(data, data, geometry)


@BOTH
@pytest.mark.parametrize("view_step", [1, 2])
def test_the_halves_show_the_full_image_with_its_mean(subsampling, view_step, smooth, rng):
    method = create("neighbor2inverse", subsampling=subsampling, gamma=0, view_step=view_step)
    full = torch.nn.functional.avg_pool2d(method.array(smooth)[None], 2)[0]
    for half in method.example(None, smooth, rng):
        assert half.mean().item() == pytest.approx(full.mean().item(), rel=0.01)
        assert (half - full).std() < 0.15 * full.std()


@BOTH
def test_the_halves_noise_is_uncorrelated(subsampling, rng):
    geometry = Geometry.covering((256, 256), 1.0, views=360, bins=360)
    scan = stacked(*torch.randn(2, 360, 360, generator=rng), geometry)
    halves = create("neighbor2inverse", subsampling=subsampling, gamma=0).example(None, scan, rng)
    assert halves.shape == (2, 128, 128) and halves.flatten(1).corrcoef()[0, 1].abs() < 0.04


@BOTH
def test_for_the_identity_the_correction_is_the_halves_own_gap(subsampling, smooth, rng):
    method = create("neighbor2inverse", subsampling=subsampling, gamma=2)
    x1, x2, gap = example = method.example(IDENTITY, smooth, rng)
    assert (gap - (x1 - x2))[8:-8, 8:-8].std() < 0.15 * (x1 - x2)[8:-8, 8:-8].std()
    early, late = (method.loss(lambda x: x, example[None], done, rng) for done in (0, 0.99))
    assert early == (x1 - x2).square().mean() and early < late < 1.5 * early


def test_projection_subsampling_uses_one_draw_for_all_views(rng):
    geometry = Geometry.covering((16, 16), 1.0, views=12, bins=20)
    rays = torch.arange(40.0).view(2, 1, 20).expand(-1, 12, -1)
    scan = stacked(*rays, geometry)
    scan.fbp = lambda split, geometry: split
    split = create("neighbor2inverse", subsampling="projection", gamma=0).example(None, scan, rng)
    assert split.shape == (2, 12, 10) and (split == split[:, :1]).all()
    assert set((split[0] - split[1]).abs().unique().tolist()) == {1, 20}


def test_sparse_views_never_see_the_others(make_scan):
    scan, method = make_scan(), create("neighbor2inverse", "smoke", view_step=2, gamma=2)
    spoilt = scan.sinogram.clone()
    spoilt[1::2] = 0
    first, second = (
        method.denoise(one, torch.Generator())
        for one in (scan, Scan(spoilt, scan.geometry, "simulated"))
    )
    assert torch.equal(first, second)


def test_projection_subsampling_needs_adjacent_slices_except_on_a_scan_alone(make_scan, rng):
    method = create("neighbor2inverse", "smoke", subsampling="projection")
    assert method.fit(scan_alone(make_scan()), rng).method.subsampling == "sinogram"
    with pytest.raises(Declined, match="subsampling=sinogram"):
        method.fit([make_scan(), make_scan(seed=1)], rng)


@pytest.mark.parametrize("seed", range(3))
def test_validation_takes_its_share_of_the_slices_that_have_neighbours(smooth, make_scan, seed):
    method = create("neighbor2inverse", subsampling="projection", validation=0.5, steps=1, gamma=0)
    scans = [smooth] * 2 + [make_scan(views=16, bins=16)] * 12
    method.fit(scans, torch.Generator().manual_seed(seed))
    assert len(smooth.curves["loss"] + scans[-1].curves["loss"]) == 1


def of_intensities(intensities, like):
    return Scan.from_intensities(intensities, like.geometry, like.stack.optics, like.stack.own)


@pytest.fixture(scope="module")
def blob(lungs):
    """A smooth lump off the axis, which thins out along it, and its noiseless phase contrast."""
    like = lungs[0]
    x, y = like.geometry.pixel_positions()
    mu = torch.from_numpy(0.007 * np.exp(-((x - 0.04) ** 2 + y**2) / (2 * 0.06**2)))
    rows = torch.exp(-(((torch.arange(52) - 26.5) / 12) ** 2) / 2)[:, None]
    return of_intensities(like.stack.propagate(like.project(mu)[:, None] * rows), like)


@BOTH
def test_with_retrieval_the_halves_show_the_full_image_with_its_mean(subsampling, blob, rng):
    full = torch.nn.functional.avg_pool2d(blob.image[None], 2)[0]
    for half in PhaseHalves([blob], subsampling, rng).images:
        assert half.mean().item() == pytest.approx(full.mean().item(), rel=0.03)
        assert (half - full).std() < 0.1 * full.std()


@BOTH
def test_with_retrieval_the_halves_noise_is_uncorrelated(subsampling, lungs, rng):
    noisy = (1 + 0.01 * torch.randn(64, 52, 64, generator=rng) for _ in range(24))
    halves = [
        PhaseHalves([of_intensities(one, lungs[0])], subsampling, rng).images for one in noisy
    ]
    assert torch.stack(halves, 1).diff().flatten(1).corrcoef()[0, 1].abs() < 0.04


@BOTH
def test_with_retrieval_the_correction_is_the_gap_between_the_slices_halves(subsampling, blob, rng):
    halves = PhaseHalves([blob], subsampling, rng)
    for made, own in zip(halves.of_slices(halves.full_size()), halves.images, strict=True):
        assert (made - own).std() < 0.15 * own.std()


@BOTH
def test_an_ordinary_half_projects_to_its_own_data(subsampling, smooth, rng):
    halves = Halves(smooth.stack.scans[: 1 + (subsampling == "projection")], subsampling, rng)
    assert (halves.measure(halves.images[1]) - halves.data).std() < 0.03 * halves.data.std()


def test_a_phase_contrast_half_propagates_to_its_own_fringes(lungs, rng):
    """The lump is upright here, since one row can have no vertical fringes."""
    like = lungs[0]
    x, y = like.geometry.pixel_positions()
    rays = like.project(torch.from_numpy(0.007 * np.exp(-(x**2 + y**2) / (2 * 0.06**2))))
    scan = of_intensities(like.stack.propagate(rays[:, None].expand(-1, 52, -1)), like)
    halves = PhaseHalves([scan], "projection", rng)
    found = halves.measure(halves.images[1])
    assert (found - halves.data)[:, 3:-3].std() < 0.2 * halves.data.std()


@pytest.mark.parametrize("fidelity", ["origSino", "virtSino"])
def test_a_fidelity_term_starts_at_its_weight_and_passes_a_gradient_check(fidelity, lungs):
    def loss(weight):
        method = create("neighbor2inverse", fidelity=fidelity, weight=weight)
        return method.example(SimpleNamespace(unit=0.007), lungs[0], torch.Generator())

    plain, weighted = loss(0), loss(10)
    assert weighted(lambda x: x) / plain(lambda x: x) == pytest.approx(11, rel=1e-3)
    change = torch.zeros(32, 32, requires_grad=True)
    (gradient,) = torch.autograd.grad(weighted(lambda x: x + change), change)
    step = 0.05 * gradient.sign()
    found = (weighted(lambda x: x + step) - weighted(lambda x: x - step)) / 2
    assert found.item() == pytest.approx((gradient * step).sum().item(), rel=0.02)


def test_origsino_compares_with_the_other_halfs_data(lungs, rng):
    scan = of_intensities(torch.rand(64, 52, 64, generator=rng) + 0.5, lungs[0])
    halves = PhaseHalves([scan], "projection", rng)
    likeness = [
        torch.stack([halves.measure(x), halves.data]).flatten(1).corrcoef()[0, 1]
        for x in halves.images
    ]
    assert abs(likeness[0]) < 0.1 < 0.2 < likeness[1]


@pytest.mark.parametrize("gamma", [0, 2])
def test_a_short_fit_on_two_lungs_beats_fbp_on_a_third(gamma, lungs, rng):
    short = {"steps": 40, "batch": 2, "reuse": 8, "rate": 2e-3}
    method = create("neighbor2inverse", subsampling="projection", gamma=gamma, **short)
    scan, image = lungs[0], method.fit(lungs[1:], rng).denoise(lungs[0], rng)
    after, before = ((one - scan.clean.image).square().mean() for one in (image, scan.image))
    assert after < 0.95 * before


@pytest.mark.parametrize("fidelity", ["origSino", "virtSino"])
def test_a_fidelity_term_takes_whole_slices_and_denoises(fidelity, make_scan, body, rng):
    scan, others = make_scan(), [make_scan(seed=seed) for seed in (1, 2)]
    image = (
        create("neighbor2inverse", fidelity=fidelity, steps=240).fit(others, rng).denoise(scan, rng)
    )
    assert sum(len(one.curves["loss"]) for one in others) == 60
    assert score(image, body).psnr > score(scan.image, body).psnr + 1


@pytest.mark.parametrize("rows", [2, 3])
def test_the_last_row_of_a_thin_stack_has_halves(rows, lungs, rng):
    like = lungs[0]
    scan = Scan.from_intensities(like.given[:, :rows], like.geometry, like.stack.optics, rows - 1)
    assert PhaseHalves([scan], "projection", rng).images.shape == (2, 32, 32)
