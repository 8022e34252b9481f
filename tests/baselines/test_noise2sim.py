import pytest
import torch

from frequencyct import Declined, create
from frequencyct.baselines.noise2sim import descriptors, non_local_bank, similar
from frequencyct.stacks import Stack


@pytest.mark.parametrize(("offset", "alike"), [(0, True), (29, True), (31, False), (-31, False)])
def test_the_mask_is_set_in_hu(offset, alike, rng):
    hu = 100 * torch.rand(12, 12, generator=rng)
    assert (similar(hu, hu + offset, 30) == alike).all()


def test_a_descriptor_does_not_depend_on_its_own_pixel(rng):
    jacobian = torch.autograd.functional.jacobian(descriptors, torch.rand(5, 6, generator=rng))
    assert not jacobian.view(30, 8, 30).diagonal(dim1=0, dim2=2).any()
    assert (jacobian.sum((2, 3)) == 1).all()


def test_the_exact_bank_equals_a_brute_force_search(rng):
    image = torch.rand(15, 17, generator=rng)
    points = descriptors(image).double()
    nearest = torch.cdist(points, points).argsort(1)[:, :9]
    assert torch.equal(non_local_bank(image, 8, 0).flatten(1).T, image.flatten()[nearest])


def test_a_pixel_is_not_its_own_look_alike_where_descriptors_tie():
    image = torch.zeros(9, 9)
    image[4, 4] = 1
    assert non_local_bank(image, 8, 0)[:, 4, 4].tolist() == [1] + [0] * 8


def test_the_loss_counts_masked_pixels_in_its_mean(rng):
    crops = torch.tensor([1.0, 3.0, 0.02]).view(1, 3, 1, 1).repeat(1, 1, 4, 4)
    crops[:, 2, :3] = 0
    assert create("noise2sim").loss(lambda y: y, crops, 0, rng) == pytest.approx(10 * 2 / 4)


def test_the_target_is_an_adjacent_slice_and_the_window_clips_both(make_scan, rng):
    scan, other = make_scan(), make_scan(seed=1)
    scan.stack = Stack([other, scan], 1, (-1.0, 0.0))
    y, target, _ = create("noise2sim", window_hu=(-160, 240)).example(None, scan, rng)
    for array, own in ((y, scan), (target, other)):
        torch.testing.assert_close(scan.to_hu(array), own.image.clamp(-160, 240), atol=0.01, rtol=0)


def test_a_set_without_adjacent_slices_is_declined(make_scan, rng):
    scans = [make_scan(), make_scan(seed=1)]
    with pytest.raises(Declined, match="pairs=non-local"):
        create("noise2sim", "smoke").fit(scans, rng)
    assert create("noise2sim", "smoke", pairs="non-local").fit(scans, rng).method.domain == "image"
