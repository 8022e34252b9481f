from types import SimpleNamespace

import pytest
import torch

from frequencyct import Declined, create
from frequencyct.baselines.noise2inverse import partial_images


@pytest.mark.parametrize("scanner", [{}, {"beam": "parallel", "arc_degrees": 180}])
def test_the_parts_average_to_the_full_fbp_and_so_does_the_identitys_output(
    scanner, make_scan, rng
):
    scan, identity = make_scan(**scanner), SimpleNamespace(apply=lambda array, scan: array)
    output = create("noise2inverse", splits=4).infer(identity, scan, rng)
    for mu in (partial_images(scan, 4).mean(0), output):
        torch.testing.assert_close(scan.to_hu(mu), scan.image, atol=0.1, rtol=0)


def test_the_input_is_the_mean_of_the_parts_that_are_not_the_target(rng):
    crops, seen = torch.tensor([0.0, 3, 9, 21]).view(1, 4, 1, 1).expand(200, -1, 2, 2), []
    loss = create("noise2inverse", splits=4).loss(
        lambda u: seen.append(u) or 33 - 3 * u, crops, 0, rng
    )
    assert loss == 0 and seen[0].unique().tolist() == [4, 8, 10, 11]


def test_too_few_views_are_declined(make_scan):
    with pytest.raises(Declined, match="too few"):
        partial_images(make_scan(views=8), 4)
