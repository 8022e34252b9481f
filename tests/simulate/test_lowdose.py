import numpy as np
import pytest
import torch

from frequencyct import Geometry, InputError
from frequencyct.simulate import Simulation, phantoms, simulate_scan


@pytest.fixture(params=["odl", "native"])
def projector(request):
    if request.param == "odl":
        pytest.importorskip("astra")
    return request.param


def water(side, pixel_mm, radius_mm):
    geometry = Geometry.covering((side, side), pixel_mm)
    return phantoms.render([phantoms.Disc(radius_mm)], geometry), geometry


@pytest.mark.parametrize(("side", "pixel_mm"), [(440, 0.5), (128, 2.0)])
def test_200_mm_of_water_at_any_pixel_size(projector, side, pixel_mm):
    simulation = Simulation(views=8, bins=101, projector=projector)
    sinogram = simulation.clean_sinogram(water(side, pixel_mm, 100)[0], pixel_mm)
    np.testing.assert_allclose(sinogram[:, 50], 200 * 0.0192, rtol=5e-3)


@pytest.mark.parametrize("beam", ["fan", "parallel"])
@pytest.mark.parametrize(("pixel_mm", "views", "dose"), [(0.4, 360, 1), (1.1, 301, 0.1)])
def test_water_is_0_hu_in_every_ring_at_any_dose(projector, beam, pixel_mm, views, dose):
    hu, geometry = water(192, pixel_mm, 85 * pixel_mm)
    settings = {"beam": beam, "views": views, "bins": 280, "projector": projector}
    image = simulate_scan(hu, pixel_mm, dose, **settings).image.numpy()
    rings = np.hypot(*geometry.pixel_positions()) // (16 * pixel_mm)
    assert max(abs(image[rings == ring].mean()) for ring in range(5)) < 2


def test_noise_follows_dose_times_photons(make_scan):
    air = make_scan(dose=0.25, photons=1e5, electronic_variance=0).sinogram[:, :15]
    assert air.var() == pytest.approx(1 / 2.5e4, rel=0.06)


def test_starvation_stays_finite(body):
    metal = np.where(body > 500, 30_000, body)
    scan = simulate_scan(metal, 3.0, 0.01, photons=1e3, views=90, bins=90, projector="native")
    assert scan.sinogram.max() == pytest.approx(np.log(10)) and scan.image.isfinite().all()


def test_attenuation_is_never_negative():
    padded = np.full((16, 16), -3024, np.float32)
    assert not Simulation(views=4, bins=8, projector="native").clean_sinogram(padded, 1.0).any()


def test_the_noise_depends_on_values_not_on_their_spelling(body):
    def noisy(hu=None, pixel_mm=3, **settings):
        hu = body.round() if hu is None else hu
        return simulate_scan(
            hu, pixel_mm, views=30, bins=40, projector="native", **settings
        ).sinogram

    first = noisy(photons=5e5)
    assert torch.equal(first, noisy(body.round().astype(np.int16), (3.0, 3.0), photons=500_000))
    assert torch.equal(first, noisy(torch.tensor(body).round(), photons=5e5, seed=np.int64(0)))
    for other in (noisy(photons=5e5, seed=1), noisy(photons=5e5, dose=0.1001)):
        assert abs(np.corrcoef(first[:, :4].flatten(), other[:, :4].flatten())[0, 1]) < 0.3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dose": 0}, "above 0"),
        ({"dose": 25}, "25% is dose=0.25"),
        ({"photons": -1}, "photons must be above 0"),
        ({"photons": 2}, "dose times photons"),
        ({"electronic_variance": -1}, "electronic_variance"),
        ({"arc_degrees": 180}, "beam=parallel"),
    ],
)
def test_impossible_settings_are_refused(body, settings, message):
    with pytest.raises(InputError, match=message):
        simulate_scan(body, 3.0, **settings)
