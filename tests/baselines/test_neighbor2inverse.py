from types import SimpleNamespace

import pytest
import torch
from scipy import ndimage

from frequencyct import Declined, Geometry, Scan, create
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
    assert method.fit([make_scan()], rng).method.subsampling == "sinogram"
    with pytest.raises(Declined, match="subsampling=sinogram"):
        method.fit([make_scan(), make_scan(seed=1)], rng)


@pytest.mark.parametrize("seed", range(3))
def test_validation_takes_its_share_of_the_slices_that_have_neighbours(smooth, make_scan, seed):
    method = create("neighbor2inverse", subsampling="projection", validation=0.5, steps=1, gamma=0)
    scans = [smooth] * 2 + [make_scan(views=16, bins=16)] * 12
    method.fit(scans, torch.Generator().manual_seed(seed))
    assert len(smooth.curves["loss"]) == 1
