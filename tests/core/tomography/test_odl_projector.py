from dataclasses import replace

import numpy as np
import pytest
import torch

from frequencyct import Geometry
from frequencyct.simulate import phantoms
from frequencyct.tomography import fbp, odl_projector, project
from frequencyct.units import MU_WATER, hu_to_mu

pytest.importorskip("astra")

DISCS = phantoms.body(100)


@pytest.mark.parametrize("beam", ["fan", "parallel"])
@pytest.mark.parametrize(
    ("shape", "pixel_mm", "views", "offset_mm"),
    [
        ((256, 256), 0.9, 40, 0),
        ((221, 300), 1.0, 33, 0),
        ((256, 256), 1.0, 20, 5.0),
        ((440, 440), 0.5, 1, 0),
        ((256, 160), (0.9, 1.4), 30, -3.0),
    ],
)
def test_projection_agrees_with_no_fitted_scale_or_flip(beam, shape, pixel_mm, views, offset_mm):
    geometry = Geometry.covering(shape, pixel_mm, beam=beam, views=views, bins=301)
    geometry = replace(geometry, offset_mm=offset_mm)
    mu = hu_to_mu(torch.tensor(phantoms.render(DISCS, geometry)))
    theirs = odl_projector.project(mu.numpy(), geometry)
    for other in (project(mu, geometry).numpy(), phantoms.line_integrals(DISCS, geometry)):
        assert np.linalg.norm(other - theirs) < 6e-3 * np.linalg.norm(theirs)
        assert other.sum() == pytest.approx(theirs.sum(), rel=1e-3)


@pytest.mark.parametrize("scanner", [{"beam": "parallel"}, {"source_mm": 4e3, "detector_mm": 6e3}])
@pytest.mark.parametrize("views", [360, 501])
def test_fbp_agrees_with_no_fitted_scale_or_flip(scanner, views):
    geometry = Geometry.covering((128, 150), 1.8, views=views, bins=200, **scanner)
    # ODL samples its ramp in frequency, which shifts CT numbers unless the detector is very wide.
    # Its fan-beam FBP is an approximation for narrow fans.
    geometry = replace(geometry, bins=1200)
    sinogram = phantoms.line_integrals(DISCS, geometry)
    ours, theirs = fbp(torch.tensor(sinogram), geometry), odl_projector.fbp(sinogram, geometry)
    x, y = geometry.pixel_positions()
    for disc in DISCS[1:]:
        core = np.hypot(x - disc.x_mm, y - disc.y_mm) < 0.5 * disc.radius_mm
        assert abs(ours.numpy()[core].mean() - theirs[core].mean()) < 0.003 * MU_WATER


@pytest.mark.parametrize("beam", ["fan", "parallel"])
@pytest.mark.parametrize("pixel_mm", [1.0, (1.0, 1.2)])
def test_the_thread_count_changes_no_value(beam, pixel_mm):
    geometry = Geometry.covering((64, 64), pixel_mm, beam=beam, views=211, bins=90)
    mu = np.random.default_rng(0).random((64, 64), np.float32)
    one, seven = (odl_projector.project(mu, geometry, threads) for threads in (1, 7))
    assert np.array_equal(one, seven)


@pytest.mark.parametrize("beam", ["fan", "parallel"])
@pytest.mark.parametrize("pixel_mm", [1.0, (1.0, 1.2)])
def test_it_is_not_the_methods_own_forward_model(beam, pixel_mm):
    geometry = Geometry.covering((32, 32), pixel_mm, beam=beam, views=20, bins=50)
    mu = np.random.default_rng(0).normal(size=(32, 32)).astype(np.float32)
    ours = project(torch.tensor(mu), geometry).numpy()
    assert np.std(odl_projector.project(mu, geometry) - ours) > 0.1 * ours.std()
