from types import SimpleNamespace

import pytest
import torch

from frequencyct import Declined, Scan, create
from frequencyct.baselines import proj2proj


@pytest.mark.parametrize("phase", [False, True])
def test_the_lattices_cover_every_ray_once_and_hide_it(phase, make_scan, lungs):
    scan = (lungs[0] if phase else make_scan(views=37, bins=41)).copy()
    rays, covered = scan.sinogram.clone(), torch.zeros_like(scan.sinogram)
    for lattice in range(16):
        scan.sinogram, mask = rays.clone(), proj2proj.mask_for(scan, lattice)
        at, before = mask.hidden, mask.masked(scan.sinogram)
        scan.sinogram[at] += 5
        covered[at] += 1
        assert torch.equal(mask.masked(scan.sinogram), before)
    assert (covered == 1).all()


def test_only_hidden_rays_give_a_gradient(make_scan, monkeypatch):
    scan = make_scan(views=32, bins=40)
    projected = torch.zeros(32, 40, requires_grad=True)
    lattice = int(torch.randint(16, (), generator=torch.Generator().manual_seed(1)))
    at = proj2proj.mask_for(scan, lattice).hidden

    def project(image, geometry):
        return projected[[scan.geometry.angles.index(angle) for angle in geometry.angles]]

    monkeypatch.setattr(proj2proj, "project", project)
    model, rng = SimpleNamespace(unit=0.02), torch.Generator().manual_seed(1)
    create("proj2proj").example(model, scan, rng)(lambda x: x).backward()
    assert (projected.grad[at] != 0).all() and (projected.grad != 0).sum() == 32 * 40 / 16


def test_matter_outside_the_image_is_left_out_of_the_target(lungs):
    clean = lungs[0].clean
    projected = clean.project(clean.to_mu(clean.image))
    assert (proj2proj.explicable(clean) - projected).abs().mean() < 0.2 * (
        clean.sinogram - projected
    ).abs().mean()


def test_an_image_is_declined(make_scan, rng):
    with pytest.raises(Declined, match="share their noise"):
        create("proj2proj", "smoke").denoise(Scan.from_image(make_scan().image, 3.0), rng)
