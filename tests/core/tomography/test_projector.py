import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from frequencyct import Geometry, InputError
from frequencyct.simulate import phantoms
from frequencyct.tomography import WINDOWS, adjoint, fbp, project, sampling, sampling_cpu
from frequencyct.tomography.symmetry import Symmetry
from frequencyct.units import hu_to_mu, mu_to_hu

BEAMS = ["fan", "parallel"]


@st.composite
def geometries(draw):
    rows = draw(st.integers(3, 40))
    geometry = Geometry.covering(
        (rows, draw(st.just(rows) | st.integers(3, 40))),
        draw(st.sampled_from([0.3, 1.0, 7.0, (2.0, 3.0)])),
        beam=draw(st.sampled_from(BEAMS)),
        views=draw(st.integers(1, 50)),
        bins=draw(st.integers(2, 60)),
    )
    start = draw(st.sampled_from([0, 0.3, -7]))
    offset = draw(st.sampled_from([0, 0, 0.25, -1.5])) * geometry.bin_mm
    return replace(geometry, angles=np.add(geometry.angles, start), offset_mm=offset)


def random_pair(geometry, seed=0):
    rng = torch.Generator().manual_seed(seed)
    return (torch.randn(s, generator=rng) for s in (geometry.shape, geometry.sinogram_shape))


def attenuation(discs, geometry):
    return hu_to_mu(torch.tensor(phantoms.render(discs, geometry)))


def assert_same_product(ax, y, x, aty):
    left, right = (ax.double() * y).sum(), (x.double() * aty).sum()
    # Against the size that such a product has by chance, since it can itself be near 0.
    assert abs(left - right) <= 1e-4 * ax.norm() * y.norm() / math.sqrt(y.numel())


@pytest.mark.parametrize("pixel_mm", [0.5, 1.3, (1.0, 1.6)])
def test_central_ray_through_200_mm_of_water(pixel_mm):
    side = round(230 / np.min(pixel_mm))
    geometry = Geometry.covering((side, side), pixel_mm, views=12, bins=101)
    sinogram = project(attenuation([phantoms.Disc(100)], geometry), geometry)
    np.testing.assert_allclose(sinogram[:, 50], 200 * 0.0192, rtol=2e-3)


def test_fan_chords_from_the_source_and_detector_positions():
    geometry = Geometry.covering((256, 256), 1.0, views=4, bins=90)
    sinogram = project(attenuation([phantoms.Disc(60, 30, -20)], geometry), geometry)
    u = (np.arange(90) - 44.5) * geometry.bin_mm
    # In view 0 the source is at (0, -595), and bin u is at (u, 490.6).
    miss = np.abs(u * (595 - 20) - 1085.6 * 30) / np.hypot(u, 1085.6)
    inner = miss < 55
    chords = 2 * np.sqrt(60**2 - miss[inner] ** 2)
    np.testing.assert_allclose(sinogram[0, inner], chords * 0.0192, rtol=4e-3)


@pytest.mark.parametrize("beam", BEAMS)
@pytest.mark.parametrize(
    ("shape", "pixel_mm", "views", "offset_mm"),
    [((256, 256), 1, 48, 0), ((255, 300), 1, 37, 0), ((256, 200), (1, 1.3), 50, 4.0)],
)
def test_chords_of_an_asymmetric_phantom(beam, shape, pixel_mm, views, offset_mm):
    geometry = Geometry.covering(shape, pixel_mm, beam=beam, views=views, bins=181)
    geometry, discs = replace(geometry, offset_mm=offset_mm), phantoms.body(110)
    exact = phantoms.line_integrals(discs, geometry)
    error = project(attenuation(discs, geometry), geometry).numpy() - exact
    assert np.abs(error).mean() < 2.5e-3 * exact.mean()


@given(geometries(), st.integers(0, 99))
def test_adjoint_identity(geometry, seed):
    x, y = random_pair(geometry, seed)
    assert_same_product(project(x, geometry), y, x, adjoint(y, geometry))


@pytest.mark.parametrize("beam", BEAMS)
def test_adjoint_identity_at_full_size(beam):
    geometry = Geometry.covering((512, 512), 0.7, beam=beam)
    x, y = random_pair(geometry)
    assert_same_product(project(x, geometry), y, x, adjoint(y, geometry))


@given(geometries())
def test_gradients_are_the_transposes(geometry):
    x, y = random_pair(geometry)
    for operator, a, b in ((project, x, y), (fbp, y, x), (adjoint, y, x)):
        leaf = a.clone().requires_grad_()
        result = operator(leaf, geometry)
        result.backward(b)
        assert_same_product(result.detach(), b, a, leaf.grad)


@given(geometries())
def test_a_view_is_the_same_alone_as_among_its_symmetric_twins(geometry):
    x, _ = random_pair(geometry)
    alone = torch.cat([project(x, geometry.subset([view])) for view in range(geometry.views)])
    torch.testing.assert_close(project(x, geometry), alone, atol=1e-3 * alone.abs().max(), rtol=0)


@given(geometries())
def test_the_code_for_other_devices_agrees_with_the_cpus(geometry):
    def results():
        x, y = random_pair(geometry)
        return project(x, geometry), adjoint(y, geometry), fbp(y, geometry)

    compiled = results()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sampling_cpu, "run", sampling.run_in_torch)
        patch.setattr(sampling, "_TAPS_AT_ONCE", 2000)
        for ours, expected in zip(results(), compiled, strict=True):
            torch.testing.assert_close(ours, expected, atol=1e-4 * expected.abs().max(), rtol=0)


def test_everything_stays_on_the_tensors_device():
    geometry = Geometry.covering((8, 9), 1, views=6, bins=11)
    x = torch.empty(8, 9, device="meta", requires_grad=True)
    fbp(project(x, geometry), geometry).sum().backward()
    assert x.grad.device.type == "meta"


@pytest.mark.gpu
@pytest.mark.parametrize("beam", BEAMS)
def test_cuda_agrees_with_the_cpu(beam):
    geometry = Geometry.covering((128, 128), 2, beam=beam, views=200, bins=190)
    x, y = random_pair(geometry)
    for operator, data in ((project, x), (adjoint, y), (fbp, y)):
        expected = operator(data, geometry)
        ours = operator(data.cuda(), geometry).cpu()
        torch.testing.assert_close(ours, expected, atol=1e-3 * expected.abs().max(), rtol=0)


@pytest.mark.parametrize(("beam", "arc"), [("fan", 360), ("parallel", 360), ("parallel", 180)])
@pytest.mark.parametrize(("pixel_mm", "views"), [(0.1, 360), (0.7, 91), (1.5, 1440), (2.5, 257)])
def test_water_is_0_hu_from_centre_to_edge(beam, arc, pixel_mm, views):
    geometry = Geometry.covering((256, 256), pixel_mm, beam=beam, views=views, arc_degrees=arc)
    radius = 115 * pixel_mm
    sinogram = phantoms.line_integrals([phantoms.Disc(radius)], geometry)
    hu = mu_to_hu(fbp(torch.tensor(sinogram), geometry)).numpy()
    assert np.abs(hu[np.hypot(*geometry.pixel_positions()) < 0.93 * radius]).max() < 2


@pytest.mark.parametrize(
    "change",
    [
        lambda g: g.subset(slice(3, None, 7)),
        lambda g: g.subset(np.random.default_rng(0).permutation(1440)[:1000]),
        lambda g: replace(g, angles=np.linspace(0, 2 * np.pi, 300)),
        lambda g: g.binned(2),
        lambda g: replace(g, offset_mm=9.0),
    ],
    ids=["interleaved", "shuffled", "both ends", "binned", "offset"],
)
@pytest.mark.parametrize("beam", BEAMS)
def test_ct_numbers_hold_on_split_and_uneven_data(beam, change):
    geometry = change(Geometry.covering((200, 220), 1.2, beam=beam, views=1440, bins=401))
    discs = phantoms.body(110)
    hu = mu_to_hu(fbp(torch.tensor(phantoms.line_integrals(discs, geometry)), geometry)).numpy()
    x, y = geometry.pixel_positions()
    for disc in discs[1:4]:
        core = np.hypot(x - disc.x_mm, y - disc.y_mm) < 0.6 * disc.radius_mm
        assert hu[core].mean() == pytest.approx(disc.contrast_hu, abs=2)


def test_windows_change_the_noise_in_order_and_keep_the_mean():
    geometry = Geometry.covering((64, 64), 2, views=180, bins=91)
    _, noise = random_pair(geometry)
    water = torch.tensor(phantoms.line_integrals([phantoms.Disc(55)], geometry))
    deviations = [float(fbp(noise, geometry, window).std()) for window in WINDOWS]
    assert deviations.pop() > deviations[0]  # The last one sharpens.
    deviations.append(float(fbp(noise, geometry, "hann", 0.5).std()))
    assert (np.diff(np.log(deviations)) < -0.03).all()
    for window in WINDOWS:
        assert mu_to_hu(fbp(water, geometry, window))[24:40, 24:40].abs().max() < 2


def test_batches_and_thread_counts_change_nothing():
    geometry = Geometry.covering((128, 128), 1, views=720, bins=200)
    x = torch.rand(2, 3, 128, 128)
    batch = adjoint(project(x, geometry), geometry)
    threads = torch.get_num_threads()
    torch.set_num_threads(1 if threads > 1 else 2)
    try:
        assert torch.equal(batch[1, 2], adjoint(project(x[1, 2], geometry), geometry))
    finally:
        torch.set_num_threads(threads)


def test_first_use_under_inference_mode_leaves_gradients_working():
    geometry = Geometry.covering((9, 9), 1.234, views=8, bins=17)
    x = torch.ones(9, 9, requires_grad=True)
    with torch.inference_mode():
        fbp(project(x, geometry), geometry)
    fbp(project(x, geometry), geometry).sum().backward()
    assert x.grad.abs().sum() > 0


def test_mistakes_are_named():
    geometry = Geometry.covering((8, 8), 1, views=40, bins=12)
    with pytest.raises(InputError, match=r"\(views, bins\) = \(40, 12\), got \(12, 40\)"):
        fbp(torch.zeros(12, 40), geometry)
    with pytest.raises(InputError, match="unknown window 'hanning'"):
        fbp(torch.zeros(40, 12), geometry, "hanning")
    with pytest.raises(InputError, match="needs views over 360 degrees"):
        fbp(torch.zeros(20, 12), geometry.subset(slice(20)))


@pytest.mark.parametrize(
    ("scanner", "lanes", "angles"),
    [
        ({"views": 1440}, 8, 181),
        ({"views": 722}, 4, 181),
        ({"views": 361}, 2, 181),
        ({"views": 256, "beam": "parallel", "arc_degrees": 180}, 4, 65),
    ],
)
def test_no_lane_is_left_empty(scanner, lanes, angles):
    found = Symmetry.of(Geometry.covering((16, 16), 1.0, bins=24, **scanner))
    assert (len(found.lanes), found.width, len(found.angles)) == (lanes, lanes, angles)
